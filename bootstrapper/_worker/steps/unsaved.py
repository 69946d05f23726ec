"""The steps whose effect an appliance would lose by restarting, so that they can be repeated if it does."""

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import Disconnect, OperationContext, SessionProvider
from bootstrapper._worker.sessions.link import ApplianceContext


class Unsaved:
    def __init__(self, setting: ApplianceContext) -> None:
        self._setting = setting
        self._steps: list[tuple[str, Operation]] = []
        # The connection was lost when no step had said that it would be.
        self.in_doubt = False
        # A step may have restarted the appliance. A save then repeats even what cannot be seen.
        self._was_cut = False

    @property
    def may_be_lost(self) -> bool:
        return self.in_doubt or self._was_cut

    def add(self, name: str, operation: Operation) -> None:
        if not operation.is_empty():
            self._steps.append((name, operation))

    def before(self, operation: Operation, sessions: SessionProvider, deadline: Deadline) -> None:
        """A daemon can restart behind a session that lives on, so before a save it always looks."""
        if self._steps and (
            self.in_doubt or operation.saves or sessions.session(deadline).link.has_restarted
        ):
            self._restore(sessions, deadline)
        sessions.session(deadline).link.has_restarted = self.in_doubt = False

    def after(self, name: str, operation: Operation, context: OperationContext) -> None:
        effect = context.effect
        if effect.rebooted and self._steps:
            effect.note = f"'{self._steps[0][0]}' was not saved before it"
            if self._setting.reads_back:
                self._restore(context.sessions, context.deadline)
        if effect.saved:
            if self._steps and self._setting.reads_back:
                context.sessions.session(context.deadline).check_saved(self._operations(), context)
            self._steps.clear()
        elif effect.unsaved:
            self.add(name, effect.repeatable or operation)
        is_cut = effect.rebooted or context.disconnect is Disconnect.SAME_ADDRESS
        self._was_cut = bool(self._steps) and (self._was_cut or is_cut)

    def _operations(self) -> list[Operation]:
        return [operation for _, operation in self._steps]

    def _restore(self, sessions: SessionProvider, deadline: Deadline) -> None:
        """From the first that is missing on, since a later step may change what an earlier one set."""
        for name, operation in self._steps[self._first_lost(sessions, deadline) :]:
            context = OperationContext(deadline, sessions, step=name)
            try:
                if self._setting.driver.spec.is_idempotent(operation):
                    self._setting.notify(f"repeating '{name}', which was not saved and may have been lost")
                    handle.perform(sessions.session(deadline), operation, context)
                elif handle.preview(sessions.session(deadline), operation, context) != []:
                    reason = "it was not saved and may have been lost, but it is not safe to send again"
                    raise Failure(Kind.OUTCOME_UNKNOWN, reason)
            except Failure as failure:
                raise failure.within(f"repeating '{name}'") from None
        self._was_cut = False

    def _first_lost(self, sessions: SessionProvider, deadline: Deadline) -> int:
        """One that cannot be seen counts as lost only if there is cause to think so."""
        session, context = sessions.session(deadline), OperationContext(deadline, sessions)
        answers = session.holds(self._operations(), context)
        if session.link.has_restarted:  # Another of its parts may show a line that this one has lost.
            return 0
        must_ask = self.in_doubt or (self._was_cut and self._setting.reads_back)
        for index, operation in enumerate(self._operations()):
            if answers is None:
                is_lost = must_ask and handle.preview(session, operation, context) != []
            else:
                is_lost = answers[index] is False or (answers[index] is None and self.may_be_lost)
            if is_lost:
                return index
        return len(self._steps)
