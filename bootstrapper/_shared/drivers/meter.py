"""Counts what a reply costs in memory as it arrives, so that the worker can keep to its budget."""

from collections.abc import Callable
from contextvars import ContextVar

# Told how many bytes the reply in hand needs. Returns once they may be used, or raises a Failure.
RESERVE: ContextVar[Callable[[int], None]] = ContextVar("hold", default=lambda size: None)

# A str's own header, and its place in a list.
_LINE_BYTES = 72


class Meter:
    """Counts one reply, which is kept `copies` times as a whole, and with `lines` also as a list of them."""

    def __init__(self, copies: int = 1, *, lines: bool = True) -> None:
        self._hold = RESERVE.get()
        self._copies = copies
        self._lines = lines
        self.restart()

    def restart(self) -> None:
        """Begin to count another reply."""
        self._characters = self._bytes = 0
        self._width = 1

    def add(self, data: bytes) -> None:
        """Call it before `data` is kept. It may wait, and the row's time stands still while it does."""
        characters, width = len(data), 1
        if not data.isascii():
            text = data.decode(errors="replace")
            characters = len(text)
            width = 2 if max(text) <= "\uffff" else 4
        self._characters += characters
        # Every character of a str takes as much room as its widest.
        self._width = max(self._width, width)
        size = max(len(data), characters * width)
        if self._lines:
            size += data.count(b"\n") * _LINE_BYTES
        self.add_bytes(size)

    def add_bytes(self, size: int) -> None:
        """Count what else is made of the reply."""
        self._bytes += size
        self._hold(self._bytes + self._characters * self._width * self._copies)
