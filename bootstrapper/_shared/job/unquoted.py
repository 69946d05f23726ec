"""Members of a list or map that have no declared type, and were written without quotes.

Such a member has a spelling and a meaning: `1.50` prints as 1.50, and is a number in a sum or in JSON.
It is stored as its meaning where that gives the spelling back, and otherwise as `{"$unquoted": SPELLING}`.
"""

import json
import operator
import re
from collections.abc import Callable
from typing import Any

JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,39})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")

_WHOLE = re.compile("0|[1-9][0-9]{0,17}")
_KEY = "$unquoted"
_WORDS = {
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", ""), None),
}
# Appliances take these as words, so they stay text. But `shut: no` must not shut a port.
_FALSE_WORDS = ("no", "No", "NO", "off", "Off", "OFF")
# Not every reader of JSON keeps a longer number exact.
_LONGEST_STORED = 18


class Unquoted(str):
    """A member's spelling. It is text, so that it equals the same member in inputs stored as text."""

    __slots__ = ()
    __hash__ = str.__hash__

    @property
    def meaning(self) -> Any:
        text = str(self)
        return json.loads(text) if JSON_NUMBER.fullmatch(text) else _WORDS.get(text, text)

    def __bool__(self) -> bool:
        return bool(self.meaning) and self not in _FALSE_WORDS

    def __eq__(self, other: object) -> bool:
        if isinstance(other, str):
            return str(self) == str(other)
        return bool(self.meaning == other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: Any) -> bool:
        return bool(operator.lt(*operands(self, other)))

    def __gt__(self, other: Any) -> bool:
        return bool(operator.gt(*operands(self, other)))

    def __le__(self, other: Any) -> bool:
        return not self > other

    def __ge__(self, other: Any) -> bool:
        return not self < other

    def __index__(self) -> Any:
        return self.meaning

    def __int__(self) -> int:
        return int(self.meaning)

    def __float__(self) -> float:
        return float(self.meaning)

    def lower(self) -> str:
        # Jinja sorts text by its lower case, which would put 10 before 9.
        lowered = super().lower()
        return self if self == lowered else lowered


class PlainText(str):
    """A value from the command line or a table's cell, where quotes cannot say that `false` is text."""

    __slots__ = ()
    plain = True


NULL = Unquoted("null")


def _taking_numbers(method: Callable[..., Any]) -> Any:
    return lambda self, key, *others: method(self, Unquoted(key) if type(key) is int else key, *others)


class NumberKeys(dict[str, Any]):
    """A map in which a number finds its key. JSON has made text of every key."""

    __contains__ = _taking_numbers(dict.__contains__)
    __getitem__ = _taking_numbers(dict.__getitem__)
    __setitem__ = _taking_numbers(dict.__setitem__)
    get = _taking_numbers(dict.get)
    pop = _taking_numbers(dict.pop)
    setdefault = _taking_numbers(dict.setdefault)

    def update(self, *others: Any, **named: Any) -> None:
        for key, value in dict(*others, **named).items():
            self[key] = value


def with_number_keys(tree: Any) -> Any:
    """Each key that spells a whole number equals that number, and sorts as it does."""
    if isinstance(tree, list):
        return [with_number_keys(member) for member in tree]
    if not isinstance(tree, dict):
        return tree
    members = {Unquoted(key) if _WHOLE.fullmatch(key) else key: with_number_keys(tree[key]) for key in tree}
    return NumberKeys(members) if any(isinstance(key, Unquoted) for key in members) else members


def meaning_of(value: Any) -> Any:
    return value.meaning if isinstance(value, Unquoted) else value


def operands(left: Any, right: Any) -> tuple[Any, Any]:
    """For `+` and `<`: beside text a member is text, and otherwise it is its meaning."""
    if isinstance(left, str) and isinstance(right, str) and not (_is_number(left) and _is_number(right)):
        return str(left), str(right)
    return meaning_of(left), meaning_of(right)


def _is_number(value: str) -> bool:
    return isinstance(value, Unquoted) and bool(JSON_NUMBER.fullmatch(value))


def read(value: Any) -> Any:
    """A member from JSON, YAML, Heat or the ledger, as `Unquoted` if it is one. Others are unchanged."""
    if isinstance(value, dict):
        spelling = value.get(_KEY) if len(value) == 1 else None
        return Unquoted(spelling) if isinstance(spelling, str) and _has_meaning(spelling) else value
    if value is None or isinstance(value, int | float):
        spelling = json.dumps(value)
        return Unquoted(spelling) if _has_meaning(spelling) else str(value)
    if getattr(value, "plain", False) and _has_meaning(value):
        member = Unquoted(value)
        # In YAML, 1.10 may be a version and 1e3 a name.
        if not _is_number(member) or json.dumps(member.meaning) == member:
            return member
    return value


def _has_meaning(spelling: str) -> bool:
    return spelling in _WORDS or spelling in _FALSE_WORDS or bool(JSON_NUMBER.fullmatch(spelling))


def is_null(value: Any) -> bool:
    member = read(value)
    return isinstance(member, Unquoted) and member.meaning is None


def to_stored(member: Unquoted) -> Any:
    if not _has_meaning(member):  # JSON allows numbers of any size.
        return str(member)
    if len(member) <= _LONGEST_STORED and json.dumps(member.meaning) == member:
        return member.meaning
    return {_KEY: str(member)}


def read_all(tree: Any) -> Any:
    return _map_members(tree, lambda member: member)


def meanings(stored: Any) -> Any:
    """Stored inputs with JSON's types alone, for a driver."""
    return _map_members(stored, lambda member: member.meaning)


def spellings(tree: Any) -> Any:
    """The tree with each member as the text that was written."""
    return _map_members(tree, str)


def _map_members(tree: Any, change: Callable[[Unquoted], Any]) -> Any:
    member = read(tree)
    if isinstance(member, dict):
        return {key: _map_members(value, change) for key, value in member.items()}
    if isinstance(member, list | tuple):
        return [_map_members(value, change) for value in member]
    return change(member) if isinstance(member, Unquoted) else member
