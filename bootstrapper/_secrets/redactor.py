"""The one redactor, through which all text leaves the worker."""

import base64
import html
import json
import re
import shlex
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, quote_plus

MASK = "[redacted]"

# What a terminal, an encoder or quoting may put in the middle of a secret.
_FILLER = re.compile(r"(?:\x1b\[[0-?]*[ -/]*[@-~]|[\s\\\x00-\x1f\x7f])+")
_SHORTEST_ENCODED = 6
_SHORTEST_PART, _LONG_PART = 10, 16


class Redactor:
    """Finds a secret whole or in large part, encoded or not, and across line breaks."""

    def __init__(self, parent: "Redactor | None" = None) -> None:
        """It also finds whatever `parent` knows, now or later."""
        self._parent = parent
        self._forms: set[str] = set()
        # What stands for each secret in a recorded transcript; empty for one that the job does not name.
        self.names: dict[str, str] = {}

    def conceal(self, secret: str, name: str = "") -> None:
        self.names[secret] = self.names.get(secret) or name
        encoded = [form for form in _encodings(secret) if len(form) >= _SHORTEST_ENCODED]
        # A new set, because another thread may be reading the old one.
        self._forms = (self._forms | {_FILLER.sub("", form) for form in (secret, *encoded)}) - {""}

    def text(self, text: str) -> str:
        bare = _FILLER.sub("", text)
        spans = sorted(span for form in self._known() for span in _find(form, bare))
        if not spans:
            return text
        places = _places(text)
        pieces: list[str] = []
        position = 0
        for start, end in spans:
            if places[start] > position or not pieces:
                pieces += [text[position : places[start]], MASK]
            position = max(position, places[end - 1] + 1)
        return "".join(pieces) + text[position:]

    def value(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {self.text(key): self.value(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self.value(member) for member in value]
        if isinstance(value, str):
            return self.text(value)
        return MASK if str(value) in self._known() else value

    def _known(self) -> set[str]:
        return self._forms | self._parent._known() if self._parent else self._forms


def _encodings(secret: str) -> Iterator[str]:
    data = secret.encode()
    yield from (secret.upper(), secret.lower(), data.hex(), data.hex().upper(), data.hex(":"))
    yield from (quote(secret), quote(secret, safe=""), quote_plus(secret), shlex.quote(secret))
    yield from (json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1], repr(secret)[1:-1])
    yield from (html.escape(secret), html.escape(secret, quote=False), data.decode("latin-1"))
    yield secret.replace("'", "'\\''")
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode()
        # Inside a longer text, as in HTTP's basic scheme, it starts at any of three offsets.
        for offset, skipped in ((0, 0), (1, 2), (2, 3)):
            yield encode(bytes(offset) + data).decode()[skipped : (offset + len(data)) * 4 // 3]


def _find(form: str, text: str) -> Iterator[tuple[int, int]]:
    """Every run of `text` that is all of `form`, or a large part of it."""
    enough = min(len(form), max(_SHORTEST_PART, min(len(form) // 2, _LONG_PART)))
    # Any such run holds one of these blocks whole.
    size = len(form) if enough == len(form) else enough // 2
    covered: dict[int, int] = {}
    for offset in range(0, len(form) - size + 1, size):
        block, at = form[offset : offset + size], -1
        while (at := text.find(block, at + 1)) >= 0:
            shift = at - offset
            if covered.get(shift, 0) > at:
                continue
            start, end = at, at + size
            while start > max(shift, 0) and text[start - 1] == form[start - 1 - shift]:
                start -= 1
            while end < min(len(text), shift + len(form)) and text[end] == form[end - shift]:
                end += 1
            covered[shift] = end
            if end - start >= enough:
                yield start, end


def _places(text: str) -> list[int]:
    """For each character that is no filler, its index in `text`."""
    places: list[int] = []
    position = 0
    for filler in _FILLER.finditer(text):
        places += range(position, filler.start())
        position = filler.end()
    return places + list(range(position, len(text)))
