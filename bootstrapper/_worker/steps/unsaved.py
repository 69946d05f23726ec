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

    # Reads, and sends what is missing; with True, also what the step had sent. Whether anything has changed.
    restore: Callable[[OperationContext, bool], bool]
    # It is called after the next save.
    settle: Callable[[], None]


class _Step(NamedTuple):
    name: str
    # What it has sent. Only a declared step may have sent nothing.
    operation: Operation | None
    declared: Declared | None = None


class Unsaved:
    def __init__(self, appliance: ApplianceContext) -> None:
        self._appliance = appliance
        self._steps: list[_Step] = []
        # The connection was lost when no step had said that it would be.
        self.connection_lost = False
        # A step may have restarted the appliance. A save then repeats even what cannot be seen.
        self._was_cut = False

    @property
    def may_be_lost(self) -> bool:
        return self.connection_lost or self._was_cut

    def add(self, name: str, operation: Operation) -> None:
        if not operation.is_empty():
            self._steps.append(_Step(name, operation))

    def declare(self, name: str, declared: Declared, sent: Operation | None) -> None:
        """`sent` has been added already. From now on it only serves to tell whether the step is lost."""
        if self._steps and sent and self._steps[-1].operation is sent:
            self._steps[-1] = _Step(name, sent, declared)
        else:
            self._steps.append(_Step(name, None, declared))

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
        if effect.rebooted and (sent := self._sent()):
            effect.note = f"'{self._steps[min(sent)].name}' was not saved before it"
            if self._appliance.reads_back:
                self._repeat_lost(context.sessions, context.deadline)
        if effect.saved:
            if self._appliance.reads_back:
                context.sessions.session(context.deadline).check_saved(list(self._sent().values()), context)
            for step in self._steps:
                if step.declared:
                    step.declared.settle()
            self._steps.clear()
        elif effect.unsaved:
            self.add(name, effect.repeatable or operation)
        is_cut = effect.rebooted or context.disconnect is Disconnect.SAME_ADDRESS
        self._was_cut = bool(self._steps) and (self._was_cut or is_cut)

    def _sent(self) -> dict[int, Operation]:
        """By the step's index."""
        return {index: step.operation for index, step in enumerate(self._steps) if step.operation}

    def _repeat_lost(self, sessions: SessionProvider, deadline: Deadline) -> None:
        """Repeat all from the first lost one on, since a later step may change what an earlier one set."""
        first = self._first_lost(sessions, deadline)
        link = sessions.session(deadline).link
        is_in_doubt = self.may_be_lost or link.has_restarted or first < len(self._steps)
        # A restart from here on is another one.
        link.has_restarted = False
        for index, (name, operation, declared) in enumerate(self._steps if is_in_doubt else ()):
            context = OperationContext(deadline, sessions, step=name)
            try:
                if declared and declared.restore(context, index >= first):
                    self._appliance.notify(f"repeated '{name}', which was not saved and had been lost")
                    first = min(first, index)
                elif operation and not declared and index >= first:
                    self._repeat(name, operation, context)
            except Failure as failure:
                raise failure.within(f"repeating '{name}'") from None
        self._was_cut = False

    def _repeat(self, name: str, operation: Operation, context: OperationContext) -> None:
        session = context.sessions.session(context.deadline)
        if self._appliance.driver.spec.is_idempotent(operation):
            self._appliance.notify(f"repeating '{name}', which was not saved and may have been lost")
            handle.perform(session, operation, context)
        elif handle.preview(session, operation, context) != []:
            reason = "it was not saved and may have been lost, but it is not safe to send again"
            raise Failure(Kind.OUTCOME_UNKNOWN, reason)

    def _first_lost(self, sessions: SessionProvider, deadline: Deadline) -> int:
        """Its index. A step that cannot be read back counts as lost only if there is cause to think so."""
        sent = self._sent()
        session = sessions.session(deadline)
        context = OperationContext(deadline, sessions)
        answers = session.holds(list(sent.values()), context) if sent else []
        if session.link.has_restarted:  # Another of its parts may show a line that this one has lost.
            return 0
        must_ask = self.connection_lost or (self._was_cut and self._appliance.reads_back)
        for position, (index, operation) in enumerate(sent.items()):
            if answers is None:
                is_lost = must_ask and handle.preview(session, operation, context) != []
            else:
                is_lost = answers[position] is False or (answers[position] is None and self.may_be_lost)
            if is_lost:
                return index
        return len(self._steps)
