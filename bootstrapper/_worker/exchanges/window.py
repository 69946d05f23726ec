"""The signals that a worker has written, on an exchange where their receipt comes later."""

import re
import time

from bootstrapper._shared.errors import Kind, Passing
from bootstrapper._shared.protocol.events import needs_receipt
from bootstrapper._shared.protocol.signals import Receipt, Signal


def read_receipt(text: str, source: str) -> tuple[int, Receipt]:
    """How many signals are stored, and the receipt for the last of them."""
    found = re.fullmatch(r"([0-9]+)( refused)?", text)
    if not found:
        raise Passing(Kind.WORKER_LOST, f"the answer from {source} is not a receipt")
    return int(found[1]), Receipt.REFUSED if found[2] else Receipt.STORED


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
