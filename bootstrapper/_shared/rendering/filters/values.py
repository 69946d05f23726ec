"""How filters read the values that they are given, and gather those that they make."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from typing import Any

from jinja2 import Undefined

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.unquoted import meaning_of, spellings
from bootstrapper._shared.job.values import describe, to_integer, to_text
from bootstrapper._shared.rendering.budget import budget, check_size
from bootstrapper._shared.rendering.omit import OMIT

Functions = dict[str, Callable[..., Any]]


def defined(value: Any) -> Any:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    return value


def printed(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        raise Mistake(f"{describe(value)} cannot stand in text; use a loop, 'join' or 'tojson'")
    return to_text(defined(value))


def join(members: Iterable[Any], separator: str = "") -> str:
    texts = [printed(member) for member in members]
    check_size(sum(map(len, texts)) + len(separator) * len(texts))
    return separator.join(texts)


class MacroText(str):
    """What a macro gives. Printed, it is the author's text with values in it. To a filter it is one value."""

    # The author's text and values take turns.
    parts: list[str]

    @classmethod
    def of(cls, parts: list[str]) -> "MacroText":
        text = cls(join(parts))
        text.parts = parts
        return text


def typed(value: Any, convert: Callable[[Any], Any] = meaning_of) -> Any:
    """The value with each single member converted, by default from its spelling to JSON's type."""
    if isinstance(value, dict):
        return {key: typed(member, convert) for key, member in value.items() if member is not OMIT}
    if isinstance(value, list | tuple):
        return [typed(member, convert) for member in value if member is not OMIT]
    return convert(value)


def integer(value: Any) -> int:
    return to_integer(printed(value))


def listed(value: Any) -> list[Any]:
    """What a loop would go through: a list's members, a map's keys, or the characters of a text."""
    if not isinstance(meaning_of(defined(value)), str | list | tuple | dict):
        raise Mistake(f"expected a list, not {describe(value)}")
    if isinstance(value, str):
        budget.get().check_operations(len(value))
    return list(value)


def mapped(value: Any) -> dict[Any, Any]:
    if not isinstance(defined(value), dict):
        raise Mistake(f"expected a map, not {describe(value)}")
    return dict(value)


def identity(value: Any) -> Hashable:
    """What equal members have in common. 10 equals '10', as inputs were once stored as text."""
    if isinstance(value, dict):
        return frozenset((identity(key), identity(member)) for key, member in value.items())
    if isinstance(value, list | tuple):
        return tuple(map(identity, value))
    return printed(spellings(value))


def parts_of(value: Any) -> Iterator[Any]:
    """The value, and all that it holds. A list may hold itself, so the caller must stop at a limit."""
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, list | tuple):
            pending += part
        elif isinstance(part, dict):
            pending += part.items()
        yield part


def gathered(members: Iterable[Any]) -> list[Any]:
    """A list of what a generator makes, which is stopped at the limits."""
    found, size = [], 0
    for member in members:
        budget.get().seconds_left()
        for part in parts_of(member):
            size += len(part) + 1 if isinstance(part, str) else 8
            check_size(size)
        found.append(member)
    return found


def note_line_breaks(name: str, decoded: Any) -> Any:
    """For a filter that can make a line break out of other characters, as JSON's `\\n` is."""

    def note(member: Any) -> None:
        if isinstance(member, dict):
            note(list(member.items()))
        elif isinstance(member, list | tuple):
            for each in member:
                note(each)
        elif isinstance(member, str) and "\n" in member:
            budget.get().line_break_filter = name

    note(decoded)
    return decoded
