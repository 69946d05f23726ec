"""Where a service is, by the catalog alone.

Version discovery would cost a call for each service. And when that call fails, keystoneauth goes on with a
URL that has no version, and keeps it.
"""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

COMPUTE, IMAGE, NETWORK, KEY_MANAGER, IDENTITY = "compute", "image", "network", "key-manager", "identity"
ORCHESTRATION, CLOUDFORMATION, BLOCK_STORAGE = "orchestration", "cloudformation", "block-storage"

_VERSIONS = {COMPUTE: "v2.1", IMAGE: "v2", NETWORK: "v2.0", KEY_MANAGER: "v1", IDENTITY: "v3"}
_VERSIONS |= {ORCHESTRATION: "v1", CLOUDFORMATION: "v1", "message": "v2"}
_PATH = re.compile(r"(?P<root>.*?)(/v[\d.]+(?P<project>/[^/]+)?)?")


@dataclass(frozen=True)
class Route:
    """How this side reaches a service. The fields are keystoneauth's."""

    service_type: str
    interface: Any
    region_name: str | None
    verify: bool | str
    cert: Any = None
    service_name: str | None = None
    endpoint_override: str | None = None


def without_version(url: str) -> str:
    return _split(url)[0]


def with_version(service: str, url: str) -> str:
    if service not in _VERSIONS:
        return url.rstrip("/")
    root, project = _split(url)
    return f"{root}/{_VERSIONS[service]}{project}"


def _split(url: str) -> tuple[str, str]:
    """What comes before the version, and what comes after it."""
    parts = urlsplit(url)
    path = _PATH.fullmatch(parts.path.rstrip("/"))
    assert path
    return f"{parts.scheme}://{parts.netloc}{path['root']}", path["project"] or ""
