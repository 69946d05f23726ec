"""netmiko's device types, read from its source: importing it would import paramiko too."""

import re
from collections.abc import Collection
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from bootstrapper._shared.errors import Mistake, unknown

_TABLE = re.compile(r"^CLASS_MAPPER_BASE\b[^\n]*\{\n(.*?)^\}", re.DOTALL | re.MULTILINE)


@cache
def installed() -> frozenset[str]:
    """Empty if they cannot be told, which leaves the check to the worker."""
    found = find_spec("netmiko")
    try:
        source = (
            Path(found.origin if found and found.origin else "").with_name("ssh_dispatcher.py").read_text()
        )
    except (OSError, ValueError):
        return frozenset()
    if not (table := _TABLE.search(source)):
        return frozenset()
    names = re.findall(r'^\s*"(\w+)":', table[1], re.MULTILINE)
    added = re.findall(r'^CLASS_MAPPER\["(\w+)"\] =', source, re.MULTILINE)
    return frozenset({*names, *(f"{name}_ssh" for name in names), *added})


def check_known(device_type: str, known: Collection[str]) -> None:
    if device_type.endswith("_serial"):
        raise Mistake("a worker has no serial port; use a console server, with the '_telnet' device type")
    if known and device_type not in known:
        plain = [name for name in known if not name.endswith(("_ssh", "_serial"))]
        if device_type.endswith("_telnet") and (platform := device_type.removesuffix("_telnet")) in known:
            raise Mistake(f"netmiko has no telnet for '{platform}'")
        raise unknown("netmiko device type", device_type, plain)
