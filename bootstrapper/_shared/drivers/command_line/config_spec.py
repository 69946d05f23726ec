"""The part of a driver.yaml that says how configuration is sent, committed and read."""

from typing import Annotated

from msgspec import Meta

from bootstrapper._shared.drivers.configuration.rules import EnsureRules, Syntax
from bootstrapper._shared.job.binding import Model
from bootstrapper._shared.job.values import Pattern


class CommandSpec(Model, frozen=True, kw_only=True):
    shorthand = "command"

    command: str
    expect: Pattern | None = None
    mode: str | None = None
    answers: dict[Pattern, str] = {}
    # If given, any other message means that it has failed.
    notices: tuple[Pattern, ...] | None = None
    # Among a transaction's commands, one whose rejection does not matter.
    optional: bool = False


class TimerSpec(Model, frozen=True, kw_only=True):
    """The transaction's commands, where a timer changes them."""

    confirm: tuple[CommandSpec, ...]
    begin: tuple[CommandSpec, ...] | None = None
    commit: tuple[CommandSpec, ...] | None = None
    by_default: bool = True
    # Only the session that has committed can confirm. With None, the commands tell.
    same_session: bool | None = None
    # It is known to start only when the commit has ended.
    starts_after_commit: bool = False


class PendingChangesSpec(Model, frozen=True, kw_only=True):
    """How to keep a commit and an undo from taking another administrator's changes along."""

    # What `pending` or `history` prints for a change.
    change: Pattern
    # Print the uncommitted changes in a candidate that all share.
    pending: tuple[CommandSpec, ...] = ()
    # The line by which a step may drop them, if that is its first.
    discard: str | None = None
    # Print who has changed the configuration of late, where the undo goes back to a copy of it.
    history: tuple[CommandSpec, ...] = ()
    # The transaction's commands, where they can be held to one account's changes.
    commit: tuple[CommandSpec, ...] | None = None
    undo: tuple[CommandSpec, ...] | None = None


class TransactionSpec(Model, frozen=True, kw_only=True):
    begin: tuple[CommandSpec, ...] = ()
    commit: tuple[CommandSpec, ...] = ()
    undo: tuple[CommandSpec, ...] = ()
    mode: str | None = None
    # Prints the candidate from within its mode, where the `show_inside` of `config` does not.
    show_inside: str | None = None
    timer: TimerSpec | None = None
    others: PendingChangesSpec | None = None
    # Lines have no effect without it.
    required: bool = False
    ends_with_session: bool = False
    # False for an appliance that loses what is typed ahead.
    pipeline: bool = True
    unavailable: Pattern | None = None
    # By transport, a command that passes if this appliance has transactions. Other transports have none.
    offered: dict[str, CommandSpec] | None = None
    # Some lines bypass the candidate, and act at once.
    partial: bool = False
    reserved: Pattern | None = None
    most_lines: Annotated[int, Meta(ge=1, le=10**9)] | None = None


class ConfigSpec(Syntax, frozen=True, kw_only=True):
    mode: str
    # Messages that surely refuse a line; the driver's `errors` by default.
    refusals: tuple[Pattern, ...] | None = None
    # Messages that are surely harmless. Any other is decided by reading the line back.
    notices: tuple[Pattern, ...] = ()
    # Any message but the notices refuses a line.
    silent: bool = False
    # What the appliance would take otherwise in a line of configuration, though a command may hold it.
    unsendable: Pattern | None = None
    # As in a file that the appliance loads: comments are not sent, and a tab is a space.
    as_file: bool = False
    # False where lines are commands, which may do more when they are sent twice.
    idempotent: bool = True
    # The same for just these lines.
    adds_again: Pattern | None = None
    transaction: TransactionSpec | None = None
    # Lines that may be taken in silence and have no effect. Outside a transaction they are read back.
    verify: Pattern | None = None
    show: CommandSpec | None = None
    # The same from within any section, without leaving it.
    show_inside: str | None = None
    show_saved: CommandSpec | None = None
    # Prints the configuration with its secrets, where `show` masks them or leaves them out.
    backup: CommandSpec | None = None
    # Lines of `show` that differ from one time to the next.
    ignore: tuple[Pattern, ...] = ()
    # By transport, lines that change the session and not the appliance.
    session_only: dict[str, Pattern] = {}
    # A message by which the appliance says that a part of it has restarted.
    restarted: Pattern | None = None
    ensure: EnsureRules = EnsureRules()

    def transaction_over(self, transport: str) -> TransactionSpec | None:
        offered = self.transaction and self.transaction.offered
        return None if offered and transport not in offered else self.transaction
