"""Charges the values that a template makes or changes to the budget of its rendering."""

from collections import Counter
from collections.abc import Iterable, Iterator, MappingView
from contextvars import ContextVar
from typing import Any

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.rendering.budget import budget
from bootstrapper._shared.rendering.filters import check_size
from bootstrapper._shared.rendering.filters.values import parts_of

# How often each list and map stands inside others, by its id. What is added to it is added that often.
# Only a template that changes values has these counted.
copies: ContextVar[Counter[int] | None] = ContextVar("copies", default=None)


def charge(value: Any) -> Any:
    """Charge for a value as if it were printed, since a list may hold one value many times over."""
    if isinstance(value, Iterator | MappingView):
        return [charge(member) for member in value]  # type: ignore[union-attr]
    _charge(value, 1)
    return value


def charge_addition(container: Any, added: Any) -> None:
    counts = copies.get()
    assert counts is not None, "the template was not known to change values"
    _charge([added], 1 + counts[id(container)])


def _charge(value: Any, times: int) -> None:
    spend, counts = budget.get().spend, copies.get()
    size = 0
    for member in parts_of(value):
        if counts is not None and member is not value and isinstance(member, list | dict):
            counts[id(member)] += times
        cost = times * (len(member) if isinstance(member, str) else 8)
        spend(cost)
        size += cost
        check_size(size)


def charge_loop(members: Iterable[Any]) -> Iterator[Any]:
    if isinstance(members, str):
        raise Mistake("a loop needs a list, not text; use .split() or .splitlines()")
    spend = budget.get().spend
    for member in members:
        spend()
        yield member
