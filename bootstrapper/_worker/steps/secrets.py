"""A row's secrets on the worker: those handed over, and those that it fetches itself."""

import threading
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.job.model import Job, Secret
from bootstrapper._shared.job.secret_refs import is_read_by_worker
from bootstrapper._shared.protocol.events import SecretCaptured, SecretProved, SecretRotated, SecretStaged
from bootstrapper._shared.protocol.order import Consoles, Handover, Row, SecretValue, Work
from bootstrapper._shared.protocol.signals import seal
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._shared.secrets.keyring import Keyring
from bootstrapper._shared.secrets.store import SecretStore, unavailable
from bootstrapper._worker.reporting.reporter import Reporter
from bootstrapper._worker.steps.consoles import hold_consoles


@dataclass
class NewValue:
    """The new value of a secret that is being rotated. The rows that have its reference share it."""

    value: str
    old_value: str
    # An earlier attempt or run has stored it, so it may be in force already.
    from_earlier_run: bool
    is_stored: bool
    # Why the rotation is cancelled. One whose value is stored cannot be.
    obstacle: str | None = None


class Stores(ExitStack):
    """The handover, and the stores and consoles that it opens, for all rows. `with` closes those."""

    def __init__(self, handover: Handover, redactor: Redactor, deadline: Deadline) -> None:
        super().__init__()
        self.handover = handover
        self._redactor = redactor
        self._deadline = deadline
        self._vault: SecretStore | None = None
        self.consoles = self.enter_context(hold_consoles(handover.consoles or Consoles(), redactor))
        self.lock = threading.Lock()
        # All by reference. Each row must find a rotated secret as the first one did.
        self.rotated: dict[str, SecretValue | None] = {}
        self.new_values: dict[str, NewValue] = {}
        self.obstacles: dict[str, str] = {}

    def open(self, kind: str) -> SecretStore:
        if self._vault is None:
            if (access := self.handover.vault) is None:
                raise unavailable("the order gives no access to Vault")
            from bootstrapper._shared.secrets.vault import Vault

            self._vault = self.enter_context(Vault(access, self._deadline, self._redactor.add_secret))
        return self._vault


