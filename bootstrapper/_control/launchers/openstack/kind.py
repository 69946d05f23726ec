"""`--on openstack`."""

from collections.abc import Iterator
from functools import partial

from bootstrapper._control.clouds.openstack import openstack_client
from bootstrapper._control.launchers import base


class OpenStack(base.LauncherKind, frozen=True):
    image: str | None = None
    flavor: str | None = None
    network: tuple[str, ...] = ()
    cloud: str | None = None

    def settings(self) -> base.Settings:
        from bootstrapper._control.launchers.openstack import launcher, placement

        openstack_client(self.cloud).log_in()
        image = self.image or placement.DEFAULT_IMAGE
        networks = [placement.ServerNetwork(name) for name in self.network]
        return launcher.placement_setting(placement.ServerPlacement(image, self.flavor, networks))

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
        from bootstrapper._control.launchers.openstack import servers

        client = openstack_client(cloud)
        # Whole before any is deleted, since the next page is asked for by the last server's id.
        for server in list(servers.workers(client, all_projects=all_projects)):
            if server.is_expired:
                yield server.name, partial(servers.delete_with_handover, client, server)
