"""Puts a template's values into a body or a header that the author wrote as text, so that they stay data."""

import json
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

from bootstrapper._shared.drivers import quoting
from bootstrapper._shared.drivers.quoting import as_written, refused
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.rendering.render import Piece
from bootstrapper._shared.rendering.template_text import strings_in

_JSON = re.compile(r'\s*(\{\s*"|\[\s*["{])')
_FORM = re.compile(r"[\w.%\[\]-]+=[^\s&]*(&\S*)+\s*")
_ENCODED = re.compile(r"([\w.~/-]|%[0-9A-F]{2})*", re.ASCII)
# What gives a structure to YAML, CSV, SQL and the like.
_STRUCTURE = re.compile(r"[^\w@%+=:./ -]|:(?= |$)|^[@%-] |--")
# Where NX-API, eAPI, BIG-IP and others take a command line.
_COMMAND_KEYS = ("cmd", "cmds", "command", "commands", "input", "script", "utilCmdArgs")


def is_document(written: str) -> bool:
    return bool(re.match(r'\s*(<[\w?].*>\s*\Z|\{\s*"|\[\s*(\{\s*)?")', written, re.DOTALL))


def commands_in(tree: Any) -> Iterator[str]:
    if isinstance(tree, list):
        for member in tree:
            yield from commands_in(member)
    elif isinstance(tree, dict):
        for key, value in tree.items():
            if key in _COMMAND_KEYS and not isinstance(value, dict):
                yield from (text for text in strings_in(value) if not re.fullmatch(r"\{\{[^{}]*\}\}", text))
            else:
                yield from commands_in(value)


def for_body(pieces: list[Piece], content_type: str = "", *, is_encoded: bool = False) -> str:
    """With `is_encoded`, the author may have put a value through `urlencode`."""
    literal = as_written(piece for piece in pieces if not piece.is_value)
    kind = content_type.partition(";")[0].strip().lower()
    if not literal.strip() and sum(piece.is_value for piece in pieces) <= 1:
        return as_written(pieces)
    if kind.startswith("multipart/"):
        return _for_multipart(pieces, literal)
    if kind.endswith("xml") or literal.lstrip().startswith("<"):
        return quoting.for_xml(pieces)
    if kind.endswith("json") or _JSON.match(literal):
        return _for_json(pieces)
    if kind.endswith("urlencoded") or (not kind and _FORM.fullmatch(literal)):
        return _for_form(pieces, is_encoded)
    if kind not in ("", "text/plain", "application/octet-stream"):
        _check_structure(pieces, kind)
    return as_written(pieces)


def for_header(pieces: list[Piece]) -> str:
    before = ""
    for piece in pieces:
        if piece.is_value:
            _check_parameter(piece.text, before)
        before += "x" if piece.is_value else piece.text
    return as_written(pieces)


def _check_parameter(text: str, before: str) -> None:
    if before.count('"') % 2:
        found = re.search(r'["\\]', text)
    else:
        found = re.search(r'[;,"]', text) if "=" in before else None
    if found:
        raise refused(found[0], " in a header's parameter; add `| urlencode` if the appliance decodes it")


def _for_form(pieces: list[Piece], is_encoded: bool) -> str:
    text = ""
    for piece in pieces:
        # `urlencode` makes whole fields of a map.
        is_field = "=" not in text.rpartition("&")[2]
        encoded = re.sub("[&=+]", "", piece.text) if is_field else piece.text
        if not piece.is_value or (is_encoded and _ENCODED.fullmatch(encoded)):
            text += piece.text
        else:
            text += quote(piece.text, safe="")
    return text


def _for_multipart(pieces: list[Piece], literal: str) -> str:
    boundaries = set(re.findall(r"(?m)^--(\S+?)(?:--)?\r?$", literal))
    line = ""
    for piece in pieces:
        if not piece.is_value:
            line = (line + piece.text).rpartition("\n")[2]
            continue
        for boundary in boundaries:
            if f"--{boundary}" in line[-2:] + piece.text:
                raise refused(boundary, ", since it is the boundary; use 'form' and 'files'")
        if line.lower().startswith("content-"):
            _check_parameter(piece.text, line)
    return as_written(pieces)


def _check_structure(pieces: list[Piece], kind: str) -> None:
    before = ""
    for piece, following in zip(pieces, [*pieces[1:], Piece("")], strict=True):
        found = piece.is_value and not piece.is_trusted and _STRUCTURE.search(piece.text)
        if found and not quoting.is_whole_string(before, piece.text, following.text):
            raise refused(found[0], f" in {kind}; put it alone between quotes, or give it 'type: text'")
        before += "x" if piece.is_value else piece.text


def _for_json(pieces: list[Piece]) -> str:
    texts, quoted = [], False
    for text, is_value, _ in pieces:
        if not is_value:
            quoted ^= quoting.has_odd_quotes(text)
        elif quoted:
            text = json.dumps(text)[1:-1]
        else:
            try:
                json.loads(text)
            except (ValueError, RecursionError):
                reason = "a value in the body is not JSON; put it between quotes, or use 'json'"
                raise Mistake(reason) from None
        texts.append(text)
    return "".join(texts)
