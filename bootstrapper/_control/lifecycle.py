"""The one life cycle of a run: start, poll, stop. Each is short, and needs only the stored record."""

import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from msgspec.structs import replace

from bootstrapper import __version__
from bootstrapper._control.launchers.base import Exchange, Launcher
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.secret_refs import is_read_by_worker
from bootstrapper._shared.protocol import order, signals
from bootstrapper._shared.protocol.attempt import EventLog, receipt_for
from bootstrapper._shared.protocol.events import (
    MAX_REASON,
    Claimed,
    Event,
    SecretCaptured,
    SecretRotated,
    SecretStaged,
    failed,
    map_events,
    unpacked,
)
from bootstrapper._shared.protocol.order import Handover, Order, SecretValue, VaultAccess, Work
from bootstrapper._shared.protocol.signals import Receipt
from bootstrapper._shared.secrets.keyring import Keyring
from bootstrapper._shared.secrets.store import SecretStore, unavailable

_REMOVAL_SECONDS = 300


@dataclass(frozen=True)
class LaunchRequest:
    """What a launch needs beyond the record. None of it is stored."""

    job: Job
    work: Work
    signing_key: bytes
    secret_inputs: dict[str, str]
    # Given the seconds that the run may take.
    grant_vault: Callable[[float], VaultAccess]
    # The secret inputs of each row of a fleet.
    row_inputs: dict[int, dict[str, str]] = field(default_factory=dict)
    # The same in every attempt at the run.
    fingerprint_key: bytes = b""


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
    _is_closed: bool = False
    _removal: Deadline | None = None
    _obstacle: str = "it is still there"

    def start(self, dispatch: LaunchRequest) -> None:
        """A failure to launch becomes the attempt's result, and `poll` cleans up after it."""
        attempt = self.record.attempt
        try:
            handover = self._handover(dispatch)
            signal, fetch_from, work = self.exchange.open(attempt, handover, dispatch.work)
            self.launcher.launch(
                attempt,
                Order(
                    order.FORMAT,
                    __version__,
                    attempt.run,
                    attempt.number,
                    dispatch.signing_key,
                    signal,
                    deadline=attempt.deadline,
                    seconds=attempt.deadline - attempt.started,
                    handover=fetch_from,
                    work=work,
                    keep=attempt.keep_worker,
                ),
            )
        except Failure as failure:
            self.stop(failure)

    def accept(self, text: str) -> Receipt:
        """Take a signal. One that is repeated, stale or forged changes nothing."""
        signal = signals.verify(text, self.record.attempt.public_key)
        if signal is None:
            return Receipt.FORGED
        if receipt := receipt_for(signal.number, *self.record.position()):
            return receipt
        if not all(
            self.claim(each.address) for each in unpacked([signal.event]) if isinstance(each, Claimed)
        ):
            return Receipt.LATER
        try:
            event = map_events(signal.event, self._act_on)
        except Failure as failure:
            self.stop(failure)
            return Receipt.CLOSED
        return self.record.append(event, signal.number)

    def poll(self) -> bool:
        """True once the attempt has its result, and its credentials and any worker not kept are gone.

        Raises only if they cannot be removed. A later call, from any process, tries again.
        """
        if self.record.is_reaped():
            return True
        if not self._has_result():
            try:
                self._look()
            except Failure as failure:
                self.stop(failure)
        if not self._has_result():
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
            self.record.mark_reaped()
        return gone

    def stop(self, why: Failure) -> None:
        """End the attempt, unless it has its result already. `poll` then removes the worker."""
        self.record.append(failed(why))

    def _remove(self) -> bool:
        try:
            return self.launcher.remove(self.record.attempt)
        finally:
            self._close()

    def _close(self) -> None:
        if not self._is_closed:
            self.exchange.close(self.record.attempt)
            self._is_closed = True

    def _has_result(self) -> bool:
        return self.record.position()[1]

    def _look(self) -> None:
        attempt = self.record.attempt
        worker_status = self.launcher.status(attempt)
        for text in worker_status.signals:
            self.accept(text)
        if worker_status.signals and not self._has_result():
            with suppress(Passing):
                self.exchange.acknowledge(attempt, self.record.position()[0])
        has_signalled = self.record.position()[0] > 0
        seconds = (not has_signalled and attempt.row_seconds) or attempt.deadline - attempt.started
        if worker_status.ended:
            self._stop_with_console(worker_status.ended)
        elif time.time() > attempt.started + seconds + order.GRACE_SECONDS:
            reason = f"the worker did not {'finish' if has_signalled else 'signal'} within {round(seconds)} s"
            self._stop_with_console(Failure(Kind.TIMEOUT, reason))

    def _stop_with_console(self, why: Failure) -> None:
        if self._has_result():
            return
        console = " ".join(self.launcher.console(self.record.attempt).split())
        lead = f"{why.reason}; its console ends: "
        if console and len(lead) < MAX_REASON:
            why.reason = lead + console[len(lead) - MAX_REASON :]
        self.stop(why)

    def _handover(self, dispatch: LaunchRequest) -> Handover:
        """A secret that one row of a fleet lacks fails that row alone."""
        attempt, fleet = self.record.attempt, dispatch.work.fleet
        held: dict[str, SecretValue | None] = {}
        missing, vault = {}, None
        memories = {row.number: row.memory for row in fleet.rows} if fleet else {0: dispatch.work.memory}
        for row, memory in memories.items():
            # A fleet's are held by reference, which two names may share.
            for name, secret in sorted(dispatch.job.secrets.items(), key=lambda each: not each[1].rotate):
                reference = attempt.references_of(row)[name]
                key = reference if fleet else str(name)
                if is_read_by_worker(reference):
                    vault = vault or dispatch.grant_vault(attempt.deadline - attempt.started)
                elif key not in held and key not in missing:
                    try:
                        held[key] = self._keyring(row).fetch(
                            name, secret, attempt.action, look_only=attempt.check, proved=memory.proved
                        )
                    except Failure as failure:
                        if not fleet or all(each.references[name] == reference for each in fleet.rows):
                            raise
                        missing[key] = failure.reason
        found = {key: each for key, each in held.items() if each}
        handover = Handover(secrets.token_bytes(32), {} if fleet else found, dispatch.secret_inputs, vault)
        handover = replace(handover, fingerprint_key=dispatch.fingerprint_key)
        if fleet:
            return replace(handover, by_reference=found, unavailable=missing, row_inputs=dispatch.row_inputs)
        return handover

    def _act_on(self, event: Event) -> Event:
        """Do what the worker cannot, in a store that only this side reaches. Returns what to record."""
        if not isinstance(event, SecretCaptured | SecretStaged | SecretRotated):
            return event
        if (
            event.name not in self.record.attempt.writable
            or event.name not in self.record.attempt.references_of(event.row)
        ):
            raise unavailable(f"the worker may not store secret {event.name[:80]!r}")
        if isinstance(event, SecretRotated):
            self._keyring(event.row).promote(event.name)
            return event
        value = signals.unseal(event.sealed, self.exchange.handover(self.record.attempt).seal)
        if value is None:
            raise unavailable(f"secret '{event.name}' arrived under the wrong seal")
        if isinstance(event, SecretStaged):
            self._keyring(event.row).stage(event.name, value)
        else:
            self._keyring(event.row).keep(event.name, value)
        return replace(event, sealed="")

    def _keyring(self, row: int) -> Keyring:
        return Keyring(self.record.attempt.references_of(row), self.open_store)
