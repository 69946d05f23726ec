"""The one life cycle of a run: start, poll, stop. Each is short, and needs only the stored record."""

import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import cast

from msgspec.structs import replace

from bootstrapper import __version__
from bootstrapper._control.handover import LaunchRequest, prepare_handover
from bootstrapper._control.launchers.base import Exchange, Launcher, RefusingExchange
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.protocol import events, order, signals
from bootstrapper._shared.protocol.attempt import EventLog, receipt_for
from bootstrapper._shared.protocol.events import Event, SecretCaptured, SecretRotated, SecretStaged
from bootstrapper._shared.protocol.order import Order
from bootstrapper._shared.protocol.signals import Receipt
from bootstrapper._shared.secrets.keyring import Keyring
from bootstrapper._shared.secrets.store import SecretStore, unavailable

log = logging.getLogger(__name__)

_REMOVAL_SECONDS = 300


@dataclass
class Lifecycle:
    record: EventLog
    launcher: Launcher
    exchange: Exchange
    open_store: Callable[[str], SecretStore]
    # Whether this run now has the appliance at an address to itself.
    claim: Callable[[str], bool] = lambda address: True
    # Remove the worker even if the run asked to keep it.
    evict: bool = False
    # It writes the backups among the events, and returns what to record. Only the launching process has it.
    receive_backups: Callable[[Event], Event] | None = None
    # The number of the signal whose backup could not be written. The worker sends no other until it knows.
    _refused: int | None = None
    _is_closed: bool = False
    _removal: Deadline | None = None
    _obstacle: str = "it is still there"
    # Kept by the process that has launched the worker, for one more launch.
    _spare_order: Order | None = None
    _is_relaunching: bool = False

    def start(self, request: LaunchRequest) -> None:
        """A failure to launch becomes the attempt's result, and `poll` cleans up after it."""
        attempt = self.record.attempt
        try:
            handover = prepare_handover(request, attempt, self.open_store)
            log.debug("secrets to hand over: %d", len(handover.secrets))
            signal, fetch_from, work = self.exchange.open(attempt, handover, request.work)
            sent = Order(
                order.FORMAT,
                __version__,
                attempt.run,
                attempt.number,
                request.signing_key,
                signal,
                deadline=attempt.deadline,
                seconds=attempt.deadline - attempt.started,
                handover=fetch_from,
                work=work,
                keep=attempt.keep_worker,
                verbose=request.verbose,
            )
            log.debug("launching %s on %s; it signals by %s", attempt.worker, attempt.launcher, signal.kind)
            self._launch(sent)
            self._spare_order = sent
        except Failure as failure:
            self.stop(failure)

    def accept(self, text: str) -> Receipt:
        """Take a signal. One that is repeated, stale or forged changes nothing."""
        signal = signals.verify(text, self.record.attempt.public_key)
        if signal is None:
            log.debug("a signal is refused, since its signature is wrong")
            return Receipt.FORGED
        if receipt := receipt_for(signal.number, *self.record.position()):
            return self._with_refusal(receipt, signal.number)
        claims = [
            event.address for event in events.unpacked([signal.event]) if isinstance(event, events.Claimed)
        ]
        if not all(map(self.claim, claims)):
            return Receipt.LATER
        try:
            event = events.map_events(signal.event, self._act_on)
        except Failure as failure:
            self.stop(failure)
            return Receipt.CLOSED
        if any(map(events.ends_backup, events.unpacked([event]))):
            self._refused = signal.number
        elif self._refused == signal.number:  # It was not stored then, and has fared better now.
            self._refused = None
        return self._with_refusal(self.record.append(event, signal.number), signal.number)

    def poll(self) -> bool:
        """True once the attempt has its result, and its credentials and any worker not kept are gone.

        Raises only if they cannot be removed. A later call, from any process, tries again.
        """
        if self.record.is_reaped():
            return True
        if not self.record.has_ended():
            try:
                self._check_worker()
            except Failure as failure:
                self.stop(failure)
        if not self.record.has_ended():
            return False
        if self.record.attempt.is_kept() and not self.evict:
            self._close()
            return True
        try:
            gone = self._remove()
        except Passing as failure:  # A cloud may be down for a moment.
            gone, self._obstacle = False, failure.reason
        self._removal = self._removal or Deadline.after(_REMOVAL_SECONDS)
        if not (gone or self._removal.remaining):
            name = self.record.attempt.worker
            raise Failure(Kind.LAUNCH_FAILED, f"worker {name} is not removed: {self._obstacle}")
        if gone:
            log.debug("%s is removed, with its credentials", self.record.attempt.worker)
            self.record.mark_reaped()
        return gone

    def stop(self, why: Failure) -> None:
        """End the attempt, unless it has its result already. `poll` then removes the worker."""
        log.debug("stopping %s: %s", self.record.attempt.worker, why)
        self.record.append(events.failed(why))

    def _with_refusal(self, receipt: Receipt, number: int) -> Receipt:
        if receipt is Receipt.STORED and number == self._refused:
            return Receipt.REFUSED
        return receipt

    def _acknowledge(self) -> None:
        attempt, count = self.record.attempt, self.record.position()[0]
        if count == self._refused:
            cast(RefusingExchange, self.exchange).refuse(attempt, count)
        else:
            self.exchange.acknowledge(attempt, count)

    def _launch(self, sent: Order) -> None:
        if worker_id := self.launcher.launch(self.record.attempt, sent):
            self.record.set_worker_id(worker_id)

    def _relaunch(self, sent: Order) -> None:
        """Nova gives a server up if Neutron or Placement fails it even once. There are never two workers."""
        self._is_relaunching = True
        try:
            is_gone = self.launcher.remove(self.record.attempt)
        except Passing:
            return
        if is_gone:
            log.debug("%s has failed to start, and is launched once more", self.record.attempt.worker)
            self._is_relaunching, self._spare_order = False, None
            # Until the new id is stored, the worker is found by its name.
            self.record.set_worker_id("")
            self._launch(sent)

    def _remove(self) -> bool:
        try:
            return self.launcher.remove(self.record.attempt)
        finally:
            self._close()

    def _close(self) -> None:
        if not self._is_closed:
            self.exchange.close(self.record.attempt)
            self._is_closed = True

    def _check_worker(self) -> None:
        attempt = self.record.attempt
        status = self.launcher.status(attempt)
        for text in status.signals:
            self.accept(text)
        if status.signals and not self.record.has_ended():
            with suppress(Passing):
                self._acknowledge()
        has_signalled = self.record.position()[0] > 0
        seconds = attempt.deadline - attempt.started
        if attempt.row_seconds and not has_signalled:
            seconds = attempt.row_seconds
        grace = self.launcher.grace_seconds if has_signalled else order.GRACE_SECONDS
        is_late = attempt.now() > attempt.started + seconds + grace
        if self._spare_order and (status.has_failed_to_start or self._is_relaunching) and not is_late:
            self._relaunch(self._spare_order)
        elif status.ended:
            self._stop_with_console(status.ended)
        elif is_late:
            reason = f"the worker did not {'finish' if has_signalled else 'signal'} within {round(seconds)} s"
            self._stop_with_console(Failure(Kind.TIMEOUT, reason))

    def _stop_with_console(self, why: Failure) -> None:
        if self.record.has_ended():
            return
        console = " ".join(self.launcher.console(self.record.attempt).split())
        lead = f"{why.reason}; its console ends: "
        if console and len(lead) < events.MAX_REASON:
            why.reason = lead + console[len(lead) - events.MAX_REASON :]
        self.stop(why)

    def _act_on(self, event: Event) -> Event:
        """Do what the worker cannot, in a store that only this side reaches. Returns what to record."""
        if self.receive_backups:
            event = self.receive_backups(event)
        elif isinstance(event, events.BackupPart):
            raise Failure(Kind.WORKER_LOST, "the command that was to write the backup is gone")
        if not isinstance(event, SecretCaptured | SecretStaged | SecretRotated):
            return event
        attempt = self.record.attempt
        if event.name not in attempt.writable or event.name not in attempt.row(event.row).references:
            raise unavailable(f"the worker may not store secret {event.name[:80]!r}")
        if isinstance(event, SecretRotated):
            self._keyring(event.row).promote(event.name)
            return event
        value = signals.unseal(event.sealed, self.exchange.seal(attempt))
        if value is None:
            raise unavailable(f"secret '{event.name}' arrived under the wrong seal")
        if isinstance(event, SecretStaged):
            self._keyring(event.row).stage(event.name, value)
        else:
            self._keyring(event.row).store(event.name, value)
        return replace(event, sealed="")

    def _keyring(self, row: int) -> Keyring:
        return Keyring(self.record.attempt.row(row).references, self.open_store)