@dataclass(repr=False)
class Secrets:
    work: Work
    row: Row
    stores: Stores
    reporter: Reporter
    # The references that other rows have too.
    shared: frozenset[str] = frozenset()

    def __post_init__(self) -> None:
        self.inputs = self.stores.handover.secret_inputs.get(self.row.number, {})
        self.fingerprint_key = self.stores.handover.key_for(self.row)
        self._references = self.work.references
        self._keyring = Keyring(self._references, self.stores.open)
        self._fetched: dict[str, SecretValue] = {}
        # What templates see as `secrets`.
        self.values: dict[str, str] = {}
        # By the private key whose file each lies beside.
        self.certificates: dict[str, str] = {}
        # For the result: why each cancelled rotation did not take place.
        self.notes: list[str] = []

    def fetch(self, job: Job) -> None:
        for name, value in self.inputs.items():
            self.reporter.redactor.add_secret(value, f"secret:{name}")
        for name, secret in job.secrets.items():
            if reason := self.stores.handover.unavailable.get(self._references[name]):
                raise unavailable(reason)
            with self.stores.lock:
                fetched = self._fetch_rotated(name, secret) if secret.rotate else self._fetch(name, secret)
            if fetched and fetched.pending and not secret.rotate:  # The handover goes by reference.
                fetched = SecretValue(str(fetched.other))
            if fetched:
                self._add(str(name), fetched)
                if fetched.certificate:
                    self.certificates[fetched.value] = fetched.certificate

    def _fetch(self, name: str, secret: Secret) -> SecretValue | None:
        if not is_read_by_worker(self._references[name]):
            return self.stores.handover.secrets.get(self._references[name])
        work, proved = self.work, self.work.memory.proved
        return self._keyring.fetch(name, secret, work.action, dry_run=work.dry_run, proved=proved)

    def _fetch_rotated(self, name: str, secret: Secret) -> SecretValue | None:
        stores, reference = self.stores, self._references[name]
        if reference not in stores.rotated:
            fetched = stores.rotated[reference] = self._fetch(name, secret)
            if fetched and fetched.pending:
                is_stored = not fetched.unstored
                new = NewValue(fetched.value, str(fetched.other), is_stored, is_stored)
                if not is_stored:
                    new.obstacle = stores.obstacles.get(reference)
                stores.new_values[reference] = new
        return stores.rotated[reference]

    def new_value(self, name: str) -> NewValue:
        return self.stores.new_values[self._references[name]]

    def stage(self, name: str) -> bool:
        """Store the new value beside the old, before it is first sent. False if the rotation is cancelled."""
        new = self.new_value(name)
        with self.stores.lock:
            if not (new.is_stored or new.obstacle):
                if is_read_by_worker(self._references[name]):
                    self._keyring.stage(name, new.value)
                else:
                    self.reporter.report(SecretStaged(name, seal(new.value, self.stores.handover.seal)))
                new.is_stored = True
        return new.is_stored

    def cancel_rotation(self, name: str, obstacle: str) -> bool:
        """False if it is too late, because the new value is stored."""
        new = self.new_value(name)
        with self.stores.lock:
            if not new.is_stored:
                new.obstacle = obstacle
        return not new.is_stored

    def use_old_value(self, names: list[str], why: str) -> None:
        for name in names:
            self.values[name] = self.new_value(name).old_value
            self._fetched[name] = SecretValue(self.values[name])
        self.notes.append(f"secret '{names[0]}' is not rotated, because {why}")
        self.reporter.note(self.notes[-1])

    def may_be_in_other_rows(self, name: str) -> bool:
        return self._references[name] in (*self.shared, *self.work.memory.proved)

    def possible_values(self, names: Collection[str], *, new_first: bool) -> list[dict[str, str]]:
        """The values of all secrets, once for each way in which rotations may have left those named."""
        # For the names of each such secret, its two values in the order in which to try them.
        pairs = {}
        for name, fetched in self._fetched.items():
            reference = self._references[name]
            aliases = tuple(other for other in self._fetched if self._references[other] == reference)
            if fetched.other and any(alias in names for alias in aliases):
                pairs[aliases] = (fetched.value, fetched.other)
                # The first is what a forced change would put in force, so it must be in the store.
                is_due = new_first and name in names
                if fetched.pending and not (is_due and self.new_value(name).is_stored):
                    pairs[aliases] = (fetched.other, fetched.value)
        ways = [dict(self.values)]
        for aliases, pair in pairs.items():
            ways = [values | dict.fromkeys(aliases, value) for values in ways for value in pair]
        return ways

    def pending(self) -> list[str]:
        """The names of the secrets that are being rotated."""
        return [name for name, fetched in self._fetched.items() if fetched.pending]

    def store_captured(self, name: str, value: str) -> None:
        self._add(name, SecretValue(value))
        if self.work.dry_run:
            return
        if is_read_by_worker(self._references[name]):
            with self.stores.lock:
                self._keyring.store(name, value)
        else:
            self.reporter.report(SecretCaptured(name, seal(value, self.stores.handover.seal)))

    def promote_unshared(self) -> None:
        """Report the new values as proved. One that other rows share is promoted only once they have it."""
        pending = {self._references[name]: name for name in self.pending()}
        for reference, name in pending.items():
            self.reporter.report(SecretProved(reference))
            if reference not in self.shared:
                self.promote(name)
        # This row keeps the stored value, so a rerun of the others must not give them a new one.
        kept = {self._references[name] for name, fetched in self._fetched.items() if not fetched.pending}
        for reference in sorted(kept & self.shared & self.stores.rotated.keys()):
            self.reporter.report(SecretProved(reference))

    def promote(self, name: str) -> None:
        """Make the new value the only one in the store."""
        if is_read_by_worker(self._references[name]):
            with self.stores.lock:
                self._keyring.promote(name)
            self.reporter.note(f"secret '{name}' is rotated")
        else:
            self.reporter.report(SecretRotated(name))

    def _add(self, name: str, fetched: SecretValue) -> None:
        for kind, value in (("secret", fetched.value), ("old", fetched.other)):
            if value:
                self.reporter.redactor.add_secret(value, f"{kind}:{name}")
        self._fetched[name] = fetched
        self.values[name] = fetched.value
