"""A logged-in command line: moves between modes, performs operations, and checks every reply."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from bootstrapper._deadline import Deadline
from bootstrapper._driver import operations
from bootstrapper._driver.dialog import Answer, Answerer, Dialog
from bootstrapper._driver.login import enable_answer
from bootstrapper._driver.operations import Operation, Reply
from bootstrapper._driver.prompts import compile_all, first_match
from bootstrapper._driver.reading import last_words
from bootstrapper._driver.spec import Command, Driver
from bootstrapper._errors import Failure, Kind, Passing
from bootstrapper._job.target import Target
from bootstrapper._transport.contract import ConnectionLost

# How long to wait for the reply to a line that moves the appliance to another address.
_PARTING_SECONDS = 5


class Session:
    def __init__(self, dialog: Dialog, driver: Driver, target: Target) -> None:
        self._dialog = dialog
        self._driver = driver
        self._target = target
        self._errors = compile_all(driver.errors)
        self._busy = compile_all(driver.busy)

    def settle(self, deadline: Deadline) -> None:
        """Make a new session ready for work. Raises Passing while the appliance is still booting."""
        self._enter(self._driver.mode, deadline)
        for line in self._driver.setup:
            # An appliance may refuse to turn its pager off, and is still usable.
            self._dialog.send(line, self._answerer({}), deadline)
        if self._driver.ready:
            try:
                self._command(self._driver.ready, deadline)
            except Failure as failure:
                if failure.kind not in (Kind.REJECTED, Kind.BUSY):
                    raise
                raise Passing(Kind.UNREACHABLE, f"it is not ready: {failure.reason}") from None

    def perform(self, operation: Operation, deadline: Deadline, *, patient: bool = False) -> Reply:
        self._dialog.patient = patient
        if isinstance(operation, operations.Save) and self._driver.save:
            self._enter(self._driver.mode, deadline)
            return Reply("\n".join(self._command(self._driver.save, deadline)))
        said = [line for reply in self._lines(operation, deadline, deadline) for line in reply]
        self._enter(self._driver.mode, deadline)
        return Reply("\n".join(said))

    def perform_and_part(self, operation: Operation, deadline: Deadline, *, moving: bool) -> Reply:
        """Perform an operation whose last line cuts the connection, and wait until it has."""
        self._dialog.patient = True
        remaining = sum(map(bool, operation.lines_to_send()))
        if not remaining:
            return self.perform(operation, deadline, patient=True)
        # A connection that is lost before the line is sent must not pass for the line's effect.
        self._dialog.send("", self._answerer({}), deadline)
        self._enter(self._mode_for(operation), deadline)
        said: list[str] = []
        try:
            for reply in self._lines(operation, deadline, None if moving else deadline):
                said += reply
                remaining -= 1
        except ConnectionLost as lost:
            if remaining > 1:
                raise
            said += self._checked("the last line", lost.said)
        except Failure as failure:
            if not (moving and remaining == 1 and failure.kind is Kind.TIMEOUT and deadline.remaining):
                raise
        else:
            if not moving:
                self._dialog.wait_for_hang_up(deadline)
        return Reply("\n".join(said))

    def close(self) -> None:
        self._dialog.close()

    def _lines(
        self, operation: Operation, deadline: Deadline, last_deadline: Deadline | None
    ) -> Iterator[list[str]]:
        config = self._driver.config if isinstance(operation, operations.Config) else None
        accepted = compile_all(operation.accept) if isinstance(operation, operations.Config) else []
        quiet = compile_all(config.notices) if config and config.silent else None
        numbered = [(number, line) for number, line in enumerate(operation.lines_to_send(), 1) if line]
        for number, line in numbered:
            # Checked for each line, because the one before may have been `end`.
            self._enter(self._mode_for(operation), deadline)
            limit = (
                deadline if number != numbered[-1][0] else last_deadline or deadline.within(_PARTING_SECONDS)
            )
            what = f"line {number} {_quoted(line)}" if config else _quoted(line)
            with _about(what):
                reply = self._dialog.send(line, self._answerer(operation.answers_to_send()), limit)
            heard = [text for text in reply if text.strip() and not first_match(accepted, text)]
            self._checked(what, heard)
            if quiet is not None and (odd := [text for text in heard if not first_match(quiet, text)]):
                raise _rejected(Kind.REJECTED, what, odd)
            yield reply

    def _mode_for(self, operation: Operation) -> str:
        config = self._driver.config
        return config.mode if config and isinstance(operation, operations.Config) else self._driver.mode

    def _command(self, command: Command, deadline: Deadline) -> list[str]:
        what = _quoted(command.command)
        with _about(what):
            reply = self._dialog.send(command.command, self._answerer({}), deadline)
        self._checked(what, reply)
        if command.expect and not re.search(command.expect, "\n".join(reply), re.MULTILINE):
            raise Failure(Kind.REJECTED, f'{what} did not succeed: "{last_words(reply)}"')
        return reply

    def _checked(self, what: str, reply: list[str]) -> list[str]:
        for kind, markers in ((Kind.BUSY, self._busy), (Kind.REJECTED, self._errors)):
            for index, line in enumerate(reply):
                if first_match(markers, line):
                    raise _rejected(kind, what, reply[index:])
        return reply

    def _enter(self, goal: str, deadline: Deadline) -> None:
        if self._dialog.prompt.mode == goal:
            return
        path = self._driver.path_to(goal)
        for _ in range(2 * len(self._driver.modes)):
            here = self._dialog.prompt.mode
            if here == goal:
                return
            modes = self._driver.modes
            line = modes[path[path.index(here) + 1]].enter if here in path else modes[here].leave or "exit"
            what = _quoted(line or "")
            with _about(what):
                reply = self._dialog.send(line or "", self._answerer({}, enabling=True), deadline)
            if self._dialog.prompt.mode == here:
                self._checked(what, reply)
                raise Failure(Kind.REJECTED, f'{what} did not leave mode {here}: "{last_words(reply)}"')
        raise Failure(Kind.UNEXPECTED_PROMPT, f"the driver's commands do not lead to mode {goal}")

    def _answerer(self, declared: Mapping[str, str], *, enabling: bool = False) -> Answerer:
        asked: Counter[str] = Counter()

        def answer(question: str, said: list[str]) -> Answer | None:
            if enabling and re.search(r"(?i)password ?:\Z", question):
                asked[question] += 1
                return enable_answer(self._target, again=asked[question] > 1)
            for pattern, text in (*declared.items(), *self._driver.questions.items()):
                if re.search(pattern, question):
                    asked[question] += 1
                    if asked[question] > 1:
                        reason = f'it asked "{question.strip()}" again, after "{last_words(said)}"'
                        raise Failure(Kind.UNEXPECTED_PROMPT, reason)
                    return Answer(text)
            return None

        return answer


@contextmanager
def _about(what: str) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        failure.within(f"after {what}")
        raise


def _quoted(line: str) -> str:
    return f"`{line}`"


def _rejected(kind: Kind, what: str, words: list[str]) -> Failure:
    said = " ".join([line.strip() for line in words[:8] if line.strip()][:4])
    return Failure(kind, f'{what} was {"rejected" if kind is Kind.REJECTED else "put off"}: "{said}"')
