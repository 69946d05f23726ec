"""Turns a terminal's bytes into the lines that a person would see.

An unfinished line is kept raw and drawn afresh when it is asked for, so the way in which the
stream is split never changes the result.
"""

import codecs
import re

# ECMA-48: control sequences, command strings, and other escapes. The second form is any start of one.
_ESCAPE = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|[\]PX^_][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-OQ-WYZ\\`-~]|[ -/]+[@-_])"
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]*[ -/]*|[\]PX^_][^\x07\x1b]*\x1b?|[ -/]*)\Z")
_CONTROL = r"[\x00-\x08\x0a-\x1f\x7f-\x9f]"
_TOKEN = re.compile(f"({_ESCAPE}|{_CONTROL})")
_ANY_CONTROL = re.compile(_CONTROL)
_MOVE = re.compile(r"\x1b\[(\d{0,4})([CDGKP])")

# No prompt or question is longer, and drawing a longer line at every read would take quadratic time.
_LONGEST_TAIL = 8192


def draw(raw: str) -> str:
    """One line, after carriage returns, backspaces and escape sequences have had their effect."""
    raw = raw.rstrip("\r")
    if not _ANY_CONTROL.search(raw):
        return raw.rstrip()
    cells: list[str] = []
    cursor = 0
    for index, token in enumerate(_TOKEN.split(raw)):
        if index % 2 == 0:
            cells[cursor : cursor + len(token)] = token
            cursor += len(token)
        elif token == "\r":
            cursor = 0
        elif token == "\b":
            cursor = max(cursor - 1, 0)
        elif move := _MOVE.fullmatch(token):
            cursor = _move(cells, cursor, move[2], int(move[1] or 0))
    return "".join(cells).rstrip()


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

    def feed(self, data: bytes) -> list[str]:
        """The lines that `data` completes."""
        *complete, rest = self._decoder.decode(data).split("\n")
        if complete:
            complete[0] = "".join(self._pieces) + complete[0]
            self._pieces, self.tail_size = [], 0
        self._pieces.append(rest)
        self.tail_size += len(rest)
        return [draw(line) for line in complete]

    @property
    def tail(self) -> str:
        """The unfinished line, where a prompt would stand."""
        if self.tail_size > _LONGEST_TAIL:
            return "..."
        return draw(_UNFINISHED.sub("", "".join(self._pieces)))

    def restart_line(self) -> None:
        """Forget the unfinished line, but for the start of an escape sequence."""
        unfinished = _UNFINISHED.search("".join(self._pieces)[-_LONGEST_TAIL:])
        self._pieces = [unfinished[0] if unfinished else ""]
        self.tail_size = len(self._pieces[0])
