"""The kinds of single value that a job holds, read as people write them."""

import base64
import re
from collections.abc import Sequence
from typing import Annotated, Any

from msgspec import Meta

from bootstrapper._shared.errors import Mistake, WrongType, unknown
from bootstrapper._shared.job.unquoted import Unquoted
from bootstrapper._shared.text_enum import TextEnum

MAX_DURATION = 7 * 86400
# The pattern of an id in OpenStack.
UUID = "[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"

# Tab counts: a command line takes it as a request to complete the word.
CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")
CONTROL_IN_TEXT = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")

BOOLEANS = {
    **dict.fromkeys(("true", "yes", "on", "1"), True),
    **dict.fromkeys(("false", "no", "off", "0"), False),
}
_UNITS = {
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60.0),
    **dict.fromkeys(("h", "hr", "hour", "hours"), 3600.0),
}
_SPAN = re.compile(r"([0-9]+(?:\.[0-9]+)?)\s*([a-z]+)\s*")


class Action(TextEnum):
    CREATE = "CREATE"
    UPDATE = "UPDATE"
    SUSPEND = "SUSPEND"
    RESUME = "RESUME"
    DELETE = "DELETE"


def describe(value: object) -> str:
    if isinstance(value, dict):
        return "a map"
    if isinstance(value, list | tuple):
        return "a list"
    return "nothing" if value is None or value == "" else repr(str(value)[:60])


def decode_base64(text: str) -> bytes:
    """The bytes of an argument `base64`, which may be wrapped over several lines."""
    try:
        return base64.b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise Mistake("'base64' is not valid base64", text) from None


def as_list(value: Any) -> Sequence[Any]:
    """One value may stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


def to_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, Unquoted | int | float):
        return str(value)
    if isinstance(value, str):
        return value
    raise WrongType(f"expected text, not {describe(value)}", value)


def to_boolean(value: object) -> bool:
    if (found := BOOLEANS.get(to_text(value).strip().lower())) is None:
        raise WrongType(f"expected true or false, not {describe(value)}", value)
    return found


def to_number(value: object) -> int | float:
    text = to_text(value).strip()
    if re.fullmatch(r"[-+]?[0-9]{1,40}", text):
        return int(text)
    if re.fullmatch(r"[-+]?([0-9]{1,40}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?", text):
        return float(text)
    raise WrongType(f"expected a number, not {describe(value)}", value)


def to_integer(value: object) -> int:
    number = to_number(value)
    if number != int(number):
        raise WrongType(f"expected a whole number, not {describe(value)}", value)
    return int(number)


def to_duration(value: object) -> float:
    text = to_text(value).strip().lower()
    if re.fullmatch(r"[0-9.]+", text):
        text += "s"
    spans = _SPAN.findall(text) if len(text) < 40 else []
    if not spans or _SPAN.sub("", text) or any(unit not in _UNITS for _, unit in spans):
        raise WrongType(f"expected a duration such as 90, 90s or 5m, not {describe(value)}", value)
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in spans)
    if not 0 < seconds <= MAX_DURATION:
        raise Mistake("a duration must be more than zero and at most 7 days", value)
    return float(seconds)


def to_action(value: object) -> Action:
    word = to_text(value)
    if (name := word.strip().upper()) not in Action.__members__:
        raise unknown("action", word, Action.__members__)
    return Action(name)


def to_pattern(value: object) -> str:
    text = to_text(value)
    try:
        re.compile(text)
    except (re.error, RecursionError, OverflowError) as error:
        raise Mistake(f"{describe(text)} is not a regular expression: {error}", text) from None
    return text


def reads(reader: Any, **schema: Any) -> Meta:
    """Marks a field as read by `reader`, and as described to editors by `schema`."""
    return Meta(extra={"reader": reader}, extra_json_schema=schema or None)


Duration = Annotated[float, reads(to_duration, examples=[90, "90s", "5m"])]
Pattern = Annotated[str, reads(to_pattern)]
