"""The root volume of a worker whose flavor has no disk. Nova makes it, and deletes it with the server."""

import re

from bootstrapper._control.clouds.openstack import BLOCK_STORAGE, Cloud
from bootstrapper._control.launchers.openstack.images import disk_needed
from bootstrapper._control.launchers.openstack.lookup import Record
from bootstrapper._shared.errors import Kind, Passing
from bootstrapper._shared.job.values import UUID

_UNFINISHED = re.compile(f"Build of instance {UUID} aborted: Volume ({UUID}) did not finish being created")


def has_cinder(cloud: Cloud) -> bool:
    return bool(cloud.log_in().service_catalog.get_urls(BLOCK_STORAGE, interface=None))


def root_volume(image: Record) -> Record:
    return {
        "boot_index": 0,
        "source_type": "image",
        "uuid": image["id"],
        "destination_type": "volume",
        "volume_size": disk_needed(image),
        "delete_on_termination": True,
    }


def delete_unfinished(cloud: Cloud, fault: str) -> None:
    """Nova forgets a volume that it has tired of waiting for. Only the server's fault still names it."""
    if not (found := _UNFINISHED.match(fault)):
        return
    path, purpose = f"/volumes/{found[1]}", "delete the worker's volume"
    if cloud.call(BLOCK_STORAGE, "DELETE", path, purpose, allow=(400, 404)).status_code != 400:
        return
    shown = cloud.call(BLOCK_STORAGE, "GET", path, purpose, allow=(404,))
    if shown.ok and (status := shown.json()["volume"]["status"]) != "deleting":
        raise Passing(
            Kind.LAUNCH_FAILED, f"Cinder cannot yet delete its volume {found[1]}, which is {status}"
        )
