"""What holds for every filter and test: its names, its errors, its time, and what it does with undefined."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from typing import Any

from jinja2 import StrictUndefined, Undefined
from jinja2.exceptions import FilterArgumentError

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.rendering.budget import budget
from bootstrapper._shared.rendering.filters.values import Functions, defined, gathered

_COLLECTIONS = ("ansible.builtin.", "ansible.utils.", "ansible.netcommon.")
_TAKE_UNDEFINED = ("d", "default", "mandatory", "ternary", "defined", "undefined")
_LIBRARY_ERRORS = (ArithmeticError, AttributeError, FilterArgumentError, LookupError, TypeError, ValueError)


def with_full_names(functions: Functions) -> dict[str, Any]:
    """Filters have moved between Ansible's collections, so each is known under all three."""
    return {prefix + name: function for prefix in ("", *_COLLECTIONS) for name, function in functions.items()}


def check_name(kind: str, name: str, offered: Mapping[str, Any], line: int | None = None) -> None:
    # The sandbox's own filters start with a dot.
    if name in offered and not name.startswith("."):
        return
    prefix = next(filter(name.startswith, _COLLECTIONS), "")
    mistake = unknown(kind, name.removeprefix(prefix), filter(str.isidentifier, offered))
    # The first few of so many choices would be of no help.
    raise Mistake(mistake.reason.partition("; choose from")[0], line=line)


class _Skipped(StrictUndefined):
    """The result of a filter that was given an undefined value. A later `default` may replace it."""

    __slots__ = ()
    __repr__ = StrictUndefined._fail_with_undefined_error


def as_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    # `wraps` keeps the mark by which Jinja passes its context or environment.
    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        for argument in (*arguments, *keywords.values()):
            if isinstance(argument, Undefined) and name not in _TAKE_UNDEFINED:
                return _Skipped(argument._undefined_message)
        return _call(f"filter {name}", function, arguments, keywords)

    return call


def as_test(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        for argument in arguments:
            if isinstance(argument, _Skipped) and name not in _TAKE_UNDEFINED:
                defined(argument)
        return _call(f"test {name}", function, arguments, keywords)

    return call


def _call(label: str, function: Callable[..., Any], arguments: Any, keywords: dict[str, Any]) -> Any:
    budget.get().seconds_left()
    try:
        result = function(*arguments, **keywords)
        return gathered(result) if isinstance(result, Iterator) else result
    except Mistake as mistake:
        mistake.reason = f"{label}: {mistake.reason}"
        raise
    except _LIBRARY_ERRORS as error:
        reason = re.sub(r"^[\w.<>]+\(\) ", "", str(error))  # The name of a function in Python.
        raise Mistake(f"{label}: {reason:.200}") from None
