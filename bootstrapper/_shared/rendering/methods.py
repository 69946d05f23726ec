"""The methods that templates may call. Any that can multiply its input checks the size first."""

import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from string import Formatter
from typing import Any

from jinja2.runtime import LoopContext

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.unquoted import meaning_of
from bootstrapper._shared.rendering.charges import charge_addition
from bootstrapper._shared.rendering.filters import check_size, join, printed
from bootstrapper._shared.rendering.filters.values import note_line_breaks

_ADDING = {list: ("append", "extend", "insert"), dict: ("update", "setdefault", "__setitem__")}
# A template that calls one of these works on its own copy of the job's values.
CHANGING = frozenset((*_ADDING[list], *_ADDING[dict], "pop", "remove", "sort", "reverse"))

# Python's own are safe as they are.
_PLAIN: dict[type, tuple[str, ...]] = {
    str: (
        *("split", "rsplit", "splitlines", "partition", "rpartition", "startswith", "endswith"),
        *("strip", "lstrip", "rstrip", "removeprefix", "removesuffix", "find", "rfind", "index", "count"),
        *("lower", "upper", "title", "capitalize", "isdigit", "isnumeric", "isalpha", "isalnum"),
    ),
    list: ("index", "count", "copy", "pop", "remove", "sort", "reverse"),
    dict: ("items", "keys", "values", "get", "copy", "pop"),
    LoopContext: ("cycle", "changed"),
}


def method_of(value: Any, name: str) -> Callable[..., Any] | None:
    if isinstance(value, str) and name in _OF_TEXT:
        return partial(_OF_TEXT[name], value)
    if any(isinstance(value, kind) and name in names for kind, names in _ADDING.items()):
        return partial(_add, value, name)
    if any(isinstance(value, kind) and name in names for kind, names in _PLAIN.items()):
        method: Callable[..., Any] = getattr(value, name)
        return method
    return None


def _add(container: Any, method: str, /, *arguments: Any, **keywords: Any) -> Any:
    charge_addition(container, (arguments, keywords))
    return getattr(container, method)(*arguments, **keywords)


def _pad(method: str, text: str, width: int, *filler: str) -> str:
    check_size(int(width))
    return str(getattr(text, method)(width, *filler))


def _replace(text: str, old: str, new: str, count: int = -1) -> str:
    check_size(len(text) + text.count(old) * len(new))
    return text.replace(old, new, count)


class _TextFormatter(Formatter):
    """`str.format`, whose fields reach no attribute."""

    def __init__(self) -> None:
        self._size = 0

    def get_field(self, field_name: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
        if not re.fullmatch(r"\w*", field_name):
            raise Mistake("a format's field is a number or a name, with no '.' or '['")
        value, key = super().get_field(field_name, args, kwargs)
        printed(value)  # raises for a list or a map
        return value, key

    def format_field(self, value: Any, format_spec: str) -> str:
        if re.search("[0-9]{4}", format_spec):
            raise Mistake("a format takes widths up to 999")
        text = format(meaning_of(value), format_spec) if format_spec else printed(value)
        if format_spec.endswith("c"):
            note_line_breaks("format", text)
        self._size += len(text)
        check_size(self._size)
        return text


_OF_TEXT: dict[str, Callable[..., Any]] = {
    "format": lambda text, /, *values, **named: _TextFormatter().vformat(text, values, named),
    "join": lambda separator, members: join(members, separator),
    "replace": _replace,
    **{name: partial(_pad, name) for name in ("zfill", "ljust", "rjust", "center")},
}
