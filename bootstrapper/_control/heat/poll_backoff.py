"""Polls less often when the engine is busy.

Heat gives every resource a turn each second. If twenty jobs polled in each, they would leave the engine
no time for their own workers' signals, and so would go on polling until they timed out.
"""

import time
from collections.abc import Callable, Iterator

# For each second that a poll takes.
_REST_SECONDS = 15
_LONGEST_REST_SECONDS = 15


def paced(poll: Callable[[], bool], clock: Callable[[], float] = time.monotonic) -> Iterator[None]:
    """Gives up turns until `poll` is true."""
    before = 0.0
    while True:
        began = clock()
        if poll():
            return
        # One slow poll means only that it had work to do, such as deleting the worker.
        took = clock() - began
        due = clock() + min(min(before, took) * _REST_SECONDS, _LONGEST_REST_SECONDS)
        before = took
        yield
        while clock() < due:
            yield
