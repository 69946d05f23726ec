"""`--limit`: chooses names by Ansible's patterns."""

import fnmatch
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from bootstrapper._shared.errors import Mistake, hint_for
from bootstrapper._shared.job.yaml_loader import read_text

_PART = re.compile(r"(?:[^\s:\[\]]|\[[^\]]*\])+")
_SUBSCRIPT = re.compile(r"(.+)\[(?:(-?[0-9]{1,9})|([0-9]{1,9})[:-]([0-9]{0,9}))\]")


class Limit:
    """Unlike Ansible, it refuses a part that matches nothing: a misspelt `!core` would take in the core."""

    def __init__(self, names: Iterable[str], groups: Mapping[str, list[str]]) -> None:
        self._names = dict.fromkeys(names)
        self._groups = {**groups, "all": list(self._names)}

    def choose(self, pattern: str) -> set[str]:
        parts = self._parts(pattern)
        if not parts:
            raise Mistake("--limit is empty; give names or groups, or leave it out")
        chosen: set[str] = set()
        for part in [part for part in parts if part[0] not in "!&"] or ["all"]:
            chosen.update([part] if part in self._names else self._match(part))
        for part in parts:
            if part[0] == "&":
                chosen.intersection_update(self._match(part[1:]))
            elif part[0] == "!":
                chosen.difference_update(self._match(part[1:]))
        if not chosen:
            raise Mistake(f"--limit {pattern[:80]!r} leaves no row")
        return chosen

    def _parts(self, pattern: str) -> list[str]:
        if pattern.strip().lstrip("!&") in self._names:  # An IPv6 address has colons.
            return [pattern.strip()]
        is_file = pattern.startswith("@") and ":" not in pattern
        parts = []
        for part in pattern.split(",") if "," in pattern or is_file else _PART.findall(pattern):
            if part.strip().startswith("@"):
                parts += read_text(Path(part.strip()[1:])).splitlines()
            else:
                parts.append(part)
        return [part.strip() for part in parts if part.strip()]

    def _match(self, part: str) -> list[str]:
        if part in self._groups:
            return self._groups[part]
        if part in self._names:
            return [part]
        if not part.startswith("~") and (subscript := _SUBSCRIPT.fullmatch(part)):
            return self._slice(subscript)
        try:
            expression = re.compile(part[1:] if part.startswith("~") else fnmatch.translate(part))
        except (re.error, RecursionError, OverflowError) as error:
            raise Mistake(f"--limit: {part[:80]!r} is not a regular expression: {error}") from None
        groups = [hosts for group, hosts in self._groups.items() if expression.match(group)]
        names = list(filter(expression.match, self._names))
        if not (groups or names):
            raise self._no_match(part)
        return [*names, *(host for hosts in groups for host in hosts)]

    def _slice(self, subscript: re.Match[str]) -> list[str]:
        group, index, first, last = subscript.groups()
        if group not in self._groups:
            reason = f"{subscript[0][:80]!r} counts within {group[:80]!r}, which is no group"
            raise Mistake(f"--limit: {reason}; for a range of names, use a regular expression after '~'")
        hosts = self._groups[group]
        if index:
            chosen = hosts[int(index) :][:1] if -len(hosts) <= int(index) else []
        else:
            chosen = hosts[int(first) : int(last) + 1 if last else None]
        if not chosen:
            raise Mistake(f"--limit: {subscript[0]!r} matches nothing; the group has {len(hosts)}, from 0")
        return chosen

    def _no_match(self, part: str) -> Mistake:
        what = "host or group" if len(self._groups) > 1 else "row's name"
        hint = hint_for(part, [*self._names, *self._groups.keys() - {"all"}])
        return Mistake(f"--limit: {part[:80]!r} matches no {what}; {hint}")
