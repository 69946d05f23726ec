"""Growing pauses before another try. The loop has other members to serve, so it cannot sleep through them."""

import math
import time

_FIRST_SECONDS = 5
_LONGEST_SECONDS = 300


class Backoff:
    def __init__(self, *, for_ever: bool) -> None:
        self._for_ever = for_ever
        self._pauses: dict[str, tuple[float, float]] = {}

    def add(self, key: str, longest: float = _LONGEST_SECONDS) -> float:
        """Returns when the pause ends."""
        seconds = min(2 * self._pauses[key][0], longest) if key in self._pauses else _FIRST_SECONDS
        end = math.inf if self._for_ever else time.monotonic() + seconds
        self._pauses[key] = seconds, end
        return end

    def is_waiting(self, key: str) -> bool:
        return key in self._pauses and time.monotonic() < self._pauses[key][1]

    def keep_only(self, keys: set[str]) -> None:
        self._pauses = {key: pause for key, pause in self._pauses.items() if key in keys}
