"""Converts what is given for a job's inputs to their declared types."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job import unquoted, values, yaml_loader
from bootstrapper._shared.job.binding import bind, keys_of, under
from bootstrapper._shared.job.hostvars import HOSTVARS, guarded
from bootstrapper._shared.job.model import Input, Job, Shape
from bootstrapper._shared.job.unquoted import Unquoted

# Spaces, and what has no width or shows nothing.
_BLANK = re.compile(
    r"[\s\xad\u034f\u061c\u115f\u1160\u180e\u200b-\u200f\u202a-\u202e\u2060-\u206f\u2800\u3164\ufe00-\ufe0f"
    r"\ufeff\uffa0]*"
)
_KEY = Shape(default="")
# By an input's name: its value, its shape, and what templates see.
_last_for_templates: dict[str, tuple[Any, Shape | None, Any]] = {}


def is_blank(value: object) -> bool:
    return isinstance(value, str) and bool(_BLANK.fullmatch(value))


def names_that_may_be_blank(shapes: Mapping[str, Shape]) -> Iterator[str]:
    """The inputs, and keys of their records, whose default is blank. `item` stands for a list's members."""
    for name, shape in shapes.items():
        if shape.type in ("string", "text") and _may_be_blank(shape):
            yield name
        if shape.items is not None:
            members = _members(shape)
            yield from names_that_may_be_blank(members if isinstance(members, dict) else {"item": members})


def _may_be_blank(shape: Shape) -> bool:
    default = shape.default
    return default is not None and (is_blank(default) or _is_null(default) or default in ([], {}))


def check_declarations(job: Job) -> None:
    converter = _Converter()
    for name, declared in job.inputs.items():
        with under(name):
            if declared.secret and (declared.default is not None or declared.identity):
                raise Mistake(f"input '{name}' is secret, so it can have no default and be no identity")
            if declared.secret and declared.type not in ("string", "text"):
                raise Mistake(f"input '{name}' is secret, so its type must be string or text")
            if not declared.required and (declared.secret or declared.identity):
                raise Mistake(f"input '{name}' is secret or an identity, so it cannot have 'required: false'")
            converter.check(declared, name)


