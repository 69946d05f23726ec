"""Compares a step's lines with the configuration that an appliance shows."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

_NOT_SETTINGS = ("end", "exit", "next", "top", "up", "quit", "exit-address-family", "exit-vrf")


@dataclass
class _Line:
    text: str = ""
    indent: int = -1
    under: dict[str, "_Line"] = field(default_factory=dict)
    # It has been printed, to show where a change stands.
    is_named: bool = False


def difference(wanted: Iterable[str], shown: Iterable[str], negation: str, implied: str | None) -> list[str]:
    """Lines to be added (+), and shown lines that a negation would remove (-).

    An indented line is looked for under its parent. One that is not indented may also stand in a
    section that the lines before it have entered. An abbreviated line always counts as missing.
    """
    root = _tree(shown, implied)
    path: list[tuple[int, _Line]] = [(-1, root)]
    changes: list[str] = []
    for indent, text in _settings(wanted):
        while indent and path[-1][0] >= indent:
            path.pop()
        found, removed = None, []
        for depth in [len(path)] if indent else range(len(path), 0, -1):
            section = path[depth - 1][1]
            found = section.under.get(text)
            removed = [] if found else _removed(text, section, negation)
            if found or removed:
                break
        del path[depth:]
        is_new = not found and text.partition(" ")[0] != negation
        if is_new or removed:
            for _, parent in path[1:]:
                changes += [] if parent.is_named else [f"  {' ' * parent.indent}{parent.text}"]
                parent.is_named = True
            changes += [f"- {' ' * old.indent}{old.text}" for old in removed] or [f"+ {' ' * indent}{text}"]
        path.append((indent, found or _Line(text, indent, is_named=True)))
    return changes


def _removed(text: str, section: _Line, negation: str) -> list[_Line]:
    verb, _, rest = text.partition(" ")
    if verb != negation:
        return []
    starts = (f"{rest} ", f"set {rest} ")
    return list(
        {old.text: old for key, old in section.under.items() if f"{key} ".startswith(starts)}.values()
    )


def _tree(lines: Iterable[str], implied: str | None) -> _Line:
    path = [_Line()]
    for indent, text in _settings(lines):
        while path[-1].indent >= indent:
            path.pop()
        line = path[-1].under.setdefault(text, _Line(text, indent))
        if implied:
            path[-1].under.setdefault(re.sub(implied, "", text), line)
        path.append(line)
    return path[0]


def _settings(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Each with its indent."""
    for line in lines:
        text = " ".join(line.split())
        if text and text[0] not in "!#" and text not in _NOT_SETTINGS:
            yield len(line) - len(line.lstrip()), text
