"""The addresses by which two runs, and the ledger, know that they mean the same appliance."""

import ipaddress
import json
import os
import shlex
import socket
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from bootstrapper._shared.drivers.catalog import Driver
from bootstrapper._shared.job.model import ApplianceEntry, Job
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.rendering.render import Scope, scope_of
from bootstrapper._shared.rendering.target import JumpTarget, Target, is_socket_path, render_target, to_host
from bootstrapper._shared.rendering.template_text import uses_in
from bootstrapper._shared.rendering.uses import Use

# These all lead to one appliance. Other ports may lead to several, as on a console server.
_USUAL_PORTS = (22, 23, 80, 443, 830)
VIA = " via "


class Location(NamedTuple):
    # Without a port it is no host, but a console's command, a server's id, or what stands for a
    # secret address. The port of a unix socket's path means nothing.
    host: str
    port: int | None = None
    # The same private address may be another appliance behind each jump host. This is the last one.
    jump: "Location | None" = None

    @property
    def endpoint(self) -> str:
        """What a run knows a host key by."""
        own = self.host if self.port is None else f"{self.host}:{self.port}"
        # Stored runs know one behind a single jump host by its own address alone.
        return own + VIA + self.jump.address if self.jump and self.jump.jump else own

    @property
    def route(self) -> list["Location"]:
        """Its jump hosts, the nearest first, and then itself."""
        return [*self.jump.route, self] if self.jump else [self]

    @property
    def address(self) -> str:
        if self.port is None:
            return self.host
        address = self.host if is_socket_path(self.host) else self._network_address
        return address + VIA + self.jump.address if self.jump else address

    @property
    def _network_address(self) -> str:
        address = _ip_address(self.host) or self.host.lower().rstrip(".")
        if self.port in _USUAL_PORTS:
            return address
        return f"[{address}]:{self.port}" if ":" in address else f"{address}:{self.port}"

    @property
    def is_name(self) -> bool:
        """Whether this machine can resolve it. Behind a jump host, only that can."""
        return self.port is not None and not self.jump and _ip_address(self.host) is None

    def resolved(self) -> list[str]:
        """The other addresses that it has, if it is a name or a path with a symbolic link in it."""
        if not self.is_name:
            return []
        if is_socket_path(self.host):
            return sorted({os.path.realpath(self.host)} - {self.host})
        try:
            found = socket.getaddrinfo(self.host, None, type=socket.SOCK_STREAM)
        except (OSError, UnicodeError):
            return []
        return sorted({Location(str(each[4][0]), self.port).address for each in found})


@lru_cache(maxsize=64)
def _ip_address(host: str) -> str | None:
    if host.lower().rstrip(".") == "localhost":
        return "127.0.0.1"
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return None
    return str(getattr(address, "ipv4_mapped", None) or address)


def location_of(target: Target, driver: Driver) -> Location | None:
    if target.server:
        return Location(target.server)
    if target.command:
        return Location(shlex.join(target.command))
    if not target.host:
        return None
    port = target.port or driver.spec.port(driver.spec.transport(target.transport)) or _USUAL_PORTS[0]
    return Location(target.host, port, last_of(target.jump_host))


def last_of(hops: Iterable[JumpTarget]) -> Location | None:
    location = None
    for hop in hops:
        location = Location(hop.host, hop.port, location)
    return location


def _address_keys(hop: Any) -> Any:
    if isinstance(hop, dict):
        return {key: value for key, value in hop.items() if key in ("host", "port")}
    return hop


class Locator:
    """Says where one of a job's appliances is, as far as that is known before a run."""

    def __init__(self, appliance: ApplianceEntry, driver: Driver) -> None:
        jump = appliance.jump_host
        jump = list(map(_address_keys, jump)) if isinstance(jump, list) else _address_keys(jump)
        keys = {key: getattr(appliance, key) for key in ("host", "port", "transport", "command", "server")}
        self._written = ApplianceEntry(driver=appliance.driver, jump_host=jump, **keys)
        self._driver = driver
        self._rest = [appliance.port, appliance.transport, appliance.command, appliance.server, jump]
        self._found: dict[str, Location | None] = {}
        self.uses: list[Use] = list(uses_in([*keys.values(), jump]))

    def reads(self, root: str) -> bool:
        return any(use.root == root for use in self.uses)

    def is_secret(self, scope: Scope) -> bool:
        return any(map(scope.is_secret, self.uses))

    def locate(self, scope: Scope, references: Mapping[str, str]) -> Location | None:
        """A secret address is never written down, so the secret's reference stands for it."""
        if self.reads("captured"):
            return None
        if not self.is_secret(scope):
            return self._render(scope)
        words = []
        for use in self.uses:
            if use.root == "secrets":
                words.append(references.get(str(use.key), ""))
            elif scope.is_secret(use):
                return None
            elif use.root == "inputs":
                words.append(str(scope.names["inputs"].get(use.key)))
        port = self._written.port or ""
        if port.isdecimal():
            words.append(port)
        return Location(" ".join(words))

    def _render(self, scope: Scope) -> Location | None:
        """A fleet's rows mostly differ in their host alone, and the rest takes far longer to read."""
        host = scope.value(self._written.host)
        rest = json.dumps([bool(host), scope.value(self._rest)])
        if rest not in self._found:
            self._found[rest] = location_of(render_target(self._written, scope), self._driver)
        found = self._found[rest]
        return found._replace(host=to_host(host)) if found and found.port else found


def early_addresses(
    job: Job, drivers: Mapping[str, Driver], action: Action, inputs: dict[str, Any], previous: dict[str, Any]
) -> set[str]:
    scope = scope_of(job, action, inputs, previous)
    locators = [Locator(job.appliances[name], drivers[name]) for name in job.appliances_for(action)]
    found = [each.locate(scope, {}) for each in locators if not each.is_secret(scope)]
    return {location.address for location in found if location}
