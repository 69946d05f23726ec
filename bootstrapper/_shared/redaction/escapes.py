"""Undoes escapes in a text, layer by layer, and knows where each character of the result came from."""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property, lru_cache

Span = tuple[int, int]
_Change = Callable[[re.Match[str]], str]

_DEEPEST = 6
_COLOUR = r"\x1b\[[0-?]*[ -/]*[@-~]"
# A terminal may wrap a line in the middle of an escape.
_WRAP = re.compile(rf"{_COLOUR}| \r\s*|\r\s*|\n\s*")
# What a terminal, an encoder or quoting may put in the middle of a secret.
_FILLER = re.compile(rf"(?:{_COLOUR}|[\s\\\x00-\x1f\x7f])+")
_ESCAPE = re.compile(
    r"""
      \\(?: [xu]\{(?P<braced>[0-9a-fA-F]{1,6})\} | x(?P<x>[0-9a-fA-F]{2}) | u(?P<u>[0-9a-fA-F]{4})
          | U(?P<long>[0-9a-fA-F]{8}) | (?P<octal>0[0-3][0-7]{2}|[0-7]{1,3}) | (?P<letter>[\\nrte]) )
    | %u?(?P<percent>(?<=u)[0-9a-fA-F]{4}|(?<=%)[0-9a-fA-F]{2})
    | <(?:U\+)?(?P<less>(?<=\+)[0-9A-F]{4,6}|[89A-F][0-9A-F])>
    | &(?P<entity>\#[0-9]{1,8}|\#[xX][0-9a-fA-F]{1,8}|[A-Za-z][A-Za-z0-9]{1,31});
    | M-(?!&\#?\w+;|\\u00|\\["\\])(?P<meta>\^[?-_]|[ -~])
    | \^(?P<control>[IJM\[])
    """,
    re.VERBOSE,
)
# An escape gives one byte of UTF-8, or one half of a UTF-16 pair, at a time.
_NEXT = r"""(?:['"$]*+[\x80-\xbf])"""
_UNITS = re.compile(
    rf"[\xc2-\xdf]{_NEXT}|[\xe0-\xef]{_NEXT}{{2}}|[\xf0-\xf4]{_NEXT}{{3}}|[\ud800-\udbff][\udc00-\udfff]"
)
_LETTERS = {"\\": "\\", "n": "\n", "r": "\r", "t": "\t", "e": "\x1b"}


class Layer:
    """A text in which each match of a pattern is replaced."""

    def __init__(
        self, source: "Layer | str", pattern: re.Pattern[str], change: _Change | None = None
    ) -> None:
        """Without `change`, the matches are dropped."""
        self._source = source
        self._before: str = source if isinstance(source, str) else source.text
        self._pattern = pattern
        self._change = change
        self.text: str = pattern.sub(change or "", self._before)

    def origin(self, start: int, end: int) -> Span:
        """The span of the first text that this span was made from."""
        span = self._source_span(start)[0], self._source_span(end - 1)[1]
        return span if isinstance(self._source, str) else self._source.origin(*span)

    def _source_span(self, at: int) -> Span:
        index = bisect_right(self._edits, at, key=lambda edit: edit[0]) - 1
        _, new_end, old_start, old_end = self._edits[index]
        if at < new_end:
            return old_start, old_end
        return old_end + at - new_end, old_end + at - new_end + 1

    @cached_property
    def _edits(self) -> list[tuple[int, int, int, int]]:
        """Each replacement's span here and in the source. Only a text that holds a secret needs them."""
        edits, shift = [(0, 0, 0, 0)], 0
        for found in self._pattern.finditer(self._before):
            start, end = found.span()
            size = len(self._change(found)) if self._change else 0
            edits.append((start + shift, start + shift + size, start, end))
            shift += size - (end - start)
        return edits


def decodings(text: str) -> Iterator[Layer]:
    """The text without filler: as it is, and then with one more layer of escapes undone each time.

    Every one counts, since a secret may itself hold what looks like an escape.
    """
    yield Layer(text, _FILLER)
    layer = Layer(text, _WRAP)
    for _ in range(_DEEPEST):
        decoded = Layer(layer, _ESCAPE, lambda found: _unescaped(found[0]))
        if not decoded.text.isascii():
            decoded = Layer(decoded, _UNITS, lambda found: _decode_units(found[0]))
        if decoded.text == layer.text:
            return
        layer = decoded
        yield Layer(layer, _FILLER)


@lru_cache(maxsize=4096)
def _unescaped(escape: str) -> str:
    found = _ESCAPE.fullmatch(escape)
    assert found
    kind = str(found.lastgroup)
    code = found[kind]
    if kind == "entity":
        return html.unescape(escape)
    if kind == "letter":
        return _LETTERS[code]
    if kind == "control":
        return chr(ord(code) ^ 0x40)
    if kind == "meta":  # As `cat -v` shows a byte.
        return chr(0x80 | (ord(code[1]) ^ 0x40 if code[1:] else ord(code)))
    number = int(code, 8 if kind == "octal" else 16)
    return chr(number) if number <= 0x10FFFF else escape


def _decode_units(units: str) -> str:
    if units >= "\ud800":
        return units.encode("utf-16", "surrogatepass").decode("utf-16")
    try:
        return re.sub("['\"$]", "", units).encode("latin-1").decode()
    except UnicodeDecodeError:
        return units