def convert_inputs(
    job: Job,
    given: Mapping[str, Any],
    *,
    is_stored: bool = False,
    known: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Every input's value. A list or map may be given as YAML or JSON text, and null is not given.

    An input that is not required, and has no value, is None.

    With `is_stored`, the values were accepted once, perhaps by a release that allowed any blank.
    `known` has those of the given values that have been converted already.
    """
    given = {name: value for name, value in given.items() if value is not None}
    for name in given:
        if name not in job.inputs:
            raise unknown("input", name, job.inputs, next(iter(job.inputs), ""))
    converter = _Converter()
    converted: dict[str, Any] = {}
    for name, declared in job.inputs.items():
        if known and name in known:
            converted[str(name)] = known[name]
            continue
        if name not in given and declared.must_be_given:
            raise Mistake(f"input '{name}' is missing, and has no default", name)
        if name not in given and declared.default is None:
            converted[str(name)] = None
            continue
        # A default is as its author wants it.
        converter.allows_blanks = is_stored or name not in given or not declared.required
        try:
            converted[str(name)] = converter.convert(_given_or_default(name, declared, given), declared, name)
        except Mistake as mistake:
            raise Mistake(mistake.reason, name) from None
    return converted


def convert_given(job: Job, given: Mapping[str, Any]) -> dict[str, Any]:
    """Only these inputs, whatever others the job needs."""
    return convert_inputs(replace(job, inputs={name: job.inputs[name] for name in given}), given)


def defaults_of(job: Job) -> dict[str, Any]:
    optional = {name: declared for name, declared in job.inputs.items() if not declared.must_be_given}
    return convert_inputs(replace(job, inputs=optional), {})


def for_templates(job: Job, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """Converted inputs, with each member that has no declared type as it was written."""
    given = {name: value for name, value in inputs.items() if value is not None}
    return {name: _for_template(name, value, job.inputs.get(name)) for name, value in given.items()}


def _for_template(name: str, value: Any, shape: Shape | None) -> Any:
    """The rows of a fleet share a large input, such as `hostvars`, so the last result is kept."""
    if not isinstance(value, list | dict):
        return _as_written(value, shape)
    last = _last_for_templates.get(name)
    if not last or last[0] is not value or last[1] is not shape:
        written = _as_written(value, shape)
        last = _last_for_templates[name] = value, shape, guarded(written) if name == HOSTVARS else written
    return last[2]


def _as_written(value: Any, shape: Shape | None) -> Any:
    if shape is not None and shape.type == "any":
        return unquoted.with_number_keys(unquoted.read_all(value))
    if shape is not None and isinstance(value, str | int | float):
        return value
    if shape is None or shape.items is None or unquoted.is_null(value):
        return unquoted.read_all(value)
    members = _members(shape)
    common = members if isinstance(members, Shape) else None
    if isinstance(value, list):
        return [_as_written(member, common) for member in value]
    by_key = members if isinstance(members, dict) else {}
    return {key: _as_written(member, by_key.get(key, common)) for key, member in value.items()}


def is_unchanged(value: Any, stored: Any) -> bool:
    """Whether inputs are those that a run stored, even one whose release kept their members as text."""
    member = unquoted.read(value)
    if isinstance(member, dict) and isinstance(stored, dict):
        has_same_keys = member.keys() == stored.keys()
        return has_same_keys and all(is_unchanged(member[key], stored[key]) for key in member)
    if isinstance(member, list) and isinstance(stored, list):
        return len(member) == len(stored) and all(map(is_unchanged, member, stored))
    if isinstance(stored, str):
        return bool(member == stored)
    return bool(value == stored) and isinstance(value, bool) == isinstance(stored, bool)


def _given_or_default(name: str, declared: Input, given: Mapping[str, Any]) -> Any:
    value = given.get(name, declared.default)
    # A list or map on the command line is text, which nothing has quoted.
    spells_one = declared.type == "any" and getattr(value, "plain", False) and value.startswith(("[", "{"))
    if name in given and (declared.type in ("list", "map") or spells_one) and isinstance(value, str):
        try:
            return None if is_blank(value) else yaml_loader.parse_data(value)
        except Mistake as mistake:
            raise mistake.within(f"input '{name}'") from None
    return value


class _Converter:
    """Converts values to their shapes. It counts what it makes, since the defaults of records multiply."""

    def __init__(self) -> None:
        self.allows_blanks = True
        self._values = self._characters = 0

    def check(self, shape: Shape, path: str) -> None:
        if shape.items is not None:
            if shape.type not in ("list", "map"):
                raise Mistake("only a list or a map has 'items'", shape.items)
            members = _members(shape)
            shapes = members.values() if isinstance(members, dict) else [members]
            for member in shapes:
                self.check(member, path)
        if shape.default is not None:
            self.convert(shape.default, shape, path)

    def convert(self, value: Any, shape: Shape | None, path: str, depth: int = 0) -> Any:
        """Without a shape, a value keeps its structure and JSON's types."""
        self._count(value, depth)
        if shape is not None and shape.type == "any":
            if is_blank(value):
                self._check_blank(shape, path)
            shape = None
        member = unquoted.read(value)
        if shape is None and isinstance(member, Unquoted):
            return unquoted.to_stored(member)
        # As an input's own value, `null` is a word.
        if shape is not None and (value is None or is_blank(value) or (depth and _is_null(value))):
            self._check_blank(shape, path)
        if shape is None and isinstance(value, list | dict):
            shape = Shape(type="list" if isinstance(value, list) else "map")
        shape = shape or Shape()
        if shape.type in ("list", "map"):
            return self._collection(value, shape, path, depth + 1)
        if depth and shape.type in ("string", "text") and _is_null(value):
            return unquoted.to_stored(member)
        if isinstance(value, dict):
            value = member
        try:
            if shape.type == "number":
                return values.to_number(value)
            if shape.type == "boolean":
                return values.to_boolean(value)
            return _checked_text(str(values.to_text(value)), shape.type == "text", value)
        except Mistake as mistake:
            raise mistake.within(f"input '{path}'") from None

    def _count(self, value: Any, depth: int) -> None:
        self._values += 1
        self._characters += len(value) if isinstance(value, str) else 0
        if self._values > yaml_loader.MAX_VALUES or self._characters > yaml_loader.MAX_BYTES:
            limits = f"{yaml_loader.MAX_VALUES:,} values or {yaml_loader.MAX_BYTES >> 20} MiB"
            raise Mistake(f"the inputs, with their defaults, are over the limit of {limits}")
        if depth > yaml_loader.MAX_DEPTH:
            raise Mistake(f"an input is nested deeper than the limit of {yaml_loader.MAX_DEPTH} levels")

    def _check_blank(self, shape: Shape, path: str) -> None:
        if self.allows_blanks or _may_be_blank(shape) or shape.type in ("number", "boolean"):
            return
        advice = """give it a value, or declare it with 'default: ""'"""
        if shape.type in ("list", "map"):
            advice = "an empty list is []" if shape.type == "list" else "an empty map is {}"
        elif getattr(shape, "secret", False):
            advice = "give it a value"
        elif shape.default is not None:
            advice = """leave it out to get its default. Only one with 'default: ""' may be blank"""
        raise Mistake(f"input '{path}' is blank; {advice}")

    def _collection(self, value: Any, shape: Shape, path: str, depth: int) -> Any:
        expected = list if shape.type == "list" else dict
        if value is None or getattr(value, "blank", False):
            value = expected()
        if not isinstance(value, expected):
            example = "[a, b]" if expected is list else "{a: b}"
            reason = f"expected a {shape.type} such as {example}, not {values.describe(value)}"
            raise Mistake(f"input '{path}': {reason}", value)
        members = None if shape.items is None else _members(shape)
        if isinstance(members, dict):
            return self._record(value, members, path, depth)
        if isinstance(value, list):
            return [self.convert(v, members, f"{path}[{i}]", depth) for i, v in enumerate(value)]
        return {
            self.convert(key, _KEY, path): self.convert(v, members, f"{path}.{key!s:.40}", depth)
            for key, v in value.items()
        }

    def _record(self, value: Any, members: dict[str, Shape], path: str, depth: int) -> dict[str, Any]:
        for key in value:
            if key not in members:
                raise unknown("key", values.to_text(key), members).within(f"input '{path}'")
        record = {}
        for key, member in members.items():
            if key not in value and member.default is None:
                raise Mistake(f"input '{path}': the key '{key}' is missing", value)
            given = value.get(key)
            if _is_null(given) and member.default is not None:
                given = member.default
            record[str(key)] = self.convert(given, member, f"{path}.{key:.40}", depth)
        return record


def _is_null(value: Any) -> bool:
    """Where a type is declared, a blank is empty text."""
    return unquoted.is_null(value) and value != ""


def _members(shape: Shape) -> Shape | dict[str, Shape]:
    """`items` is one shape for all members, or a shape for each key of a record."""
    items = shape.items
    if not isinstance(items, dict):
        return bind(items, Shape)
    if set(items) <= set(keys_of(Shape)) and isinstance(items.get("type"), str):
        return bind(items, Shape)
    if shape.type == "list":
        return Shape(type="map", items=items)
    return {key: bind(value, Shape) for key, value in items.items()}


def _checked_text(text: str, may_span_lines: bool, at: object) -> str:
    if may_span_lines:
        text = text.replace("\r\n", "\n")
    control = values.CONTROL_IN_TEXT if may_span_lines else values.CONTROL
    if found := control.search(text):
        if found[0] in "\r\n" and not may_span_lines:
            raise Mistake("it holds a line break, which only 'type: text' may", at)
        if "\ud800" <= found[0] <= "\udfff":
            raise Mistake("it is not valid UTF-8", at)
        raise Mistake(f"it holds the control character U+{ord(found[0]):04X}", at)
    return text
