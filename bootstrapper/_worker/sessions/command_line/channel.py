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
    parser: ReplyParser
    answer: Answerer
    quiet_period: QuietPeriod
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

        def quiet_period(prompt: Prompt) -> float:
            return QUIET_SECONDS if expects_question() and prompt != self.prompt else 0

        before = None
        self._read(_ReadState(self._parser(""), answer, quiet_period, deadline, wake))
        while self.prompt != before:
            before = self.prompt
            self._type("", deadline)
            parser = self._parser("")
            self._read(_ReadState(parser, answer, quiet_period, deadline))
            self._early.reply_to_enter = {line.strip() for line in parser.lines} - {self.prompt.text}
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
        parser = self._parser(line)
        self._transcript.add(f"{self.prompt.text} {shown}")
        self._type(command, deadline, enter=not is_key(command))
        self.await_reply(parser, command, answer, deadline)
        return parser.lines

    def await_reply(self, parser: ReplyParser, command: str, answer: Answerer, deadline: Deadline) -> None:
        quiet_period = after_command(command, parser, self.prompt, self.prompts)
        self._read(
            _ReadState(parser, answer, quiet_period, deadline, may_be_early=self._may_be_early(parser))
        )
        self.echoes = self.echoes or parser.echoed

    def type_ahead(self, lines: list[str], deadline: Deadline) -> None:
        self._type(self._terminal.enter.join(lines), deadline, keep_line=not self.is_at_prompt)

    def begin_reply(self, command: str) -> ReplyParser:
        self._transcript.add(f"{self.prompt.text} {command}")
        return self._parser(command)

    def end_reply(self, parser: ReplyParser, prompt: Prompt) -> None:
        self._early.check_late_reply(parser, self.prompt)
        self._accept_prompt(parser, prompt)
        self._transcript.extend(parser.lines)

    def receive(self, parser: ReplyParser, seconds: float, deadline: Deadline) -> list[str] | None:
        """The lines that one read completes, for the caller to sort. None after a silence."""
        self._terminal.check_limits(parser, deadline)
        return self._terminal.read(min(seconds, deadline.remaining))

    def waiting_at(self, parser: ReplyParser) -> str:
        return parser.waiting_at(self._screen.tail)

    def is_echo(self, line: str, command: str) -> bool:
        """Only of one that is scrolled or masked, since a mere likeness could be a neighbour's."""
        parser = self._parser(command)
        parser.add(line)
        return parser.echoed and ("$" in line or line.endswith("*") or line.split() == command.split())

    def send_block(
        self, first: str, body: Sequence[str], answer: Answerer, deadline: Deadline
    ) -> tuple[list[str], bool]:
        """The reply, and whether `first` opened a block. If not, the body would be taken for commands."""
        parser = self._parser(first)
        state = _ReadState(parser, answer, after_command(first, parser, self.prompt, self.prompts), deadline)
        self._transcript.add(f"{self.prompt.text} {first}")
        self._type(first, deadline)
        while deadline.remaining:
            prompt = self.prompts.prompt(parser.waiting_at(self._screen.tail))
            if prompt and parser.echoed and prompt.mode != CONTINUATION:
                self._read(state)
                return parser.lines, False
            if self._is_silent(state, _OPENING_SECONDS) and (parser.echoed or not self.echoes):
                break
        self._transcript.extend([*parser.lines, *body])
        rest = BlockParser(body, self.prompts, self._errors)
        for line in body:
            self._type(line, deadline, keep_line=True)
        self._read(_ReadState(rest, answer, after_block(rest, self.prompts), deadline))
        return rest.lines, True

    def _may_be_early(self, parser: ReplyParser) -> bool:
        if not parser.command.strip() or self._is_shell or self.prompt.status is not None:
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

    def _parser(self, command: str) -> ReplyParser:
        return ReplyParser(command, self.prompts, self._errors, expects_echo=self.echoes)

    def _type(self, line: str, deadline: Deadline, *, enter: bool = True, keep_line: bool = False) -> None:
        self.is_at_prompt = False
        if not keep_line:
            self._screen.restart_line()
        self._terminal.write(line + (self._terminal.enter if enter else ""), deadline)

    def _read(self, state: _ReadState) -> None:
        parser, before = state.parser, self.prompt
        try:
            prompt = self._await_prompt(state)
            self._early.check_late_reply(parser, before)
            if state.may_be_early and CONTINUATION not in (before.mode, prompt.mode):
                prompt = self._early.last_prompt(
                    parser, before, prompt, lambda: self._await_prompt(state), state.deadline
                )
            self._accept_prompt(parser, prompt)
            self._screen.forget_erased()
            self.is_at_prompt = True
        except ConnectionLost as lost:
            lost.reason += self._terminal.quote(parser)
            lost.said = parser.lines
            self._transcript.extend(parser.lines)
            raise
        except Failure:
            self._transcript.extend(parser.lines)
            # The traceback would keep the reply, after its memory has gone to another row.
            parser.lines.clear()
            self._screen.drop_long_tail()
            raise
        self._transcript.extend(parser.lines)

    def _accept_prompt(self, parser: ReplyParser, prompt: Prompt) -> None:
        parser.drop_trailing(prompt.text)
        self._screen.meter.restart()
        self.prompt = prompt
        self.prompts.names.add(prompt.name)

    def _await_prompt(self, state: _ReadState) -> Prompt:
        while not (prompt := self._advance(state)):
            self._terminal.check_limits(state.parser, state.deadline)
        return prompt

    def _advance(self, state: _ReadState) -> Prompt | None:
        """Act on what is on the screen, or else read more. The prompt, once one is believed."""
        parser, tail = state.parser, self._screen.tail
        text = parser.waiting_at(tail)
        if (prompt := self.prompts.prompt(text)) and (silence := state.quiet_period(prompt)) is not None:
            return prompt if not silence or self._is_silent(state, silence) else None
        if (kept := self.prompts.before_pager(tail)) is not None:
            self._turn_page(kept, state)
        elif self.echoes and not (parser.echoed or parser.size):
            self._is_silent(state, state.deadline.remaining)
        elif self._is_silent(state, _SETTLE_SECONDS if text else QUIET_SECONDS / 2):
            self._handle_question(text or parser.last_line() + "\n", state)
        return None

    def _turn_page(self, kept: str, state: _ReadState) -> None:
        """Output may hold a pager's marker too, but only a pager waits at it."""
        if not self._is_silent(state, 0 if bool(kept) in self._pagers else _PAGER_SECONDS):
            return
        self._pagers.add(bool(kept))
        if kept:
            state.parser.add(kept)
        self._screen.restart_line()
        self._terminal.write(" ", state.deadline)

    def _handle_question(self, question: str, state: _ReadState) -> None:
        """Answer a known question, and fail if an unknown one stays on the screen."""
        if question.strip() and (answer := state.answer(question, state.parser.lines)):
            self._transcript.add(f"{question.strip()} {'[redacted]' if answer.secret else answer.text}")
            state.parser.answered(question, answer.text, keep=bool(first_match(self._busy, question)))
            self._type(answer.text, state.deadline)
            return
        if self.until and self.until(question.strip()):
            raise ConnectionLost("the console's session has ended")
        if state.wake and not is_question(question):
            if self._is_silent(state, _QUESTION_SECONDS if question.strip() else 0):
                self._type("", state.deadline)
            return
        seconds = state.deadline.remaining
        if is_question(question):
            seconds = _QUESTION_SECONDS
        elif may_be_question(question) and not self.slow:
            seconds = _WEAK_QUESTION_SECONDS
        if self._is_silent(state, seconds):
            self._transcript.add(question.strip())
            raise Failure(Kind.UNEXPECTED_PROMPT, f'it asked "{question.strip()}", and no answer is declared')

    def _is_silent(self, state: _ReadState, seconds: float) -> bool:
        return self._terminal.is_silent(state.parser, seconds, state.deadline)
