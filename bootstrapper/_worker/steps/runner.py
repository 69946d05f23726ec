"""Runs the steps of the run's action in order, and gives the result."""

from collections.abc import Iterator
from contextlib import ExitStack, suppress

from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.model import Step
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.events import Finding, Finished, Planned, Status, StepEnded, Surveyed
from bootstrapper._shared.protocol.result import any_changed
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._worker.steps.deletion import QueuedStep, run_deletion
from bootstrapper._worker.steps.dry_run import NEEDS_CAPTURE, StepDryRun
from bootstrapper._worker.steps.executor import StepExecutor
from bootstrapper._worker.steps.rotation import Rotation, find_uses
from bootstrapper._worker.steps.run_context import RunContext
from bootstrapper._worker.steps.step import ApplianceState, StepRun, in_step

# For an `unless` that is tried before its turn, when its appliance may not be up yet.
_LOOK_AHEAD_SECONDS = 15


class JobRunner:
    def __init__(self, run: RunContext) -> None:
        self._run = run
        self._step_keys = run.new_step_keys()
        self._states = {name: ApplianceState(str(name), run) for name in run.job.appliances}
        self._connections = {name: state.connection for name, state in self._states.items()}
        self._rotations: list[Rotation] = []
        # By appliance, for a DELETE, which goes on with the others.
        self._failed: dict[str, Failure] = {}
        self._ensure = None
        # Imported only then, since it would slow every other start.
        if any(step.is_ensure for step in run.steps):
            from bootstrapper._worker.steps.ensure_steps import EnsureSteps

            self._ensure = EnsureSteps(run, self._states, self._rotations)
        # For each appliance, whether the run has changed it.
        self._changed: list[bool | None] = []

    def run_steps(self) -> Finished:
        run = self._run
        planned = [self._step_keys.planned(index, step) for index, step in enumerate(run.steps)]
        run.reporter.report(Planned(planned))
        try:
            run.secrets.fetch(run.job)
            run.redact_passwords()
            self._follow_earlier_moves()
            if self._ensure:
                self._ensure.take_turn()
            for _, uses in find_uses(run.job, run.work, run.scope):
                if uses.names[0] in run.secrets.pending():
                    self._rotations.append(Rotation(uses, run, self._connections, self._unless_passes))
                    self._rotations[-1].begin()
            with ExitStack() as cleanup:
                for connection in self._connections.values():
                    cleanup.callback(connection.hang_up)
                try:
                    self._run_all()
                except Failure as failure:
                    if self._ensure:
                        self._ensure.undo(failure, self._failed)
                    self._detect_changes(failed=True)
                    raise
                self._detect_changes(failed=False)
                if not run.work.dry_run:
                    self._prove_passwords()
            notes = "; ".join(run.secrets.notes)
            return Finished(None, notes, run.outputs.render(has_succeeded=True), any_changed(self._changed))
        except Failure as failure:
            outputs = run.outputs.render()
            return Finished(failure.kind.value, str(failure), outputs, any_changed(self._changed))

    def _follow_earlier_moves(self) -> None:
        """Find the address changes of earlier attempts first, since a step before one may be repeated."""
        run = self._run
        if not any(step.reconnect for step in run.steps):
            return
        step_keys = run.new_step_keys()
        for index, step in enumerate(run.steps):
            state = self._states[run.job.appliance_of(step)]
            move = step.reconnect
            with suppress(Failure):  # A `for_each` may need a capture that is yet to be made.
                for scope in run.scope.each(step.for_each):
                    name = step_keys.taken(index, step, scope.names)
                    was_sent = state.resume.is_done(name) or state.resume.is_unknown(name)
                    if was_sent and move and move.enabled and (move.host or move.port):
                        state.connection.follow_move(move, is_certain=state.resume.has_same_text(name))

    def _run_all(self) -> None:
        queue = []
        for index, step in enumerate(self._run.steps):
            state = self._states[self._run.job.appliance_of(step)]
            queue.append(QueuedStep(step, state.connection, self._items_of(index, step, state)))
        if self._run.work.action is Action.DELETE:
            run_deletion(queue, self._run.deadline, self._failed)
            return
        for queued in queue:
            for item in queued.items:
                item.execute()

    def _items_of(self, index: int, step: Step, state: ApplianceState) -> Iterator[StepRun]:
        """The step once for each item of its `for_each`. Nothing is rendered until the first is asked for."""
        run = self._run
        scope = run.scope.with_names(captured=run.captures.so_far)
        for rotation in self._rotations:
            rotation.before_step(step, scope)
        planned = self._step_keys.planned(index, step)
        try:
            scopes = scope.each(step.for_each)
        except Failure as failure:
            if not (run.work.dry_run and run.lacks_capture(step.for_each)):
                run.reporter.report(StepEnded(planned, Status.FAILED))
                raise in_step(planned, failure) from None
            state.changes.add_unknown()
            ended = StepEnded(planned, Status.SKIPPED, note=NEEDS_CAPTURE, finding=Finding.UNCHECKED)
            run.reporter.report(ended)
            return
        if not scopes:
            run.reporter.report(StepEnded(planned, Status.SKIPPED, note="'for_each' is empty"))
        step_class = StepDryRun if run.work.dry_run else StepRun
        for item_scope in scopes:
            name = self._step_keys.taken(index, step, item_scope.names)
            if self._ensure and step.is_ensure:
                yield self._ensure.run_of(step, name, item_scope)
                continue
            if self._ensure:
                self._ensure.forget_readings()
            yield step_class(step, name, item_scope, state, run, self._rotations)
        if self._ensure and step.is_ensure:
            yield from self._ensure.after(step, planned)

    def _unless_passes(self, step: Step, scope: Scope) -> bool:
        """Try a later step's `unless` now, for a rotation."""
        name = self._step_keys.planned(0, step)
        deadline = self._run.deadline.within(_LOOK_AHEAD_SECONDS)
        connection = self._connections[name.appliance]
        return StepExecutor(step, name, connection, self._run, scope, deadline).unless_passes()

    def _detect_changes(self, *, failed: bool) -> None:
        answers = []
        for name, state in self._states.items():
            changed, digest = state.changes.result()
            answers.append(changed)
            state.leftovers.finish(changed=changed)
            if failed and digest:
                self._run.reporter.report(Surveyed(str(name), digest))
        self._changed = [*answers, *(self._ensure.close(failed=failed) if self._ensure else ())]

    def _prove_passwords(self) -> None:
        for rotation in self._rotations:
            rotation.finish()
        for connection in self._connections.values():
            connection.prove_job_password(self._run.deadline)
        self._run.secrets.promote_unshared()
