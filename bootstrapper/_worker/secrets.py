"""A row's secrets on the worker: those handed over, and those that it fetches itself."""

import threading
from contextlib import ExitStack

from bootstrapper._deadline import Deadline
from bootstrapper._job.model import Job
from bootstrapper._job.references import is_read_by_worker
from bootstrapper._run.events import SecretCaptured, SecretProved, SecretRotated
from bootstrapper._run.order import Handover, Held, VaultAccess, Work
from bootstrapper._run.signals import seal
from bootstrapper._secrets.keyring import Keyring
from bootstrapper._secrets.redactor import Redactor
from bootstrapper._secrets.store import SecretStore, unavailable
from bootstrapper._worker.reporter import Reporter


class Stores(ExitStack):
    """The worker's own access, which all rows share. It ends with the `with` block."""

    def __init__(self, access: VaultAccess | None, redactor: Redactor, deadline: Deadline) -> None:
        super().__init__()
        self._access = access
        self._redactor = redactor
        self._deadline = deadline
        self._vault: SecretStore | None = None
        self.one_at_a_time = threading.Lock()

    def open(self, kind: str) -> SecretStore:
        if self._vault is None:
            if self._access is None:
                raise unavailable("the order gives no access to Vault")
            from bootstrapper._secrets.vault import Vault

            self._vault = self.enter_context(Vault(self._access, self._deadline, self._redactor.conceal))
        return self._vault


class Secrets:
    def __init__(
        self,
        work: Work,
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
        self._lock = stores.one_at_a_time
        self._held: dict[str, Held] = {}
        self.inputs = handover.inputs
        self.fingerprint_key = handover.fingerprint_key
        # What templates see as `secrets`.
        self.values: dict[str, str] = {}

    def fetch(self, job: Job) -> None:
        for name, value in self.inputs.items():
            self._reporter.redactor.conceal(value, f"secret:{name}")
        for name, secret in job.secrets.items():
            if reason := self._handover.unavailable.get(self._work.references[name]):
                raise unavailable(reason)
            held = self._handover.secrets.get(name)
            if self._is_ours(name):
                with self._lock:
                    held = self._keyring.fetch(
                        name,
                        secret,
                        self._work.action,
                        look_only=self._work.check,
                        proved=self._work.memory.proved,
                    )
            if held:
                self._hold(str(name), held)

    def others_for(self, password: str | None) -> list[str]:
        """What may be in force instead of `password`, because of a rotation."""
        return [held.other for held in self._held.values() if held.value == password and held.other]

    def pending(self) -> dict[str, str]:
        return {name: held.value for name, held in self._held.items() if held.pending}

    def keep(self, name: str, value: str) -> None:
        self._hold(name, Held(value))
        if self._work.check:
            return
        if self._is_ours(name):
            with self._lock:
                self._keyring.keep(name, value)
        else:
            self._reporter.report(SecretCaptured(name, seal(value, self._handover.seal)))

    def promote_own(self) -> None:
        """One that other rows share has to wait for them: until then, they need the old value."""
        for name in self.pending():
            self._reporter.report(SecretProved(self._work.references[name]))
            if self._work.references[name] not in self._shared:
                self.promote(name)

    def promote(self, name: str) -> None:
        if self._is_ours(name):
            with self._lock:
                self._keyring.promote(name)
            self._reporter.note(f"secret '{name}' is rotated")
        else:
            self._reporter.report(SecretRotated(name))

    def _is_ours(self, name: str) -> bool:
        return is_read_by_worker(self._work.references[name])

    def _hold(self, name: str, held: Held) -> None:
        for kind, value in (("secret", held.value), ("old", held.other)):
            if value:
                self._reporter.redactor.conceal(value, f"{kind}:{name}")
        self._held[name] = held
        self.values[name] = held.value
