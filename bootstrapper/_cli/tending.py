"""Sees a run through in the foreground: record it, launch, show progress, reap."""

import hashlib
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from msgspec.structs import replace

from bootstrapper._cli import terminal
from bootstrapper._cli.placing import Place
from bootstrapper._cli.request import Request
from bootstrapper._errors import Failure, Kind, Mistake
from bootstrapper._launcher.places import grant_vault, lifecycle_of
from bootstrapper._ledger.ledger import Ledger, LedgerRecord
from bootstrapper._ledger.reaper import close_abandoned
from bootstrapper._run.lifecycle import Dispatch, Lifecycle
from bootstrapper._run.record import new_attempt, new_run_id
from bootstrapper._run.result import SUCCESS, Result


def run(ledger: Ledger, request: Request, place: Place, request_id: str | None) -> Result:
    """A request that is running or has succeeded is not run again. One that has failed goes on."""
    run_id = hashlib.sha256(request_id.encode()).hexdigest()[:12] if request_id else new_run_id()
    with turn_at(ledger, run_id) as waited:
        attempts = ledger.attempts(run_id)
        if attempts:
            last = attempts[-1]
            if last.attempt.action != request.work.action:
                raise Mistake(
                    f"request id {request_id!r} was used for {last.attempt.action}, in run {run_id}"
                )
            if waited or last.result().status == SUCCESS:
                terminal.progress(f"run {run_id} has served this request; this is its result")
                return last.result()
            request = Request(request.job, replace(request.work, memory=last.memory()), request.secret_inputs)
        return attempt(ledger, request, place, run_id, len(attempts) + 1, request_id)


@contextmanager
def turn_at(ledger: Ledger, run_id: str) -> Iterator[bool]:
    """Hold the run, with its last worker gone. Yields whether a launcher was seen through to its result."""
    with ledger.tending(run_id, wait=False) as free:
        if not free:
            terminal.progress(f"run {run_id} is in progress; waiting for it")
        with ledger.tending(run_id, wait=True):
            abandoned = [record for record in ledger.attempts(run_id) if not record.is_reaped()]
            for record in abandoned:
                close_abandoned(record)
            yield not (free or abandoned)


def attempt(
    ledger: Ledger, request: Request, place: Place, run_id: str, number: int, request_id: str | None = None
) -> Result:
    made, signing_key = new_attempt(run_id, number, request.job, request.work, place.launcher, place.settings)
    with _interruptions() as interrupted:
        record = ledger.add(made, request.work, request_id)
        again = f", attempt {number}" if number > 1 else ""
        terminal.progress(f"run {run_id}{again}: {made.action} of {made.job}, worker on {place.launcher}")
        lifecycle = lifecycle_of(record)
        try:
            lifecycle.start(
                Dispatch(request.job, request.work, signing_key, request.secret_inputs, grant_vault)
            )
            _follow(lifecycle, record, interrupted)
        except BaseException:
            # The ledger has failed, most likely. The worker must go all the same.
            lifecycle.launcher.remove(made)
            lifecycle.exchange.close(made)
            raise
    return record.result()


def _follow(lifecycle: Lifecycle, record: LedgerRecord, interrupted: threading.Event) -> None:
    shown = 0
    while True:
        record.changed.clear()
        if interrupted.is_set():
            lifecycle.stop(Failure(Kind.CANCELLED, "the operator interrupted the run"))
        reaped = lifecycle.poll()
        for event in record.events(after=shown):
            terminal.show_event(event)
            shown += 1
        if reaped:
            terminal.progress("  the worker is reaped")
            return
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
