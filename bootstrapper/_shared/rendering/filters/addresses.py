"""`ipaddr` and its queries. What is no address gives false, and what has no answer gives null."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.unquoted import meaning_of
from bootstrapper._shared.job.values import describe
from bootstrapper._shared.rendering.budget import budget
from bootstrapper._shared.rendering.filters.values import Functions, defined, printed

if TYPE_CHECKING:
    from netaddr import IPNetwork

_LONGEST = 100
_BITS: dict[Literal[4, 6], int] = {4: 32, 6: 128}


class Address(NamedTuple):
    """An address with the network that it is in."""

    network: "IPNetwork"
    has_prefix: bool
    # As it was written, but a number in its usual form.
    text: str

    def at(self, number: int) -> str:
        """Another address of the same version."""
        return str(type(self.network.ip)(number, self.network.version))

    @property
    def number(self) -> int:
        return int(self.network.ip)

    @property
    def bits(self) -> int:
        return _BITS[self.network.version]

    @property
    def usable(self) -> range:
        """The numbers that hosts may have. Both of a /31 count, and a /32 has none."""
        first, last = self.network.first, self.network.last
        return range(first, last + 1) if self.network.size == 2 else range(first + 1, last)

    @property
    def is_network(self) -> bool:
        """Whether it is the first address of several."""
        return self.network.size > 1 and self.number == self.network.first

    def usable_after(self, offset: int) -> str | None:
        return self.at(self.number + offset) if self.number + offset in self.usable else None

    def holds(self, other: "Address") -> bool:
        return other.network in self.network


def read_address(value: Any, version: int | None = None) -> Address | None:
    """An address, a network or a number, with or without a prefix."""
    from netaddr import AddrFormatError, IPNetwork

    value = meaning_of(defined(value))
    if not value or value is True or not isinstance(value, str | int) or len(str(value)) > _LONGEST:
        return None
    text = str(value)
    number, slash, prefix = text.partition("/")
    if not number.isdecimal():
        with suppress(AddrFormatError, ValueError):
            return Address(IPNetwork(text), bool(slash), text)
        return None
    for each, bits in _BITS.items():
        # A number alone is of the version that is asked for. Otherwise it is IPv4 if it can be.
        if slash or version in (None, each):
            with suppress(AddrFormatError, ValueError):
                network = IPNetwork((int(number), int(prefix) if slash else bits), version=each)
                return Address(network, bool(slash), str(network))
    return None


def _usable(answer: Callable[[Address], Any]) -> Callable[[Address], Any]:
    def query(address: Address) -> Any:
        if not address.has_prefix:
            raise Mistake(f"expected an address with a prefix, not {describe(address.text)}")
        return answer(address) if address.usable else None

    return query


def _only_if(holds: Callable[[Any], Any]) -> Callable[[Address], Any]:
    return lambda address: address.text if holds(address.network.ip) else None


def _is_host(address: Address) -> bool:
    return not address.is_network or address.network.size == 2


def _address(address: Address) -> str | None:
    # IPv6 has no address that stands for the network.
    return str(address.network.ip) if _is_host(address) or address.network.version == 6 else None


def _host_with_prefix(address: Address) -> str | bool:
    is_host = address.network.size == 1 or address.number in address.usable
    return is_host and str(address.network)


def _in_a_network(form: str) -> Callable[[Address], Any]:
    def query(address: Address) -> str | None:
        return form.format(address.network) if address.network.size > 1 and _is_host(address) else None

    return query


def _peer(address: Address) -> str:
    if address.network.size not in (2, 4) or address.number not in address.usable:
        raise Mistake(f"expected a host of a point-to-point network, not {describe(address.text)}")
    return address.at(address.usable[0] + address.usable[-1] - address.number)


def _is_public(ip: Any) -> bool:
    return (
        ip.is_global() and ip.is_unicast() and not (ip.is_loopback() or ip.is_netmask() or ip.is_hostmask())
    )


def _as_ipv4(address: Address) -> str | bool:
    if address.network.version == 4:
        return address.text
    if address.number >> 32 not in (0, 0xFFFF) or address.network.prefixlen < 96:
        return False
    return str(address.network.ipv4())


def _wrap(address: Address) -> str:
    if address.network.version == 4:
        return address.text
    prefix = f"/{address.network.prefixlen}" if address.has_prefix else ""
    return f"[{address.network.ip}]{prefix}"


def _nth(address: Address, index: int) -> str | bool:
    network = address.network
    if network.size == 1:
        return _normal(address)
    return -network.size <= index < network.size and f"{network[index]}/{network.prefixlen}"


def _normal(address: Address) -> str:
    return str(address.network if address.has_prefix else address.network.ip)


_QUERIES_BY_NAMES: dict[str, Callable[[Address], Any]] = {
    "address ip": _address,
    "address/prefix host/prefix gateway gw hostnet router": _host_with_prefix,
    "bool": lambda it: True,
    "broadcast": lambda it: it.at(it.network.last) if it.network.size > 2 else None,
    "cidr": lambda it: str(it.network),
    "first_usable": _usable(lambda it: it.at(it.usable[0])),
    "host": lambda it: str(it.network) if _is_host(it) else None,
    "hostmask wildcard": lambda it: str(it.network.hostmask),
    "int": lambda it: f"{it.number}/{it.network.prefixlen}" if it.has_prefix else it.number,
    "ip/prefix": _in_a_network("{0}"),
    "ip_netmask": _in_a_network("{0.ip} {0.netmask}"),
    "ipv4": _as_ipv4,
    "ipv6": lambda it: str(it.network.ipv6()) if it.network.version == 4 else it.text,
    "last_usable": _usable(lambda it: it.at(it.usable[-1])),
    "link-local": _only_if(lambda ip: ip.is_link_local()),
    "loopback lo": _only_if(lambda ip: ip.is_loopback()),
    "multicast": _only_if(lambda ip: ip.is_multicast()),
    "net": lambda it: str(it.network) if it.is_network else None,
    "netmask": lambda it: str(it.network.netmask),
    "network network_id": lambda it: str(it.network.network),
    "network/prefix subnet": lambda it: str(it.network.cidr),
    "network_netmask": lambda it: f"{it.network.network} {it.network.netmask}",
    "network_wildcard": lambda it: f"{it.network.network} {it.network.hostmask}",
    "next_usable": _usable(lambda it: it.usable_after(1)),
    "peer": _peer,
    "prefix": lambda it: it.network.prefixlen,
    "previous_usable": _usable(lambda it: it.usable_after(-1)),
    "private": _only_if(lambda ip: not ip.is_global()),
    "public": _only_if(_is_public),
    "range_usable": _usable(lambda it: f"{it.at(it.usable[0])}-{it.at(it.usable[-1])}"),
    "revdns": lambda it: it.network.ip.reverse_dns,
    "size": lambda it: it.network.size,
    "size_usable": lambda it: max(it.usable.stop - it.usable.start, 0),
    "type": lambda it: "network" if it.is_network else "address",
    "unicast": _only_if(lambda ip: ip.is_unicast()),
    "version": lambda it: it.network.version,
    "wrap": _wrap,
}
QUERIES = {name: query for names, query in _QUERIES_BY_NAMES.items() for name in names.split()}


def _read_query(query: Any) -> Callable[[Address], Any]:
    text = printed(query)
    if not text:
        return _normal
    if text in QUERIES:
        return QUERIES[text]
    if text.removeprefix("-").isdecimal():
        return lambda address: _nth(address, int(text))
    if outer := read_address(text):
        return lambda address: address.text if outer.holds(address) else None
    raise unknown("query", text, QUERIES)


def _ipaddr(value: Any, query: Any = "", version: Any = None) -> Any:
    answer = _read_query(query)
    wanted = meaning_of(version) or None

    def ask(member: Any) -> Any:
        budget.get().spend()
        if isinstance(member, list | tuple):
            return list(filter(None, map(ask, member)))
        address = read_address(member, wanted)
        if not address or wanted not in (None, address.network.version):
            return False
        return answer(address)

    if not isinstance(meaning_of(value), str | int | list | tuple):
        raise Mistake(f"expected an address or a list, not {describe(value)}")
    return ask(value)


def _ipwrap(value: Any) -> Any:
    budget.get().spend()
    if isinstance(value, list | tuple):
        return [_ipwrap(member) for member in value]
    address = read_address(value)
    if not address:
        return value
    return _wrap(address) if address.network.version == 6 else _normal(address)


def _of_version(version: int) -> Callable[..., Any]:
    def call(value: Any, query: Any = "") -> Any:
        return _ipaddr(value, query, version)

    return call


FILTERS: Functions = {
    "ipaddr": _ipaddr,
    "ipv4": _of_version(4),
    "ipv6": _of_version(6),
    "ipwrap": _ipwrap,
}
