"""Decides when a transfer's progress is reported. Each report is stored, so they come ever more rarely."""

import threading
import time
from collections.abc import Callable

from bootstrapper._shared.protocol.events import Transferred

_FIRST_SECONDS = 0.2
# With this added to each pause, a minute has 45 reports and an hour 376.
_GROWTH_SECONDS = 0.05
# A signal may take seconds in a cloud, and the transfer waits for it.
_PAUSE_FOR_EACH_SECOND = 20


class Pace:
    """All the transfers of a run share one, in a fleet too."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._reporting = threading.Lock()
        self._pause = _FIRST_SECONDS
        self._due = 0.0

    def meter(
        self, what: str, total: int | None, report: Callable[[Transferred], None]
    ) -> Callable[[int], None]:
        """For a transfer that begins now. The function takes its count of bytes."""
        began = self._clock()

        def take(count: int) -> None:
            if not self._reporting.acquire(blocking=False):
                return
            try:
                now = self._clock()
                if now >= max(self._due, began + _FIRST_SECONDS):
                    report(Transferred(what, count, total, round(now - began, 3)))
                    self._pause += _GROWTH_SECONDS
                    self._due = now + max(self._pause, (self._clock() - now) * _PAUSE_FOR_EACH_SECOND)
            finally:
                self._reporting.release()

        return take
