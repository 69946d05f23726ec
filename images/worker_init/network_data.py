"""Read OpenStack's network_data.json into a plan for each interface."""

from ipaddress import ip_address
from typing import Any, NamedTuple

from .console import say

DHCP6 = {"ipv6_dhcp": "stateful", "ipv6_dhcpv6-stateful": "stateful", "ipv6_dhcpv6-stateless": "stateless"}


class Route(NamedTuple):
    destination: str
    gateway: str | None


class Link(NamedTuple):
    name: str
    mtu: int | None = None
    addresses: tuple[str, ...] = ()
    routes: tuple[Route, ...] = ()
    dhcp4: bool = False
    dhcp6: str | None = None
    # Whether to take addresses and routes from IPv6 routers, and whether the boot waits for an address.
    advertisements: bool = False
    needs_ipv6: bool = False


class Plan(NamedTuple):
    links: tuple[Link, ...]
    name_servers: tuple[str, ...] = ()


def plan(document: bytes | None, interfaces: dict[str, str]) -> Plan:
    """`interfaces` maps MAC addresses to names. Without usable data, each interface uses DHCP."""
    if document:
        import json  # With re, it is slow to import, and most boots have no document.

        try:
            described = _parse(json.loads(document), interfaces)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            say(f"network_data.json is not valid ({type(error).__name__}: {error}); using DHCP")
        else:
            if described.links:
                return described
            say("network_data.json describes no interface of this machine; using DHCP")
    return Plan(tuple(Link(name, dhcp4=True, advertisements=True) for name in interfaces.values()))


def _parse(data: Any, interfaces: dict[str, str]) -> Plan:
    networks = data.get("networks") or []
    links = []
    for link in data.get("links") or []:
        mac = str(link.get("ethernet_mac_address")).lower()
        if link.get("type") in ("bond", "vlan"):
            say(f"skipping link {link['id']}: a {link['type']} is not supported")
        elif mac not in interfaces:
            say(f"skipping link {link['id']}: no interface has the address {mac}")
        else:
            own = [network for network in networks if network["link"] == link["id"]]
            if own:
                links.append(_link(interfaces[mac], link.get("mtu"), own))
    servers = [
        str(ip_address(service["address"]))
        for holder in [*networks, data]
        for service in holder.get("services") or []
        if service.get("type") == "dns"
    ]
    return Plan(tuple(links), tuple(dict.fromkeys(servers)))


def _link(name: str, mtu: Any, networks: list[Any]) -> Link:
    # Nova also gives the address of a SLAAC or DHCPv6 port, which saves waiting for it.
    static = [network for network in networks if network.get("ip_address") and network["type"] != "ipv4_dhcp"]
    automatic = [network for network in networks if network["type"] in ("ipv6_slaac", *DHCP6)]
    addresses = tuple(_with_prefix(network["ip_address"], network.get("netmask")) for network in static)
    routes = tuple(_route(route) for network in static for route in network.get("routes") or [])
    dhcp4 = any(network["type"] == "ipv4_dhcp" for network in networks)
    dhcp6 = next((DHCP6[network["type"]] for network in automatic if network["type"] in DHCP6), None)
    needs_ipv6 = any(network not in static for network in automatic)
    return Link(name, int(mtu) if mtu else None, addresses, routes, dhcp4, dhcp6, bool(automatic), needs_ipv6)


def _route(route: Any) -> Route:
    gateway = ip_address(route.get("gateway") or "::")
    destination = _with_prefix(route["network"], route.get("netmask"))
    return Route(destination, None if gateway.is_unspecified else str(gateway))


def _with_prefix(address: str, netmask: object) -> str:
    """Masks come as `255.255.255.0`, as `ffff:ffff::`, as a length, or after a slash in the address."""
    bare, _, mask = address.partition("/")
    parsed = ip_address(bare)
    mask = mask or str(parsed.max_prefixlen if netmask is None else netmask)
    return f"{parsed}/{mask if mask.isdigit() else int(ip_address(mask)).bit_count()}"
