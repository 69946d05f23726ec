"""Tries what a launch needs of a cloud, one thing at a time. It starts no server, and leaves nothing."""

from collections.abc import Callable, Iterator
from typing import Literal

from msgspec import Struct

from bootstrapper import __version__
from bootstrapper._control.clouds.openstack import COMPUTE, NETWORK, ORCHESTRATION, Cloud
from bootstrapper._control.launchers.openstack import heat_probes, networks, probes
from bootstrapper._control.launchers.openstack.flavors import find_flavor
from bootstrapper._control.launchers.openstack.images import RELEASE, find_image
from bootstrapper._control.launchers.openstack.lookup import Record, is_administrator, list_all
from bootstrapper._control.launchers.openstack.placement import ServerPlacement
from bootstrapper._shared.errors import Failure, Kind, Passing

Use = Literal["heat", "run"]


class Requirement(Struct, frozen=True):
    name: str
    status: Literal["ok", "missing", "unknown"]
    detail: str


class _CannotTell(Exception):
    pass


def check_requirements(cloud: Cloud, placement: ServerPlacement, uses: list[Use]) -> Iterator[Requirement]:
    """Raises only if the login fails."""
    access = cloud.log_in()
    roles = ", ".join(sorted(access.role_names))
    yield Requirement("login", "ok", f"{access.username} in project {access.project_name}, as {roles}")
    yield _try("image", lambda: _image(cloud, placement))
    yield _try("flavor", lambda: _flavor(cloud, placement))
    yield _try("network", lambda: _network(cloud, placement))
    barbican = _try("barbican", lambda: _barbican(cloud))
    yield barbican
    if "run" in uses and barbican.status == "ok":
        yield _try("credential", lambda: _credential(cloud))
    if "heat" in uses:
        yield _try("plugin", lambda: heat_probes.find_plugin(cloud))
        if cloud.has(ORCHESTRATION):
            yield _try("signals", lambda: heat_probes.make_signal_url(cloud))


def _try(name: str, check: Callable[[], str]) -> Requirement:
    try:
        return Requirement(name, "ok", check())
    except (Passing, _CannotTell) as doubt:
        return Requirement(name, "unknown", str(doubt))
    except Failure as failure:
        return Requirement(name, "missing", failure.reason)


def _missing(reason: str) -> Failure:
    return Failure(Kind.LAUNCH_FAILED, reason)


def _image(cloud: Cloud, placement: ServerPlacement) -> str:
    image = find_image(cloud, placement.image)
    release = image.get(RELEASE, __version__)
    if release != __version__:
        advice = "'bootstrapper image build' and 'bootstrapper image upload' replace it"
        raise _CannotTell(f"{image['name']} has release {release}, and this is {__version__}; {advice}")
    return f"{image['name']}, {image['visibility']}"


def _flavor(cloud: Cloud, placement: ServerPlacement) -> str:
    try:
        image = find_image(cloud, placement.image)
    except Failure:
        image = None
    flavor = find_flavor(cloud, placement.flavor, image)
    _require_quota(cloud, flavor)
    disk = f"{flavor['disk']} GB of disk" if flavor["disk"] else "no disk"
    return f"{flavor['name']}, with {flavor['ram']} MB and {disk}"


def _require_quota(cloud: Cloud, flavor: Record) -> None:
    limits = cloud.call(COMPUTE, "GET", "/limits", "read the quota").json()["limits"]["absolute"]
    for what, most, used, needed in [
        ("instances", "maxTotalInstances", "totalInstancesUsed", 1),
        ("cores", "maxTotalCores", "totalCoresUsed", flavor["vcpus"]),
        ("MB of memory", "maxTotalRAMSize", "totalRAMUsed", flavor["ram"]),
    ]:
        if 0 <= limits[most] < limits[used] + needed:
            use = f"{limits[used]} of {limits[most]} {what} are in use"
            raise _missing(f"the project's quota has no room for a worker of flavor {flavor['name']}: {use}")


def _network(cloud: Cloud, placement: ServerPlacement) -> str:
    """A worker has to reach Keystone, Barbican and Heat, which are beyond its own subnet."""
    interfaces = [networks.find_interface(cloud, each) for each in placement.networks]
    interfaces = interfaces or [_automatic_interface(cloud)]
    groups = [networks.find_security_group(cloud, name) for name in placement.security_groups]
    chosen = [list_all(cloud, NETWORK, "/networks", id=each.network)[0] for each in interfaces]
    names = ", ".join(each["name"] or each["id"] for each in chosen)
    for network in chosen:
        if network.get("router:external") and not (network["shared"] or is_administrator(cloud)):
            raise _missing(f"network {network['name']!r} is external, and Nova puts no member's server on it")
        if not network["subnets"]:
            raise _missing(f"network {network['name']!r} has no subnet, so a worker gets no address")
    subnets = list_all(cloud, NETWORK, "/subnets", network_id=[each["id"] for each in chosen])
    if not any(subnet["gateway_ip"] or subnet["host_routes"] for subnet in subnets):
        raise _missing(f"no subnet of {names} has a gateway, so a worker cannot reach the cloud's services")
    if not any(_is_routed(cloud, network) for network in chosen):
        advice = "unless its gateway is outside Neutron, attach it to a router that has an external gateway"
        raise _CannotTell(f"no router leads out of {names}; {advice}")
    source = (
        "the metadata service" if networks.serves_metadata(cloud, interfaces, groups) else "a config drive"
    )
    return f"{names}, with user-data from {source}"


def _automatic_interface(cloud: Cloud) -> networks.Interface:
    usable = networks.usable_networks(cloud)
    if not usable:
        raise _missing("the project has no network; make one, with a subnet and a router")
    if len(usable) > 1:
        names = ", ".join(sorted(each["name"] or each["id"] for each in usable))
        raise _missing(f"Nova will not choose among {names}; name the worker's with --network")
    return networks.Interface({}, usable[0]["id"], usable[0]["subnets"])


def _is_routed(cloud: Cloud, network: Record) -> bool:
    """The operator routes a shared or external network, by means that a tenant does not see."""
    if network["shared"] or network.get("router:external"):
        return True
    ports = list_all(cloud, NETWORK, "/ports", network_id=network["id"])
    attached = [port["device_id"] for port in ports if "router" in port["device_owner"]]
    routers = list_all(cloud, NETWORK, "/routers", id=attached) if attached else []
    return any(router["external_gateway_info"] for router in routers)


def _barbican(cloud: Cloud) -> str:
    probes.probe_handover(cloud)
    return "these roles can store a run's secrets"


def _credential(cloud: Cloud) -> str:
    probes.probe_reader(cloud)
    return "an application credential reads them, as a worker's does"
