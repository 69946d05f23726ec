"""What every launcher offers to the commands and to the life cycle."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Protocol

from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.binding import Model
from bootstrapper._shared.job.files import MAX_SMALL_IN_ALL
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import Address, Handover, Order, Work
from bootstrapper._shared.protocol.signals import Receipt

# What an attempt stores, to find its worker or to launch one like it.
Settings = Mapping[str, str]
# Gives a signal to the life cycle.
Accept = Callable[[str], Receipt]
# The name of a worker that should be gone, and the call that removes it.
ExpiredWorker = tuple[str, Callable[[], None]]


@dataclass(frozen=True)
class WorkerStatus:
    # Why the worker has ended, or None while it runs.
    ended: Failure | None = None
    # Signals that come back through the launcher, as on a console.
    signals: tuple[str, ...] = ()
    # The cloud has given it up before it could run, perhaps for a passing fault among its own services.
    has_failed_to_start: bool = False


class Launcher(Protocol):
    """Can find a worker by `attempt.worker` alone, so it can go on after any crash."""

    poll_seconds: float
    # How long past the deadline the result of a worker that has signalled is waited for.
    grace_seconds: float

    def launch(self, attempt: Attempt, order: Order) -> str | None:
        """The cloud's id for the worker, if later calls should have it as `attempt.worker_id`."""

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

    def seal(self, attempt: Attempt) -> bytes:
        """The key in the attempt's handover, under which the worker sends a secret."""

    def acknowledge(self, attempt: Attempt, count: int) -> None:
        """Tell the worker how many of its events are stored, where its signals get no answer."""

    def close(self, attempt: Attempt) -> None:
        """End the worker's access. Safe to repeat."""


class RefusingExchange(Exchange, Protocol):
    """One that can carry a backup, though its signals get no answer."""

    def refuse(self, attempt: Attempt, count: int) -> None:
        """As `acknowledge`, and the receipt for the last of them is REFUSED."""


class LauncherKind(Model, frozen=True):
    """What `--on` names. Its fields are its section of the configuration file, and the options it takes."""

    # Whether the worker has this machine's files and network.
    is_local: ClassVar[bool] = False
    # The bytes of a job's small files that it can bring to the worker.
    max_files_size: ClassVar[int] = MAX_SMALL_IN_ALL

    def settings(self) -> Settings:
        """Check the options, before a run is recorded, and return what its attempts store."""
        return {}

    @staticmethod
    def check(settings: Settings) -> None:
        """Raise for what any launch would lack, such as the image. A watch asks before it starts."""

    @staticmethod
    def store_settings(settings: Settings) -> Settings:
        """The settings with which the attempt's secret stores are opened."""
        return settings

    @staticmethod
    def build(settings: Settings, accept: Accept) -> tuple[Launcher, Exchange]:
        raise NotImplementedError

    @staticmethod
    def sweep(cloud: str | None, all_projects: bool) -> Iterable[ExpiredWorker]:
        """The expired workers in the cloud, whoever has launched them."""
        return ()


def seconds_left(attempt: Attempt) -> int:
    return max(math.ceil(attempt.deadline - attempt.now()), 0)
