"""Filters of text."""

import posixpath
import re
import shlex
from typing import Any

from jinja2 import Environment, pass_environment
from jinja2 import filters as jinja

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.unquoted import meaning_of
from bootstrapper._shared.rendering.budget import budget, check_size
from bootstrapper._shared.rendering.filters.values import (
    Functions,
    MacroText,
    integer,
    join,
    note_line_breaks,
    printed,
)

# The line before, the start of each line, and the line after.
_COMMENT_STYLES = {
    "plain": ("", "# ", ""),
    "erlang": ("", "% ", ""),
    "c": ("", "// ", ""),
    "cblock": ("/*", " * ", " */"),
    "xml": ("<!--", " - ", "-->"),
}
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&#34;", "'": "&#39;"}


def format(pattern: str, *values: Any) -> str:
    if re.search(r"%[-#0 +]*[0-9]{0,3}\.?(?:\*|[0-9]{4})|%\(", pattern):
        raise Mistake("a format takes its values in order, with widths up to 999")
    check_size(len(pattern) + sum(999 + len(printed(value)) for value in values))
    # Python takes no text for %x, whatever number it means.
    conversions = re.findall(r"%[-#0 +]*[0-9]*\.?[0-9]*([^%])|%%", pattern)
    conversions = [each for each in conversions if each]
    given = list(values)
    for index, conversion in enumerate(conversions[: len(given)]):
        if conversion != "s":
            given[index] = meaning_of(given[index])
        if conversion == "c":
            note_line_breaks("format", f"%{conversion}" % given[index])
    return pattern % tuple(given)


def _replace(value: Any, old: Any, new: Any, count: Any = None) -> str:
    text, old, new = printed(value), printed(old), printed(new)
    times = text.count(old)
    if count is not None and integer(count) >= 0:
        times = min(times, integer(count))
    check_size(len(text) + times * len(new))
    return text.replace(old, new, times)


def _indent(value: Any, width: Any = 4, first: Any = False, blank: Any = False) -> str:
    text = printed(value)
    if isinstance(meaning_of(width), str):
        margin = str(width)
    else:
        check_size(integer(width))
        margin = " " * integer(width)
    check_size(len(text) + (text.count("\n") + 1) * len(margin))
    budget.get().check_operations(text.count("\n"))
    # Any other margin may be data, and must not pass for the author's text.
    keeps_parts = isinstance(value, MacroText) and not margin.strip(" ")
    parts, end = [], 0
    for part in value.parts if keeps_parts else [text]:
        lines: list[str] = []
        for line in part.split("\n"):
            is_blank = text[end : end + 1] in ("", "\n")
            lines.append(margin + line if lines and (blank or not is_blank) else line)
            end += len(line) + 1
        end -= 1
        parts.append("\n".join(lines))
    if first:
        parts[0] = margin + parts[0]
    return MacroText.of(parts) if keeps_parts else parts[0]


def _trim(value: Any, chars: Any = None) -> str:
    if chars is not None:
        return printed(value).strip("".join(set(printed(chars))))
    if not isinstance(value, MacroText):
        return printed(value).strip()
    parts = list(value.parts)
    parts[0] = parts[0].lstrip()
    parts[-1] = parts[-1].rstrip()
    return MacroText.of(parts)


def _center(value: Any, width: Any = 80) -> str:
    check_size(integer(width))
    return printed(value).center(integer(width))


def _title(value: Any) -> str:
    budget.get().check_operations(len(printed(value)))
    return jinja.do_title(printed(value))


@pass_environment
def _truncate(
    environment: Environment,
    value: Any,
    length: Any = 255,
    killwords: Any = False,
    end: Any = "...",
    leeway: Any = 5,
) -> str:
    if integer(length) < len(printed(end)) or integer(leeway) < 0:
        raise Mistake("the length must be at least that of the end, and the leeway at least 0")
    arguments = (integer(length), bool(killwords), printed(end), integer(leeway))
    return jinja.do_truncate(environment, printed(value), *arguments)


def _split(value: Any, sep: Any = None, maxsplit: Any = -1) -> list[str]:
    separator = None if sep is None else printed(sep)
    most = budget.get().operations
    if 0 <= integer(maxsplit) < most:
        most = integer(maxsplit)
    parts = printed(value).split(separator, most)
    budget.get().check_operations(len(parts))
    return parts


def _quote(value: Any) -> str:
    if meaning_of(value) is None:
        return "''"
    text = printed(value)
    check_size(len(text) + 4 * text.count("'"))
    return shlex.quote(text)


def _escape(value: Any) -> str:
    text = printed(value)
    for character, entity in _ENTITIES.items():
        text = _replace(text, character, entity)
    return text


def _comment(
    value: Any,
    style: str = "plain",
    *,
    decoration: Any = None,
    beginning: Any = None,
    end: Any = None,
    prefix: Any = None,
    postfix: Any = None,
    prefix_count: Any = 1,
    postfix_count: Any = 1,
) -> str:
    if style not in _COMMENT_STYLES:
        raise unknown("style", printed(style), _COMMENT_STYLES)
    given = zip((beginning, decoration, end), _COMMENT_STYLES[style], strict=True)
    beginning, decoration, end = (usual if own is None else printed(own) for own, usual in given)
    prefix, postfix = (decoration.rstrip() if own is None else printed(own) for own in (prefix, postfix))
    budget.get().check_operations(max(integer(prefix_count), integer(postfix_count)))
    lines = [beginning] if beginning else []
    if prefix:
        lines += ["" if prefix == "\n" else prefix] * integer(prefix_count)
    body = decoration + _replace(value, "\n", "\n" + decoration)
    lines.append(body.replace(decoration + "\n", decoration.rstrip() + "\n"))
    lines += [postfix] * integer(postfix_count)
    if end:
        lines.append(end)
    # As a macro's text, its line breaks are the author's, and do not make commands of the value.
    pieces = ["", *(piece for line in join(lines, "\n").split("\n") for piece in (line, "\n"))]
    return MacroText.of([*pieces[:-1], ""])


FILTERS: Functions = {
    "basename": lambda value: posixpath.basename(printed(value)),
    "capitalize": lambda value: printed(value).capitalize(),
    "center": _center,
    "comment": _comment,
    "dirname": lambda value: posixpath.dirname(printed(value)),
    "e": _escape,
    "escape": _escape,
    "format": format,
    "indent": _indent,
    "lower": lambda value: printed(value).lower(),
    "quote": _quote,
    "replace": _replace,
    # Nothing is escaped for HTML, and a template cannot turn off the quoting of values.
    "safe": lambda value: value,
    "split": _split,
    "string": printed,
    "title": _title,
    "trim": _trim,
    "truncate": _truncate,
    "upper": lambda value: printed(value).upper(),
}
