"""Worker servers in Nova, which are known by the tag and metadata of the call that created them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

from bootstrapper._control.clouds.openstack import COMPUTE, Cloud
from bootstrapper._control.launchers.openstack.handover import BarbicanHandover
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.protocol.order import WATCHDOG_SECONDS

TAG = "bootstrapper-worker"
# How long the worker may live, from its creation. A template cannot work out a time of day.
LIFETIME = "bootstrapper:seconds"


class Server:
    def __init__(self, listed: dict[str, Any], now: datetime) -> None:
        self.id: str = listed["id"]
        self.name: str = listed["name"]
        self.status: str = listed["status"]
        self.is_deleting = listed.get("OS-EXT-STS:task_state") == "deleting"
        self.fault: str = (listed.get("fault") or {}).get("message", "")
        age = (now - datetime.fromisoformat(listed["created"])).total_seconds()
        self.is_expired = age > float(listed["metadata"][LIFETIME]) + WATCHDOG_SECONDS


def workers(cloud: Cloud, *, name: str | None = None, all_projects: bool = False) -> Iterator[Server]:
    query: dict[str, Any] = {"tags": TAG}
    if name:
        query["name"] = f"^{name}$"
    if all_projects:
        query["all_tenants"] = True
    while True:
        response = cloud.call(COMPUTE, "GET", "/servers/detail", "list the workers", params=query)
        # By the cloud's clock, since ours may be ahead, and would then condemn a live worker.
        now = parsedate_to_datetime(response.headers["Date"])
        page = response.json()
        yield from (Server(each, now) for each in page["servers"] if _is_ours(each))
        if not page["servers"] or not page.get("servers_links"):
            return
        query["marker"] = page["servers"][-1]["id"]


def delete(cloud: Cloud, server: Server) -> None:
    cloud.call(COMPUTE, "DELETE", f"/servers/{server.id}", f"delete {server.name}", allow=(404,))


def delete_with_handover(cloud: Cloud, server: Server) -> None:
    delete(cloud, server)
    with suppress(Failure):  # It may be another user's, and it expires in any case.
        BarbicanHandover(cloud, server.name).delete()


def _is_ours(server: dict[str, Any]) -> bool:
    lifetime = (server.get("metadata") or {}).get(LIFETIME, "")
    return TAG in (server.get("tags") or []) and bool(re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", lifetime))
