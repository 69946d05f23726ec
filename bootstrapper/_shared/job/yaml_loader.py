"""Reads a YAML file, however it was saved, into text, lists and maps that know their line."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.unquoted import Unquoted
from bootstrapper._shared.job.values import as_list, describe

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 50
MAX_VALUES = 500_000

# How Ansible writes in JSON what it tags in YAML.
UNSAFE = "__ansible_unsafe"
VAULT = "__ansible_vault"
_ANSIBLE_TAGS = {"!unsafe": UNSAFE, "!vault": VAULT, "!vault-encrypted": VAULT}

_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_SAVE_AS = "save the file as UTF-8"
_UNQUOTED_TEMPLATE = 'a value that starts with a template needs quotes: "{{ ... }}"'
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
_ODD_INDENT = re.compile("^ *(?:- +)?([\t\xa0\u2000-\u200b\u3000])|^[ -]*[\\w-]+:(\xa0)")


class Scalar(str):
    """Every scalar stays text until a declared type converts it."""

    __slots__ = ("blank", "files", "line", "plain")
    line: int
    blank: bool  # nothing was written, as against an empty string in quotes
    plain: bool  # it was written without quotes
    files: object  # those that it may read, if it is a template in a job that has any

    @classmethod
    def at(cls, text: str, other: object) -> "Scalar":
        """Text that a mistake will place on the line of `other`, and that may read the same files."""
        scalar = cls(text)
        scalar.line = getattr(other, "line", 0)
        scalar.files = getattr(other, "files", None)
        scalar.blank = scalar.plain = False
        return scalar


class Items(list[Any]):
    line: int


class Keys(dict[str, Any]):
    line: int


@contextmanager
def in_file(name: str | Path) -> Iterator[None]:
    """Name the file in any mistake that is found inside the block."""
    try:
        yield
    except Mistake as mistake:
        mistake.file = mistake.file or str(name)
        raise


def read_text(path: Path) -> str:
    with in_file(path):
        try:
            with path.open("rb") as file:
                return decode(file.read(MAX_BYTES + 1))
        except OSError as error:
            raise Mistake(f"cannot read the file: {error.strerror}") from None


def decode(data: bytes, limit: int = MAX_BYTES, encoding: str | None = None, advice: str = _SAVE_AS) -> str:
    if len(data) > limit:
        raise too_large(limit)
    encoding = encoding or json.detect_encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeError as error:
        name = encoding.removesuffix("-sig").upper()
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise Mistake(f"the text is not valid {name}; {advice}", line=line) from None


def too_large(limit: int) -> Mistake:
    return Mistake(f"the file is larger than the limit of {limit >> 20} MiB")


def kind_of(value: object) -> str:
    """For a message about what may be a secret."""
    return describe(value) if isinstance(value, list | dict) else "a single value"


def with_plain_lines(text: str) -> str:
    """Without what other systems put at the ends of lines and of files."""
    return re.sub("\r+\n?", "\n", text).lstrip("\ufeff").removesuffix("\x1a")


def refuse_controls(text: str) -> None:
    if found := _CONTROL.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise Mistake(f"the text holds the control character U+{ord(found[0]):04X}", line=line)


def parse(text: str, *, has_ansible_tags: bool = False) -> Any:
    """The one document in `text`. An alias shares its anchor's value, and counts in full."""
    if len(text) > MAX_BYTES:
        raise Mistake(f"the text is larger than the limit of {MAX_BYTES >> 20} MiB")
    text = with_plain_lines(text)
    refuse_controls(text)
    builder = _Builder(_ANSIBLE_TAGS if has_ansible_tags else {})
    try:
        for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            builder.add_event(event)
    except yaml.MarkedYAMLError as error:
        raise _syntax_mistake(error, [line[:500] for line in text.split("\n")]) from None
    documents = [value for value in builder.open[0].values if not getattr(value, "blank", False)]
    if not documents:
        raise Mistake("the file is empty", line=1)
    if len(documents) > 1:
        raise Mistake("a second YAML document starts here; a file holds one", documents[1])
    return documents[0]


