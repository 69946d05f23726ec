"""The filters that templates may use. Any that can multiply its input checks the size first."""

import base64
import json
import re
from collections.abc import Callable, Iterable
from typing import Any

from jinja2 import Undefined
from jinja2.filters import FILTERS as JINJA_FILTERS

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.unquoted import Unquoted, meaning_of, spellings
from bootstrapper._shared.job.values import describe, to_boolean, to_number, to_text

MAX_SIZE = 32 * 2**20


def check_size(size: int) -> None:
    if size > MAX_SIZE:
        raise Mistake(f"the template makes more than the limit of {MAX_SIZE >> 20} MiB")


def printed(value: Any) -> str:
    if isinstance(value, Undefined):
        return str(value)  # raises, naming what is undefined
    if isinstance(value, list | tuple | dict):
        raise Mistake(f"{describe(value)} cannot stand in text; use a loop, 'join' or 'tojson'")
    return to_text(value)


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


def format(pattern: str, *values: Any) -> str:
    if re.search(r"%[-#0 +]*[0-9]{0,3}\.?(?:\*|[0-9]{4})|%\(", pattern):
        raise Mistake("a format takes its values in order, with widths up to 999")
    check_size(len(pattern) + sum(999 + len(printed(value)) for value in values))
    return pattern % values


def _replace(value: Any, old: Any, new: Any) -> str:
    text, old, new = printed(value), printed(old), printed(new)
    check_size(len(text) + text.count(old) * len(new))
    return text.replace(old, new)


def _indent(value: Any, width: int = 4) -> str:
    check_size(width)
    indented = _replace(value, "\n", "\n" + " " * width)
    if isinstance(value, MacroText):
        return MacroText.of([_indent(part, width) for part in value.parts])
    return indented


def _trim(value: Any) -> str:
    if not isinstance(value, MacroText):
        return printed(value).strip()
    parts = list(value.parts)
    parts[0] = parts[0].lstrip()
    parts[-1] = parts[-1].rstrip()
    return MacroText.of(parts)


def _difference(members: Iterable[Any], others: Iterable[Any]) -> list[Any]:
    unwanted = {_tojson(spellings(other)) for other in others}
    return [member for member in members if _tojson(spellings(member)) not in unwanted]


def typed(value: Any, convert: Callable[[Any], Any] = meaning_of) -> Any:
    """The value with each single member converted, by default from its spelling to JSON's type."""
    if isinstance(value, dict):
        return {key: typed(member, convert) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [typed(member, convert) for member in value]
    return convert(value)


def _tojson(value: Any) -> str:
    return json.dumps(typed(value), sort_keys=True, default=printed)


def _bool(value: Any) -> bool:
    if isinstance(value, Unquoted) and not value:
        return False
    return to_boolean(printed(value))


_FROM_JINJA = (
    *("default", "dictsort", "first", "last", "length", "list", "map", "max", "min"),
    *("reject", "rejectattr", "select", "selectattr", "sort", "unique", "urlencode"),
)
FILTERS: dict[str, Callable[..., Any]] = {
    **{name: JINJA_FILTERS[name] for name in _FROM_JINJA},
    "abs": lambda value: abs(meaning_of(value)),
    "b64encode": lambda value: base64.b64encode(printed(value).encode()).decode(),
    "bool": _bool,
    "difference": _difference,
    "float": lambda value: float(to_number(printed(value))),
    "format": format,
    "indent": _indent,
    "int": lambda value: int(to_number(printed(value))),
    "join": join,
    "lower": lambda value: printed(value).lower(),
    "replace": _replace,
    "string": printed,
    "sum": lambda members: sum(to_number(printed(member)) for member in members),
    "tojson": _tojson,
    "trim": _trim,
    "upper": lambda value: printed(value).upper(),
}
