"""The commit policy of every kind of driver: confirm timers, and the disconnect that `reconnect` expects."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import NotSent, Undone
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind
from bootstrapper._worker.sessions.base import ANSWERED, Disconnect, OperationContext, Session

# How long to wait for the reply to a line, or to a commit, that may have cut the way to the appliance.
LINE_SECONDS = 5
_COMMIT_SECONDS = 30
# The step's own time may be up, and an undo is worth a little more.
CLEANUP_SECONDS = 5
# A confirmation is not begun in the last part of the timer: one that came late would seem to work.
_TIMER_USABLE_PART = 0.8


def reply_deadline(deadline: Deadline, disconnect: Disconnect, seconds: float = LINE_SECONDS) -> Deadline:
    """An appliance that changes its address may never answer from the old one."""
    return deadline.within(seconds) if disconnect is Disconnect.NEW_ADDRESS else deadline


def is_expected_disconnect(failure: Failure, disconnect: Disconnect, deadline: Deadline) -> bool:
    """An appliance that moves does not hang up: it falls silent, while the step still has time.

    One that keeps its address must hang up, since its silence may be a commit that is stuck.
    """
    if isinstance(failure, ConnectionLost):
        return disconnect is not Disconnect.NONE
    return disconnect is Disconnect.NEW_ADDRESS and failure.kind is Kind.TIMEOUT and bool(deadline.remaining)


def wants_timer(confirm: float | None, disconnect: Disconnect, *, by_default: bool) -> bool:
    if confirm is not None:
        return bool(confirm)
    # After a restart, the fresh login would come too late, or the appliance would have undone the change.
    return by_default and disconnect is not Disconnect.SAME_ADDRESS


@dataclass
class ConfirmTimer:
    """A running timer, after which the appliance undoes a change that has not been confirmed."""

    context: OperationContext
    seconds: float
    # The same time, as a message gives it.
    duration: str

    def __post_init__(self) -> None:
        self.expiry = self.context.deadline.within(self.seconds * _TIMER_USABLE_PART)

    @cached_property
    def commit_deadline(self) -> Deadline:
        """A commit that cuts the worker off has no reply, so half of the time is left for the login."""
        return self.expiry.within(self.expiry.remaining / 2)

    def fresh_login(self) -> Session:
        try:
            return self.context.sessions.reconnect(self.expiry)
        except Failure as failure:
            raise self.left_to_expire(failure.within("after the change, a fresh login failed")) from None

    def left_to_expire(self, failure: Failure) -> Failure:
        """The failure to raise for a change that will not be confirmed."""
        self.context.effect.note = f"not confirmed, so it undoes itself within {self.duration}"
        kind = Kind.UNREACHABLE if failure.kind is Kind.TIMEOUT else failure.kind
        return Undone(kind, f"the change undoes itself within {self.duration}; {failure}")


def send_commit(
    send: Callable[[Deadline], object], context: OperationContext, timer: ConfirmTimer | None = None
) -> bool:
    """False if it has cut the connection, as the step allows. The caller undoes one that is refused."""
    deadline = timer.commit_deadline if timer else context.deadline
    try:
        send(reply_deadline(deadline, context.disconnect, _COMMIT_SECONDS))
    except Failure as failure:
        if is_expected_disconnect(failure, context.disconnect, context.deadline):
            return False
        if timer and failure.kind not in ANSWERED:
            # It is not known to have been accepted, so it must not be confirmed.
            raise timer.left_to_expire(failure) from None
        raise
    return True


def undo_deadline(context: OperationContext) -> Deadline:
    return Deadline.after(max(context.deadline.remaining, CLEANUP_SECONDS))


def as_undone(failure: Failure) -> Failure:
    """The failure to raise once nothing of the change is in force."""
    if isinstance(failure, ConnectionLost):
        return NotSent(failure.reason)
    return failure if failure.kind in ANSWERED else Undone(failure.kind, failure.reason)