def parse_data(text: str) -> Any:
    """A list or map in JSON or YAML. Only in JSON is 1.10 sure to be a number, so that is tried first."""
    if len(text) <= MAX_BYTES and text.lstrip().startswith(("[", "{")):
        with suppress(Mistake):
            return _with_lines(parse_json(text), text)
    return parse(text)


def parse_json(text: str) -> Any:
    """Numbers keep their spelling. The limits on YAML's size do not apply."""
    try:
        return _JSON.decode(text)
    except json.JSONDecodeError as error:
        raise Mistake(f"not valid JSON: {error.msg.removesuffix(' at')}", line=error.lineno) from None
    except RecursionError:
        raise Mistake(_TOO_DEEP) from None


def plain_json(text: str) -> str:
    """Text that should be JSON, made fit for YAML's reader, which is the more lenient."""
    if comment := re.search(r"^[ \t]*/[/*]", text, re.MULTILINE):
        raise Mistake("JSON has no comments; remove this one", line=text.count("\n", 0, comment.start()) + 1)
    return text.replace("\t", " ")


def lines_of_keys(text: str) -> dict[str, int]:
    """Of a map in valid JSON."""
    lines = {}
    line, previous, end = 1, 0, 0
    while (start := text.find('"', end)) >= 0:
        line += text.count("\n", previous, start)
        previous = start
        key, end = _JSON.raw_decode(text, start)
        lines[key] = line
        while text[end] in ": \t\r\n":
            end += 1
        end = _JSON.raw_decode(text, end)[1]
    return lines


def _unique_keys(pairs: list[tuple[str, Any]]) -> Keys:
    keys = Keys(pairs)
    if len(keys) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise Mistake(f"duplicate key {key[:80]!r}")
    return keys


_JSON = json.JSONDecoder(
    object_pairs_hook=_unique_keys, parse_int=Unquoted, parse_float=Unquoted, parse_constant=str
)


def _with_lines(tree: Any, text: str) -> Any:
    """Gives each map of a list of maps its line."""
    if isinstance(tree, list) and all(isinstance(member, Keys) for member in tree):
        line, previous, end = 1, 0, 0
        for member in tree:
            start = text.index("{", end)
            line += text.count("\n", previous, start)
            member.line = line
            previous = start
            end = _JSON.raw_decode(text, start)[1]
    return tree


def _syntax_mistake(error: yaml.MarkedYAMLError, lines: list[str]) -> Mistake:
    number = min(error.problem_mark.line if error.problem_mark else 0, len(lines) - 1)
    if "nesting depth" in (error.problem or ""):  # libyaml looks ahead, and may meet its own limit first
        return Mistake(_TOO_DEEP, line=number + 1)
    for at in (number, max(number - 1, 0)):
        if odd := _ODD_INDENT.match(lines[at]):
            what = "a tab" if odd[1] == "\t" else "a non-breaking or other special space"
            return Mistake(f"{what} stands where YAML needs plain spaces", line=at + 1)
    if lines[number].startswith("```"):
        return Mistake("this line is a Markdown fence, which is no part of YAML; remove it", line=number + 1)
    if re.search(r"(?:: |- )\s*\{[{%]", lines[number]):
        return Mistake(_UNQUOTED_TEMPLATE, line=number + 1)
    reason = f"not valid YAML: {error.problem}"
    if error.context and error.context_mark:
        reason += f" ({error.context} from line {error.context_mark.line + 1})"
    return Mistake(reason, line=number + 1)


@dataclass
class _Size:
    values: int = 1
    characters: int = 0
    depth: int = 0


class _OpenNode(NamedTuple):
    """A list or map whose end has not been read yet."""

    start: Any
    values: list[Any]
    size: _Size


