"""A row's own time, which stands still while the row waits for another."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class RowClock:
    def __init__(self) -> None:
        # A library's thread may wait on the row's behalf.
        self._lock = threading.Lock()
        self._waits = 0
        self._stopped_at = self._behind = 0.0

    def monotonic(self) -> float:
        with self._lock:
            return (self._stopped_at if self._waits else time.monotonic()) - self._behind

    def sleep(self, seconds: float, /) -> None:
        time.sleep(seconds)

    @contextmanager
    def stopped(self) -> Iterator[None]:
        with self._lock:
            if not self._waits:
                self._stopped_at = time.monotonic()
            self._waits += 1
        try:
            yield
        finally:
            with self._lock:
                self._waits -= 1
                if not self._waits:
                    self._behind += time.monotonic() - self._stopped_at
