"""Runs one `ensure` step, which takes itself back if it fails."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from bootstrapper._shared.drivers.api import Operation, Reply, Undone
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.model import ImpliedStep
from bootstrapper._shared.protocol.events import Finding, Status
from bootstrapper._shared.rendering.template_text import as_expression
from bootstrapper._worker.ensure.device import SentTooFast
from bootstrapper._worker.ensure.journal import Journal
from bootstrapper._worker.ensure.plan import named
from bootstrapper._worker.sessions.base import ANSWERED, SENT_AGAIN, Effect, OperationContext, TaskWait
from bootstrapper._worker.steps.declarations import Change, Declarations
from bootstrapper._worker.steps.dry_run import NEEDS_CAPTURE
from bootstrapper._worker.steps.run_context import RunContext
from bootstrapper._worker.steps.step import ApplianceState, StepRun
from bootstrapper._worker.steps.templates import when_is_false
from bootstrapper._worker.steps.unsaved import Declared


@dataclass
class EnsureRun(StepRun):
    """It is taken in every attempt, since only a reading tells what is left to do."""

    declarations: Declarations
    _change: Change | None = None

    def _execute(self) -> tuple[Status, str]:
        step, run, appliance = self.step, self.run, self._appliance
        tag = self.declarations.steps.tag(step, self.scope)
        when, unless = step.when and as_expression(step.when), step.unless and step.unless.arguments
        if run.work.dry_run and run.lacks_capture([when, step.arguments, unless, appliance.templates]):
            self.declarations.steps.leave_alone(tag)
            return self._unchecked(Status.SKIPPED, NEEDS_CAPTURE)
        if when_is_false(step, self.scope):
            return Status.SKIPPED, "'when' is false"
        if isinstance(step, ImpliedStep) and not run.work.ownership.states:
            return Status.SKIPPED, "nothing is declared"
        operation = appliance.prepare(step, self.scope)
        appliance.session(run.deadline)
        if self._executor.unless_passes():
            self.declarations.steps.leave_alone(tag)
            return Status.SKIPPED, "'unless' passed"
        if run.work.dry_run:
            return self._preview(operation, tag)
        self.state.leftovers.check(self.name, operation)
        for rotation in self.rotations:
            rotation.before_sending()
        try:
            try:
                self._send(operation, tag)
            except SentTooFast as failure:
                self._send_again(failure, tag)
        except Failure as failure:
            raise self._undo(failure) from None
        return self._done()

    def _send(self, operation: Operation, tag: str) -> None:
        self._executor.act = lambda context: self._converge(operation, tag, context)
        self._capture(self._executor.perform(operation))

    def _send_again(self, failure: SentTooFast, tag: str) -> None:
        """A line may have arrived in part, so all are taken back first."""
        first = self._change
        assert first
        if self._try_undo(first):
            raise failure
        self._change = None
        self._send(first.device.ensure, tag)
        assert self._change
        self._change.notes.append(SENT_AGAIN)

    def _try_undo(self, change: Change) -> Failure | None:
        return try_undo(lambda context: self.declarations.undo_step(change, context), self.state, self.run)

    def _converge(self, operation: Operation, tag: str, context: OperationContext) -> Reply:
        if self._change and not self._change.has_sent:  # Its reading may be why it has failed.
            self.declarations.undo_step(self._change, context)
            self._change = None
        if self._change:  # It is a second try.
            self._change.device.renew(context)
        else:
            is_withdrawal = isinstance(self.step, ImpliedStep)
            self._change = self.declarations.begin(tag, operation, context, is_withdrawal=is_withdrawal)
        change = self._change
        self.declarations.carry_out(change)
        if change.device.unsaved:
            context.effect.unsaved = True
            context.effect.repeatable = change.device.repetition(change.journal)
        return Reply("\n".join(change.journal.diff()))

    def _done(self) -> tuple[Status, str]:
        assert self._change
        change, state, journal = self._change, self.state, self._change.journal
        needs_save = self._appliance.session(self.run.deadline).needs_save
        self.declarations.finish(change, needs_save=needs_save)
        if needs_save:
            declared = Declared(partial(self.declarations.restore, change), self.declarations.settle)
            self._appliance.unsaved.declare(self.name.name, declared, self._executor.effect.repeatable)
        state.leftovers.step_done(self.name, change.device.ensure, Effect())
        self._diff = journal.diff()
        is_resumed = state.resume.is_unknown(self.name) or state.resume.is_unsaved(self.name)
        self._appliance.was_changed |= change.has_sent or is_resumed
        state.needs_login |= change.has_sent or is_resumed or bool(change.convergence.goal.leaving)
        state.has_withdrawn |= bool(change.convergence.goal.leaving) or is_resumed
        if change.has_sent:
            state.declared.append(self.name)
        counts = [
            f"{len(lines):,} {what}"
            for what, lines in (("added", journal.added), ("removed", journal.removed))
            if lines
        ]
        summary = f"lines: {', '.join(counts)}" if counts else "sent, with no change to be seen"
        if journal.lists and not counts:
            summary = "entries are put in order"
        return Status.DONE, "; ".join([summary if change.has_sent else "no change", *change.notes])

    def _preview(self, operation: Operation, tag: str) -> tuple[Status, str]:
        context = OperationContext(self.run.deadline, self._appliance, slow=self.step.timeout is not None)
        try:
            self._converge(operation, tag, context)
        except Failure as failure:
            if failure.kind not in (Kind.REJECTED, Kind.INVALID_JOB):
                raise
            self._finding = Finding.WOULD_FAIL
            self.state.changes.add_unknown()
            self.declarations.steps.leave_alone(tag)
            return Status.CHECKED, str(failure)
        assert self._change
        change = self._change
        self.declarations.finish(change)
        self.state.has_withdrawn |= bool(change.convergence.goal.leaving)
        self._diff = change.journal.diff(change.journal.resent.values())
        notes = change.notes
        if change.unsure:
            notes = [f"a check cannot tell whether it has {named(change.unsure)}", *notes]
        if self.declarations.was_cut_off:
            notes = ["an earlier run was cut off in a change, so a check cannot tell what will stay", *notes]
        if self._diff:
            return Status.CHECKED, "; ".join(["it would change the appliance", *notes])
        if change.unsure or self.declarations.was_cut_off:
            return self._unchecked(Status.CHECKED, "; ".join(notes))
        return Status.CHECKED, "; ".join(["no change", *notes])

    def _unchecked(self, status: Status, note: str) -> tuple[Status, str]:
        self._finding = Finding.UNCHECKED
        self.state.changes.add_unknown()
        return status, note

    def _undo(self, failure: Failure) -> Failure:
        """Returns the failure to raise."""
        change, effect = self._change, self._executor.effect
        effect.unsaved = False
        if change is None:
            self._executor.unconfirmed = False
            return failure
        obstacle = self._try_undo(change)
        if obstacle is None:
            self._executor.unconfirmed = False
            extent = what_stays_unseen(change.journal) or "and read back"
            effect.note = f"undone, {extent}" if change.has_sent else "nothing was sent"
            kind = Kind.UNREACHABLE if failure.kind is Kind.OUTCOME_UNKNOWN else failure.kind
            return Failure(kind, failure.reason)
        if isinstance(failure, Undone) and not change.journal.has_changes:  # A confirm timer sees to it.
            return failure
        self.state.changes.add_unknown()
        self.state.has_half_change = True
        effect.applied = change.journal.diff()
        effect.note = f"not undone: {obstacle}"
        return Failure(
            failure.kind, f"{failure}; and it could not be undone: {what_is_left(change.journal, obstacle)}"
        )


def try_undo(
    undo: Callable[[OperationContext], None], state: ApplianceState, run: RunContext
) -> Failure | None:
    """Returns why it has failed. It starts anew after a lost connection, a restart, or lost input."""
    connection = state.connection
    context = OperationContext(run.undo_deadline, connection, step="undo", task_wait=TaskWait.ALWAYS)
    for is_last in (False, False, True):
        try:
            context.deadline.retry(lambda: undo(context), when=lambda failure: failure.kind is Kind.BUSY)
            return None
        except Failure as obstacle:
            may_pass = connection.has_restarted or isinstance(obstacle, SentTooFast)
            if obstacle.kind not in ANSWERED:
                connection.drop_session()
                may_pass |= obstacle.kind is Kind.UNREACHABLE
            if is_last or not may_pass or not context.deadline.remaining:
                return obstacle
    return None


def what_stays_unseen(journal: Journal) -> str:
    """After an undo."""
    unseen = [item for item in journal.resent if item in journal.unseen]
    return f"but for {named(unseen)}, which cannot be seen" if unseen else ""


def what_is_left(journal: Journal, obstacle: Failure) -> str:
    left = [
        f"{word} {named(list(lines))}"
        for word, lines in (("left:", journal.added), ("lacking:", journal.removed))
        if lines
    ]
    return "; ".join([str(obstacle), *left])
