"""Turns a parsed document into typed values, with mistakes that name the line and the likely word.

A model is a `Model` subclass. Its annotations say how each key is read, and give the JSON Schema.
"""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, ClassVar, Literal, NoReturn, TypeVar, Union, cast, get_args, get_origin

import msgspec
from msgspec.structs import FieldInfo

from bootstrapper._shared.errors import Mistake, WrongType, unknown
from bootstrapper._shared.job import values

T = TypeVar("T")

_READERS: dict[Any, Callable[[Any], Any]] = {
    Any: lambda value: value,
    str: values.to_text,
    bool: values.to_boolean,
    int: values.to_integer,
    float: lambda value: float(values.to_number(value)),
    values.Action: values.to_action,
}


class Model(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    # The key that a value which is not a map is short for.
    shorthand: ClassVar[str | None] = None
    # The field that collects keys which the model does not know.
    rest: ClassVar[str | None] = None


class Unknown:
    """An argument that is not known before the launch. What is made from it is unknown too."""

    def __getattr__(self, name: str) -> "Unknown":
        return self

    def __call__(self, *arguments: Any, **keywords: Any) -> "Unknown":
        return self

    def _refuse(self, *others: object) -> NoReturn:
        # Built-in functions, such as len and re.search, raise the same for it.
        raise TypeError("the value is not known yet")

    __bool__ = __eq__ = __hash__ = __str__ = __repr__ = _refuse


def as_far_as_known() -> AbstractContextManager[None]:
    """A check in this block ends where it needs an `Unknown`. The worker makes it again, in full."""
    return suppress(TypeError)


@contextmanager
def under(key: str, at: object = None) -> Iterator[None]:
    """Give a mistake that has no line of its own the line of `at`, or of the key it lies under."""
    try:
        yield
    except Mistake as mistake:
        mistake.line = mistake.line or getattr(at, "line", None) or getattr(key, "line", None)
        if isinstance(mistake, WrongType) and not mistake.has_context:
            mistake.within(key)
        raise


def bind(value: object, kind: type[T]) -> T:
    return cast(T, _bind(value, kind))


def _bind(value: Any, kind: Any) -> Any:
    if isinstance(value, Unknown):
        return value
    origin = get_origin(kind)
    arguments = get_args(kind)
    if origin is Annotated:
        return _bind_annotated(value, arguments[0], arguments[1:])
    if origin in (Union, UnionType):
        [only] = (argument for argument in arguments if argument is not NoneType)
        return None if _is_blank(value) else _bind(value, only)
    if origin is Literal:
        if (word := values.to_text(value).lower()) not in arguments:
            raise unknown("choice", values.to_text(value), arguments)
        return word
    if origin in (tuple, list):
        members = [] if _is_blank(value) else values.as_list(value)
        return origin(_bind(member, arguments[0]) for member in members)
    if origin is dict:
        return {_bind(key, arguments[0]): _bind_key(key, v, arguments[1]) for key, v in _map(value).items()}
    return _READERS[kind](value) if kind in _READERS else _bind_model(value, kind)


def _bind_annotated(value: Any, kind: Any, notes: tuple[msgspec.Meta, ...]) -> Any:
    reader = next((note.extra["reader"] for note in notes if note.extra), None)
    bound = reader(value) if reader else _bind(value, kind)
    for note in notes:
        if note.ge is not None and not note.ge <= bound <= note.le:
            raise WrongType(f"expected a number from {note.ge} to {note.le}, not {bound}", value)
    return bound


def _bind_key(key: str, value: object, kind: Any) -> Any:
    with under(key):
        return _bind(value, kind)


def _bind_model(written: Any, model: type[Model]) -> Model:
    if model.shorthand and not isinstance(written, dict) and not _is_blank(written):
        written = {model.shorthand: written}
    given = _map(written)
    fields = keys_of(model)
    bound: dict[str, Any] = {model.rest: {}} if model.rest else {}
    for key, value in given.items():
        if field := fields.get(key):
            bound[field.name] = _bind_key(key, value, field.type)
        elif model.rest:
            bound[model.rest][key] = value
        else:
            raise unknown("key", values.to_text(key), fields)
    check_required(given, model)
    return model(**bound)


def check_required(given: dict[str, Any], model: type[Model]) -> None:
    for key, field in keys_of(model).items():
        if field.required and key not in given:
            raise Mistake(f"the key '{key}' is missing", given)


@cache
def keys_of(model: type[Model]) -> dict[str, FieldInfo]:
    return {field.encode_name: field for field in msgspec.structs.fields(model) if field.name != model.rest}


def structs_in(tree: object) -> Iterator[msgspec.Struct]:
    """Every struct in a tree of structs, maps and lists."""
    if isinstance(tree, msgspec.Struct):
        yield tree
        tree = msgspec.structs.astuple(tree)
    if isinstance(tree, dict):
        tree = list(tree.values())
    if isinstance(tree, list | tuple):
        for member in tree:
            yield from structs_in(member)


def _is_blank(value: object) -> bool:
    return value is None or getattr(value, "blank", False)


def _map(value: object) -> dict[str, Any]:
    if _is_blank(value):
        return {}
    if not isinstance(value, dict):
        hint = "; a colon needs a space after it" if isinstance(value, str) and ":" in value[:60] else ""
        raise WrongType(f"expected keys and values, not {values.describe(value)}{hint}", value)
    return value
