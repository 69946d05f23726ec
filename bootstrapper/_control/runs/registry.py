"""Puts together the life cycle for each place that `--on` can name."""

import os
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from bootstrapper._control.clouds.aws import Account
from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.launchers.base import Exchange, Launcher
from bootstrapper._control.launchers.ec2.placement import InstancePlacement
from bootstrapper._control.lifecycle import Lifecycle
from bootstrapper._control.stores.aws import SecretsManager
from bootstrapper._control.stores.barbican import Barbican
from bootstrapper._control.stores.env import Environment
from bootstrapper._control.stores.file import Files
from bootstrapper._shared.protocol.attempt import EventLog
from bootstrapper._shared.protocol.order import VaultAccess
from bootstrapper._shared.secrets.store import SecretStore, unavailable

LAUNCHERS = ("local", "qemu", "openstack", "ec2")

openstack_client = cache(Cloud.of_operator)
aws_client = cache(Account)


@dataclass(frozen=True)
class LauncherChoice:
    launcher: str
    settings: dict[str, str]


def lifecycle_of(record: EventLog) -> Lifecycle:
    """Each place's modules are imported only when it is used, to keep a local run quick."""
    place, settings = record.attempt.launcher, record.attempt.settings

    def cloud() -> Cloud:
        return openstack_client(settings.get("cloud"))

    def account_in(region: str | None) -> Account:
        """A rerun or a reaper goes where the run went, whatever its own environment says."""
        if place != "ec2":
            return aws_client(region, None)
        placement = InstancePlacement.stored_in(settings)
        return aws_client(region or placement.region, placement.profile)

    def open_store(kind: str) -> SecretStore:
        if kind == "env":
            return Environment()
        if kind == "file":
            return Files(Path(settings["directory"]))
        if kind == "barbican":
            return Barbican(cloud())
        if kind == "aws":
            return SecretsManager(account_in)
        raise unavailable(f"this release cannot read {kind}: secrets")

    launcher: Launcher
    exchange: Exchange
    if place == "openstack":
        from bootstrapper._control.launchers.openstack.exchange import ConsoleExchange
        from bootstrapper._control.launchers.openstack.launcher import NovaLauncher

        launcher, exchange = NovaLauncher(cloud, reads_signals=True), ConsoleExchange(cloud)
    elif place == "ec2":
        launcher, exchange = _on_ec2(account_in(None), InstancePlacement.stored_in(settings))
    else:
        from bootstrapper._control.launchers.host.exchange import Receiver

        launcher, exchange = _process_launcher(place), Receiver(lambda signal: lifecycle.accept(signal))
    lifecycle: Lifecycle = Lifecycle(record, launcher, exchange, open_store)
    return lifecycle


def grant_vault(until: ExitStack, lifetime: float) -> VaultAccess:
    from bootstrapper._shared.secrets.vault import grant_access

    return grant_access(os.environ, lifetime, until)


def _on_ec2(account: Account, placement: InstancePlacement) -> tuple[Launcher, Exchange]:
    from bootstrapper._control.launchers.ec2.exchange import BucketExchange
    from bootstrapper._control.launchers.ec2.launcher import Ec2Launcher

    exchange = BucketExchange(account, placement.bucket)
    return Ec2Launcher(account, placement, exchange), exchange


def _process_launcher(place: str) -> Launcher:
    if place == "qemu":
        from bootstrapper._control.launchers.host.qemu import QemuLauncher

        return QemuLauncher()
    from bootstrapper._control.launchers.host.local import LocalLauncher

    return LocalLauncher()
