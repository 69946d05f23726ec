"""Finds the names that a job's `files` stand for, in a folder or among the names that Heat is given."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Protocol

from bootstrapper._shared.errors import Mistake, hint_for
from bootstrapper._shared.job.files import MAX_FILES

MAX_NAME = 255
_MAX_DEPTH = 20
_WILDCARD = re.compile(r"[*?[]")
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


class Tree(Protocol):
    """Paths are relative to its top, which is the empty path."""

    def entries(self, folder: str) -> Iterable[str]:
        """There are none in what is no folder."""

    def is_folder(self, path: str) -> bool: ...


def parts_of(path: str) -> list[str]:
    """Refuses a name or a pattern that could reach outside the job's folder."""
    shown = repr(str(path)[:80])
    parts = [part for part in path.split("/") if part not in ("", ".")]
    if _UNPRINTABLE.search(path):
        raise Mistake(f"{shown} in 'files' has a control character, or is not UTF-8; rename it", path)
    if re.search(r"\{[{%]", path):
        raise Mistake(f"{shown} in 'files' is a template; give a pattern, such as 'parts/*.j2'", path)
    if path.startswith(("/", "~/")) or ".." in parts:
        raise Mistake(f"{shown} in 'files' must be a path inside the job's folder, without '..'", path)
    if not parts:
        raise Mistake(f"{shown} in 'files' names no file", path)
    if len(path) > MAX_NAME or len(parts) > _MAX_DEPTH:
        limit = f"{MAX_NAME} characters and {_MAX_DEPTH} levels"
        raise Mistake(f"{shown} in 'files' is longer than the limit of {limit}", path)
    return parts


def find_names(patterns: Iterable[str], tree: Tree) -> dict[str, str]:
    """Each file's name, with the first pattern that matches it."""
    found: dict[str, str] = {}
    for pattern in patterns:
        has_match = False
        for name in _matches(parts_of(pattern), tree):
            has_match = True
            found.setdefault(name, pattern)
            if len(found) > MAX_FILES:
                raise Mistake(f"'files' has more than the limit of {MAX_FILES:,} files", pattern)
        if not has_match:
            raise _no_match(pattern, tree)
    return dict(sorted(found.items()))


def _matches(parts: list[str], tree: Tree) -> Iterator[str]:
    if parts[-1] == "**":
        parts = [*parts, "*"]
    paths = {""}
    for part in parts:
        if part == "**":
            paths = _with_folders_below(paths, tree)
        else:
            paths = {path for folder in paths for path in _entries_like(part, folder, tree)}
    return (path for path in sorted(paths) if not tree.is_folder(path))


def _entries_like(part: str, folder: str, tree: Tree) -> Iterator[str]:
    """As in a shell, a wildcard does not match the dot that starts a name."""
    for entry in tree.entries(folder):
        is_hidden = entry.startswith(".") and not part.startswith(".")
        if entry == part or (not is_hidden and fnmatchcase(entry, part)):
            yield f"{folder}/{entry}".removeprefix("/")


def _with_folders_below(folders: set[str], tree: Tree) -> set[str]:
    found, waiting = set(folders), list(folders)
    while waiting:
        below = set(filter(tree.is_folder, _entries_like("*", waiting.pop(), tree))) - found
        found |= below
        waiting += below
    return found


def _no_match(pattern: str, tree: Tree) -> Mistake:
    path = "/".join(parts_of(pattern))
    if _WILDCARD.search(path):
        return Mistake(f"'{pattern}' in 'files' matches no file", pattern)
    if tree.is_folder(path):
        return Mistake(
            f"'{pattern}' in 'files' is a folder; for all that is in it, write '{path}/**'", pattern
        )
    reason = f"'{pattern}' in 'files' does not exist"
    beside = _entries_like("*", path.rpartition("/")[0], tree)
    hint = hint_for(path, beside)
    return Mistake(f"{reason}; {hint}" if hint.startswith("did you") else reason, pattern)
