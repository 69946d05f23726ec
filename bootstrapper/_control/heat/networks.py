"""The property `networks`, whose keys are OS::Nova::Server's."""

from collections.abc import Mapping, Sequence
from typing import Any

from bootstrapper._control.launchers.openstack.networks import ServerNetwork
from bootstrapper._shared.errors import Mistake

REFUSED_KEYS = {
    "uuid": "give the id as 'network'",
    "port_extra_properties": "make an OS::Neutron::Port with them, and give it as 'port'",
    "floating_ip": "attach it to an OS::Neutron::Port, and give that as 'port'",
    "tag": "a worker reads no device tags, so leave it out",
}


def read_networks(listed: Sequence[Mapping[str, Any]]) -> list[ServerNetwork]:
    networks = [_read_network(each) for each in listed]
    if len(networks) > 1 and any(each.allocate_network for each in networks):
        raise Mistake("'allocate_network' cannot be combined with other networks")
    return networks


def refuse_keys(entry: Mapping[str, Any]) -> None:
    for key, advice in REFUSED_KEYS.items():
        if entry.get(key) is not None:
            raise Mistake(f"'networks' takes no '{key}'; {advice}")


def _read_network(entry: Mapping[str, Any]) -> ServerNetwork:
    refuse_keys(entry)
    given = {key: value for key, value in entry.items() if value}
    if "allocate_network" in given and len(given) > 1:
        raise Mistake("in 'networks', 'allocate_network' cannot be combined with other keys")
    if not given.keys() - {"fixed_ip"}:
        raise Mistake("each of 'networks' gives a 'network', 'subnet' or 'port', or else 'allocate_network'")
    if "port" in given and given.keys() & {"subnet", "fixed_ip"}:
        raise Mistake(
            "in 'networks', a 'port' has its address already, so it takes no 'subnet' or 'fixed_ip'"
        )
    return ServerNetwork(**given)
