"""Prints a template's values, each in the way that its rendering asks for."""

import json
from collections.abc import Callable
from typing import Any

import jinja2
from jinja2.runtime import Context, Macro

from bootstrapper._shared.rendering import filters
from bootstrapper._shared.rendering.budget import budget
from bootstrapper._shared.rendering.filters import MacroText, printed


@jinja2.pass_context
def finalize(_: Context, value: Any) -> str:
    # Taking the context keeps Jinja from calling this for constants while it compiles.
    return show_printed(value)


def show_printed(value: Any) -> str:
    if isinstance(value, ShownText):
        return value
    spending = budget.get()
    if not isinstance(value, MacroText):
        return spending.show(value)
    parts = list(value.parts)
    for index in range(1, len(parts), 2):
        spending.spend()
        parts[index] = spending.show(parts[index])
    return filters.join(parts)


@jinja2.pass_context
def weave(_: Context, values: list[Any], layout: str) -> str:
    shown = dict(enumerate(map(show_printed, values)))
    return ShownText(filters.join(shown.get(part, part) for part in json.loads(layout)))


class ShownText(str):
    """Text whose values have been through `RenderBudget.show` already."""


def held_back(render: Callable[[], str]) -> MacroText:
    """The values in its text are quoted only where that is printed."""
    values: list[str] = []

    def hold(value: Any) -> str:
        values.append(printed(value))
        budget.get().spend(len(values[-1]))
        return f"\0{len(values) - 1}\0"

    with budget.get().nested(hold):
        parts = render().split("\0")
    parts[1::2] = [values[int(index)] for index in parts[1::2]]
    return MacroText.of(parts)


def call_macro(macro: Macro, /, *arguments: Any, **keywords: Any) -> MacroText:
    return held_back(lambda: macro(*arguments, **keywords))
