"""Filters of lists. Those of sets keep the order in which members first appear."""

import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from typing import Any

from jinja2 import Environment, pass_context, pass_environment
from jinja2 import filters as jinja
from jinja2.runtime import Context

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.unquoted import meaning_of
from bootstrapper._shared.rendering.budget import budget
from bootstrapper._shared.rendering.filters.calls import check_name
from bootstrapper._shared.rendering.filters.values import (
    Functions,
    defined,
    identity,
    integer,
    join,
    listed,
    printed,
)


def attributes(environment: Environment, value: Any, attribute: Any) -> list[Any]:
    """Each member, or what it has under a key or a dotted path."""
    return list(map(jinja.make_attrgetter(environment, attribute), listed(value)))


def without(members: Iterable[Any], others: Iterable[Any]) -> list[Any]:
    unwanted = set(map(identity, others))
    return [member for member in members if identity(member) not in unwanted]


def _distinct(members: Iterable[Any]) -> list[Any]:
    first: dict[Any, Any] = {}
    for member in members:
        first.setdefault(identity(member), member)
    return list(first.values())


def _intersect(value: Any, others: Any) -> list[Any]:
    members = _distinct(listed(value))
    return without(members, without(members, listed(others)))


def _symmetric_difference(value: Any, others: Any) -> list[Any]:
    return without(_distinct(listed(value) + listed(others)), _intersect(value, others))


@pass_environment
def _unique(environment: Environment, value: Any, case_sensitive: Any = False, attribute: Any = None) -> Any:
    members = listed(value)
    if attribute is None and any(isinstance(member, dict | list) for member in members):
        return _distinct(members)
    return jinja.sync_do_unique(environment, members, case_sensitive, attribute)


@pass_environment
def _join(environment: Environment, value: Any, d: Any = "", attribute: Any = None) -> str:
    return join(attributes(environment, value, attribute), printed(d))


def _flatten(value: Any, levels: Any = None, skip_nulls: Any = True) -> Iterator[Any]:
    for member in listed(value):
        if skip_nulls and meaning_of(member) in (None, "None", "null"):
            continue
        if not isinstance(member, list | tuple) or (levels is not None and integer(levels) < 1):
            yield member
        else:
            yield from _flatten(member, None if levels is None else integer(levels) - 1, skip_nulls)


def _product(*values: Any, repeat: Any = 1) -> Iterator[Any]:
    budget.get().check_operations(len(values) * integer(repeat))
    factors = [listed(value) for value in values] * integer(repeat)
    if not all(factors):
        return iter(())
    for count in itertools.accumulate(map(len, factors), operator.mul):
        budget.get().check_operations(count * len(factors))
    return map(list, itertools.product(*factors))


def _zip_longest(*values: Any, fillvalue: Any = None) -> Iterator[Any]:
    return map(list, itertools.zip_longest(*map(listed, values), fillvalue=fillvalue))


def _count_of_parts(value: Any) -> int:
    count = integer(value)
    if count < 1:
        raise Mistake("the count must be at least 1")
    budget.get().check_operations(count)
    return count


def _batch(value: Any, linecount: Any, fill_with: Any = None) -> Iterator[Any]:
    return jinja.do_batch(listed(value), _count_of_parts(linecount), fill_with)


def _slice(value: Any, slices: Any, fill_with: Any = None) -> Iterator[Any]:
    return jinja.sync_do_slice(listed(value), _count_of_parts(slices), fill_with)


@pass_environment
def _groupby(environment: Environment, value: Any, *arguments: Any, **keywords: Any) -> list[Any]:
    groups = jinja.sync_do_groupby(environment, listed(value), *arguments, **keywords)
    return [[defined(key), members] for key, members in groups]


@pass_context
def _map(context: Context, value: Any, *arguments: Any, **keywords: Any) -> Any:
    if arguments:
        check_name("filter", printed(arguments[0]), context.environment.filters)
    return jinja.sync_do_map(context, value, *arguments, **keywords)


def _selecting(select: Callable[..., Any], place_of_test: int) -> Callable[..., Any]:
    @pass_context
    def call(context: Context, value: Any, *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) > place_of_test:
            check_name("test", printed(arguments[place_of_test]), context.environment.tests)
        return select(context, value, *arguments, **keywords)

    return call


def _on_members(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(environment: Environment, value: Any, *arguments: Any, **keywords: Any) -> Any:
        return function(environment, listed(value), *arguments, **keywords)

    return call


FILTERS: Functions = {
    "batch": _batch,
    "count": len,
    "difference": lambda value, others: without(listed(value), listed(others)),
    "first": jinja.sync_do_first,
    "flatten": _flatten,
    "groupby": _groupby,
    "intersect": _intersect,
    "join": _join,
    "last": jinja.do_last,
    "length": len,
    "list": listed,
    "map": _map,
    "max": _on_members(jinja.do_max),
    "min": _on_members(jinja.do_min),
    "product": _product,
    "reject": _selecting(jinja.sync_do_reject, 0),
    "rejectattr": _selecting(jinja.sync_do_rejectattr, 1),
    "reverse": jinja.do_reverse,
    "select": _selecting(jinja.sync_do_select, 0),
    "selectattr": _selecting(jinja.sync_do_selectattr, 1),
    "slice": _slice,
    "sort": _on_members(jinja.do_sort),
    "symmetric_difference": _symmetric_difference,
    "union": lambda value, others: _distinct(listed(value) + listed(others)),
    "unique": _unique,
    "zip": lambda *values: map(list, zip(*map(listed, values), strict=False)),
    "zip_longest": _zip_longest,
}
