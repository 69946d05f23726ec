"""Puts together an attempt's life cycle from the launcher and the secret stores that it names."""

import os
from collections.abc import Callable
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
from bootstrapper._shared.protocol.attempt import EventLog
from bootstrapper._shared.protocol.order import VaultAccess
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


def lifecycle_of(record: EventLog) -> Lifecycle:
    kind = launcher_kind(record.attempt.launcher)
    settings = record.attempt.settings
    launcher, exchange = kind.build(settings, lambda signal: lifecycle.accept(signal))
    store_settings = kind.store_settings(settings)
    stores: Callable[[str], SecretStore] = partial(open_store, store_settings)
    if any(reference.startswith("aws:") for reference in record.attempt.all_references()):
        from bootstrapper._control.runs.batching_exchange import BatchingExchange

        exchange = batching = BatchingExchange(exchange, record, store_settings, stores)
        stores = batching.open_store
    lifecycle: Lifecycle = Lifecycle(record, launcher, exchange, stores)
    return lifecycle


def open_store(settings: Settings, name: str) -> SecretStore:
    if name not in _STORES:
        raise unavailable(f"this release cannot read {name}: secrets")
    store: SecretStore = import_module(_STORES[name]).open_store(settings)
    return store


def grant_vault(until: ExitStack, lifetime: float) -> VaultAccess:
    from bootstrapper._shared.secrets.vault import grant_access

    return grant_access(os.environ, lifetime, until)
