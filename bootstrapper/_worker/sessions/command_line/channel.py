"""The one dialog engine: sends a line over any transport, and reads until the appliance waits again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.command_line.spec import Spec
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind
from bootstrapper._worker.sessions.command_line.early_prompt import EarlyPrompts
from bootstrapper._worker.sessions.command_line.prompts import (
    CONTINUATION,
    Prompt,
    Prompts,
    compile_all,
    first_match,
    is_question,
    may_be_question,
)
from bootstrapper._worker.sessions.command_line.quiet_period import (
    QUIET_SECONDS,
    QuietPeriod,
    after_block,
    after_command,
    is_key,
)
from bootstrapper._worker.sessions.command_line.reply_parser import BlockParser, ReplyParser
from bootstrapper._worker.sessions.command_line.screen import Screen
from bootstrapper._worker.sessions.command_line.terminal import Terminal
from bootstrapper._worker.sessions.session_log import SessionLog
from bootstrapper._worker.transports.base import Transport

MAX_REPLY = 64 * 2**20

# Output can pause anywhere, so a question or a pager is believed only after a silence.
_SETTLE_SECONDS = 0.05
_QUESTION_SECONDS = 2.0
_WEAK_QUESTION_SECONDS = 10.0
_OPENING_SECONDS = 0.5
_PAGER_SECONDS = 0.5


@dataclass(frozen=True)
class Answer:
    text: str
    secret: bool = False


# Given a possible question and the lines before it, answers it or returns None.
# A question that stands on a finished line ends in a newline.
Answerer = Callable[[str, list[str]], Answer | None]


@dataclass(frozen=True)
class _ReadState:
    reading: ReplyParser
    answer: Answerer
    doubt: QuietPeriod
    deadline: Deadline
    # A console says nothing until Enter is pressed.
    wake: bool = False
    # Whether the prompt could be drawn before the reply.
    may_be_early: bool = False


class PromptChannel:
    def __init__(self, transport: Transport, spec: Spec, transcript: SessionLog, *, cr: bool = False) -> None:
        self._transcript = transcript
        self._screen = Screen()
        self._terminal = Terminal(transport, self._screen, "\r" if cr else "\n", MAX_REPLY)
        self.prompts = Prompts(spec)
        self._early = EarlyPrompts(self._terminal, self.prompts.logs)
        self._is_shell = spec.values.shell
        # For each pager that has been answered, whether its marker had text ahead of it.
        self._pagers: set[bool] = set()
        self._errors = compile_all((*spec.errors, *spec.busy))
        self._busy = compile_all(spec.busy)
        self.echoes: bool | None = None
        self.prompt = Prompt("", "", "")
        # Set for a step that is known to be slow, where "Copying:" and a long silence is no question.
        self.slow = False
        # On a console, tells the question that stands for a hang-up.
        self.until: Callable[[str], bool] | None = None
        self.is_at_prompt = False

    def read_login(
        self,
        answer: Answerer,
        expects_question: Callable[[], bool],
        deadline: Deadline,
        *,
        wake: bool = False,
    ) -> None:
        """Go through the banners and login questions, to a prompt that Enter brings back.

        A line of a banner may look like a prompt, but it does not come twice. While a question is
        still expected, Enter could be taken for its answer, so a silence has to come first.
        """

        def doubt(prompt: Prompt) -> float:
            return QUIET_SECONDS if expects_question() and prompt != self.prompt else 0

        before = None
        self._read(_ReadState(self._reading(""), answer, doubt, deadline, wake))
        while self.prompt != before:
            before = self.prompt
            self._type("", deadline)
            reading = self._reading("")
            self._read(_ReadState(reading, answer, doubt, deadline))
            self._early.reply_to_enter = {line.strip() for line in reading.lines} - {self.prompt.text}
        # A prompt without a name, such as one that the driver has set, is never in doubt.
        self.prompts.names = {self.prompt.name, ""}

    def end_login(self) -> None:
        self.prompts.end_login()

    def is_lost(self) -> bool:
        """Whether the appliance has hung up since its last prompt."""
        try:
            for _ in range(100):
                if (lines := self._terminal.read(0)) is None:
                    break
                self._early.unread += lines
        except ConnectionLost:
            self.is_at_prompt = False
            return True
        return False

    def send(self, command: str, answer: Answerer, deadline: Deadline) -> list[str]:
        """The reply's lines. `prompt` is then the prompt that followed them.

        A lone control character is a key, which has no echo and needs no Enter.
        """
        line = "" if is_key(command) else command
        shown = f"^{chr(ord(command) + 64)}" if is_key(command) else command
        reading = self._reading(line)
        self._transcript.add(f"{self.prompt.text} {shown}")
        self._type(command, deadline, enter=not is_key(command))
        self.await_reply(reading, command, answer, deadline)
        return reading.lines

    def await_reply(self, reading: ReplyParser, command: str, answer: Answerer, deadline: Deadline) -> None:
        doubt = after_command(command, reading, self.prompt, self.prompts)
        self._read(_ReadState(reading, answer, doubt, deadline, may_be_early=self._may_be_early(reading)))
        self.echoes = self.echoes or reading.echoed

    def type_ahead(self, lines: list[str], deadline: Deadline) -> None:
        self._type(self._terminal.enter.join(lines), deadline, keep_line=not self.is_at_prompt)

    def begin_reply(self, command: str) -> ReplyParser:
        self._transcript.add(f"{self.prompt.text} {command}")
        return self._reading(command)

    def end_reply(self, reading: ReplyParser, prompt: Prompt) -> None:
        self._early.check_late_reply(reading, self.prompt)
        self._arrive(reading, prompt)
        self._transcript.extend(reading.lines)

    def receive(self, reading: ReplyParser, seconds: float, deadline: Deadline) -> list[str] | None:
        """The lines that one read completes, for the caller to sort. None after a silence."""
        self._terminal.check_limits(reading, deadline)
        return self._terminal.read(min(seconds, deadline.remaining))

    def waiting_at(self, reading: ReplyParser) -> str:
        return reading.waiting_at(self._screen.tail)

    def is_echo(self, line: str, command: str) -> bool:
        """Only of one that is scrolled or masked, since a mere likeness could be a neighbour's."""
        reading = self._reading(command)
        reading.add(line)
        return reading.echoed and ("$" in line or line.endswith("*") or line.split() == command.split())

    def send_block(
        self, first: str, body: Sequence[str], answer: Answerer, deadline: Deadline
    ) -> tuple[list[str], bool]:
        """The reply, and whether `first` opened a block. If not, the body would be taken for commands."""
        reading = self._reading(first)
        state = _ReadState(
            reading, answer, after_command(first, reading, self.prompt, self.prompts), deadline
        )
        self._transcript.add(f"{self.prompt.text} {first}")
        self._type(first, deadline)
        while deadline.remaining:
            prompt = self.prompts.prompt(reading.waiting_at(self._screen.tail))
            if prompt and reading.echoed and prompt.mode != CONTINUATION:
                self._read(state)
                return reading.lines, False
            if self._is_silent(state, _OPENING_SECONDS) and (reading.echoed or not self.echoes):
                break
        self._transcript.extend([*reading.lines, *body])
        rest = BlockParser(body, self.prompts, self._errors)
        for line in body:
            self._type(line, deadline, keep_line=True)
        self._read(_ReadState(rest, answer, after_block(rest, self.prompts), deadline))
        return rest.lines, True

    def _may_be_early(self, reading: ReplyParser) -> bool:
        if not reading.command.strip() or self._is_shell or self.prompt.status is not None:
            return False
        # After a command that restarts the appliance, Enter could interrupt its boot.
        return self._early.seen or not self.until

    def wait_for_hang_up(self, deadline: Deadline) -> None:
        self.is_at_prompt = False
        try:
            while deadline.remaining:
                lines = self._terminal.read(deadline.remaining) or []
                if self.until and any(self.until(text.strip()) for text in (*lines, self._screen.tail)):
                    return
        except ConnectionLost:
            return
        raise Failure(Kind.TIMEOUT, "the connection was never cut, though the step waits for that")

    def close(self) -> None:
        self._terminal.transport.close()

    def _reading(self, command: str) -> ReplyParser:
        return ReplyParser(command, self.prompts, self._errors, expects_echo=self.echoes)

    def _type(self, line: str, deadline: Deadline, *, enter: bool = True, keep_line: bool = False) -> None:
        self.is_at_prompt = False
        if not keep_line:
            self._screen.restart_line()
        self._terminal.write(line + (self._terminal.enter if enter else ""), deadline)

    def _read(self, state: _ReadState) -> None:
        reading, before = state.reading, self.prompt
        try:
            prompt = self._await_prompt(state)
            self._early.check_late_reply(reading, before)
            if state.may_be_early and CONTINUATION not in (before.mode, prompt.mode):
                prompt = self._early.last_prompt(
                    reading, before, prompt, lambda: self._await_prompt(state), state.deadline
                )
            self._arrive(reading, prompt)
            self._screen.forget_erased()
            self.is_at_prompt = True
        except ConnectionLost as lost:
            lost.reason += self._terminal.quote(reading)
            lost.said = reading.lines
            self._transcript.extend(reading.lines)
            raise
        except Failure:
            self._transcript.extend(reading.lines)
            # The traceback would keep the reply, after its memory has gone to another row.
            reading.lines.clear()
            self._screen.drop_long_tail()
            raise
        self._transcript.extend(reading.lines)

    def _arrive(self, reading: ReplyParser, prompt: Prompt) -> None:
        reading.drop_trailing(prompt.text)
        self._screen.meter.restart()
        self.prompt = prompt
        self.prompts.names.add(prompt.name)

    def _await_prompt(self, state: _ReadState) -> Prompt:
        while not (prompt := self._advance(state)):
            self._terminal.check_limits(state.reading, state.deadline)
        return prompt

    def _advance(self, state: _ReadState) -> Prompt | None:
        """Act on what is on the screen, or else read more. The prompt, once one is believed."""
        reading, tail = state.reading, self._screen.tail
        text = reading.waiting_at(tail)
        if (prompt := self.prompts.prompt(text)) and (silence := state.doubt(prompt)) is not None:
            return prompt if not silence or self._is_silent(state, silence) else None
        if (kept := self.prompts.before_pager(tail)) is not None:
            self._turn_page(kept, state)
        elif self.echoes and not (reading.echoed or reading.size):
            self._is_silent(state, state.deadline.remaining)
        elif self._is_silent(state, _SETTLE_SECONDS if text else QUIET_SECONDS / 2):
            self._handle_question(text or reading.last_line() + "\n", state)
        return None

    def _turn_page(self, kept: str, state: _ReadState) -> None:
        """Output may hold a pager's marker too, but only a pager waits at it."""
        if not self._is_silent(state, 0 if bool(kept) in self._pagers else _PAGER_SECONDS):
            return
        self._pagers.add(bool(kept))
        if kept:
            state.reading.add(kept)
        self._screen.restart_line()
        self._terminal.write(" ", state.deadline)

    def _handle_question(self, question: str, state: _ReadState) -> None:
        """Answer a known question, and fail if an unknown one stays on the screen."""
        if question.strip() and (answer := state.answer(question, state.reading.lines)):
            self._transcript.add(f"{question.strip()} {'[redacted]' if answer.secret else answer.text}")
            state.reading.answered(question, answer.text, keep=bool(first_match(self._busy, question)))
            self._type(answer.text, state.deadline)
            return
        if self.until and self.until(question.strip()):
            raise ConnectionLost("the console's session has ended")
        if state.wake and not is_question(question):
            if self._is_silent(state, _QUESTION_SECONDS if question.strip() else 0):
                self._type("", state.deadline)
            return
        patience = state.deadline.remaining
        if is_question(question):
            patience = _QUESTION_SECONDS
        elif may_be_question(question) and not self.slow:
            patience = _WEAK_QUESTION_SECONDS
        if self._is_silent(state, patience):
            self._transcript.add(question.strip())
            raise Failure(Kind.UNEXPECTED_PROMPT, f'it asked "{question.strip()}", and no answer is declared')

    def _is_silent(self, state: _ReadState, seconds: float) -> bool:
        return self._terminal.is_silent(state.reading, seconds, state.deadline)
