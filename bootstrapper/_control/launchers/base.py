"""What the life cycle asks of a place where workers run."""

from dataclasses import dataclass
from typing import Protocol

from bootstrapper._shared.errors import Failure
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import Address, Handover, Order, Work


@dataclass(frozen=True)
class WorkerStatus:
    # Why the worker will say no more, or None while it lives.
    ended: Failure | None = None
    # Signals that come back through the launcher, as on a console.
    signals: tuple[str, ...] = ()


class Launcher(Protocol):
    """Finds a worker by `attempt.worker` alone, so it can go on after any crash."""

    # How often it is worth looking.
    poll_seconds: float

    def launch(self, attempt: Attempt, order: Order) -> None: ...

    def status(self, attempt: Attempt) -> WorkerStatus: ...

    def console(self, attempt: Attempt) -> str:
        """The end of what the worker has printed."""

    def remove(self, attempt: Attempt) -> bool:
        """Delete the worker and its disks. True once they are gone, or if there were none."""


class Exchange(Protocol):
    """The control side's end of the two private channels: the handover out, and signals in."""

    def open(
        self, attempt: Attempt, handover: Handover, work: Work
    ) -> tuple[Address, Address | None, Work | None]:
        """Where to signal, where to fetch the handover, and the work unless the handover has it."""

    def handover(self, attempt: Attempt) -> Handover: ...

    def acknowledge(self, attempt: Attempt, count: int) -> None:
        """Tell the worker how many of its events are stored, where its signals get no answer."""

    def close(self, attempt: Attempt) -> None:
        """End the worker's access. Safe to repeat."""
