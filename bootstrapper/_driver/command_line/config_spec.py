"""The part of a driver.yaml that says how configuration is sent, committed and read."""

from typing import Annotated, ClassVar

from msgspec import Meta

from bootstrapper._job.binding import Model
from bootstrapper._job.values import Pattern


class Command(Model, frozen=True, kw_only=True):
    shorthand: ClassVar[str | None] = "command"

    command: str
    expect: Pattern | None = None
    mode: str | None = None
    answers: dict[Pattern, str] = {}
    # Among a transaction's commands, one whose rejection does not matter.
    optional: bool = False


class Timer(Model, frozen=True, kw_only=True):
    """The transaction's commands, where a timer changes them."""

    confirm: tuple[Command, ...]
    begin: tuple[Command, ...] | None = None
    commit: tuple[Command, ...] | None = None
    by_default: bool = True


class Transaction(Model, frozen=True, kw_only=True):
    begin: tuple[Command, ...] = ()
    commit: tuple[Command, ...] = ()
    undo: tuple[Command, ...] = ()
    mode: str | None = None
    timer: Timer | None = None
    # Lines have no effect without it.
    required: bool = False
    ends_with_session: bool = False
    # False for an appliance that loses what is typed ahead.
    pipeline: bool = True
    unavailable: Pattern | None = None
    reserved: Pattern | None = None
    most_lines: Annotated[int, Meta(ge=1, le=10**9)] | None = None


class Config(Model, frozen=True, kw_only=True):
    mode: str
    # An accepted line prints nothing but one of the notices.
    silent: bool = False
    notices: tuple[Pattern, ...] = ()
    # False where lines are commands, which may do more when they are sent twice.
    idempotent: bool = True
    transaction: Transaction | None = None
    show: Command | None = None
    # Lines of `show` that differ from one time to the next.
    ignore: tuple[Pattern, ...] = ()
    # A part of a line that the appliance fills in, and that a job need not write.
    implied: Pattern | None = None
    negation: str = "no"