class _Builder:
    """Builds from the parser's events, without recursion, so that limits apply before the cost."""

    def __init__(self, wrappers: Mapping[str, str]) -> None:
        # A value with one of these tags becomes a map of one key.
        self._wrappers = wrappers
        self.open = [_OpenNode(None, [], _Size())]
        self._anchors: dict[str, tuple[Any, _Size]] = {}
        self._total = _Size()

    def add_event(self, event: Any) -> None:
        line = event.start_mark.line + 1
        tag = getattr(event, "tag", None)
        if tag and tag != "tag:yaml.org,2002:str" and tag not in self._wrappers:
            reason = "YAML tags are not supported; put a value that starts with '!' in quotes"
            raise Mistake(reason, line=line)
        if isinstance(event, yaml.ScalarEvent):
            scalar = Scalar(event.value)
            scalar.line = line + (event.style in ("|", ">"))
            scalar.plain = not (event.style or tag)
            scalar.blank = not event.value and not event.style
            self._add(self._wrapped(scalar, tag), self._count(_Size(1, len(scalar)), line), event.anchor)
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                # It is not named, since it may be a password that starts with '*'.
                reason = "this alias has no finished anchor before it"
                raise Mistake(f"{reason}; put a value that starts with '*' in quotes", line=line)
            value, size = self._anchors[event.anchor]
            self._add(value, self._count(size, line), None)
        elif isinstance(event, yaml.CollectionStartEvent):
            self.open.append(_OpenNode(event, [], self._count(_Size(depth=1), line)))
        elif isinstance(event, yaml.CollectionEndEvent):
            ended = self.open.pop()
            is_map = isinstance(event, yaml.MappingEndEvent)
            collection = _pair_up(ended.values) if is_map else Items(ended.values)
            collection.line = ended.start.start_mark.line + 1
            self._add(self._wrapped(collection, ended.start.tag), ended.size, ended.start.anchor)

    def _wrapped(self, value: Any, tag: str | None) -> Any:
        if tag is None or tag not in self._wrappers:
            return value
        wrapper = Keys({self._wrappers[tag]: value})
        wrapper.line = value.line
        return wrapper

    def _count(self, size: _Size, line: int) -> _Size:
        self._total.values += size.values
        self._total.characters += size.characters
        if len(self.open) - 1 + size.depth > MAX_DEPTH:
            raise Mistake(_TOO_DEEP, line=line)
        if self._total.values > MAX_VALUES:
            raise Mistake(f"more than the limit of {MAX_VALUES:,} values, with aliases expanded", line=line)
        if self._total.characters > MAX_BYTES:
            raise Mistake(f"larger than the limit of {MAX_BYTES >> 20} MiB, with aliases expanded", line=line)
        return size

    def _add(self, value: Any, size: _Size, anchor: str | None) -> None:
        if anchor:
            self._anchors[anchor] = (value, size)
        parent = self.open[-1]
        parent.values.append(value)
        parent.size.values += size.values
        parent.size.characters += size.characters
        parent.size.depth = max(parent.size.depth, size.depth + 1)


def _pair_up(values: list[Any]) -> Keys:
    keys = Keys()
    lines: dict[str, int] = {}
    for key, value in zip(values[::2], values[1::2], strict=True):
        if isinstance(key, Keys):
            raise Mistake(_UNQUOTED_TEMPLATE, key)
        if not isinstance(key, Scalar):
            raise Mistake("a key must be plain text", key)
        if key in lines:
            raise Mistake(f"duplicate key {key!r}; it is on line {lines[key]} too", key)
        lines[key] = key.line
        keys[key] = value
    for other in as_list(keys.pop("<<", [])):
        if not isinstance(other, Keys):
            raise Mistake("'<<' merges a map or a list of maps", other)
        for key, value in other.items():
            keys.setdefault(key, value)
    return keys
