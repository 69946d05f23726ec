"""Sees a run through in the foreground: record it, launch, show progress, reap."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from msgspec.structs import replace

from bootstrapper._control.cli import fingerprint_key, request_ids, terminal
from bootstrapper._control.cli.launcher_options import LauncherChoice
from bootstrapper._control.cli.progress import Progress
from bootstrapper._control.cli.request import Request
from bootstrapper._control.ledger.event_log import LedgerEventLog
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.lifecycle import LaunchRequest, Lifecycle
from bootstrapper._control.runs.reaper import close_abandoned
from bootstrapper._control.runs.registry import grant_vault, lifecycle_of
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.attempt import RowName, new_attempt
from bootstrapper._shared.protocol.events import Claimed, unpacked
from bootstrapper._shared.protocol.result import SUCCESS, Result

# How long a ledger may refuse the worker's events before the run is given up.
_OBSTACLE_SECONDS = 10


@contextmanager
def lock_run(ledger: Ledger, run_id: str) -> Iterator[bool]:
    """Hold the run, with its last worker gone. Yields whether a launcher was seen through to its result."""
    with ledger.locks.run_lock(run_id, wait=False) as free:
        if not free:
            terminal.progress(f"run {run_id} is in progress; waiting for it")
        with ledger.locks.run_lock(run_id, wait=True):
            abandoned = not all(record.position()[1] for record in ledger.attempts(run_id))
            evict(ledger, run_id)
            yield not (free or abandoned)


def evict(ledger: Ledger, run_id: str) -> None:
    for record in ledger.attempts(run_id):
        close_abandoned(record)


def attempt(
    ledger: Ledger,
    make: Callable[[], Request],
    place: LauncherChoice,
    run_id: str,
    *,
    request_id: str | None = None,
    keep: bool,
) -> Result:
    with _claimed(ledger, make) as request, _interruptions() as interrupted:
        # A transcript holds what the steps send, and nothing else.
        work = replace(request.work, detect_changes="record" not in place.settings)
        due = {row.number for row in work.fleet.rows} if work.fleet else set()
        number = len(ledger.attempts(run_id)) + 1
        made, signing_key = new_attempt(run_id, number, request.job, work, place.launcher, place.settings)
        rows = [RowName(row.name, row.references, kept=row.number not in due) for row in request.rows]
        made = replace(
            made, rows=rows, keep_worker=keep, appliances=[] if work.dry_run else request.appliances
        )
        secret_inputs = [request.secret_inputs, *request.row_inputs.values()]
        made = replace(made, secret_inputs=request_ids.fingerprint(secret_inputs, run_id))
        record = ledger.add(made, work, request_id, request.rows, request.subjects)
        lifecycle = lifecycle_of(record)
        lifecycle.claim = lambda address: _claim(ledger, address, run_id)
        try:
            with Progress(made) as progress, ExitStack() as grants:
                secrets, grant = request.secret_inputs, partial(grant_vault, grants)
                key = fingerprint_key.key_for(run_id) if request.job.secrets or any(secret_inputs) else b""
                row_inputs = {row: own for row, own in request.row_inputs.items() if row in due}
                lifecycle.start(
                    LaunchRequest(request.job, work, signing_key, secrets, grant, row_inputs, key)
                )
                _follow(lifecycle, record, progress, interrupted)
        except BaseException:
            # The ledger has failed, most likely. The worker must go all the same.
            lifecycle.launcher.remove(made)
            lifecycle.exchange.close(made)
            raise
    return record.result()


def conclude(result: Result, as_json: bool) -> int:
    terminal.show_result(result, as_json=as_json)
    if result.status != SUCCESS and not as_json:
        terminal.progress(terminal.advice(result, str(result.run)))
    return terminal.exit_code(result)


@contextmanager
def _claimed(ledger: Ledger, make: Callable[[], Request]) -> Iterator[Request]:
    """The request is made again if a run that had the appliances may have changed their record."""
    revision, request = ledger.revision(), make()
    try:
        if not request.work.dry_run:
            # In one order for everyone, so that two runs never each hold what the other waits for.
            for address in request.appliances:
                if not ledger.locks.claim(address, wait=False):
                    terminal.progress(f"another run is configuring {address}; waiting for it")
                    ledger.locks.claim(address, wait=True)
            _close_earlier_users(ledger, set(request.appliances), "")
            if ledger.revision() != revision:
                request = make()
        yield request
    finally:
        ledger.locks.release()


def _claim(ledger: Ledger, address: str, run_id: str) -> bool:
    if held := ledger.locks.claim(address, wait=False):
        _close_earlier_users(ledger, {address}, run_id)
    return held


def _close_earlier_users(ledger: Ledger, addresses: set[str], own: str) -> None:
    """We hold their locks, so their launchers are dead. Their workers may still be in mid-step."""
    for record in ledger.unreaped() if addresses else ():
        if record.attempt.run != own and not (record.attempt.is_kept() and record.position()[1]):
            claimed = {event.address for event in unpacked(record.events()) if isinstance(event, Claimed)}
            if addresses & {*record.attempt.appliances, *claimed}:
                close_abandoned(record)


def _follow(
    lifecycle: Lifecycle, record: LedgerEventLog, progress: Progress, interrupted: threading.Event
) -> None:
    shown, last_stored = 0, time.monotonic()
    while True:
        record.changed.clear()
        if interrupted.is_set():
            lifecycle.evict = True
            lifecycle.stop(Failure(Kind.CANCELLED, "the operator interrupted the run"))
        if record.obstacle is None:
            last_stored = time.monotonic()
        elif time.monotonic() > last_stored + _OBSTACLE_SECONDS:
            raise record.obstacle
        ended = lifecycle.poll()
        for event in record.events(after=shown):
            progress.show(event)
            shown += 1
        if ended:
            progress.end(kept=not record.is_reaped())
            return
        progress.tick()
        record.changed.wait(lifecycle.launcher.poll_seconds)


@contextmanager
def _interruptions() -> Iterator[threading.Event]:
    """Ctrl-C asks for the run to stop. It must not break off the reaping."""
    interrupted = threading.Event()
    under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    kinds = [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]
    before = {kind: signal.signal(kind, lambda *_: interrupted.set()) for kind in kinds}
    try:
        yield interrupted
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)
