"""The addresses by which two runs know that they are after the same appliance."""

import ipaddress
import shlex
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from bootstrapper._driver.catalog import Driver
from bootstrapper._job.model import Appliance, Job
from bootstrapper._job.target import Target, render_target
from bootstrapper._job.templates import Scope, scope_of, uses_in
from bootstrapper._job.values import Action

# These are doors to one appliance. Other ports may lead to several, as on a console server.
_USUAL_PORTS = (22, 23, 80, 443, 830)
_KEYS = ("host", "port", "transport", "command")


def address_of(target: Target, driver: Driver) -> str | None:
    if target.command or not target.host:
        return shlex.join(target.command) or None
    host = target.host.lower().rstrip(".").replace("localhost", "127.0.0.1")
    with suppress(ValueError):
        host = ipaddress.ip_address(host).compressed
    port = target.port or driver.spec.port(driver.spec.transport(target.transport))
    return host if port in _USUAL_PORTS or port is None else f"{host}:{port}"


def is_known_early(appliance: Appliance, scope: Scope) -> bool:
    """Whether the control side can work its address out."""
    uses = uses_in([getattr(appliance, key) for key in _KEYS])
    return not any(use.root == "captured" or scope.is_secret(use) for use in uses)


def early_addresses(
    job: Job, drivers: Mapping[str, Driver], action: Action, inputs: dict[str, Any], previous: dict[str, Any]
) -> set[str]:
    scope = scope_of(job, action.value, inputs, previous, secrets={}, captured={})
    addresses = set()
    for name in {job.appliance_of(step) for step in job.steps_for(action)}:
        if is_known_early(appliance := job.appliances[name], scope):
            place = Appliance(driver=appliance.driver, **{key: getattr(appliance, key) for key in _KEYS})
            addresses.add(address_of(render_target(place, scope), drivers[name]))
    return {address for address in addresses if address}
