"""netmiko's device types. They are listed in a file, since importing netmiko would import paramiko too."""

from collections.abc import Collection
from functools import cache
from pathlib import Path

from bootstrapper._shared.errors import Mistake, unknown

# scripts/list_device_types.py writes it: netmiko's version, and then a type on each line.
LIST_FILE = Path(__file__).with_suffix(".txt")


@cache
def listed() -> tuple[str, frozenset[str]]:
    """The version of netmiko that the list was made from, and its types."""
    version, *names = LIST_FILE.read_text().split()
    return version, frozenset(names)


def check_listed(device_type: str) -> None:
    """Another version of netmiko may know a type that is not listed, so then the worker decides."""
    version, names = listed()
    if device_type not in names:
        from importlib.metadata import distributions

        if not any(each.version == version for each in distributions(name="netmiko")):
            names |= {device_type}
    check_known(device_type, names)


def check_known(device_type: str, known: Collection[str]) -> None:
    if device_type.endswith("_serial"):
        raise Mistake("a worker has no serial port; use a console server, with the '_telnet' device type")
    if device_type in known:
        return
    if (platform := device_type.removesuffix("_telnet")) in known:
        raise Mistake(f"netmiko has no telnet for '{platform}'")
    suggestions = [name for name in known if not name.endswith(("_ssh", "_serial"))]
    raise unknown("netmiko device type", device_type, suggestions)
