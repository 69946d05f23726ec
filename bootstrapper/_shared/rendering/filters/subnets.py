"""Filters that calculate with addresses and networks. None goes through a network's addresses."""

from collections.abc import Iterator
from typing import Any

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.values import describe
from bootstrapper._shared.rendering.budget import budget
from bootstrapper._shared.rendering.filters.addresses import Address, read_address
from bootstrapper._shared.rendering.filters.values import Functions, integer, join, listed, printed


def _required(value: Any) -> Address:
    budget.get().spend()
    address = read_address(value)
    is_number = printed(value).partition("/")[0].isdecimal()
    if is_number or not address:
        raise Mistake(f"expected an address, not {describe(value)}")
    return address


def _ipsubnet(value: Any, query: Any = "", index: Any = None) -> str | bool:
    if not (address := read_address(value)):
        return False
    if printed(query) == "":
        return str(address.network.cidr)
    if not printed(query).isdecimal():
        return _place_in(address, _required(query))
    length = integer(query)
    if length > address.bits:
        return False
    if address.network.size == 1:
        return _supernet(address, length, 0 if index is None else integer(index))
    if length < address.network.prefixlen:
        if index is None:
            raise Mistake(f"{describe(value)} is smaller than a /{length}")
        return integer(index) == 0 and f"{address.network.network}/{length}"
    count = 2 ** (length - address.network.prefixlen)
    if index is None:
        return str(count)
    if not -count <= integer(index) < count:
        return False
    offset = (integer(index) % count) * 2 ** (address.bits - length)
    return f"{address.at(address.network.first + offset)}/{length}"


def _supernet(address: Address, length: int, index: int) -> str:
    """One of the networks around an address, which are counted from the one of this length inwards."""
    lengths = range(length, address.bits)
    if not -len(lengths) <= index < len(lengths):
        raise Mistake(f"{describe(address.text)} is in only {len(lengths)} networks of /{length} or less")
    host_bits = address.bits - lengths[index]
    return f"{address.at(address.number >> host_bits << host_bits)}/{lengths[index]}"


def _place_in(address: Address, outer: Address) -> str:
    """Which it is of the subnets of its size, from 1."""
    if not outer.holds(address):
        raise Mistake(f"{describe(address.text)} is not in {describe(outer.text)}")
    return str((address.network.first - outer.network.first) // address.network.size + 1)


def _ipmath(value: Any, amount: Any) -> str:
    address = _required(value)
    number = address.number + integer(amount)
    if not 0 <= number < 2**address.bits:
        raise Mistake(f"there is no address that far from {describe(value)}")
    return address.at(number)


def _nthhost(value: Any, query: Any) -> str | bool:
    if not (address := read_address(value)):
        return False
    index = integer(query)
    if index < -address.network.size:
        raise Mistake(f"{describe(value)} has only {address.network.size} addresses")
    return index < address.network.size and str(address.network[index])


def _nth_usable(value: Any, offset: int) -> str | bool | None:
    address = read_address(value)
    return address.usable_after(offset) if address else False


def _network_in_network(value: Any, test: Any) -> bool:
    outer, inner = read_address(value), read_address(test)
    return bool(outer and inner and outer.holds(inner))


def _network_in_usable(value: Any, test: Any) -> bool:
    outer, inner = read_address(value), read_address(test)
    if not (outer and inner and outer.holds(inner)):
        return False
    return outer.network.size == 1 or (
        inner.network.first in outer.usable and inner.network.last in outer.usable
    )


def _reduce_on_network(value: Any, network: Any) -> Iterator[Any]:
    outer = _required(network)
    for member in listed(value):
        budget.get().spend()
        if (address := read_address(member)) and outer.holds(address):
            yield member


def _cidr_merge(value: Any, action: Any = "merge") -> Any:
    import netaddr

    networks = [_required(member).network for member in listed(value)]
    if action == "merge":
        return [str(network) for network in netaddr.cidr_merge(networks)]
    if action != "span":
        raise unknown("action", printed(action), ("merge", "span"))
    if len(networks) < 2:
        return str(networks[0]) if networks else None
    return str(netaddr.spanning_cidr(networks))


def _ip4_hex(value: Any, delimiter: Any = "") -> str:
    address = _required(value)
    if address.network.version != 4:
        raise Mistake(f"expected an IPv4 address, not {describe(value)}")
    return join([f"{octet:02x}" for octet in address.network.ip.packed], printed(delimiter))


FILTERS: Functions = {
    "cidr_merge": _cidr_merge,
    "ip4_hex": _ip4_hex,
    "ipmath": _ipmath,
    "ipsubnet": _ipsubnet,
    "network_in_network": _network_in_network,
    "network_in_usable": _network_in_usable,
    "next_nth_usable": lambda value, offset: _nth_usable(value, integer(offset)),
    "nthhost": _nthhost,
    "previous_nth_usable": lambda value, offset: _nth_usable(value, -integer(offset)),
    "reduce_on_network": _reduce_on_network,
}
