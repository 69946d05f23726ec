"""The signals that a worker has written, on an exchange where their receipt comes later."""

import time

from bootstrapper._shared.protocol.events import needs_receipt
from bootstrapper._shared.protocol.signals import Signal


class Window(dict[int, str]):
    """The text of each signal that is not known to be stored, by its number."""

    def __init__(self, room: int) -> None:
        """With `room` characters in it, the worker waits for a receipt before it goes on."""
        self._room = room
        self.written_at = 0.0

    def acknowledge(self, count: int) -> None:
        for number in [number for number in self if number <= count]:
            del self[number]

    def is_older_than(self, seconds: float) -> bool:
        return time.monotonic() >= self.written_at + seconds

    def lets_pass(self, signal: Signal) -> bool:
        return not needs_receipt(signal.event) and sum(map(len, self.values())) < self._room
