"""Chooses a proxy by Go's rules, which Vault's own client has. Those of `requests` differ."""

import ipaddress
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit


def proxy_for(url: str, environment: Mapping[str, str]) -> str | None:
    def variable(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name.lower(), "")

    parts = urlsplit(url)
    host = parts.hostname or ""
    port = parts.port or {"http": 80, "https": 443}[parts.scheme]
    exceptions = ["localhost", "127.0.0.0/8", "::1", *variable("no_proxy").lower().split(",")]
    if any(_covers(entry.strip(), host, str(port)) for entry in exceptions):
        return None
    return variable(f"{parts.scheme}_proxy") or None


def _covers(entry: str, host: str, port: str) -> bool:
    if entry == "*":
        return True
    name, colon, wanted = entry.rpartition(":")
    if colon and (":" not in name or name.endswith("]")):
        if wanted != port:
            return False
        entry = name.strip("[]")
    with suppress(ValueError):
        address = ipaddress.ip_address(host)
        address = getattr(address, "ipv4_mapped", None) or address
        with suppress(ValueError):
            return address in ipaddress.ip_network(entry, strict=False)
        return False
    if entry.startswith((".", "*.")):
        return host.endswith(entry.removeprefix("*"))
    return bool(entry) and (host == entry or host.endswith("." + entry))
