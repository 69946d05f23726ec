"""Tells the cut that a step's `reconnect` announces from a failure."""

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind
from bootstrapper._worker.sessions.base import Parting


def is_announced(failure: Failure, parting: Parting, deadline: Deadline) -> bool:
    """An appliance that moves does not hang up: it falls silent, while the step still has time."""
    if isinstance(failure, ConnectionLost):
        return parting is not Parting.STAYS
    return parting is Parting.MOVES and failure.kind is Kind.TIMEOUT and bool(deadline.remaining)
