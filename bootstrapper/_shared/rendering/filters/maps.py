"""Filters of maps. Members pass through them unchanged."""

from collections.abc import Callable, Iterator
from typing import Any

from jinja2 import Environment, Undefined, pass_environment
from jinja2 import filters as jinja

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.unquoted import meaning_of
from bootstrapper._shared.job.values import as_list, describe
from bootstrapper._shared.rendering.budget import budget
from bootstrapper._shared.rendering.filters.lists import without
from bootstrapper._shared.rendering.filters.values import Functions, listed, mapped, printed

_ListMerge = Callable[[list[Any], list[Any]], list[Any]]
_LIST_MERGES: dict[str, _ListMerge] = {
    "replace": lambda old, new: new,
    "keep": lambda old, new: old,
    "append": lambda old, new: old + new,
    "prepend": lambda old, new: new + old,
    "append_rp": lambda old, new: without(old, new) + new,
    "prepend_rp": lambda old, new: new + without(old, new),
}


def _combine(*values: Any, recursive: Any = False, list_merge: Any = "replace") -> dict[Any, Any]:
    if list_merge not in _LIST_MERGES:
        raise unknown("list_merge", printed(list_merge), _LIST_MERGES)
    maps = [mapped(each) for value in values for each in as_list(value) if meaning_of(each) is not None]
    combined: dict[Any, Any] = {}
    for each in reversed(maps):
        combined = _merged(each, combined, bool(recursive), _LIST_MERGES[list_merge])
    return combined


def _merged(old: dict[Any, Any], new: dict[Any, Any], recursive: bool, merge: _ListMerge) -> dict[Any, Any]:
    budget.get().seconds_left()
    # Ansible does not repeat the lists of a map that is merged with its equal.
    if old == new:
        return dict(new)
    merged = old | new
    for key in old.keys() & new.keys():
        if recursive and isinstance(old[key], dict) and isinstance(new[key], dict):
            merged[key] = _merged(old[key], new[key], recursive, merge)
        elif isinstance(old[key], list) and isinstance(new[key], list):
            budget.get().check_operations(len(old[key]) + len(new[key]))
            merged[key] = merge(old[key], new[key])
    return merged


def _dict2items(value: Any, key_name: Any = "key", value_name: Any = "value") -> list[Any]:
    return [{key_name: key, value_name: member} for key, member in mapped(value).items()]


def _items2dict(value: Any, key_name: Any = "key", value_name: Any = "value") -> dict[Any, Any]:
    items = [mapped(item) for item in listed(value)]
    for name in (key_name, value_name):
        if not all(name in item for item in items):
            raise Mistake(f"a member has no key {describe(name)}")
    return {item[key_name]: item[value_name] for item in items}


def _subelements(value: Any, subelements: Any, skip_missing: Any = False) -> Iterator[Any]:
    path = subelements.split(".") if isinstance(subelements, str) else listed(subelements)
    for member in value.values() if isinstance(value, dict) else listed(value):
        found = member
        for key in path:
            if key in mapped(found):
                found = found[key]
            elif skip_missing:
                found = []
                break
            else:
                raise Mistake(f"a member has no key {describe(key)}")
        if not isinstance(found, list):
            raise Mistake(f"expected a list under {describe(path[-1])}, not {describe(found)}")
        yield from ([member, each] for each in found)


@pass_environment
def _extract(environment: Environment, key: Any, container: Any, morekeys: Any = None) -> Any:
    for each in [key] if morekeys is None else [key, *as_list(morekeys)]:
        container = environment.getitem(container, each)
        if isinstance(container, Undefined):
            break
    return container


FILTERS: Functions = {
    "combine": _combine,
    "dict2items": _dict2items,
    "dictsort": jinja.do_dictsort,
    "extract": _extract,
    "items": lambda value: list(mapped(value).items()),
    "items2dict": _items2dict,
    "subelements": _subelements,
}
