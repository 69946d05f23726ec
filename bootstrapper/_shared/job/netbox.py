"""What is particular to a table that NetBox has exported."""

import ipaddress
import re
from collections.abc import Sequence

from bootstrapper._shared.job.model import Job

ADDRESS = "address"
# As `plain_name` gives them, the best first. The first is the address that NetBox itself prefers.
ADDRESS_HEADINGS = (
    *("ipaddress", "primaryip"),
    *("ipv4address", "primaryipv4", "primaryip4"),
    *("ipv6address", "primaryipv6", "primaryip6"),
)
# Some releases export what their pages show for an empty field.
_PLACEHOLDERS = ("\N{EM DASH}", "&mdash;")


def address_columns(headings: Sequence[str]) -> list[int]:
    return [headings.index(heading) for heading in ADDRESS_HEADINGS if heading in headings]


def placeholders(headings: Sequence[str]) -> tuple[str, ...]:
    """The cells that stand for nothing under these headings."""
    is_export = address_columns(headings) or {"status", "tenant"} <= set(headings)
    return _PLACEHOLDERS if is_export else ()


def is_host(job: Job, name: str) -> bool:
    """Whether the job connects to this input as it is."""
    whole = re.compile(rf"\{{\{{\s*inputs\.{re.escape(name)}\s*\}}\}}")
    return any(whole.fullmatch(appliance.host or "") for appliance in job.appliances.values())


def without_prefix_length(cell: str) -> str:
    try:
        ipaddress.ip_interface(cell)
    except ValueError:
        return cell
    return cell.partition("/")[0]
