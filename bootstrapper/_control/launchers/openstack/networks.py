"""Finds the networks that a worker is on, and whether they serve it DHCP and metadata."""

from dataclasses import dataclass
from ipaddress import ip_address, ip_network

from msgspec import Struct

from bootstrapper._control.clouds.openstack import NETWORK, Cloud
from bootstrapper._control.launchers.openstack.lookup import Record, find_in_neutron, list_all, project_of
from bootstrapper._shared.errors import Failure, Kind

_OVN_METADATA_PORT = "network:distributed"
_METADATA_ADDRESS, _METADATA_PORT = ip_address("169.254.169.254"), 80


class ServerNetwork(Struct, frozen=True, omit_defaults=True):
    network: str | None = None
    port: str | None = None
    fixed_ip: str | None = None
    allocate_network: str | None = None
    subnet: str | None = None


@dataclass(frozen=True)
class Interface:
    # Its entry in a server's `networks`. One that has a "subnet" is for `ports.create` to replace.
    entry: dict[str, str]
    network: str
    # The ids of those on which it may get an address.
    subnets: list[str]
    # The user's own port, if one is given.
    port: Record | None = None


def find_interface(cloud: Cloud, wanted: ServerNetwork) -> Interface:
    if wanted.port:
        port = find_in_neutron(cloud, "port", wanted.port)
        subnets = [address["subnet_id"] for address in port["fixed_ips"]]
        return Interface({"port": port["id"]}, port["network_id"], subnets, port)
    if wanted.subnet:
        network, subnet = _network_and_subnet(cloud, wanted.network, wanted.subnet)
        if wanted.fixed_ip:
            _require_within(subnet, wanted.fixed_ip)
        subnets = [subnet["id"]]
    else:
        network = find_in_neutron(cloud, "network", wanted.network or "")
        subnets = network["subnets"]
    entry = {"uuid": network["id"]}
    if wanted.fixed_ip:
        entry["fixed_ip"] = wanted.fixed_ip
    elif subnets != network["subnets"]:
        entry["subnet"] = subnets[0]
    return Interface(entry, network["id"], subnets)


def find_security_group(cloud: Cloud, name: str) -> Record:
    return find_in_neutron(cloud, "security group", name)


def usable_networks(cloud: Cloud) -> list[Record]:
    own = list_all(cloud, NETWORK, "/networks", project_id=project_of(cloud), shared=False)
    return own + list_all(cloud, NETWORK, "/networks", shared=True)


def serves_metadata(cloud: Cloud, interfaces: list[Interface], groups: list[Record]) -> bool:
    """True only if Neutron shows that the worker gets its addresses and user-data with no config drive."""
    interfaces = interfaces or _automatic(cloud)
    return bool(interfaces) and all(
        _has_dhcp_and_metadata(cloud, each) and _may_ask_for_metadata(cloud, each.port, groups)
        for each in interfaces
    )


def _network_and_subnet(cloud: Cloud, network_name: str | None, name: str) -> tuple[Record, Record]:
    if network_name is None:
        subnet = find_in_neutron(cloud, "subnet", name)
        return find_in_neutron(cloud, "network", subnet["network_id"]), subnet
    network = find_in_neutron(cloud, "network", network_name)
    try:
        return network, find_in_neutron(cloud, "subnet", name, network_id=network["id"])
    except Failure as failure:
        raise failure.within(f"on network {network_name!r}") from None


def _require_within(subnet: Record, address: str) -> None:
    try:
        is_within = ip_address(address) in ip_network(subnet["cidr"])
    except ValueError:
        is_within = False
    if not is_within:
        raise Failure(
            Kind.LAUNCH_FAILED, f"fixed_ip {address!r} is no address of the subnet {subnet['cidr']}"
        )


def _automatic(cloud: Cloud) -> list[Interface]:
    """Nova takes the one network that the project can use. With none, it has a new one made."""
    usable = usable_networks(cloud)
    return [Interface({}, each["id"], each["subnets"]) for each in usable] if len(usable) == 1 else []


def _has_dhcp_and_metadata(cloud: Cloud, interface: Interface) -> bool:
    ports = list_all(cloud, NETWORK, "/ports", network_id=interface.network, device_owner=_OVN_METADATA_PORT)
    # DHCP gives a route to the metadata service only on the subnets where that port has an address.
    routed = {address["subnet_id"] for port in ports for address in port["fixed_ips"]}
    if not interface.subnets or not routed.issuperset(interface.subnets):
        return False
    subnets = list_all(cloud, NETWORK, "/subnets", network_id=interface.network)
    served = {each["id"] for each in subnets if each["ip_version"] == 4 and each["enable_dhcp"]}
    return served.issuperset(interface.subnets)


def _may_ask_for_metadata(cloud: Cloud, port: Record | None, groups: list[Record]) -> bool:
    if port:
        if port.get("binding:vnic_type", "normal") != "normal":
            return False
        if not port.get("security_groups"):
            return not port.get("port_security_enabled", True)
        groups = list_all(cloud, NETWORK, "/security-groups", id=port["security_groups"])
    elif not groups:
        groups = list_all(cloud, NETWORK, "/security-groups", name="default", project_id=project_of(cloud))
    return any(_lets_metadata_out(rule) for group in groups for rule in group["security_group_rules"])


def _lets_metadata_out(rule: Record) -> bool:
    if (rule["direction"], rule["ethertype"]) != ("egress", "IPv4"):
        return False
    if rule["protocol"] not in (None, "tcp", "6"):
        return False
    if rule["remote_group_id"] or rule.get("remote_address_group_id"):
        return False
    has_port = (rule["port_range_min"] or 0) <= _METADATA_PORT <= (rule["port_range_max"] or 65535)
    return has_port and _METADATA_ADDRESS in ip_network(rule["remote_ip_prefix"] or "0.0.0.0/0", strict=False)
