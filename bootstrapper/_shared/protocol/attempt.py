"""The record of one attempt at a run. It lives outside the worker, and is written before the launch."""

import hashlib
import secrets
from typing import Any, Protocol

from msgspec import Struct
from msgspec.structs import replace

from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.events import Event
from bootstrapper._shared.protocol.order import Work
from bootstrapper._shared.protocol.signals import Receipt, new_keys
from bootstrapper._shared.steady_clock import SteadyClock, now_by

# A URL that S3 has signed lasts 7 days, and must outlast the worker.
_LONGEST_FLEET_SECONDS = 7 * 86400 - 3600


class RowName(Struct, frozen=True, omit_defaults=True):
    name: str
    references: dict[str, str] = {}
    # It succeeded in an earlier attempt, and this one leaves it alone.
    kept: bool = False


class Attempt(Struct, frozen=True, omit_defaults=True):
    run: str
    number: int
    job: str
    action: Action
    launcher: str
    started: float
    deadline: float
    public_key: bytes
    # Whatever the launcher needs to find the worker, or to launch one like it.
    settings: dict[str, str] = {}
    references: dict[str, str] = {}
    # The secrets that the worker may have captured or rotated.
    writable: list[str] = []
    # Row 1 is the first. Empty unless it is a fleet.
    rows: list[RowName] = []
    # How long a fleet's worker may take to give its first signal.
    row_seconds: float | None = None
    parallel: int | None = None
    max_failures: int | None = None
    check: bool = False
    keep_worker: bool = False
    # The addresses that no other run of the ledger may configure meanwhile.
    appliances: list[str] = []
    # Their fingerprint, by which a request id tells that it is given others.
    secret_inputs: str = ""
    clock: SteadyClock | None = None
    # The cloud's id for the worker, once the call that creates it has been answered.
    worker_id: str = ""
    # The folder of `--backup`.
    backup: str = ""
    # A fleet's `-i` and `--inputs`, without secrets. None if its release did not store them.
    common_inputs: dict[str, Any] | None = None

    def now(self) -> float:
        """The time to compare with `started` and `deadline`."""
        return now_by(self.clock)

    def is_kept(self) -> bool:
        return self.keep_worker and self.now() < self.deadline

    def row(self, number: int) -> RowName:
        """Row 0 is the run itself."""
        return self.rows[number - 1] if 0 < number <= len(self.rows) else RowName("", self.references)

    def all_references(self) -> set[str]:
        return {reference for row in self.rows or [self.row(0)] for reference in row.references.values()}

    @property
    def worker(self) -> str:
        """The tag that the worker gets in the call that creates it."""
        return f"bootstrapper-{self.run}-{self.number}"


class EventLog(Protocol):
    attempt: Attempt

    def events(self, after: int = 0) -> list[Event]:
        """Those numbered above `after`. The first is number 1."""

    def position(self) -> tuple[int, bool]:
        """How many events there are, and whether the last is the result."""

    def has_ended(self) -> bool:
        return self.position()[1]

    def append(self, event: Event, number: int | None = None) -> Receipt:
        """Store `event` if `number` is the next, or is None, and there is no result yet. Atomic."""

    def set_worker_id(self, worker_id: str) -> None:
        """Store it, and put it in `attempt`."""

    def is_reaped(self) -> bool: ...

    def mark_reaped(self) -> None: ...


def new_run_id() -> str:
    return secrets.token_hex(6)


def run_id_for(request_id: str) -> str:
    return hashlib.sha256(request_id.encode()).hexdigest()[:12]


def new_attempt(
    run: str, number: int, job: Job, work: Work, launcher: str, settings: dict[str, str]
) -> tuple[Attempt, bytes]:
    """The attempt, and the signing key that goes to its worker alone."""
    signing_key, public_key = new_keys()
    clock = SteadyClock.start()
    now = now_by(clock)
    attempt = Attempt(
        run=run,
        number=number,
        job=str(job.name or ""),
        action=work.action,
        launcher=launcher,
        started=now,
        deadline=now + job.timeout,
        public_key=public_key,
        settings=settings,
        references=work.references,
        writable=[str(name) for name, secret in job.secrets.items() if secret.captured or secret.rotate],
        check=work.dry_run,
        clock=clock,
    )
    if fleet := work.fleet:
        # Only the worker knows whether rows are throttled or take turns, so they may all go one by one.
        seconds = min(job.timeout * len(fleet.rows), _LONGEST_FLEET_SECONDS)
        attempt = replace(
            attempt,
            deadline=now + max(job.timeout, seconds),
            rows=[RowName(row.name, row.references) for row in fleet.rows],
            row_seconds=fleet.seconds,
            parallel=fleet.parallel,
            max_failures=fleet.max_failures,
        )
    return attempt, signing_key


def receipt_for(number: int | None, count: int, finished: bool) -> Receipt | None:
    """What to answer without storing anything, or None if the event is to be stored."""
    if finished:
        return Receipt.CLOSED
    if number is None or number == count + 1:
        return None
    return Receipt.STORED if number <= count else Receipt.EARLY
