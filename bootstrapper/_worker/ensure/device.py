"""The appliance itself, as the engine sees it: something to read, and to send edits to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from bootstrapper._shared.drivers.api import Operation, Undone
from bootstrapper._shared.errors import Failure
from bootstrapper._worker.ensure.journal import Journal
from bootstrapper._worker.ensure.plan import fewest
from bootstrapper._worker.ensure.shown import Edit, Item, Shown
from bootstrapper._worker.ensure.targets.base import BaseTarget
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import ANSWERED, OperationContext


class SentTooFast(Failure):
    """The appliance cannot take lines ahead of their replies. From now on it gets one at a time."""


@dataclass
class LiveDevice:
    target: BaseTarget
    ensure: Operation
    roots: Collection[str]
    context: OperationContext
    # As in OperationContext.
    change: str
    # The last reading, until something is sent.
    shown: Shown | None = None
    # What was last sent may still wait for its confirmation.
    was_cut: bool = False
    # The operations whose effect a restart would lose.
    unsaved: list[Operation] = field(default_factory=list)

    def read(self) -> Shown:
        if self.shown is None:
            context = self._new_context()
            session = context.sessions.session(context.deadline)
            if self.was_cut:
                self.target.recover(session, context, self.ensure)
                self.was_cut = False
            self.shown = self.target.read(session, context, self.ensure, self.roots)
        return self.shown

    def confirm_reading(self) -> None:
        context = self._new_context()
        self.target.confirm_reading(context.sessions.session(context.deadline), context)

    def send(self, edits: Sequence[Edit]) -> None:
        operations = self.target.operations(edits, self.read(), self.ensure)
        self.shown = None
        for operation in operations:
            context = self._new_context()
            try:
                handle.perform(context.sessions.session(context.deadline), operation, context)
            except Failure as failure:
                self.was_cut = failure.kind not in ANSWERED or isinstance(failure, Undone)
                if slower := self.target.without_pipeline(self.ensure, failure):
                    self.ensure = slower
                    raise SentTooFast(failure.kind, failure.reason) from None
                raise self.target.blame(failure, edits) from None
            if context.effect.unsaved:
                self.unsaved.append(operation)

    def renew(self, context: OperationContext) -> None:
        """For another try, or an undo."""
        self.context, self.shown = context, None
        self.target.forget()

    def repetition(self, journal: Journal) -> Operation:
        """The whole change as one operation, by which to tell whether a restart has lost it."""
        if len(self.unsaved) == 1 or not self.target.reads_all:
            return self.unsaved[-1]
        before = self.read().after(journal.removed.values())
        replaced: set[Item] = set()
        for item in journal.added:
            replaced.update(before.displaced_by(item), before.may_displace(item))
        # A section cannot be replaced in place.
        going = [item for item in reversed(journal.removed) if item not in replaced or before.has_lines(item)]
        gone = fewest(going, before)
        removals = before.removals([item for item in gone if not before.is_permanent(item)], ())
        # A secret may be shown as a mask.
        typed = {
            form: edit for item, edit in journal.resent.items() for form in self.read().displaced_by(item)
        }
        additions = [typed.get(item, edit) for item, edit in journal.added.items()]
        return self.target.operations([*removals, *additions], before, self.ensure)[0]

    def _new_context(self) -> OperationContext:
        """Of the step's own, without what is about the step's reply."""
        step = self.context
        return OperationContext(
            step.deadline,
            step.sessions,
            step=step.step,
            slow=step.slow,
            task_wait=step.task_wait,
            change=self.change,
        )
