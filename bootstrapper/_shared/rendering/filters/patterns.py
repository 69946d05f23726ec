"""Filters and tests of regular expressions.

Patterns are read as by Python's `re`, which Ansible uses, and run by `regex`, which can be stopped.
"""

import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.values import describe
from bootstrapper._shared.rendering.budget import budget, check_size, out_of_time
from bootstrapper._shared.rendering.filters.values import (
    Functions,
    gathered,
    integer,
    join,
    note_line_breaks,
    printed,
)

if TYPE_CHECKING:
    import regex

MAX_PATTERN = 20_000

_MATCH_TYPES = ("search", "match", "fullmatch")
_TOO_LONG = f"the pattern, with its repeats written out, is longer than the limit of {MAX_PATTERN:,}"
# An escape, or what only `regex` gives a meaning: a fuzzy match, as {e}, or a class, as [:digit:].
_EXTENSION = r"(?s)\\N\{[\w -]+\}|\\.|(\{(?![0-9]*,?[0-9]*\})|(?<=\[):)"
# In a replacement: an octal escape, a group by its name or its number, or another escape.
_ESCAPE = r"(?s)\\(?:[0-7]{3}|g<(\w+)>|([1-9][0-9]?)|.)"


def _as_meant(value: Any) -> str:
    text = printed(value)
    if re.search("[\x01-\x08]", text):
        raise Mistake(r"Jinja reads \1 or \b between quotes as a control character; write \\1 or \\b")
    if len(text) > MAX_PATTERN:
        raise Mistake(_TOO_LONG)
    return text


def _written_out(tree: Any) -> int:
    """The size of a parsed pattern once `regex` has compiled it, which copies what must be repeated."""
    match tree:
        case (int(least), int(), body) if hasattr(body, "data"):
            return (least + 1) * _written_out(body)
        case list() | tuple():
            return sum(map(_written_out, tree))
    return len(tree.data) + _written_out(tree.data) if hasattr(tree, "data") else 0


@lru_cache(maxsize=64)
def _compile(pattern: str, flags: int) -> "regex.Pattern[str]":
    import regex

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Of what a later Python may make of a pattern.
            tree = re._parser.parse(pattern, flags)  # type: ignore[attr-defined]
        if _written_out(tree) > MAX_PATTERN:
            raise Mistake(_TOO_LONG)
        plain = re.sub(_EXTENSION, lambda found: "\\" + found[1] if found[1] else found[0], pattern)
        return regex.compile(plain, flags, cache_pattern=False)
    except (re.error, regex.error) as error:
        reason = getattr(error, "msg", "")
        raise Mistake(f"{describe(pattern)} is not a regular expression: {reason}") from None


def _pattern(pattern: Any, ignorecase: Any, multiline: Any) -> "regex.Pattern[str]":
    flags = (re.IGNORECASE if ignorecase else 0) | (re.MULTILINE if multiline else 0)
    return _compile(str(_as_meant(pattern)), int(flags))


@contextmanager
def _time_left() -> Iterator[float]:
    try:
        yield budget.get().seconds_left()
    except TimeoutError:
        raise out_of_time() from None
    except MemoryError:
        raise Mistake("the pattern needs more memory than there is") from None


def _matches(pattern: "regex.Pattern[str]", text: str) -> Iterator["regex.Match[str]"]:
    with _time_left() as seconds:
        for found in pattern.finditer(text, timeout=seconds):
            budget.get().spend()
            yield found


def _group(pattern: "regex.Pattern[str]", name: str) -> int:
    number = int(name) if name.isdecimal() else pattern.groupindex.get(name)
    if number is None or number > pattern.groups:
        raise Mistake(f"the pattern has no group {describe(name)}")
    return number


def _replacement(pattern: "regex.Pattern[str]", text: str) -> list[str | int]:
    """Its texts, and the numbers of the groups between them."""
    parts: list[str | int] = []
    end = 0
    for found in re.finditer(_ESCAPE, text):
        parts.append(text[end : found.start()])
        end = found.end()
        if name := found[1] or found[2]:
            parts.append(_group(pattern, name))
            continue
        try:
            parts.append(note_line_breaks("regex_replace", re.sub("", found[0], "")))
        except re.error:
            raise Mistake(f"the replacement has the unknown escape {describe(found[0])}") from None
    if text[end:].endswith("\\"):
        raise Mistake("the replacement ends in a backslash")
    return [part for part in (*parts, text[end:]) if part != ""]


def _replace(
    value: Any,
    pattern: Any = "",
    replacement: Any = "",
    ignorecase: Any = False,
    multiline: Any = False,
    count: Any = 0,
    mandatory_count: Any = 0,
) -> str:
    text = printed(value)
    compiled = _pattern(pattern, ignorecase, multiline)
    parts = _replacement(compiled, _as_meant(replacement))
    pieces, size, end = [], 0, 0
    for found in islice(_matches(compiled, text), integer(count) or None):
        made = [text[end : found.start()]]
        for part in parts:
            made.append(part if isinstance(part, str) else found[part] or "")
            size += len(made[-1])
            check_size(size)
        pieces.append("".join(made))
        end = found.end()
    if integer(mandatory_count) not in (0, len(pieces)):
        raise Mistake(f"the pattern must match {integer(mandatory_count)} times, and matches {len(pieces)}")
    return join([*pieces, text[end:]])


def _groups(found: "regex.Match[str]", numbers: Iterable[int]) -> list[Any]:
    """Groups may overlap, and so multiply the text."""
    return gathered(found[number] for number in numbers)


def _search(value: Any, regex: Any, *groups: Any, ignorecase: Any = False, multiline: Any = False) -> Any:
    compiled = _pattern(regex, ignorecase, multiline)
    numbers = []
    for group in groups:
        match _replacement(compiled, _as_meant(group)):
            case [int(number)]:
                numbers.append(number)
            case _:
                raise Mistake(rf"expected a group such as \\1 or \\g<name>, not {describe(group)}")
    for found in _matches(compiled, printed(value)):
        return _groups(found, numbers) if numbers else found[0]
    return None


def _findall(value: Any, regex: Any, multiline: Any = False, ignorecase: Any = False) -> Iterator[Any]:
    compiled = _pattern(regex, ignorecase, multiline)
    for found in _matches(compiled, printed(value)):
        if compiled.groups < 2:
            yield found[compiled.groups] or ""
        else:
            yield [group or "" for group in _groups(found, range(1, compiled.groups + 1))]


def _escape(value: Any, re_type: Any = "python") -> str:
    text = printed(value)
    if re_type == "python":
        return re.escape(text)
    if re_type == "posix_basic":
        return text.translate({ord(special): "\\" + special for special in "[].^$*\\"})
    raise unknown("re_type", printed(re_type), ("python", "posix_basic"))


def _test(
    value: Any, pattern: Any = "", ignorecase: Any = False, multiline: Any = False, match_type: Any = "search"
) -> bool:
    if match_type not in _MATCH_TYPES:
        raise unknown("match_type", printed(match_type), _MATCH_TYPES)
    find = getattr(_pattern(pattern, ignorecase, multiline), match_type)
    with _time_left() as seconds:
        return find(printed(value), timeout=seconds) is not None


FILTERS: Functions = {
    "regex_escape": _escape,
    "regex_findall": _findall,
    "regex_replace": _replace,
    "regex_search": _search,
}
TESTS: Functions = {"match": partial(_test, match_type="match"), "regex": _test, "search": _test}
