"""Tells the cut that a step's `reconnect` announces from a failure."""

from bootstrapper._driver.contract import Parting, Turn
from bootstrapper._errors import Failure, Kind
from bootstrapper._transport.contract import ConnectionLost


def is_announced(failure: Failure, turn: Turn) -> bool:
    """An appliance that moves does not hang up: it falls silent, while the step still has time."""
    if isinstance(failure, ConnectionLost):
        return turn.parting is not Parting.STAYS
    return turn.parting is Parting.MOVES and failure.kind is Kind.TIMEOUT and bool(turn.deadline.remaining)
