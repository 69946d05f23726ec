"""Filters that write and read JSON, YAML and Base64, and that make digests."""

import base64
import hashlib
import json
import re
import string
from functools import cache
from typing import Any

import yaml
from jinja2.filters import do_urlencode

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job import yaml_loader
from bootstrapper._shared.job.unquoted import meaning_of
from bootstrapper._shared.rendering.budget import budget, check_size
from bootstrapper._shared.rendering.filters.values import (
    Functions,
    integer,
    note_line_breaks,
    printed,
    typed,
)

_DIGESTS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")
_WIDEST_INDENT = 100
_LONGEST_NUMBER = 100
_UNFOLDED = 2**30
_SAFE_IN_URL = f"{string.ascii_letters}{string.digits}_.-~/".encode()


def _plain(value: Any) -> Any:
    """A single member as one of Python's own types."""
    value = meaning_of(value)
    if value is None or isinstance(value, int | float):
        return value
    return str(printed(value))


def _to_json(
    value: Any, indent: Any = None, sort_keys: Any = False, ensure_ascii: Any = True, separators: Any = None
) -> str:
    if indent is not None and (indent := integer(indent)) > _WIDEST_INDENT:
        raise Mistake(f"the indent is more than the limit of {_WIDEST_INDENT}")
    encoder = json.JSONEncoder(
        indent=indent, sort_keys=sort_keys, ensure_ascii=ensure_ascii, separators=separators, default=printed
    )
    pieces, size = [], 0
    for piece in encoder.iterencode(typed(value)):
        size += len(piece)
        check_size(size)
        pieces.append(piece)
    return "".join(pieces)


def _to_nice_json(value: Any, indent: Any = 4, sort_keys: Any = True, **more: Any) -> str:
    return _to_json(value, indent, sort_keys, **more)


def _tojson(value: Any, indent: Any = None) -> str:
    return _to_json(value, indent, sort_keys=True)


def _from_json(value: Any) -> Any:
    text = printed(value)
    budget.get().check_operations(sum(map(text.count, ",[{")))
    return note_line_breaks("from_json", json.loads(text))


class _Output:
    """Takes what the YAML writer makes, up to the limits."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self._size = 0

    def write(self, piece: str) -> None:
        self._size += len(piece)
        check_size(self._size)
        self.pieces.append(piece)


@cache
def _dumper() -> Any:
    class Dumper(getattr(yaml, "CSafeDumper", yaml.SafeDumper)):  # type: ignore[misc]
        def represent_data(self, data: Any) -> Any:
            budget.get().spend()
            return super().represent_data(data if isinstance(data, dict | list) else _plain(data))

    return Dumper


def _to_yaml(
    value: Any,
    *,
    indent: Any = 2,
    width: Any = 80,
    default_flow_style: Any = None,
    sort_keys: Any = True,
    explicit_start: Any = False,
) -> str:
    def dump(width: int) -> str:
        output = _Output()
        yaml.dump(
            typed(value),
            output,
            _dumper(),
            allow_unicode=True,
            indent=integer(indent),
            width=width,
            default_flow_style=meaning_of(default_flow_style),
            sort_keys=bool(sort_keys),
            explicit_start=bool(explicit_start),
        )
        return "".join(output.pieces)

    text = dump(integer(width))
    may_be_folded = max(map(len, text.split("\n"))) >= min(integer(width), 80)
    if may_be_folded and text != dump(_UNFOLDED):
        note_line_breaks("to_yaml", text)
    return text


def _to_nice_yaml(value: Any, indent: Any = 4, default_flow_style: Any = False, **more: Any) -> str:
    return _to_yaml(value, indent=indent, default_flow_style=default_flow_style, **more)


@cache
def _loader() -> Any:
    class Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
        def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
            budget.get().spend()
            if node.tag.endswith(":timestamp"):
                return node.value
            # The time to read 1:2:3, which is in base 60, grows with the square of its length.
            if node.tag.endswith((":int", ":float")) and len(node.value) > _LONGEST_NUMBER:
                raise Mistake(f"a number is longer than the limit of {_LONGEST_NUMBER} characters")
            return super().construct_object(node, deep)

    return Loader


def _from_yaml(value: Any) -> Any:
    if not isinstance(meaning_of(value), str):
        return value
    text = _plain(value)
    if not re.search(r"^[ \t]*+(?!#|---\s*$)\S", text, re.MULTILINE):
        return None
    try:
        # A job's reader applies the limits before the cost, but leaves every value as text.
        yaml_loader.parse(text)
    except Mistake as mistake:
        # What stands in an error without quotes is not looked for as a secret.
        reason = re.sub(r"the alias \S+", "an alias", mistake.reason)
        raise Mistake(f"line {mistake.line or 1} of the text: {reason}") from None
    try:
        return note_line_breaks("from_yaml", yaml.load(text, _loader()))
    except yaml.YAMLError:
        raise Mistake("the text is not valid YAML") from None


def _b64decode(value: Any) -> Any:
    try:
        return note_line_breaks("b64decode", base64.b64decode(printed(value)).decode())
    except ValueError:
        raise Mistake("expected the Base64 of text in UTF-8") from None


def _b64encode(value: Any) -> str:
    data = printed(value).encode()
    check_size(len(data) * 4 // 3)
    return base64.b64encode(data).decode()


def _urlencode(value: Any) -> str:
    data = str(value).encode()
    check_size(len(data) + 2 * len(data.translate(None, _SAFE_IN_URL)))
    return do_urlencode(value)


def _hash(value: Any, hashtype: Any = "sha1") -> str:
    if hashtype not in _DIGESTS:
        raise unknown("hash", printed(hashtype), _DIGESTS)
    return hashlib.new(str(hashtype), printed(value).encode(), usedforsecurity=False).hexdigest()


FILTERS: Functions = {
    "b64decode": _b64decode,
    "b64encode": _b64encode,
    "checksum": _hash,
    "from_json": _from_json,
    "from_yaml": _from_yaml,
    "hash": _hash,
    "to_json": _to_json,
    "to_nice_json": _to_nice_json,
    "to_nice_yaml": _to_nice_yaml,
    "to_yaml": _to_yaml,
    "tojson": _tojson,
    "urlencode": _urlencode,
}
