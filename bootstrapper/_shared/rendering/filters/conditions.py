"""Tests, and the filters that choose between values."""

import operator
import re
from collections.abc import Callable
from typing import Any

from jinja2 import Undefined
from jinja2.filters import do_default
from jinja2.tests import TESTS as JINJA_TESTS

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.unquoted import meaning_of
from bootstrapper._shared.job.values import BOOLEANS, describe, to_boolean
from bootstrapper._shared.rendering.filters.lists import without
from bootstrapper._shared.rendering.filters.values import Functions, defined, listed, printed

_TESTS_OF_MEANING = (
    *("none", "boolean", "true", "false", "sameas", "string", "sequence", "iterable"),
    *("number", "integer", "float"),
)
_COMPARISONS = {
    **dict.fromkeys(("==", "=", "eq"), operator.eq),
    **dict.fromkeys(("!=", "<>", "ne"), operator.ne),
    **dict.fromkeys(("<", "lt"), operator.lt),
    **dict.fromkeys(("<=", "le"), operator.le),
    **dict.fromkeys((">", "gt"), operator.gt),
    **dict.fromkeys((">=", "ge"), operator.ge),
}
_TRUTHS = BOOLEANS | {"y": True, "t": True, "n": False, "f": False}
_LONGEST_VERSION = 200


def _bool(value: Any) -> bool:
    if value is None or (meaning_of(value) is not value and not value):
        return False
    return to_boolean(printed(value))


def _ternary(value: Any, true_val: Any, false_val: Any, none_val: Any = None) -> Any:
    if isinstance(value, Undefined):
        return value
    if meaning_of(value) is None and none_val is not None:
        return none_val
    return true_val if value else false_val


def _mandatory(value: Any, msg: Any = None) -> Any:
    if isinstance(value, Undefined) and msg is not None:
        # In quotes, where what it has of a secret is looked for.
        raise Mistake(repr(printed(msg)))
    return defined(value)


def _type_debug(value: Any) -> str:
    for kind in (bool, int, float, str, dict, list, tuple, type(None)):
        if isinstance(meaning_of(value), kind):
            return kind.__name__
    raise Mistake("expected a value, not a macro or a method")


def _truthy(value: Any, convert_bool: Any = False) -> bool:
    if convert_bool and isinstance(value, str):
        return _TRUTHS.get(value.strip().lower(), bool(value))
    return bool(value)


def _loose_version(text: str) -> list[Any]:
    parts = [part for part in re.split(r"([0-9]+|[a-z]+)|\.", text) if part]
    return [int(part) if part.isdecimal() else part for part in parts]


def _strict_version(text: str) -> list[Any]:
    found = re.fullmatch(r"([0-9]+)\.([0-9]+)(?:\.([0-9]+))?(?:([ab])([0-9]+))?", text)
    if not found:
        raise Mistake(f"expected a version such as 1.2, 1.2.3 or 1.2b1, not {describe(text)}")
    major, minor, patch, stage, number = found.groups()
    return [int(major), int(minor), int(patch or 0), stage or "final", int(number or 0)]


_VERSION_TYPES = {"loose": _loose_version, "strict": _strict_version}


def _version(
    value: Any, version: Any, operator: Any = "eq", strict: Any = False, version_type: Any = None
) -> bool:
    kind = version_type or ("strict" if strict else "loose")
    if kind not in _VERSION_TYPES:
        raise unknown("version_type", printed(kind), _VERSION_TYPES)
    if operator not in _COMPARISONS:
        raise unknown("operator", printed(operator), _COMPARISONS)
    texts = [printed(value), printed(version)]
    for text in texts:
        if not 0 < len(text) <= _LONGEST_VERSION:
            raise Mistake(f"expected a version, not {describe(text)}")
    try:
        return bool(_COMPARISONS[operator](*map(_VERSION_TYPES[kind], texts)))
    except TypeError:
        one, other = map(describe, texts)
        raise Mistake(
            f"{one} and {other} have no order, as one has a number where the other has text"
        ) from None


def _on_meanings(test: Callable[..., bool]) -> Callable[..., bool]:
    return lambda *values: test(*map(meaning_of, values))


def _remainder(value: Any, divisor: Any) -> Any:
    # Of text, % would be a format, with no limit to its size.
    if isinstance(meaning_of(value), str):
        raise Mistake(f"expected a number, not {describe(value)}")
    return meaning_of(value) % meaning_of(divisor)


FILTERS: Functions = {
    "bool": _bool,
    "d": do_default,
    "default": do_default,
    "mandatory": _mandatory,
    "ternary": _ternary,
    "type_debug": _type_debug,
}
TESTS: Functions = {
    **JINJA_TESTS,  # type: ignore[dict-item]
    **{name: _on_meanings(JINJA_TESTS[name]) for name in _TESTS_OF_MEANING},  # type: ignore[arg-type]
    "all": lambda value: all(listed(value)),
    "any": lambda value: any(listed(value)),
    "contains": lambda value, member: defined(member) in value,
    "divisibleby": lambda value, num: _remainder(value, num) == 0,
    "even": lambda value: _remainder(value, 2) == 0,
    "falsy": lambda value, convert_bool=False: not _truthy(value, convert_bool),
    "odd": lambda value: _remainder(value, 2) == 1,
    "subset": lambda value, others: not without(listed(value), listed(others)),
    "superset": lambda value, others: not without(listed(others), listed(value)),
    "truthy": _truthy,
    "version": _version,
}
