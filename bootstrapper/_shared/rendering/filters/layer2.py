"""Filters of MAC addresses and VLANs."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby
from typing import TYPE_CHECKING, Any

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.values import describe
from bootstrapper._shared.rendering.budget import budget
from bootstrapper._shared.rendering.filters.addresses import read_address
from bootstrapper._shared.rendering.filters.values import Functions, integer, listed, printed

if TYPE_CHECKING:
    from netaddr import EUI

# netaddr's name for each way to write a MAC address.
_DIALECTS = {
    "bare": "mac_bare",
    "cisco": "mac_cisco",
    "linux": "mac_unix_expanded",
    "unix": "mac_unix",
    **dict.fromkeys(("eui48", "win"), "mac_eui48"),
    **dict.fromkeys(("pgsql", "postgresql", "psql"), "mac_pgsql"),
}
_QUERIES = ("bool", "int", *_DIALECTS)
_VLANS = range(1, 4095)


def _read_mac(value: Any) -> "EUI | None":
    import netaddr

    # A MAC address that has only digits is read as a number when it has no quotes.
    if isinstance(value, str) and len(value) < 30:
        value = str(value)
    elif type(value) is not int:
        return None
    with suppress(netaddr.AddrFormatError, TypeError, ValueError):
        return netaddr.EUI(value)
    return None


def _hwaddr(value: Any, query: Any = "") -> Any:
    import netaddr

    if query and query not in _QUERIES:
        raise unknown("query", printed(query), _QUERIES)
    mac = _read_mac(value)
    if query in ("", "bool"):
        return None if mac is None else bool(query) or value
    if mac is None:
        raise Mistake(f"expected a MAC address, not {describe(value)}")
    if query == "int":
        return int(mac)
    if mac.version != 48:
        raise Mistake(f"expected a MAC address of 48 bits, not {describe(value)}")
    mac.dialect = getattr(netaddr, _DIALECTS[query])
    return str(mac)


def _slaac(value: Any, query: Any) -> str | bool:
    address, mac = read_address(value), _read_mac(query)
    if address is None or address.network.version != 6 or mac is None:
        return False
    return str(mac.ipv6(address.network.first))


def _vlan(value: Any) -> int:
    if integer(value) not in _VLANS:
        raise Mistake(f"expected a VLAN from 1 to 4094, not {describe(value)}")
    return integer(value)


def _ranges(vlans: list[int]) -> Iterator[str]:
    for _, pairs in groupby(enumerate(vlans), lambda pair: pair[1] - pair[0]):
        run = [vlan for _, vlan in pairs]
        yield from [f"{run[0]}-{run[-1]}"] if len(run) > 2 else map(str, run)


def _vlan_parser(value: Any, first_line_len: Any = 48, other_line_len: Any = 44) -> list[str]:
    lines: list[str] = []
    for part in _ranges(sorted(set(map(_vlan, listed(value))))):
        room = integer(first_line_len if len(lines) == 1 else other_line_len)
        if lines and len(lines[-1]) + 1 + len(part) <= room:
            lines[-1] += f",{part}"
        else:
            lines.append(part)
    return lines


def _vlan_expander(value: Any) -> list[int]:
    text = printed(value)
    budget.get().check_operations(text.count(","))
    vlans: list[int] = []
    for part in text.split(","):
        first, dash, last = part.partition("-")
        span = range(_vlan(first), _vlan(last if dash else first) + 1)
        if not span:
            raise Mistake(f"the range {describe(part)} ends before it starts")
        vlans += span
        budget.get().check_operations(len(vlans))
    return sorted(vlans)


FILTERS: Functions = {
    "hwaddr": _hwaddr,
    "macaddr": _hwaddr,
    "slaac": _slaac,
    "vlan_expander": _vlan_expander,
    "vlan_parser": _vlan_parser,
}
