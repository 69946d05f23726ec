"""The operations that a command-line driver offers, and their arguments."""

from typing import Annotated, ClassVar

from msgspec import field

from bootstrapper._shared.drivers import verbs
from bootstrapper._shared.drivers.api import TIMER_SECONDS, Operation
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.model import doc
from bootstrapper._shared.job.values import CONTROL, Pattern, reads, to_duration, to_text

_Answers = Annotated[dict[Pattern, str], doc("For each question, a regular expression, and what to answer.")]


def _to_confirm(value: object) -> float:
    word = to_text(value).strip().lower()
    if word in ("true", "yes", "on"):
        return TIMER_SECONDS
    return 0 if word in ("false", "no", "off") else to_duration(value)


Confirm = Annotated[float, reads(_to_confirm), doc("The confirm timer's time, or false for none.")]
Repeatable = Annotated[bool | None, doc("Whether it is safe to send twice.")]


class Run(Operation, frozen=True, kw_only=True):
    """Send one command, and take its reply."""

    shorthand = "command"
    can_read = True
    styles = {"command": "command"}

    command: str
    repeatable: Repeatable = field(default=None, name="idempotent")

    def can_poll(self) -> bool:
        return self.can_read and self.repeatable is None and not verbs.script_acts(self.command)

    def check(self) -> None:
        if "\n" in self.command.strip():
            raise Mistake("this operation takes one command; use a step for each, or 'config'", self.command)
        if not self.command.strip():
            raise Mistake("the command is empty", self.command)


class Dialog(Run, frozen=True, kw_only=True):
    """Send one command, and answer the questions that it asks."""

    can_read = False

    answers: _Answers = {}


class Config(Operation, frozen=True, kw_only=True):
    """Send configuration, a line at a time, and stop at the first line that is rejected."""

    shorthand = "lines"
    idempotent = True
    styles = {"lines": "command"}
    # The lines are the author's, so their numbers mean something.
    is_authored: ClassVar[bool] = True

    lines: tuple[str, ...] = ()
    answers: _Answers = {}
    accept: Annotated[tuple[Pattern, ...], doc("Messages that are not errors in this step.")] = ()
    transaction: Annotated[bool | None, doc("true insists on all or nothing; false goes without.")] = None
    pipeline: Annotated[bool | None, doc("Send lines ahead of their replies.")] = None
    confirm: Confirm | None = None

    def each_line(self) -> list[str]:
        """Blank lines are kept, so that line numbers are the author's."""
        return [line for text in self.lines for line in text.removesuffix("\n").split("\n")]

    def is_empty(self) -> bool:
        return not any(text.strip() for text in self.lines)


class Ensure(Config, frozen=True, kw_only=True):
    """Declare lines that must be there. They are withdrawn when they leave the job, and by DELETE."""

    styles = {"lines": "command", "exclusive": "command"}

    exclusive: Annotated[
        tuple[str, ...], doc("No other line may start with these words, or stand under them.")
    ] = ()
    unseen: Annotated[tuple[Pattern, ...], doc("Lines that the appliance takes, and never shows.")] = ()

    def check(self) -> None:
        if not all(words.strip() for words in self.exclusive):
            raise Mistake("'exclusive' has a blank, which would take in the whole configuration")
        if any(words.lstrip().startswith("^") or ".*" in words for words in self.exclusive):
            raise Mistake("'exclusive' takes the words that lines start with, and no regular expression")


class Difference(Config, frozen=True, kw_only=True):
    """The lines that an `ensure` sends, and reads back itself."""

    is_authored = False

    # Those that no reading shows, and that no undo can therefore take back.
    unseen: frozenset[str] = frozenset()


class _Switch(Operation, frozen=True, kw_only=True):
    shorthand = "enabled"

    enabled: bool = True

    def is_empty(self) -> bool:
        return not self.enabled


class Save(_Switch, frozen=True, kw_only=True):
    """Make the running configuration last through a reboot."""

    idempotent = True
    saves = True


class Reboot(_Switch, frozen=True, kw_only=True):
    """Restart the appliance, and wait until it has gone and is ready again."""


class SetPassword(Operation, frozen=True, kw_only=True):
    """Set a password, prove it by a fresh login, and save it."""

    shorthand = "password"
    idempotent = True
    saves = True

    password: str
    username: Annotated[str | None, doc("By default the user who is logged in.")] = None

    def check(self) -> None:
        if not self.password or CONTROL.search(self.password + (self.username or "")):
            raise Mistake("a password is one line, and not empty")
