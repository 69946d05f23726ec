"""Heat's hooks as events. No call lists the hooks that wait, so they are read from the stack's history."""

import logging
import re
import time
from typing import Any, NamedTuple
from urllib.parse import quote, urlsplit

from bootstrapper._control.clouds.heat_types import ResourceTypes
from bootstrapper._control.clouds.openstack import COMPUTE, ORCHESTRATION, Cloud
from bootstrapper._control.watch.config import Heat
from bootstrapper._control.watch.source import FINAL, JOIN, LEAVE, GroupEvent, GroupSnapshot, Member
from bootstrapper._control.watch.zaqar import ZaqarWakeup
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.job.values import to_text

log = logging.getLogger(__name__)

_SERVER = "OS::Nova::Server"
_HOOKS = {"post-create": (JOIN, 1.0), "pre-delete": (LEAVE, FINAL)}
_PAUSED = re.compile(r"\w+ paused until Hook (\S+) is cleared")
_OVER = re.compile(r"Hook \S+ is cleared|Failure occurred while waiting\.")
# Heat lowers it to its own limit.
_DEPTH = 20


class _Hook(NamedTuple):
    event: GroupEvent
    name: str
    resource: dict[str, Any]


class HeatHooks:
    def __init__(self, settings: Heat) -> None:
        self._settings = settings
        self.heard: float | None = None
        self._cloud = Cloud.of_operator(settings.cloud)
        self._wakeup = ZaqarWakeup(self._cloud, settings.zaqar) if settings.zaqar else None
        self._hooks: dict[str, _Hook] = {}
        # Heat may write that a hook is cleared some time after it has agreed to clear it.
        self._cleared: set[str] = set()
        self._next_poll = 0.0
        self._is_missing = False
        self._stack = f"/stacks/{quote(settings.stack, safe='')}"
        self._types = ResourceTypes(self._cloud, self._stack)

    def pending(self, timeout: float) -> list[GroupEvent]:
        timeout = min(timeout, self._next_poll - time.monotonic())
        if timeout > 0 and self._wakeup and self._wakeup.wait(timeout):
            self._next_poll = 0.0
        elif timeout > 0 and not self._wakeup:
            time.sleep(timeout)
        if time.monotonic() >= self._next_poll:
            self._hooks = self._waiting_hooks()
            self.heard = time.time()
            self._next_poll = time.monotonic() + self._settings.poll
        return [hook.event for hook in self._hooks.values()]

    def _waiting_hooks(self) -> dict[str, _Hook]:
        # An update may have changed the registry.
        self._types = ResourceTypes(self._cloud, self._stack)
        history = self._list("events", resource_name=self._settings.resource, sort_dir="asc")
        if history is None and not self._is_missing:
            log.info("there is no stack %r; waiting for it", self._settings.stack)
        self._is_missing = history is None
        waiting: dict[str, tuple[str, str]] = {}
        for line in history or []:
            reason = line["resource_status_reason"] or ""
            if paused := _PAUSED.fullmatch(reason):
                waiting[_path(line, "resource")] = line["id"], paused[1]
            elif _OVER.fullmatch(reason):
                waiting.pop(_path(line, "resource"), None)
        self._cleared &= {event for event, _ in waiting.values()}
        hooks = {}
        for path, (event, name) in waiting.items():
            if name not in _HOOKS or event in self._cleared:
                continue
            if event in self._hooks:
                hooks[event] = self._hooks[event]
            elif resource := self._read(path, "resource"):
                hooks[event] = _Hook(GroupEvent(event, self._id(resource), *_HOOKS[name]), name, resource)
        return hooks

    def describe(self, event: GroupEvent) -> Member | None:
        return self._member(self._hooks[event.id].resource)

    def finish(self, event: GroupEvent, *, go_on: bool) -> None:
        if not go_on or not (hook := self._hooks.get(event.id)):
            return
        path = _path(hook.resource, "self") + "/signal"
        purpose = f"clear the {hook.name} hook"
        try:
            self._cloud.call(
                ORCHESTRATION,
                "POST",
                path,
                purpose,
                allow=(404,),
                repeatable=True,
                json={"unset_hook": hook.name},
            )
        except Failure as failure:
            if "hook is not defined" not in failure.reason:  # Someone else has cleared it.
                raise
        self._cleared.add(event.id)
        del self._hooks[event.id]

    def snapshot(self) -> GroupSnapshot:
        if (resources := self._list("resources", name=self._settings.resource)) is None:
            raise Passing(Kind.LAUNCH_FAILED, f"there is no stack {self._settings.stack!r}")
        paused = {hook.event.member for hook in self._waiting_hooks().values()}
        stable, in_transit = [], set()
        for resource in resources:
            status = resource["resource_status"]
            if status in ("INIT_COMPLETE", "DELETE_COMPLETE") or not (member := self._member(resource)):
                continue
            if status.endswith("_COMPLETE") and member.id not in paused:
                stable.append(member)
            else:
                in_transit.add(member.id)
        return GroupSnapshot(stable, frozenset(in_transit))

    def close(self) -> None:
        """A hook stays until it is cleared."""

    def _list(self, what: str, **query: str) -> list[dict[str, Any]] | None:
        path = f"{self._stack}/{what}"
        params = {"nested_depth": _DEPTH, **query}
        found = self._cloud.call(
            ORCHESTRATION, "GET", path, f"list the stack's {what}", allow=(404,), params=params
        )
        return None if found.status_code == 404 else list(found.json()[what])

    def _read(self, path: str, what: str) -> dict[str, Any] | None:
        found = self._cloud.call(ORCHESTRATION, "GET", path, f"read a member's {what}", allow=(404,))
        return None if found.status_code == 404 else dict(found.json()[what] or {})

    def _member(self, resource: dict[str, Any]) -> Member | None:
        if self._types.is_a(resource, _SERVER):
            return self._server(resource["physical_resource_id"])
        if (metadata := self._read(_path(resource, "self") + "/metadata", "metadata")) is None:
            return None
        tags = {key: to_text(each) for key, each in metadata.items() if isinstance(each, str | int | float)}
        name = tags.get("name") or _path(resource, "self").split("/")[2]
        address = tags.get("address", "")
        return Member(self._id(resource), name, address, [address] if address else [], tags)

    def _id(self, resource: dict[str, Any]) -> str:
        is_server = self._types.is_a(resource, _SERVER)
        return (is_server and resource["physical_resource_id"]) or _path(resource, "self").split("/")[3]

    def _server(self, server_id: str) -> Member | None:
        """From Nova, because Heat neither notices a deleted server nor tells one from an outage."""
        if not server_id:
            return None
        found = self._cloud.call(COMPUTE, "GET", f"/servers/{server_id}", "read a member", allow=(404,))
        if found.status_code == 404 or "DELETED" in (server := found.json()["server"])["status"]:
            return None
        listed = [address for _, network in sorted(server["addresses"].items()) for address in network]
        listed.sort(key=lambda each: (each.get("OS-EXT-IPS:type") == "floating", each["version"]))
        addresses = [each["addr"] for each in listed]
        return Member(server_id, server["name"], next(iter(addresses), ""), addresses, server["metadata"])


def _path(linked: dict[str, Any], relation: str) -> str:
    """/stacks/NAME/ID/resources/NAME. Behind a proxy, the link's own host may be wrong."""
    href = next(link["href"] for link in linked["links"] if link["rel"] == relation)
    return "/" + "/".join(urlsplit(href).path.split("/")[-5:])
