"""The one redactor, through which all text leaves the worker."""

import base64
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from bootstrapper._shared.redaction.escapes import Span, decodings
from bootstrapper._shared.redaction.patterns import printed_secrets

MASK = "[redacted]"
# A shorter piece of a secret would be found all over a log.
SHORTEST_PIECE = 4

_SHORTEST_ENCODED = 6
_SHORTEST_PART, _LONG_PART = 10, 16
# What quoting splices into a secret or doubles in it, and a form's sign for a space.
_SPLICES = "'\"$`+%"
_SPLICE = re.compile(f"[{_SPLICES}]")
_LONGEST_SPLICED = 200
# In a secret of several fields, such as USER:PASSWORD or JSON, one that looks like a password.
_FIELD = re.compile(r"""(?<![^\s:"'=,])(?=[^\s:"'=,@]*\d)(?=[^\s:"'=,@]*[A-Za-z])[^\s:"'=,@]{8,}""")


class Redactor:
    """Finds a secret whole or in large part, encoded or escaped, and across line breaks."""

    def __init__(self, parent: "Redactor | None" = None) -> None:
        """It also finds the secrets that `parent` knows, now or later."""
        self._parent = parent
        # Every form of every secret, and whether quoting may splice it. An encoding has nothing to quote.
        self._forms: dict[str, bool] = {}
        self._patterns: tuple[str, ...] | None = None
        # What stands for each secret in a recorded transcript; empty for one that the job does not name.
        self.names: dict[str, str] = {}
        # Values that are stored anyway, so that nothing is gained by withholding their like.
        self.public: set[str] = set()
        # Values that hold a piece of a secret which is too short to be masked.
        self.tainted: set[str] = set()

    def add_secret(self, secret: str, name: str = "") -> None:
        self.names[secret] = self.names.get(secret) or name
        spellings = {secret, *(unicodedata.normalize(form, secret) for form in ("NFC", "NFD"))}
        if len(secret) >= _SHORTEST_ENCODED:
            spellings |= {secret.upper(), secret.lower()}
        if name and ("\n" not in secret.strip() or secret.startswith("{")):
            for field in _FIELD.findall(secret):
                self.add_secret(field)
        forms = {form: False for form in _encodings(secret) if len(form) >= _SHORTEST_ENCODED}
        for spelling in spellings:
            plain, *decoded = (layer.text for layer in decodings(spelling))
            forms[plain] = True
            forms |= {each: True for each in decoded if len(each) >= SHORTEST_PIECE}
        forms.pop("", None)
        # A new one, because another thread may be reading the old one.
        self._forms = self._forms | forms

    def recognise(self, patterns: Iterable[str]) -> None:
        """From now on, also find the secrets that an appliance prints: by the usual patterns, and these."""
        self._patterns = (*(self._patterns or ()), *patterns)

    def known_spans(self, text: str) -> list[Span]:
        """Where the text has a secret that was added."""
        spans: list[Span] = []
        forms = self._all_forms()
        if not (forms and text):
            return spans
        for layer in decodings(text):
            has_splices = _SPLICE.search(layer.text)
            for form, may_be_spliced in forms.items():
                found = list(_find(form, layer.text))
                if has_splices and may_be_spliced and len(form) <= _LONGEST_SPLICED:
                    found += (each.span() for each in _spliced_pattern(form).finditer(layer.text))
                spans += (layer.origin(*span) for span in found)
        return _merged(spans)

    def printed_spans(self, text: str) -> list[Span]:
        """Where the text has what looks like a secret of the appliance's own."""
        return [] if self._patterns is None else _merged(printed_secrets(text, self._patterns))

    def spans(self, text: str) -> list[Span]:
        return _merged(self.known_spans(text) + self.printed_spans(text))

    def text(self, text: str) -> str:
        return replaced(text, self.spans(text), lambda _: MASK)

    def publish(self, text: str) -> str:
        """Mask a text for an output. A pattern would otherwise take the mask itself for a secret."""
        masked = self.text(text)
        self.public.add(masked)
        return masked

    def lines(self, lines: list[str]) -> list[str]:
        """Mask the lines. Their number stays, even if a secret spans some."""
        text = "\n".join(lines)
        masked = replaced(text, self.spans(text), lambda secret: re.sub(".+", MASK, secret))
        return masked.split("\n") if lines else []

    def value(self, value: Any) -> Any:
        """Mask a value that is to be shown or digested. The result cannot serve as data."""
        if isinstance(value, dict):
            return {self.value(key): self.value(member) for key, member in value.items()}
        if isinstance(value, list):
            return [self.value(member) for member in value]
        if not self.holds_secret(value):
            return value
        return MASK if value in self.tainted or not isinstance(value, str) else self.text(value)

    def holds_secret(self, value: Any) -> bool:
        texts = (text for text in texts_in(value) if text not in self.public)
        return any(text in self.tainted or self.spans(text) for text in texts)

    def _all_forms(self) -> dict[str, bool]:
        return self._forms | self._parent._all_forms() if self._parent else self._forms


def texts_in(value: Any) -> Iterator[str]:
    """Every key, text and number in a value, as text."""
    if isinstance(value, dict):
        value = list(value.items())
    if isinstance(value, list | tuple):
        for member in value:
            yield from texts_in(member)
    elif isinstance(value, str | int | float) and not isinstance(value, bool):
        yield str(value)


def replaced(text: str, spans: list[Span], change: Callable[[str], str]) -> str:
    pieces, position = [], 0
    for start, end in spans:
        pieces += [text[position:start], change(text[start:end])]
        position = end
    return "".join(pieces) + text[position:]


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _encodings(secret: str) -> Iterator[str]:
    data = secret.encode(errors="replace")
    yield from (data.hex(), data.hex().upper(), data.hex(":"), data.hex(":").upper())
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        yield encode(data).decode()
        # Inside a longer text, as in HTTP's basic scheme, it starts at any of three offsets.
        for offset, skipped in ((0, 0), (1, 2), (2, 3)):
            yield encode(bytes(offset) + data).decode()[skipped : (offset + len(data)) * 4 // 3]


@lru_cache(maxsize=1024)
def _spliced_pattern(form: str) -> re.Pattern[str]:
    rest = (f"[{_SPLICES.replace(each, '')}]*+{re.escape(each)}" for each in form[1:])
    return re.compile(re.escape(form[0]) + "".join(rest))


def _find(form: str, text: str) -> Iterator[Span]:
    """Every run of `text` that is all of `form`, or a large part of it."""
    enough = min(len(form), max(_SHORTEST_PART, min(len(form) // 2, _LONG_PART)))
    # Any such run holds one of these blocks whole.
    size = len(form) if enough == len(form) else enough // 2
    covered: dict[int, int] = {}
    for offset in range(0, len(form) - size + 1, size):
        block = form[offset : offset + size]
        at = -1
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
