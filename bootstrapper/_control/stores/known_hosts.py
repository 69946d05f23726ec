"""The operator's `~/.ssh/known_hosts`, read as OpenSSH reads it."""

import base64
import fnmatch
import hashlib
import json
import re
import socket
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.yaml_loader import with_plain_lines

# The markers of a line.
OWN = ""
AUTHORITY = "@cert-authority"
REVOKED = "@revoked"

_MAX_BYTES = 64 * 2**20
_LINE = re.compile(rf"\s*(?:({AUTHORITY}|{REVOKED})\s+)?([^\s#@]\S*)\s*(\S*)\s*(\S*)")
_HASHED = re.compile(r"\|1\|([A-Za-z0-9+/]{27}=)\|([A-Za-z0-9+/]{27}=)")


class Host(NamedTuple):
    address: str
    port: int

    @property
    def bare_name(self) -> str:
        with suppress(OSError):
            return socket.inet_ntop(socket.AF_INET6, socket.inet_pton(socket.AF_INET6, self.address))
        return self.address.lower()

    @property
    def name(self) -> str:
        return self.bare_name if self.port == 22 else f"[{self.bare_name}]:{self.port}"


class Entry(NamedTuple):
    line: int
    marker: str
    hosts: str
    written_key: str

    @property
    def key(self) -> str | None:
        """Its type and its base64. None if it is damaged, or of a type that no worker can check."""
        return _read_key(self.written_key, self.marker)


class Found(NamedTuple):
    # The one under which the host's own keys stand.
    name: str
    entries: list[Entry]

    def keys_marked(self, marker: str) -> list[str]:
        keys = (entry.key for entry in self.entries if entry.marker == marker)
        return list(dict.fromkeys(filter(None, keys)))


def look_up(file: Path, hosts: Collection[Host]) -> dict[Host, Found]:
    """A host with no key under `[name]:port` has those under its bare name."""
    entries = list(_read_entries(file))
    plain = tuple(entry for entry in entries if not entry.marker)
    by_name = _match(plain, tuple(host.name for host in hosts))
    found = {host: Found(host.name, by_name.get(host.name, [])) for host in hosts}
    lacking = [host for host in hosts if host.port != 22 and not found[host].keys_marked(OWN)]
    by_name = _match(plain, tuple(host.bare_name for host in lacking))
    for host in lacking:
        if others := by_name.get(host.bare_name):
            found[host] = Found(host.bare_name, found[host].entries + others)
    marked = tuple(entry for entry in entries if entry.marker)
    by_name = _match(marked, tuple(name for host in hosts for name in (host.name, host.bare_name)))
    for host, own in found.items():
        others = by_name.get(host.name, []) + by_name.get(host.bare_name, [])
        found[host] = Found(own.name, own.entries + others)
    return found


def _read_entries(file: Path) -> Iterator[Entry]:
    try:
        with file.open("rb") as opened:
            data = opened.read(_MAX_BYTES + 1)
    except FileNotFoundError:
        return
    except OSError as error:
        raise Mistake(f"cannot read {file}: {error.strerror}") from None
    if len(data) > _MAX_BYTES:
        raise Mistake(f"{file} is larger than the limit of {_MAX_BYTES >> 20} MiB")
    # A comment may be in any encoding.
    text = with_plain_lines(data.decode(json.detect_encoding(data), errors="replace"))
    for number, line in enumerate(text.split("\n"), 1):
        if found := _LINE.match(line):
            marker, hosts, kind, key = found.groups("")
            yield Entry(number, marker, hosts, f"{kind} {key}")


@lru_cache(maxsize=4096)
def _read_key(written: str, marker: str) -> str | None:
    try:
        key = serialization.load_ssh_public_identity(written.encode())
    except (ValueError, UnsupportedAlgorithm, NotImplementedError):
        return None
    if isinstance(key, serialization.SSHCertificate):
        if marker != REVOKED:
            return None
        key = key.public_key()
    return key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode()


# A run that has waited for another looks its hosts up again.
@lru_cache(maxsize=3)
def _match(entries: tuple[Entry, ...], names: tuple[str, ...]) -> dict[str, list[Entry]]:
    """The entries of each name that has any."""
    found = defaultdict(list)
    wanted, hashed_names = set(names), _HashedNames(names)
    for entry in entries if names else ():
        if hashed := _HASHED.fullmatch(entry.hosts):
            matching = hashed_names.find(*map(base64.b64decode, hashed.groups()))
        else:
            matching = _match_patterns(entry.hosts, wanted)
        for name in matching:
            found[name].append(entry)
    return dict(found)


def _match_patterns(patterns: str, names: set[str]) -> set[str]:
    taken: set[str] = set()
    excluded: set[str] = set()
    for written in patterns.lower().split(","):
        pattern = written.removeprefix("!")
        matching = taken if pattern == written else excluded
        if "*" in pattern or "?" in pattern:
            matching.update(fnmatch.filter(names, pattern.replace("[", "[[]")))
        elif pattern in names:
            matching.add(pattern)
    return taken - excluded


class _HashedNames:
    """Each entry has a salt of its own, so nothing but trying every name finds the one that it is for.

    The likeliest come first: that of the entry before, as a host has several keys, and then those with none.
    """

    def __init__(self, names: Iterable[str]) -> None:
        self._names = [name.encode() for name in dict.fromkeys(names)]

    def find(self, salt: bytes, digest: bytes) -> set[str]:
        # HMAC-SHA1, with the salt's blocks hashed once. The hmac module takes over twice as long.
        block = salt.ljust(64, b"\0")
        new_inner = hashlib.sha1(bytes(byte ^ 0x36 for byte in block)).copy
        new_outer = hashlib.sha1(bytes(byte ^ 0x5C for byte in block)).copy
        names = self._names
        for position in range(-1, len(names) - 1):
            inner, outer = new_inner(), new_outer()
            inner.update(names[position])
            outer.update(inner.digest())
            if outer.digest() == digest:
                names.append(names.pop(position))
                return {names[-1].decode()}
        return set()
