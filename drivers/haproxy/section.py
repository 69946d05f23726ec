"""A backend's section in the text of HAProxy's configuration, and its `server` lines."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from .members import Settings, in_force, normal_endpoint, parse_settings, words_of

_WORD = re.compile(r"""#.*|(?:\\.|"(?:\\.|[^"\\])*"|'[^']*'|[^\s#])+""", re.ASCII)
_SECTIONS = re.compile(
    r"global|defaults|frontend|backend|listen|peers|resolvers|userlist|mailers|cache|program|ring|traces"
    r"|http-errors|fcgi-app|log-forward|log-profile|crt-store|acme|healthcheck"
)
_BY_HAND = "# set by hand"


@dataclass(frozen=True)
class ServerLine:
    address: str
    # With those of `default-server`.
    settings: Settings
    # An operator had taken it out of service at run time, and the line makes that last.
    by_hand: bool = False

    @property
    def endpoint(self) -> str | None:
        return normal_endpoint(self.address)

    def means(self, other: "ServerLine | None") -> bool:
        return other is not None and self._meaning() == other._meaning()

    def _meaning(self) -> tuple[str, Settings, bool]:
        return self.endpoint or self.address, {"weight": "1"} | in_force(self.settings), self.by_hand


class _Line(NamedTuple):
    place: int
    words: list[str]


def _sections(lines: list[str]) -> list[list[_Line]]:
    """The lines that are not blank or comments. Each list starts with a section's header."""
    sections: list[list[_Line]] = []
    for index, line in enumerate(lines):
        words = [word for word in _WORD.findall(line) if not word.startswith("#")]
        if words and _SECTIONS.fullmatch(words[0]):
            sections.append([])
        if words and sections:
            sections[-1].append(_Line(index, words))
    return sections


class Section:
    """`inherited` are the settings of a `defaults` section in an earlier file."""

    def __init__(self, text: str, backend: str, inherited: Settings) -> None:
        self._lines = re.findall(r"[^\n]*\n|[^\n]+", text)
        self.count = 0
        self.servers: dict[str, ServerLine] = {}
        self.inherited: Settings = {}
        # What `default-server` gives a line at the section's end.
        self.defaults: Settings = {}
        # The first keyword that makes the members differ from the `server` lines.
        self.unclear: str | None = None
        # Each server's place among the lines, and the defaults at that place.
        self._places: dict[str, tuple[int, Settings]] = {}
        self._end = 0
        self._parse(backend, inherited)

    def _parse(self, backend: str, last_defaults: Settings) -> None:
        named: dict[str, Settings] = {}
        for header, *body in _sections(self._lines):
            kind, *rest = header.words
            name = "".join(rest[:1]).strip("\"'")
            defaults = {} if kind == "defaults" else last_defaults
            if "from" in rest[-2:-1]:
                defaults = named.get(rest[-1], last_defaults)
            if kind == "defaults":
                for line in body:
                    if line.words[0] == "default-server":
                        defaults = defaults | parse_settings(line.words[1:])
                last_defaults = named[name] = defaults
            elif kind in ("backend", "listen") and name == backend:
                self.count += 1
                self.inherited = self.defaults = defaults
                self._end = header.place + 1
                self._parse_backend(body)

    def _parse_backend(self, body: list[_Line]) -> None:
        directive = None
        for index, (keyword, *rest) in body:
            if keyword.startswith("."):
                directive = directive or keyword
            elif not directive:  # A new line after a directive might be conditional.
                self._end = index + 1
            if keyword == "server-template" or (directive and keyword in ("server", "default-server")):
                self.unclear = directive or keyword
            if keyword == "default-server":
                self.defaults = self.defaults | parse_settings(rest)
            elif keyword == "server" and len(rest) > 1:
                name = rest[0].strip("\"'")
                settings = self.defaults | parse_settings(rest[2:])
                self.servers[name] = ServerLine(rest[1], settings, _BY_HAND in self._lines[index])
                self._places[name] = index, self.defaults

    def with_servers(self, changes: Mapping[str, ServerLine | None]) -> str:
        """The whole text, with these lines written, or taken out for None."""
        lines = list(self._lines)
        ending = "\r\n" if lines[0].endswith("\r\n") else "\n"
        added = ""
        for name, server in changes.items():
            if name in self._places:
                index, defaults = self._places[name]
                if server is None:
                    lines[index] = ""
                elif not server.means(self.servers[name]):
                    lines[index] = _written(name, server, defaults, lines[index]) + ending
            elif server:
                added += _written(name, server, self.defaults, "    ") + ending
        before = "".join(lines[: self._end])
        if added and not before.endswith("\n"):
            before += ending
        return before + added + "".join(lines[self._end :])


def _written(name: str, server: ServerLine, defaults: Settings, old: str) -> str:
    """It keeps the indentation and the comment of the `old` line."""
    own = {key: value for key, value in server.settings.items() if defaults.get(key) != value}
    words = ["server", name, server.address, *words_of(own, defaults)]
    comment = next((word for word in _WORD.findall(old) if word.startswith("#")), "")
    words += [comment.replace(_BY_HAND, "").strip(" \t\r"), _BY_HAND if server.by_hand else ""]
    indentation = old[: len(old) - len(old.lstrip(" \t"))]
    return indentation + " ".join(filter(None, words))
