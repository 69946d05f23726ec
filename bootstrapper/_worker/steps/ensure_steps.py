"""The `ensure` steps of a run together: what has left the job is withdrawn, and a failure takes them back."""

from collections.abc import Collection, Iterator, Mapping
from functools import partial
from itertools import takewhile

from msgspec.structs import replace

from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.model import ImpliedStep, Step
from bootstrapper._shared.protocol.events import Status, StepEnded, StepName
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._worker.sessions.base import OperationContext
from bootstrapper._worker.steps.declarations import Declarations
from bootstrapper._worker.steps.ensure_step import EnsureRun, try_undo, what_is_left, what_stays_unseen
from bootstrapper._worker.steps.rotation import Rotation
from bootstrapper._worker.steps.run_context import RunContext
from bootstrapper._worker.steps.step import ApplianceState


class EnsureSteps:
    def __init__(
        self, run: RunContext, states: Mapping[str, ApplianceState], rotations: list[Rotation]
    ) -> None:
        self._run, self._states, self._rotations = run, states, rotations
        names = dict.fromkeys(run.job.appliance_of(step) for step in run.steps if step.is_ensure)
        self._declarations = {
            name: Declarations(states[name].connection, states[name].leftovers, run) for name in names
        }

    def take_turn(self) -> None:
        """At all the appliances at once, so that no two jobs can wait for each other."""
        if not self._run.work.takes_turns:
            return
        addresses = [at for name in self._declarations for at in self._states[name].connection.addresses()]
        if addresses:
            self._run.reporter.take_turn(addresses, self._run.deadline)

    def run_of(self, step: Step, name: StepName, scope: Scope) -> EnsureRun:
        state, declarations = self._states[name.appliance], self._declarations[name.appliance]
        return EnsureRun(step, name, scope, state, self._run, self._rotations, declarations)

    def after(self, step: Step, planned: StepName) -> Iterator[EnsureRun]:
        """The last step of a block withdraws what no step wants. If it was skipped, one more does."""
        declarations = self._declarations[planned.appliance]
        declarations.steps.end(step)
        block = takewhile(lambda each: each.is_ensure, self._run.steps[planned.index + 1 :])
        is_last = all(self._run.job.appliance_of(each) != planned.appliance for each in block)
        if is_last and not isinstance(step, ImpliedStep) and declarations.has_stale_lines():
            withdrawal = ImpliedStep.withdrawal(planned.appliance, self._run.work.action)
            name = replace(planned, name=str(withdrawal.name), key=f"{withdrawal.name}.{planned.index}")
            yield self.run_of(withdrawal, name, self._run.scope)

    def forget_readings(self) -> None:
        for declarations in self._declarations.values():
            declarations.forget_reading()

    def undo(self, failure: Failure, failed_deletions: Collection[str]) -> None:
        """Adds to the failure's reason what stays. A DELETE stays done where it has not failed."""
        run = self._run
        names = [name for name in reversed(self._declarations) if self._states[name].declared]
        if failed_deletions:
            names = [name for name in names if name in failed_deletions]
        if run.job.on_failure == "keep" or not names:
            return
        remarks = [_undo_on(self._declarations[name], self._states[name], run) for name in names]
        if lasting := [step for state in self._states.values() for step in state.lasting]:
            remarks.append(f"'ensure' is undone, but not {_names(lasting)}")
        failure.reason = "; ".join(filter(None, [failure.reason, *remarks]))

    def close(self, *, failed: bool) -> list[bool | None]:
        """For each appliance, whether the steps have changed it."""
        for declarations in self._declarations.values():
            if not failed:
                declarations.settle()
            declarations.close()
        return [declarations.changed for declarations in self._declarations.values()]


def _undo_on(declarations: Declarations, state: ApplianceState, run: RunContext) -> str:
    """Take back the steps that are done. Returns what the run's reason must add."""
    save = state.saved_by
    undo = partial(declarations.undo_all, may_be_saved=save is not None)
    if obstacle := try_undo(undo, state, run):
        return f"{_names(state.declared)} could not be undone: {what_is_left(declarations.journal, obstacle)}"
    note = what_stays_unseen(declarations.journal) or "read back"
    _report_undone(state, note, run)
    if not save:
        return ""

    def save_undo(context: OperationContext) -> None:
        undo(context)  # A restart since then has brought back what was saved.
        state.save_again(save, context)

    why = "that would keep half a change" if state.has_half_change else try_undo(save_undo, state, run)
    if why:
        _report_undone(state, f"{note}; not saved: {why}", run)
        # A long reason loses its middle, so the cause is in the note.
        return "the undo is not saved"
    declarations.settle()
    return ""


def _report_undone(state: ApplianceState, note: str, run: RunContext) -> None:
    for name in state.declared:
        run.reporter.report(StepEnded(name, Status.UNDONE, note=note))


def _names(steps: list[StepName]) -> str:
    return ", ".join(f"'{step.name}'" for step in steps[:3]) + (" and more" if len(steps) > 3 else "")
