"""`--on openstack`."""

from collections.abc import Iterator
from functools import partial

from bootstrapper._control.clouds.openstack import openstack_client
from bootstrapper._control.launchers import base
from bootstrapper._shared.job.files import MAX_THROUGH_BARBICAN


class OpenStack(base.LauncherKind, frozen=True):
    max_files_size = MAX_THROUGH_BARBICAN

    image: str | None = None
    flavor: str | None = None
    network: tuple[str, ...] = ()
    cloud: str | None = None
    security_group: tuple[str, ...] = ()

    def settings(self) -> base.Settings:
        from bootstrapper._control.launchers.openstack import images, launcher, networks, placement

        openstack_client(self.cloud).log_in()
        image = self.image or images.DEFAULT_IMAGE
        chosen = [networks.ServerNetwork(name) for name in self.network]
        groups = list(self.security_group)
        return launcher.placement_setting(placement.ServerPlacement(image, self.flavor, chosen, groups))

    @staticmethod
    def check(settings: base.Settings) -> None:
        from bootstrapper._control.launchers.openstack import launcher, placement

        placement.server_fields(openstack_client(settings.get("cloud")), launcher.placement_in(settings))

    @staticmethod
    def build(settings: base.Settings, accept: base.Accept) -> tuple[base.Launcher, base.Exchange]:
        from bootstrapper._control.launchers.openstack import exchange, launcher

        cloud = partial(openstack_client, settings.get("cloud"))
        return launcher.NovaLauncher(cloud, reads_signals=True), exchange.ConsoleExchange(cloud)

    @staticmethod
    def sweep(cloud: str | None, all_projects: bool) -> Iterator[base.ExpiredWorker]:
        from bootstrapper._control.launchers.openstack.sweep import expired_workers

        return expired_workers(openstack_client(cloud), all_projects=all_projects)
