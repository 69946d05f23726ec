"""What the session of every kind of driver is asked, and what it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Protocol

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Operation, Reply
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind
from bootstrapper._worker.sessions.link import LoginAttempt

# After these the appliance has answered, so the outcome is known and the session usable.
ANSWERED = (Kind.REJECTED, Kind.BUSY)
# The note of a step whose pipeline, which nobody had asked for, has failed.
SENT_AGAIN = "undone once, and sent again a line at a time, since the appliance asks questions"


class GaveUp(ConnectionLost):
    """The appliance's front end has stopped waiting for a change, which may go on behind it."""


class Disconnect(Enum):
    NONE = auto()
    # The step cuts the connection, and the appliance comes back at the same address.
    SAME_ADDRESS = auto()
    NEW_ADDRESS = auto()


class TaskWait(Enum):
    """Who waits for a task that the operation begins."""

    # The driver.py that calls it, or a later step that polls what this one captures.
    BY_JOB = auto()
    # The session, where it can. A later step polls something too.
    IF_POSSIBLE = auto()
    ALWAYS = auto()


@dataclass
class Effect:
    """What an operation has done so far. The session fills it in, and it is reported on failure too."""

    note: str = ""
    # The lines that are in force, of an operation that has not ended well.
    applied: list[str] = field(default_factory=list)
    # It made a change that a reboot would lose.
    unsaved: bool = False
    # Of an operation that has cut the connection, the part that can be sent again without a cut.
    repeatable: Operation | None = None
    saved: bool = False
    rebooted: bool = False


class SessionProvider(Protocol):
    """The worker's means of logging in to one appliance."""

    def session(self, deadline: Deadline) -> "Session":
        """The present session, or else a new one."""

    def reconnect(self, deadline: Deadline, *, moved: bool = True) -> "Session":
        """Hang up and log in again; with `moved`, at the address that the step's `reconnect` names."""

    def try_login(self, deadline: Deadline) -> None:
        """Log in and out a second time, while the present session stays open."""

    def hang_up(self) -> None: ...

    def prove(self, username: str | None, password: str, deadline: Deadline) -> None:
        """Log in with a password that has just been set. Later logins of that user try it first."""


@dataclass(frozen=True)
class OperationContext:
    """What the step gives a session along with an operation: its deadline, its options, and a new login."""

    deadline: Deadline
    sessions: SessionProvider
    effect: Effect = field(default_factory=Effect)
    # Tells the step from others, and is the same when it is repeated.
    step: str = ""
    # The step has a timeout of its own, so a long silence is expected.
    slow: bool = False
    disconnect: Disconnect = Disconnect.NONE
    # The step reads `reply.status`, so no status is a rejection.
    judges_status: bool = False
    task_wait: TaskWait = TaskWait.BY_JOB
    # Whether a reply shows what the step's `until` waits for.
    until: Callable[[Reply], bool] | None = None
    # The step was cut off before, so a part of it may be on the appliance.
    is_resumed: bool = False
    # For `ensure`: the name of the change, which a later run knows too.
    change: str = ""
    # Given an upload's path, what is being done and to how many bytes, it returns what takes the count.
    progress: Callable[[str, str, int | None], Callable[[int], None]] | None = None


class Session:
    """A logged-in connection to an appliance that is ready.

    After a Failure whose kind is not among ANSWERED, the worker closes it.
    """

    # A restart would lose its changes, until a save makes them all last.
    needs_save = False
    # The appliance has parts that restart by themselves. A session may never see one that was down at first.
    has_parts = False

    def __init__(self, link: LoginAttempt) -> None:
        self.link = link

    def perform(self, operation: Operation, context: OperationContext) -> Reply:
        """With `context.disconnect`, return once the appliance has gone; the worker then logs in again."""
        raise NotImplementedError

    def preview(self, operation: Operation, context: OperationContext) -> list[str] | None:
        """What `operation` would change, as lines that start with + or -. None if that cannot be told."""
        return None

    def net_change(self) -> bool | None:
        """Whether the operations that were previewed would, taken together, change its snapshot."""
        return True

    def holds(self, sent: Sequence[Operation], context: OperationContext) -> list[bool | None] | None:
        """For each, whether the appliance has what the later ones have left of it, or None if in doubt.

        With None for the whole, each one's preview has to tell.
        """
        return None

    def check_saved(self, sent: Sequence[Operation], context: OperationContext) -> None:
        """After a save: fail if the saved configuration can be read, and lacks any of these."""

    def may_leave_half(self, operation: Operation) -> bool:
        """Whether a part of it stays in force if it is cut off."""
        return False

    def left_by(
        self, operation: Operation, applied: list[str] | None, before: str | None
    ) -> list[str] | None:
        """Of the `applied` lines, or else of all, those that the snapshot `before` lacks, as a Leftover's."""
        return None if applied else []

    def still_has(
        self, left: list[str], asked: Sequence[Operation], context: OperationContext, *, is_sent: bool
    ) -> list[str] | None:
        """What is in force of a Leftover, and not among what is `asked`. None if it cannot tell."""
        return None

    def snapshot(self, context: OperationContext) -> str | None:
        """Text that differs exactly when the configuration does. None if the driver has no such thing."""
        return None

    def back_up(self, context: OperationContext) -> str:
        """The whole configuration, as the appliance prints it. None of it may reach the session's log."""
        raise Failure(Kind.INCOMPATIBLE, "its driver cannot read a whole configuration")

    def close(self) -> None:
        """It must not fail, or wait long for an appliance that has gone."""
