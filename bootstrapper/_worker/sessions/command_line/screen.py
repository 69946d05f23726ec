"""Turns a terminal's bytes into the lines that a person would see.

An unfinished line is kept raw and drawn afresh when it is asked for, so the way in which the
stream is split never changes the result.
"""

import codecs
import re

from bootstrapper._shared.drivers.meter import Meter

# ECMA-48: control sequences, command strings, and other escapes. The second form is any start of one.
_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-OQ-WYZ\\`-~]|[ -/]+[@-_])"
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b]*\x1b?|[ -/]*)\Z")
_CONTROL = r"[\x00-\x08\x0a-\x1f\x7f-\x9f]"
_TOKEN = re.compile(f"({_ESCAPE}|{_CONTROL})")
_ANY_CONTROL = re.compile(_CONTROL)
_UP_TO_LAST_CONTROL = re.compile(f"(?s).*{_CONTROL}")
_MOVE = re.compile(r"\x1b\[(\d{0,4})([CDGKP])")
_GOES_BACK = re.compile(r"[\r\x08]|\x1b\[\d*[DG]|\x1b\[[12]K")

# No prompt or question is longer, and drawing a longer line at every read would take quadratic time.
_LONGEST_TAIL = 8192
_LONGEST_PROMPT = 256
# What `_draw` needs for a character. Only those of ASCII and Latin-1 share their objects.
_ASCII_CELL_BYTES, _CELL_BYTES = 24, 100
# What a Padded line needs beyond a plain one, with its place in a reply's `padding`.
_PADDED_BYTES = 200


class Padded(str):
    """A line without the spaces that it ended with. Only a backup and a table's columns need them."""

    __slots__ = ("padding",)
    padding: str


def padding_of(line: str) -> str:
    return line.padding if isinstance(line, Padded) else ""


def _with_padding(line: str, last_text: str) -> str:
    """Only the last text that was printed counts, since a pager erases itself with spaces."""
    if not last_text[-1:].isspace():
        return line
    padded = Padded(line)
    padded.padding = last_text[len(last_text.rstrip()) :]
    return padded


def draw(raw: str) -> str:
    """One line, after carriage returns, backspaces and escape sequences have had their effect."""
    return _draw(raw)[0]


def _draw(raw: str) -> tuple[str, str]:
    """The line; and the text that stood on it when the cursor first went back, if that was then erased."""
    raw = raw.rstrip("\r")
    if not _ANY_CONTROL.search(raw):
        return _with_padding(raw.rstrip(), raw), ""
    cells: list[str] = []
    first: list[str] = []
    cursor, is_erased = 0, False
    # The last text needs no cells, and may be megabytes long.
    *tokens, last = _TOKEN.split(raw)
    for index, token in enumerate(tokens):
        if not first and index % 2 and _GOES_BACK.fullmatch(token):
            first = list("".join(cells[:_LONGEST_PROMPT]).rstrip())
        if index % 2 == 0:
            cells[cursor : cursor + len(token)] = token
            cursor += len(token)
        elif token == "\r":
            cursor = 0
        elif token == "\b":
            cursor = max(cursor - 1, 0)
        elif move := _MOVE.fullmatch(token):
            cursor = _move(cells, cursor, move[2], int(move[1] or 0))
        is_erased = is_erased or cells[: len(first)] != first
    line = "".join([*cells[:cursor], last, *cells[cursor + len(last) :]])
    erased = "".join(first)
    is_erased = is_erased or not line.startswith(erased)
    line = _with_padding(line.rstrip(), last or next(filter(None, reversed(tokens[::2])), ""))
    # A line editor draws the prompt again with what has been typed.
    is_edited = line.startswith(erased) and line != erased
    return line, erased.strip() if is_erased and not is_edited else ""


def _move(cells: list[str], cursor: int, command: str, count: int) -> int:
    if command == "K":
        if count != 1:
            del cells[cursor:]
        if count:
            cells[:cursor] = " " * cursor
    elif command == "P":
        del cells[cursor : cursor + max(count, 1)]
    else:
        steps = max(count, 1)
        cursor = max({"C": cursor + steps, "D": cursor - steps, "G": steps - 1}[command], 0)
        cursor = min(cursor, len(cells) + 512)
        cells += " " * (cursor - len(cells))
    return cursor


class Screen:
    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self._pieces: list[str] = []
        self.tail_size = 0
        # What `restart_line` has left out, though it still stands at the start of the unfinished line.
        self._left_out = ""
        self._erased: set[str] = set()
        self.meter = Meter()

    def feed(self, data: bytes) -> list[str]:
        """The lines that `data` completes."""
        self.meter.add(data)
        *complete, rest = self._decoder.decode(data).split("\n")
        if complete:
            complete[0] = "".join(self._pieces) + complete[0]
            self._pieces, self.tail_size = [], 0
            self._count_cells(complete[0])
        self._pieces.append(rest)
        self.tail_size += len(rest)
        if complete and self._left_out:
            self._erased.add(_draw(self._left_out + complete[0])[1])
            self._left_out = ""
        drawn = [_draw(line) for line in complete]
        self._erased.update(erased for _, erased in drawn)
        lines = [line for line, _ in drawn]
        if padded := sum(isinstance(line, Padded) for line in lines):
            self.meter.add_bytes(padded * _PADDED_BYTES)
        # Moving the cursor makes spaces, in the line and in the whole text.
        if (spaces := sum(map(len, lines)) - sum(map(len, complete))) > 0:
            self.meter.add_bytes(2 * spaces)
        return lines

    def _count_cells(self, line: str) -> None:
        if len(line) > _LONGEST_TAIL and (drawn := _UP_TO_LAST_CONTROL.match(line.rstrip("\r"))):
            self.meter.add_bytes(drawn.end() * (_ASCII_CELL_BYTES if line.isascii() else _CELL_BYTES))

    def drop_long_tail(self) -> None:
        if self.tail_size > _LONGEST_TAIL:
            self._pieces.clear()

    @property
    def tail(self) -> str:
        """The unfinished line, where a prompt would stand."""
        return draw(self._raw_tail)

    @property
    def _raw_tail(self) -> str:
        if self.tail_size > _LONGEST_TAIL:
            return "..."
        return _UNFINISHED.sub("", "".join(self._pieces))

    def has_erased(self, text: str) -> bool:
        """Whether `text` has stood on a line and been erased, since `forget_erased`."""
        return text in self._erased or text == _draw(self._left_out + self._raw_tail)[1]

    def forget_erased(self) -> None:
        self._erased.clear()
        self._left_out = ""

    def restart_line(self) -> None:
        """Forget the unfinished line, but for the start of an escape sequence."""
        self._left_out = self._raw_tail
        unfinished = _UNFINISHED.search("".join(self._pieces)[-_LONGEST_TAIL:])
        self._pieces = [unfinished[0] if unfinished else ""]
        self.tail_size = len(self._pieces[0])
