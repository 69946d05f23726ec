"""Sweeps up after launchers that have died."""

import time
from collections.abc import Iterator

from tenacity import Retrying, retry_if_not_result, wait_fixed

from bootstrapper._control.ledger.event_log import LedgerEventLog
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs.registry import lifecycle_of
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.order import WATCHDOG_SECONDS


def close_abandoned(record: LedgerEventLog) -> None:
    if record.is_reaped():
        return
    lifecycle = lifecycle_of(record)
    lifecycle.evict = True
    if lifecycle.poll():
        return
    lifecycle.stop(Failure(Kind.WORKER_LOST, "the launcher ended before the worker had finished"))
    Retrying(retry=retry_if_not_result(bool), wait=wait_fixed(lifecycle.launcher.poll_seconds))(
        lifecycle.poll
    )


def sweep(ledger: Ledger, places: tuple[str, ...], *, dry_run: bool) -> Iterator[tuple[str, Failure | None]]:
    """Each worker whose launcher is gone or is stuck past the deadline, and why it stays if it does."""
    for record in ledger.unreaped():
        with ledger.locks.run_lock(record.attempt.run, wait=False) as abandoned:
            overdue = time.time() > record.attempt.deadline + WATCHDOG_SECONDS
            if record.attempt.launcher not in places or not (abandoned or overdue) or record.is_reaped():
                continue
            if record.attempt.is_kept() and record.position()[1]:
                continue
            try:
                if not dry_run:
                    close_abandoned(record)
                yield record.attempt.worker, None
            except Failure as failure:
                yield record.attempt.worker, failure
