"""Sees an attempt through: lock its run and its appliances, store it, launch, follow, and reap."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Protocol

from msgspec.structs import replace

from bootstrapper._control.handover import LaunchRequest
from bootstrapper._control.launchers.host import standby
from bootstrapper._control.ledger.event_log import LedgerEventLog
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.lifecycle import Lifecycle
from bootstrapper._control.runs import consoles, fingerprint_key, request_ids
from bootstrapper._control.runs.interruptions import catch_interruptions
from bootstrapper._control.runs.known_secrets import add_secret
from bootstrapper._control.runs.reaper import close_abandoned
from bootstrapper._control.runs.registry import LauncherChoice, ask_for_secrets, grant_vault, lifecycle_of
from bootstrapper._control.runs.request import Request, with_known_hosts
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.attempt import Attempt, RowName, new_attempt
from bootstrapper._shared.protocol.event_text import format_diagnostic
from bootstrapper._shared.protocol.events import Claimed, Diagnostic, Event, unpacked
from bootstrapper._shared.protocol.result import Result

log = logging.getLogger(__name__)

# How long a ledger may refuse the worker's events before the run is given up.
_OBSTACLE_SECONDS = 10


class Observer(Protocol):
    def show(self, event: Event, /) -> None: ...

    def tick(self) -> None:
        """Time has passed."""

    def end(self, *, kept: bool) -> None:
        """The worker is removed, or else `kept`."""


Observe = Callable[[Attempt], AbstractContextManager[Observer]]


@contextmanager
def lock_run(ledger: Ledger, run_id: str) -> Iterator[bool]:
    """Hold the run, with its last worker gone. Yields whether another process has just finished it."""
    with ledger.locks.run_lock(run_id, wait=False) as free:
        if not free:
            log.info("run %s is in progress; waiting for it", run_id)
        with ledger.locks.run_lock(run_id, wait=True):
            abandoned = not all(record.has_ended() for record in ledger.attempts(run_id))
            evict(ledger, run_id)
            yield not (free or abandoned)


def evict(ledger: Ledger, run_id: str) -> None:
    for record in ledger.attempts(run_id):
        close_abandoned(record)


def supervise(
    ledger: Ledger,
    build: Callable[[], Request],
    launcher: LauncherChoice,
    run_id: str,
    observe: Observe,
    request_id: str | None = None,
    backup: Path | None = None,
) -> Result:
    """The caller holds the run's lock. `backup` is the folder for backups."""
    with ExitStack() as held:
        request = held.enter_context(_claimed(ledger, build, run_id))
        backup_folder = _prepare_backups(request, backup)
        ask_for_consoles = consoles.wait_for_servers(request.job, request.work, launcher.settings)
        interrupted = held.enter_context(catch_interruptions())
        job = request.job
        # A transcript holds what the steps send, and nothing else.
        work = replace(request.work, detect_changes="record" not in launcher.settings)
        work = replace(work, backup=bool(backup))
        number = len(ledger.attempts(run_id)) + 1
        due = {row.number for row in work.rows()}
        rows = [RowName(row.name, row.references, kept=row.number not in due) for row in request.fleet_rows]
        attempt, signing_key = new_attempt(run_id, number, job, work, launcher.launcher, launcher.settings)
        attempt = replace(
            attempt,
            rows=rows,
            backup=backup_folder,
            common_inputs=request.common_inputs,
            keep_worker=request.keep_worker,
            appliances=request.appliances,
            secret_inputs=request_ids.fingerprint(request.secret_inputs.values(), run_id),
        )
        record = ledger.add(attempt, work, request_id, request.fleet_rows, request.subjects)
        lifecycle = lifecycle_of(record, request.answers)
        lifecycle.claim = partial(_claim, ledger, run_id, request.shared)
        if backup:
            from bootstrapper._control.runs.backups import BackupReceiver

            lifecycle.receive_backups = BackupReceiver(attempt, lifecycle.exchange)
        try:
            with observe(attempt) as observer, ExitStack() as grants:
                key = fingerprint_key.key_for(run_id) if job.secrets or request.secret_inputs else b""
                inputs = {row: own for row, own in request.secret_inputs.items() if row in due}
                state_key = fingerprint_key.key_for("states") if job.has_ensure or work.states else b""
                grant = partial(grant_vault, grants)
                verbose = log.isEnabledFor(logging.DEBUG)
                lifecycle.start(
                    LaunchRequest(
                        job,
                        work,
                        signing_key,
                        inputs,
                        grant,
                        key,
                        verbose,
                        add_secret,
                        launcher.agent,
                        state_key,
                        ask_for_consoles,
                    )
                )
                standby.dismiss()
                _follow(lifecycle, record, observer, interrupted)
        except BaseException:
            # The ledger has failed, most likely. The worker must go all the same.
            lifecycle.launcher.remove(attempt)
            lifecycle.exchange.close(attempt)
            raise
    return record.result()


def _prepare_backups(request: Request, folder: Path | None) -> str:
    """Returns the folder's whole path, if there is one."""
    if folder is None:
        return ""
    from bootstrapper._control.runs.backup_folder import prepare_folder
    from bootstrapper._control.runs.backups import require_backups

    require_backups(request.job, request.work)
    return str(prepare_folder(folder))


@contextmanager
def _claimed(ledger: Ledger, build: Callable[[], Request], run_id: str) -> Iterator[Request]:
    """The request is built again if a run that had the appliances may have changed their record."""
    revision = ledger.revision()
    request = with_known_hosts(build())
    # Before the locks, so that no other run waits for the operator to answer.
    answers = ask_for_secrets(request.work)
    try:
        # In one order for everyone, so that two runs never each hold what the other waits for.
        for address in request.appliances:
            shared = address in request.shared
            if not ledger.locks.claim(address, wait=False, shared=shared):
                log.info("another run is configuring %s; waiting for it", address)
                ledger.locks.claim(address, wait=True, shared=shared)
        if request.appliances:
            _close_earlier_users(ledger, run_id, set(request.appliances), request.shared)
        if ledger.revision() != revision and not request.work.dry_run:
            request = with_known_hosts(build())
        request.answers = answers
        yield request
    finally:
        ledger.locks.release()


def _claim(ledger: Ledger, run_id: str, shared: set[str], address: str) -> bool:
    if held := ledger.locks.claim(address, wait=False, shared=address in shared):
        _close_earlier_users(ledger, run_id, {address}, shared)
    return held


def _close_earlier_users(ledger: Ledger, own_run: str, addresses: set[str], shared: set[str]) -> None:
    """Their commands are dead if we hold one of their locks alone. Their workers may still be in mid-step."""
    for record in ledger.unreaped():
        if record.attempt.run == own_run or (record.attempt.is_kept() and record.has_ended()):
            continue
        claimed = {event.address for event in unpacked(record.events()) if isinstance(event, Claimed)}
        common = addresses & {*record.attempt.appliances, *claimed}
        if common - shared:
            close_abandoned(record)
        elif common:
            with ledger.locks.run_lock(record.attempt.run, wait=False) as is_abandoned:
                if is_abandoned:
                    close_abandoned(record)


def _follow(
    lifecycle: Lifecycle, record: LedgerEventLog, observer: Observer, interrupted: threading.Event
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
        stored = record.events(after=shown)
        shown += len(stored)
        for event in unpacked(stored):
            if isinstance(event, Diagnostic):
                log.debug("%s", format_diagnostic(event), extra={"from_worker": True})
            else:
                observer.show(event)
        if ended:
            observer.end(kept=not record.is_reaped())
            return
        observer.tick()
        record.changed.wait(lifecycle.launcher.poll_seconds)
