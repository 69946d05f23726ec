"""What `reap --on openstack` finds with no record of a run."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.launchers.base import ExpiredWorker
from bootstrapper._control.launchers.openstack import ports, servers
from bootstrapper._control.launchers.openstack.handover import BarbicanHandover
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Passing

_DELETION_SECONDS = 60


def expired_workers(cloud: Cloud, *, all_projects: bool) -> Iterator[ExpiredWorker]:
    # Each listing is whole before any is deleted, since the next page is asked for by the last one's id.
    for server in list(servers.workers(cloud, all_projects=all_projects)):
        if server.is_expired:
            yield server.name, partial(_remove, cloud, server)
    for port in list(ports.orphans(cloud, all_projects=all_projects)):
        yield port["name"], partial(ports.delete, cloud, port)


def _remove(cloud: Cloud, server: servers.Server) -> None:
    is_forced = servers.delete(cloud, server)
    with suppress(Failure):  # It may be another user's, and it expires in any case.
        BarbicanHandover(cloud, server.name).delete()
    if is_forced and (own := ports.made_for(cloud, server.name, server.project)):
        Deadline.after(_DELETION_SECONDS).retry(partial(_require_gone, cloud, server))
        for port in own:
            ports.delete(cloud, port)


def _require_gone(cloud: Cloud, server: servers.Server) -> None:
    if servers.get(cloud, server.id):
        raise Passing(
            Kind.LAUNCH_FAILED, "Nova is slow to delete it, so its ports are left for a later sweep"
        )
