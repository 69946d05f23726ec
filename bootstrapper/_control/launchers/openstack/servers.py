"""Worker servers in Nova, which are known by the tag and metadata of the call that created them."""

import re
from collections.abc import Iterator
from datetime import datetime
from email.utils import parsedate_to_datetime
from typing import Any

from bootstrapper._control.clouds.openstack import COMPUTE, Cloud
from bootstrapper._control.launchers.openstack import volumes
from bootstrapper._control.launchers.openstack.lookup import Record, pages
from bootstrapper._shared.errors import Kind, Passing
from bootstrapper._shared.protocol.order import WATCHDOG_SECONDS

TAG = "bootstrapper-worker"
# How long the worker may live, from its creation. A template cannot work out a time of day.
LIFETIME = "bootstrapper:seconds"

# From this version (Stein), a listing with no filter has a stub for each server of a cell that is silent.
_WITH_STUBS = "2.69"
_CLOCK_SLACK_SECONDS = 60


class Server:
    def __init__(self, shown: Record, response: Any) -> None:
        """A stub has little more than an id, and the status UNKNOWN."""
        self.id: str = shown["id"]
        self.name: str = shown.get("name", "")
        self.project: str = shown["tenant_id"]
        self.status: str = shown["status"]
        self.is_deleting = shown.get("OS-EXT-STS:task_state") == "deleting"
        self.has_booted = bool(shown.get("OS-SRV-USG:launched_at"))
        self.fault: str = (shown.get("fault") or {}).get("message", "")
        self.age = age_of(shown["created"], response)
        lifetime = (shown.get("metadata") or {}).get(LIFETIME, "")
        has_lifetime = bool(re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", lifetime))
        self.is_worker = has_lifetime and TAG in (shown.get("tags") or [])
        self.is_expired = self.is_worker and self.age > float(lifetime) + WATCHDOG_SECONDS


def age_of(created: str, response: Any) -> float:
    """By the cloud's clock, since ours may be ahead, and would then condemn a live worker."""
    now = parsedate_to_datetime(response.headers["Date"])
    return (now - datetime.fromisoformat(created.replace("Z", "+00:00"))).total_seconds()


def get(cloud: Cloud, server_id: str) -> Server | None:
    """None only if it is gone. For a cell that is silent, Nova answers with an error."""
    response = cloud.call(COMPUTE, "GET", f"/servers/{server_id}", "look at the worker", allow=(404,))
    if not response.ok or response.json()["server"]["status"] == "DELETED":
        return None
    return Server(response.json()["server"], response)


def search(cloud: Cloud, name: str, age: float) -> Server | None:
    """For a worker whose id never came back, and whose launch began `age` seconds ago."""
    if server := next(workers(cloud, name=name), None):
        return server
    # The first page has the stubs, and then the newest servers.
    path, purpose = "/servers/detail", "list the servers"
    response = cloud.call(COMPUTE, "GET", path, purpose, allow=(406,), microversion=_WITH_STUBS)
    listed = [Server(each, response) for each in response.json()["servers"]] if response.ok else []
    if server := next((each for each in listed if each.name == name and each.is_worker), None):
        return server
    if any(not each.name and each.age < age + _CLOCK_SLACK_SECONDS for each in listed):
        raise Passing(Kind.LAUNCH_FAILED, "a cell of Nova does not answer, and may have the worker")
    return None


def workers(cloud: Cloud, *, name: str | None = None, all_projects: bool = False) -> Iterator[Server]:
    """It leaves out those of a cell that is slow."""
    query: Record = {"tags": TAG}
    if name:
        query["name"] = f"^{name}$"
    if all_projects:
        query["all_tenants"] = True
    for page in pages(cloud, COMPUTE, "/servers/detail", query):
        listed = (Server(each, page) for each in page.json()["servers"])
        yield from (server for server in listed if server.is_worker)


def delete(cloud: Cloud, server: Server) -> bool:
    """By force, since a server that is only soft-deleted keeps its ports. False if the cloud forbids that."""
    volumes.delete_unfinished(cloud, server.fault)
    path, purpose = f"/servers/{server.id}", f"delete {server.name}"
    body = {"forceDelete": None}
    forced = cloud.call(COMPUTE, "POST", f"{path}/action", purpose, (403, 404), repeatable=True, json=body)
    if forced.status_code != 403:
        return True
    if server.status != "SOFT_DELETED":
        cloud.call(COMPUTE, "DELETE", path, purpose, allow=(404,))
    return False
