"""A row's secrets on the worker: those handed over, and those that it fetches itself."""

import threading
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import product

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.job.model import Job, Secret
from bootstrapper._shared.job.secret_refs import is_read_by_worker
from bootstrapper._shared.protocol.events import SecretCaptured, SecretProved, SecretRotated, SecretStaged
from bootstrapper._shared.protocol.order import Handover, Row, SecretValue, VaultAccess, Work
from bootstrapper._shared.protocol.signals import seal
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._shared.secrets.keyring import Keyring
from bootstrapper._shared.secrets.store import SecretStore, unavailable
from bootstrapper._worker.reporting.reporter import Reporter


@dataclass
class NewValue:
    """Of a secret that is being rotated. The rows that have its reference share it."""

    value: str
    replaces: str
    # An earlier attempt or run has stored it, so it may be in force already.
    was_begun: bool
    is_stored: bool
    # Why it is not to be used. It is never both this and stored.
    obstacle: str | None = None


class Stores(ExitStack):
    """The worker's own access, which all rows share. It ends with the `with` block."""

    def __init__(self, access: VaultAccess | None, redactor: Redactor, deadline: Deadline) -> None:
        super().__init__()
        self._access = access
        self._redactor = redactor
        self._deadline = deadline
        self._vault: SecretStore | None = None
        self.one_at_a_time = threading.Lock()
        # All by reference. Each row must find a rotated secret as the first one did.
        self.rotated: dict[str, SecretValue | None] = {}
        self.new_values: dict[str, NewValue] = {}
        self.obstacles: dict[str, str] = {}

    def open(self, kind: str) -> SecretStore:
        if self._vault is None:
            if self._access is None:
                raise unavailable("the order gives no access to Vault")
            from bootstrapper._shared.secrets.vault import Vault

            self._vault = self.enter_context(Vault(self._access, self._deadline, self._redactor.add_secret))
        return self._vault


class Secrets:
    def __init__(
        self,
        work: Work,
        row: Row,
        handover: Handover,
        stores: Stores,
        reporter: Reporter,
        shared: frozenset[str] = frozenset(),
    ) -> None:
        """`shared` are the references that other rows have too."""
        self._work = work
        self._handover = handover
        self._reporter = reporter
        self._shared = shared
        self._keyring = Keyring(work.references, stores.open)
        self._stores = stores
        self._lock = stores.one_at_a_time
        self._held: dict[str, SecretValue] = {}
        self.inputs = handover.secret_inputs.get(row.number, {})
        self.fingerprint_key = handover.key_for(row)
        # What templates see as `secrets`.
        self.values: dict[str, str] = {}
        # Of the rotations that have not taken place.
        self.notes: list[str] = []

    def fetch(self, job: Job) -> None:
        for name, value in self.inputs.items():
            self._reporter.redactor.add_secret(value, f"secret:{name}")
        for name, secret in job.secrets.items():
            if reason := self._handover.unavailable.get(self._work.references[name]):
                raise unavailable(reason)
            with self._lock:
                held = self._fetch_rotated(name, secret) if secret.rotate else self._fetch(name, secret)
            if held and held.pending and not secret.rotate:  # The handover goes by reference.
                held = SecretValue(str(held.other))
            if held:
                self._hold(str(name), held)

    def _fetch(self, name: str, secret: Secret) -> SecretValue | None:
        work = self._work
        if self._is_ours(name):
            return self._keyring.fetch(
                name, secret, work.action, look_only=work.dry_run, proved=work.memory.proved
            )
        return self._handover.secrets.get(work.references[name])

    def _fetch_rotated(self, name: str, secret: Secret) -> SecretValue | None:
        stores, reference = self._stores, self._work.references[name]
        if reference not in stores.rotated:
            held = stores.rotated[reference] = self._fetch(name, secret)
            if held and held.pending:
                is_stored = not held.unstored
                obstacle = None if is_stored else stores.obstacles.get(reference)
                stores.new_values[reference] = NewValue(
                    held.value, str(held.other), is_stored, is_stored, obstacle
                )
        return stores.rotated[reference]

    def new_value(self, name: str) -> NewValue:
        return self._stores.new_values[self._work.references[name]]

    def store_new(self, name: str) -> bool:
        """Before it is first sent. False if the rotation has been called off."""
        new = self.new_value(name)
        with self._lock:
            if not (new.is_stored or new.obstacle):
                if self._is_ours(name):
                    self._keyring.stage(name, new.value)
                else:
                    self._reporter.report(SecretStaged(name, seal(new.value, self._handover.seal)))
                new.is_stored = True
        return new.is_stored

    def call_off(self, name: str, obstacle: str) -> bool:
        """False if it is too late."""
        new = self.new_value(name)
        with self._lock:
            if not new.is_stored:
                new.obstacle = obstacle
        return not new.is_stored

    def keep_stored(self, names: list[str], why: str) -> None:
        for name in names:
            self._held[name] = SecretValue(self.new_value(name).replaces)
            self.values[name] = self._held[name].value
        self.notes.append(f"secret '{names[0]}' is not rotated, because {why}")
        self._reporter.note(self.notes[-1])

    def may_be_in_other_rows(self, name: str) -> bool:
        return self._work.references[name] in (*self._shared, *self._work.memory.proved)

    def possible_values(self, names: Collection[str], *, new_first: bool) -> list[dict[str, str]]:
        """The values of all secrets, once for each way in which rotations may have left those named."""
        references = self._work.references
        pairs = {}
        for name, held in self._held.items():
            aliases = tuple(other for other in self._held if references[other] == references[name])
            if held.other and any(alias in names for alias in aliases):
                pairs[aliases] = (held.value, held.other)
                # The first is what a forced change would put in force, so it must be in the store.
                is_due = new_first and name in names
                if held.pending and not (is_due and self.new_value(name).is_stored):
                    pairs[aliases] = (held.other, held.value)
        return [
            self.values | {name: value for each, value in zip(pairs, choice, strict=True) for name in each}
            for choice in product(*pairs.values())
        ]

    def pending(self) -> list[str]:
        return [name for name, held in self._held.items() if held.pending]

    def keep(self, name: str, value: str) -> None:
        self._hold(name, SecretValue(value))
        if self._work.dry_run:
            return
        if self._is_ours(name):
            with self._lock:
                self._keyring.keep(name, value)
        else:
            self._reporter.report(SecretCaptured(name, seal(value, self._handover.seal)))

    def promote_own(self) -> None:
        """One that other rows share has to wait for them: until then, they need the old value."""
        for reference, name in {self._work.references[name]: name for name in self.pending()}.items():
            self._reporter.report(SecretProved(reference))
            if reference not in self._shared:
                self.promote(name)
        # This row keeps the stored value, so a rerun of the others must not give them a new one.
        kept = {self._work.references[name] for name, held in self._held.items() if not held.pending}
        for reference in sorted(kept & self._shared & self._stores.rotated.keys()):
            self._reporter.report(SecretProved(reference))

    def promote(self, name: str) -> None:
        if self._is_ours(name):
            with self._lock:
                self._keyring.promote(name)
            self._reporter.note(f"secret '{name}' is rotated")
        else:
            self._reporter.report(SecretRotated(name))

    def _is_ours(self, name: str) -> bool:
        return is_read_by_worker(self._work.references[name])

    def _hold(self, name: str, held: SecretValue) -> None:
        for kind, value in (("secret", held.value), ("old", held.other)):
            if value:
                self._reporter.redactor.add_secret(value, f"{kind}:{name}")
        self._held[name] = held
        self.values[name] = held.value
