"""Filters of numbers. Text that is no number is an error unless a default is given, and never 0."""

from contextlib import suppress
from itertools import chain
from typing import Any

from jinja2 import Environment, pass_environment
from jinja2 import filters as jinja

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.unquoted import meaning_of
from bootstrapper._shared.job.values import describe, to_number
from bootstrapper._shared.rendering.filters.lists import attributes
from bootstrapper._shared.rendering.filters.values import Functions, integer, listed, printed

_NO_DEFAULT = object()
# An IPv6 address in binary has 128.
_MAX_DIGITS = 160


def _number(value: Any) -> int | float:
    if isinstance(meaning_of(value), bool):
        return int(value)
    return to_number(printed(value))


def _in_base(text: str, base: int) -> int:
    if len(text) <= _MAX_DIGITS:
        with suppress(ValueError):
            return int(text, base)
    raise Mistake(f"expected a number in base {base}, not {describe(text)}")


def _int(value: Any, default: Any = _NO_DEFAULT, base: Any = 10) -> Any:
    base = integer(base)
    try:
        if base != 10 and isinstance(meaning_of(value), str):
            return _in_base(value, base)
        return int(_number(value))
    except Mistake:
        if default is _NO_DEFAULT:
            raise
        return default


def _float(value: Any, default: Any = _NO_DEFAULT) -> Any:
    try:
        return float(_number(value))
    except Mistake:
        if default is _NO_DEFAULT:
            raise
        return default


def _round(value: Any, precision: Any = 0, method: Any = "common") -> float:
    if abs(integer(precision)) > _MAX_DIGITS:
        raise Mistake(f"the precision is more than the limit of {_MAX_DIGITS} digits")
    return jinja.do_round(_number(value), integer(precision), method)


@pass_environment
def _sum(environment: Environment, value: Any, attribute: Any = None, start: Any = 0) -> Any:
    members = attributes(environment, value, attribute)
    if isinstance(start, list):
        return chain(start, chain.from_iterable(map(listed, members)))
    return sum(map(_number, members), _number(start))


FILTERS: Functions = {
    "abs": lambda value: abs(meaning_of(value)),
    "float": _float,
    "int": _int,
    "round": _round,
    "sum": _sum,
}
