"""Waits on one descriptor. `select.select` refuses those above 1,023, which a large fleet has."""

from selectors import EVENT_READ, PollSelector
from typing import Any


def ready(file: Any, seconds: float, events: int = EVENT_READ) -> int:
    """Those of `events` that have come, or 0 if the time passes first."""
    with PollSelector() as selector:
        selector.register(file, events)
        return sum(found for _, found in selector.select(seconds))
