"""The steps whose effect an appliance would lose by restarting, so that they can be repeated if it does."""

from collections.abc import Callable
from typing import NamedTuple

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import Disconnect, OperationContext, SessionProvider
from bootstrapper._worker.sessions.link import ApplianceContext


class Declared(NamedTuple):
    """An `ensure` step that is done. A restart also loses those of its lines that it had no need to send."""

    name: str
    # Reads, and sends what is missing. True if there was anything.
    restore: Callable[[OperationContext], bool]
    # It is called after the next save.
    settle: Callable[[], None]


class Unsaved:
    def __init__(self, appliance: ApplianceContext) -> None:
        self._appliance = appliance
        self._steps: list[tuple[str, Operation]] = []
        # By how many of those steps have come before them.
        self._declared: dict[int, list[Declared]] = {}
        # The connection was lost when no step had said that it would be.
        self.connection_lost = False
        # A step may have restarted the appliance. A save then repeats even what cannot be seen.
        self._was_cut = False

    @property
    def may_be_lost(self) -> bool:
        return self.connection_lost or self._was_cut

    def add(self, name: str, operation: Operation) -> None:
        if not operation.is_empty():
            self._steps.append((name, operation))

    def add_declared(self, declared: Declared) -> None:
        self._declared.setdefault(len(self._steps), []).append(declared)

    def before(self, operation: Operation, sessions: SessionProvider, deadline: Deadline) -> None:
        """Repeat what is lost. A daemon can restart behind a live session, so a save always checks."""
        session = sessions.session(deadline)
        if operation.saves and session.link.has_restarted:
            # This fails while the daemon is down, when a save would drop its part of the configuration.
            session.snapshot(OperationContext(deadline, sessions))
        if self.connection_lost or operation.saves or session.link.has_restarted:
            self._repeat_lost(sessions, deadline)
        self.connection_lost = False

    def after(self, name: str, operation: Operation, context: OperationContext) -> None:
        effect = context.effect
        if effect.rebooted and self._steps:
            effect.note = f"'{self._steps[0][0]}' was not saved before it"
            if self._appliance.reads_back:
                self._repeat_lost(context.sessions, context.deadline)
        if effect.saved:
            if self._steps and self._appliance.reads_back:
                context.sessions.session(context.deadline).check_saved(self._operations(), context)
            self._steps.clear()
            self._settle_declared()
        elif effect.unsaved:
            self.add(name, effect.repeatable or operation)
        is_cut = effect.rebooted or context.disconnect is Disconnect.SAME_ADDRESS
        self._was_cut = bool(self._steps or self._declared) and (self._was_cut or is_cut)

    def _settle_declared(self) -> None:
        for steps in self._declared.values():
            for declared in steps:
                declared.settle()
        self._declared.clear()

    def _operations(self) -> list[Operation]:
        return [operation for _, operation in self._steps]

    def _repeat_lost(self, sessions: SessionProvider, deadline: Deadline) -> None:
        """Repeat all from the first lost one on, since a later step may change what an earlier one set."""
        first = self._first_lost(sessions, deadline) if self._steps else 0
        link = sessions.session(deadline).link
        is_in_doubt = self.may_be_lost or link.has_restarted
        # A restart from here on is another one.
        link.has_restarted = False
        for index in range(len(self._steps) + 1):
            for declared in self._declared.get(index, ()) if is_in_doubt else ():
                if self._restore(declared, OperationContext(deadline, sessions, step=declared.name)):
                    first = min(first, index)
            if first <= index < len(self._steps):
                name, operation = self._steps[index]
                self._repeat(name, operation, OperationContext(deadline, sessions, step=name))
        self._was_cut = False

    def _restore(self, declared: Declared, context: OperationContext) -> bool:
        try:
            has_sent = declared.restore(context)
        except Failure as failure:
            raise failure.within(f"repeating '{declared.name}'") from None
        if has_sent:
            self._appliance.notify(f"repeated '{declared.name}', which was not saved and had been lost")
        return has_sent

    def _repeat(self, name: str, operation: Operation, context: OperationContext) -> None:
        session = context.sessions.session(context.deadline)
        try:
            if self._appliance.driver.spec.is_idempotent(operation):
                self._appliance.notify(f"repeating '{name}', which was not saved and may have been lost")
                handle.perform(session, operation, context)
            elif handle.preview(session, operation, context) != []:
                reason = "it was not saved and may have been lost, but it is not safe to send again"
                raise Failure(Kind.OUTCOME_UNKNOWN, reason)
        except Failure as failure:
            raise failure.within(f"repeating '{name}'") from None

    def _first_lost(self, sessions: SessionProvider, deadline: Deadline) -> int:
        """Its index. A step that cannot be read back counts as lost only if there is cause to think so."""
        session = sessions.session(deadline)
        context = OperationContext(deadline, sessions)
        answers = session.holds(self._operations(), context)
        if session.link.has_restarted:  # Another of its parts may show a line that this one has lost.
            return 0
        must_ask = self.connection_lost or (self._was_cut and self._appliance.reads_back)
        for index, operation in enumerate(self._operations()):
            if answers is None:
                is_lost = must_ask and handle.preview(session, operation, context) != []
            else:
                is_lost = answers[index] is False or (answers[index] is None and self.may_be_lost)
            if is_lost:
                return index
        return len(self._steps)
