"""What the parts of one replay share."""

import re
from dataclasses import dataclass, field
from typing import NoReturn

from bootstrapper._kit.delivery import Delivery
from bootstrapper._kit.placeholders import TRANSACTION, TRANSACTION_NAME, Placeholders
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.redaction.redactor import MASK


class ReplayMismatch(BaseException):
    """Ends a run that has left its transcript. No driver's `except Exception` may stop it."""


class VirtualClock:
    def __init__(self) -> None:
        self._now = 0.0

    def monotonic(self) -> float:
        return self._now

    def sleep(self, seconds: float, /) -> None:
        # A loop that polls without waiting must reach its deadline too.
        self._now += max(seconds, 0.001)


@dataclass
class ReplayState:
    placeholders: Placeholders
    delivery: Delivery
    clock: VirtualClock = field(default_factory=VirtualClock)
    # Set to find out what the worker sends where a recording has a mask.
    is_learning: bool = False
    # The first mismatch; the worker may still say goodbye after it.
    first_mismatch: Mistake | None = None

    def mismatch(self, reason: str, at: object) -> NoReturn:
        self.first_mismatch = self.first_mismatch or Mistake(reason, at)
        raise ReplayMismatch

    def expected(self, written: str, sent: bytes) -> bytes:
        """`written`, with the name of the transaction that `sent` has."""
        if TRANSACTION in written and (found := TRANSACTION_NAME.search(sent)):
            self.placeholders.transaction = found[0]
        return self.placeholders.filled(written)

    def is_wildcard(self, written: str | None) -> bool:
        """While it learns, an entry with a mask matches whatever the worker sends."""
        return self.is_learning and MASK in (written or "")

    def compare(self, what: str, written: str | None, actual: object) -> None:
        """End the replay if the two differ. What the transcript leaves out may be anything."""
        sent = actual if isinstance(actual, bytes) else str(actual).encode()
        if written is not None and not self.is_wildcard(written) and self.expected(written, sent) != sent:
            self.mismatch(f"{what} is {self.shown(sent)}, but the transcript has {str(written)!r}", written)

    def shown(self, data: bytes) -> str:
        return repr(re.sub(r"(?s)(.{300}).+", r"\1...", self.placeholders.marked(data)))
