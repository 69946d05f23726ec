"""The operations that a command-line driver offers, and their arguments."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar

from bootstrapper._driver.spec import Driver
from bootstrapper._errors import Mistake
from bootstrapper._job.binding import Model, bind, under
from bootstrapper._job.model import Call, doc
from bootstrapper._job.templates import Scope
from bootstrapper._job.values import CONTROL, Pattern

_Answers = Annotated[dict[Pattern, str], doc("For each question, a regular expression, and what to answer.")]


@dataclass(frozen=True)
class Reply:
    text: str = ""


class Operation(Model, frozen=True, kw_only=True):
    # Sending it twice does no more than sending it once.
    idempotent: ClassVar[bool] = False
    # It can be used to look without changing anything, as `unless` does.
    can_read: ClassVar[bool] = False

    def lines_to_send(self) -> list[str]:
        return []

    def answers_to_send(self) -> dict[str, str]:
        return {}

    def is_empty(self) -> bool:
        return False


class Run(Operation, frozen=True, kw_only=True):
    """Send one command, and take its reply."""

    shorthand: ClassVar[str | None] = "command"
    can_read: ClassVar[bool] = True

    command: str

    def lines_to_send(self) -> list[str]:
        if "\n" in self.command.strip():
            raise Mistake("this operation takes one command; use a step for each, or 'config'", self.command)
        if not self.command.strip():
            raise Mistake("the command is empty", self.command)
        return [self.command.strip()]


class Dialog(Run, frozen=True, kw_only=True):
    """Send one command, and answer the questions that it asks."""

    can_read: ClassVar[bool] = False

    answers: _Answers = {}

    def answers_to_send(self) -> dict[str, str]:
        return self.answers


class Config(Operation, frozen=True, kw_only=True):
    """Send configuration, a line at a time, and stop at the first line that is rejected."""

    shorthand: ClassVar[str | None] = "lines"
    idempotent: ClassVar[bool] = True

    lines: tuple[str, ...] = ()
    answers: _Answers = {}
    accept: Annotated[tuple[Pattern, ...], doc("Messages that are not errors in this step.")] = ()

    def lines_to_send(self) -> list[str]:
        """Blank lines are kept, so that line numbers are the author's."""
        return [line.strip() for text in self.lines for line in text.removesuffix("\n").split("\n")]

    def answers_to_send(self) -> dict[str, str]:
        return self.answers

    def is_empty(self) -> bool:
        return not any(text.strip() for text in self.lines)


class Save(Operation, frozen=True, kw_only=True):
    """Make the running configuration last through a reboot."""

    shorthand: ClassVar[str | None] = "enabled"
    idempotent: ClassVar[bool] = True

    enabled: bool = True

    def is_empty(self) -> bool:
        return not self.enabled


OPERATIONS: dict[str, type[Operation]] = {"run": Run, "config": Config, "save": Save, "dialog": Dialog}


def offered_by(driver: Driver) -> dict[str, type[Operation]]:
    lacking = {"config": driver.config is None, "save": driver.save is None}
    return {name: operation for name, operation in OPERATIONS.items() if not lacking.get(name)}


def prepare(call: Call, scope: Scope, driver: Driver, transport: str) -> Operation:
    """Render a step's operation, and check all of it before any of it is sent."""
    written: Any = call.arguments
    with under(call.operation, written):
        operation = bind(scope.commands(written), offered_by(driver)[call.operation])
        unsendable = driver.unsendable_over(transport)
        _check_sendable(operation.lines_to_send(), "line", unsendable)
        _check_sendable(operation.answers_to_send().values(), "answer", unsendable)
    return operation


def _check_sendable(lines: Iterable[str], what: str, unsendable: list[re.Pattern[str]]) -> None:
    for number, line in enumerate(lines, 1):
        for pattern in (CONTROL, *unsendable):
            if found := pattern.search(line):
                raise Mistake(f"{what} {number} holds {found[0]!r}, which this appliance cannot be sent")
