"""Puts together an attempt's life cycle from the launcher and the secret stores that it names."""

import os
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path

from bootstrapper._control.launchers.base import Settings
from bootstrapper._control.launchers.table import launcher_kind
from bootstrapper._control.lifecycle import Lifecycle
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.agent import ONLY_LOCAL
from bootstrapper._shared.job.files import LARGE_FILE_ADVICE, MAX_SMALL, JobFile
from bootstrapper._shared.job.secret_refs import split
from bootstrapper._shared.protocol.attempt import EventLog
from bootstrapper._shared.protocol.order import VaultAccess, Work
from bootstrapper._shared.secrets.store import SecretStore, unavailable

# Where each store's `open_store(settings)` is. It is imported only when it is needed.
_STORES = {
    "env": "bootstrapper._control.stores.env",
    "file": "bootstrapper._control.stores.file",
    "barbican": "bootstrapper._control.stores.barbican",
    "aws": "bootstrapper._control.stores.aws",
}


@dataclass(frozen=True)
class LauncherChoice:
    launcher: str
    settings: dict[str, str]

    @property
    def is_local(self) -> bool:
        return launcher_kind(self.launcher).is_local

    @property
    def agent(self) -> str | None:
        """The socket of the operator's ssh-agent, if the worker can reach it."""
        path = os.environ.get("SSH_AUTH_SOCK")
        return str(Path(path).absolute()) if path and self.is_local else None

    def require_agent(self) -> None:
        if not self.is_local:
            raise Mistake(ONLY_LOCAL)
        if not self.agent:
            raise Mistake("'ssh_agent' needs an agent, and SSH_AUTH_SOCK is not set; see 'man ssh-agent'")

    def check_can_carry(self, files: Mapping[str, JobFile]) -> None:
        """Only a local worker can read a large file where it is."""
        if self.is_local:
            return
        limit = launcher_kind(self.launcher).max_files_size
        for name, file in files.items():
            if file.path:
                reason = (
                    f"'{name}' in 'files' is over {MAX_SMALL >> 20} MiB, so only a local worker can have it"
                )
                raise Mistake(f"{reason}; on {self.launcher}, {LARGE_FILE_ADVICE}")
        if sum(file.size for file in files.values()) > limit:
            reason = (
                f"'files' is larger than the {limit >> 10} KiB that a worker on {self.launcher} can be given"
            )
            raise Mistake(f"{reason}; {LARGE_FILE_ADVICE}")


def lifecycle_of(record: EventLog, answers: SecretStore | None = None) -> Lifecycle:
    """`answers` is the store of `prompt:`, which only a launch needs."""
    kind = launcher_kind(record.attempt.launcher)
    settings = record.attempt.settings
    launcher, exchange = kind.build(settings, lambda signal: lifecycle.accept(signal))
    store_settings = kind.store_settings(settings)
    stores: Callable[[str], SecretStore] = partial(open_store, store_settings, answers=answers)
    if any(reference.startswith("aws:") for reference in record.attempt.all_references()):
        from bootstrapper._control.runs.batching_exchange import BatchingExchange

        exchange = batching = BatchingExchange(exchange, record, store_settings, stores)
        stores = batching.open_store
    lifecycle: Lifecycle = Lifecycle(record, launcher, exchange, stores)
    return lifecycle


def ask_for_secrets(work: Work) -> SecretStore | None:
    """Once for each text, however many rows and names have it."""
    questions: dict[str, str] = {}
    for row in work.rows():
        for name, reference in row.references.items():
            if reference.startswith("prompt:"):
                questions.setdefault(split(reference)[1], name)
    if not questions:
        return None
    from bootstrapper._control.stores.prompt import ask

    return ask(questions)


def open_store(settings: Settings, name: str, answers: SecretStore | None = None) -> SecretStore:
    if name == "prompt" and answers:
        return answers
    if name not in _STORES:
        raise unavailable(f"this release cannot read {name}: secrets")
    store: SecretStore = import_module(_STORES[name]).open_store(settings)
    return store


def grant_vault(until: ExitStack, lifetime: float) -> VaultAccess:
    from bootstrapper._shared.secrets.vault import grant_access

    return grant_access(os.environ, lifetime, until)
