"""The last lines that were exchanged with an appliance, kept for the run's log."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

_KEPT_CHARACTERS = 32_000
_KEPT_LINES = 2000
_LONGEST_LINE = 4000


class SessionLog:
    """It holds what was sent rather than its echo, in which a secret may be scrolled or cut."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque()
        self._size = 0
        self._dropped = 0

    @contextmanager
    def paused(self) -> Iterator[None]:
        kept = self._lines, self._size, self._dropped
        self._lines, self._size = deque(), 0
        try:
            yield
        finally:
            self._lines, self._size, self._dropped = kept

    def add(self, line: str) -> None:
        # Cutting a line could leave a piece of a secret that is too short to be recognised.
        self._lines.append(line if len(line) <= _LONGEST_LINE else f"[a line of {len(line):,} characters]")
        self._size += len(self._lines[-1]) + 1
        while self._size > _KEPT_CHARACTERS or len(self._lines) > _KEPT_LINES:
            self._size -= len(self._lines.popleft()) + 1
            self._dropped += 1

    def extend(self, lines: list[str]) -> None:
        self._dropped += max(len(lines) - _KEPT_LINES, 0)
        for line in lines[-_KEPT_LINES:]:
            self.add(line)

    def take(self) -> str:
        if self._dropped:
            self._lines.appendleft(f"[{self._dropped:,} earlier lines are not kept]")
        text = "\n".join(self._lines)
        self._lines.clear()
        self._size = self._dropped = 0
        return text
