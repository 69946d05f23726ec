"""Tells a cloud's service that is down for a moment from one that this worker has no way to."""

from contextvars import ContextVar

from bootstrapper._shared.deadline import Deadline

SECONDS = 60


class FirstContact:
    """A host that has answered once is waited for until the deadline. One that never has is given up."""

    def __init__(self) -> None:
        self._reached: set[str] = set()
        # One for all hosts, so that a worker with no network does not wait for each in turn.
        self._patience: Deadline | None = None

    def reached(self, host: str) -> None:
        if host not in self._reached:
            self._reached.add(host)
            self._patience = None

    def gives_up(self, host: str) -> bool:
        """Asked each time that the host cannot be reached."""
        if host in self._reached:
            return False
        self._patience = self._patience or Deadline.after(SECONDS)
        return not self._patience.remaining


FIRST_CONTACT: ContextVar[FirstContact | None] = ContextVar("first contact", default=None)
