"""Tells the cut that a step's `reconnect` announces from a failure."""

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind
from bootstrapper._worker.sessions.base import Disconnect


def is_announced(failure: Failure, disconnect: Disconnect, deadline: Deadline) -> bool:
    """An appliance that moves does not hang up: it falls silent, while the step still has time."""
    if isinstance(failure, ConnectionLost):
        return disconnect is not Disconnect.NONE
    return disconnect is Disconnect.NEW_ADDRESS and failure.kind is Kind.TIMEOUT and bool(deadline.remaining)
