"""The steps whose effect an appliance would lose by restarting, so that they can be repeated if it does."""

from collections.abc import Callable

from bootstrapper._deadline import Deadline
from bootstrapper._driver import facade
from bootstrapper._driver.contract import Effect, Logins, Operation, Parting, Turn
from bootstrapper._errors import Failure


class Unsaved:
    def __init__(self, tell: Callable[[str], None]) -> None:
        self._tell = tell
        self._steps: list[tuple[str, Operation]] = []
        # The connection was lost when no step had said that it would be.
        self.in_doubt = False

    def after(self, name: str, operation: Operation, effect: Effect, parting: Parting) -> None:
        if effect.rebooted and self._steps:
            effect.note = f"'{self._steps[0][0]}' was not saved before it"
        if effect.saved or effect.rebooted or parting is Parting.RETURNS:
            self._steps.clear()
        elif effect.unsaved and parting is Parting.STAYS:
            self.add(name, operation)

    def add(self, name: str, operation: Operation) -> None:
        self._steps.append((name, operation))

    def restore(self, logins: Logins, deadline: Deadline) -> None:
        """From the first that is missing on, since a later step may change what an earlier one set."""
        lost = False
        for name, operation in self._steps if self.in_doubt else ():
            turn = Turn(deadline, logins, step=name)
            try:
                lost = lost or facade.preview(logins.session(deadline), operation, turn) != []
                if lost:
                    self._tell(f"repeating '{name}', which was not saved when the connection was lost")
                    facade.perform(logins.session(deadline), operation, turn)
            except Failure as failure:
                raise failure.within(f"repeating '{name}'") from None
        self.in_doubt = False
