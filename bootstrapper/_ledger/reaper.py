"""Sweeps up after launchers that have died."""

import time
from collections.abc import Iterator

from tenacity import Retrying, retry_if_not_result, stop_after_delay, wait_fixed

from bootstrapper._errors import Failure, Kind
from bootstrapper._launcher.places import lifecycle_of
from bootstrapper._ledger.ledger import Ledger, LedgerRecord
from bootstrapper._run.order import GRACE_SECONDS

_REMOVAL_SECONDS = 120


def close_abandoned(record: LedgerRecord) -> None:
    lifecycle = lifecycle_of(record)
    if lifecycle.poll():
        return
    lifecycle.stop(Failure(Kind.WORKER_LOST, "the launcher ended before the worker had finished"))
    gone = Retrying(
        retry=retry_if_not_result(bool),
        stop=stop_after_delay(_REMOVAL_SECONDS),
        wait=wait_fixed(lifecycle.launcher.poll_seconds),
        retry_error_callback=lambda _: False,
    )(lifecycle.poll)
    if not gone:
        raise Failure(Kind.LAUNCH_FAILED, f"worker {record.attempt.worker} could not be removed")


def sweep(ledger: Ledger, places: tuple[str, ...], *, dry_run: bool) -> Iterator[LedgerRecord]:
    """Each attempt whose launcher is gone, or is stuck past the deadline."""
    for record in ledger.unreaped():
        with ledger.tending(record.attempt.run, wait=False) as abandoned:
            overdue = time.time() > record.attempt.deadline + 2 * GRACE_SECONDS
            if record.attempt.launcher in places and (abandoned or overdue) and not record.is_reaped():
                if not dry_run:
                    close_abandoned(record)
                yield record
