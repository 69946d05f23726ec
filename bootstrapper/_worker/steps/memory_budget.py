"""The one memory budget for the replies of all of a fleet's rows.

An endless reply looks like a large one until it reaches the limit, so none is failed for its neighbours'
sake. A small reply never waits, medium ones share a pool, and large ones are read one at a time.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.steps.capacity import return_memory
from bootstrapper._worker.steps.row_clock import RowClock

_SMALL_BYTES = 2**19


def require_room(size: int, room: int, advice: str = "give the worker more") -> None:
    if size > room:
        reason = f"the reply is too long, or endless: it needs over {room >> 20} MiB of memory; {advice}"
        raise Failure(Kind.OUTCOME_UNKNOWN, reason)


class MemoryBudget:
    def __init__(self, size: int) -> None:
        self._pool = size // 5
        self._medium = self._pool // 6
        self._largest = size - self._pool
        self._changed = threading.Condition()
        # What each running row has of the pool, by its number.
        self._pooled: dict[int, int] = {}
        # The row that is reading a large reply.
        self._reader: int | None = None

    @contextmanager
    def share(self, row: int, clock: RowClock) -> Iterator[Callable[[int], None]]:
        """Gives the function by which the row says how many bytes of a reply it holds, for `RESERVE`."""
        with self._changed:
            self._pooled[row] = 0
        try:
            yield lambda size: self._hold(row, size, clock)
        finally:
            with self._changed:
                self._try_to_hold(row, 0)
                del self._pooled[row]
                self._changed.notify_all()

    def _hold(self, row: int, size: int, clock: RowClock) -> None:
        require_room(size, self._largest, "a run without --each has more")
        with self._changed:
            if not self._try_to_hold(row, size):
                with clock.stopped():
                    self._changed.wait_for(lambda: self._try_to_hold(row, size))

    def _try_to_hold(self, row: int, size: int) -> bool:
        if row not in self._pooled:  # A library's thread has outlived its row.
            raise Failure(Kind.CANCELLED, "the row has ended")
        had, reader = self._pooled[row], self._reader
        wanted = max(size - _SMALL_BYTES, 0)
        free = self._pool - sum(self._pooled.values())
        if wanted <= had or wanted <= min(self._medium, had + free):
            self._pooled[row] = wanted
            if reader == row:
                return_memory()
                self._reader = None
        elif reader in (None, row):
            self._pooled[row], self._reader = 0, row
        else:
            return False
        if self._pooled[row] < had or self._reader != reader:
            self._changed.notify_all()
        return True
