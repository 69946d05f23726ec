"""Compares a step's lines with the configuration that an appliance shows."""

from collections.abc import Iterable, Iterator

_NOT_SETTINGS = ("end", "exit", "next", "top", "up", "quit", "exit-address-family", "exit-vrf")


def difference(wanted: Iterable[str], shown: Iterable[str], negation: str) -> list[str]:
    """Lines to be added (+), and shown lines that a negation would remove (-).

    An indented line is looked for under its parent. An abbreviated line always counts as missing.
    """
    under: dict[str, set[str]] = {}
    for parent, line in _placed(shown):
        under.setdefault(parent, set()).add(line)
    anywhere = set().union(*under.values())
    changes: list[str] = []
    named = ""
    for parent, line in _placed(wanted):
        # The author need not have indented a line that belongs under another.
        there = under.get(parent, set()) if parent else anywhere
        verb, _, rest = line.partition(" ")
        if line in there:
            continue
        if verb == negation:
            forms = (rest, f"set {rest}")
            found = [
                f"- {old}" for old in sorted(there) if f"{old} ".startswith(tuple(f"{f} " for f in forms))
            ]
        else:
            found = [f"+ {line}"]
        if found and parent and parent != named and parent in anywhere:
            changes.append(f"  {(named := parent)}")
        changes += [f"{each[0]}{' ' * bool(parent)}{each[1:]}" for each in found]
    return changes


def _placed(lines: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each setting, with the unindented line that it stands under."""
    parent = ""
    for line in lines:
        text = " ".join(line.split())
        if not text or text[0] in "!#" or text in _NOT_SETTINGS:
            continue
        if line[0].isspace():
            yield parent, text
        else:
            yield "", (parent := text)
