"""Puts together the life cycle for each place that `--on` can name."""

import os
from pathlib import Path

from bootstrapper._launcher.contract import Launcher
from bootstrapper._run.lifecycle import Lifecycle
from bootstrapper._run.order import VaultAccess
from bootstrapper._run.record import Record
from bootstrapper._secrets.env import Environment
from bootstrapper._secrets.file import Files
from bootstrapper._secrets.store import SecretStore, unavailable

PLACES = ("local", "qemu")


def lifecycle_of(record: Record) -> Lifecycle:
    from bootstrapper._launcher.receiver import Receiver

    def open_store(kind: str) -> SecretStore:
        if kind == "env":
            return Environment()
        if kind == "file":
            return Files(Path(record.attempt.settings["directory"]))
        raise unavailable(f"this release cannot read {kind}: secrets")

    receiver = Receiver(lambda signal: lifecycle.accept(signal))
    lifecycle: Lifecycle = Lifecycle(record, _launcher(record.attempt.launcher), receiver, open_store)
    return lifecycle


def grant_vault(lifetime: float) -> VaultAccess:
    from bootstrapper._secrets.vault import grant_access

    return grant_access(os.environ, lifetime)


def _launcher(place: str) -> Launcher:
    if place == "qemu":
        from bootstrapper._launcher.qemu import QemuLauncher

        return QemuLauncher()
    from bootstrapper._launcher.local import LocalLauncher

    return LocalLauncher()
