"""The one dialog engine: sends a line over any transport, and reads until the appliance waits again."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bootstrapper._deadline import Deadline
from bootstrapper._driver.command_line.prompts import (
    CONTINUATION,
    Prompt,
    Prompts,
    compile_all,
    first_match,
    is_question,
    may_be_question,
)
from bootstrapper._driver.command_line.reading import BlockReading, Reading, last_words
from bootstrapper._driver.command_line.screen import Screen
from bootstrapper._driver.command_line.spec import Spec
from bootstrapper._driver.transcript import Transcript
from bootstrapper._errors import Failure, Kind
from bootstrapper._transport.contract import ConnectionLost, Transport

MAX_REPLY = 64 * 2**20

# Output can pause anywhere, so text that only looks like the end of it is believed after a silence.
_SETTLE_SECONDS = 0.05
_DOUBT_SECONDS = 1.0
_QUESTION_SECONDS = 2.0
_WEAK_QUESTION_SECONDS = 10.0
_OPENING_SECONDS = 0.5


@dataclass(frozen=True)
class Answer:
    text: str
    secret: bool = False


# Given a possible question and the lines before it, answers it or returns None.
# A question that stands on a finished line ends in a newline.
Answerer = Callable[[str, list[str]], Answer | None]


@dataclass(frozen=True)
class _Turn:
    reading: Reading
    answer: Answerer
    # The silence that must follow a prompt before it is believed; None if it cannot be yet.
    doubt: Callable[[Prompt], float | None]
    deadline: Deadline
    # A console says nothing until Enter is pressed.
    wake: bool = False


def _is_key(command: str) -> bool:
    return len(command) == 1 and command < " "


class Dialog:
    def __init__(self, transport: Transport, spec: Spec, transcript: Transcript, *, cr: bool = False) -> None:
        self._enter_key = b"\r" if cr else b"\n"
        self._transport = transport
        self._transcript = transcript
        self._screen = Screen()
        self.prompts = Prompts(spec)
        self._errors = compile_all((*spec.errors, *spec.busy))
        self._names: set[str] = set()
        self._busy = compile_all(spec.busy)
        self.echoes: bool | None = None
        self.prompt = Prompt("", "", "")
        # Set for a step that is known to be slow, where "Copying:" and a long silence is no question.
        self.patient = False
        # On a console, tells the question that stands for a hang-up.
        self.until: Callable[[str], bool] | None = None
        self.is_at_prompt = False

    def greet(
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
            return _DOUBT_SECONDS if expects_question() and prompt != self.prompt else 0

        before = None
        self._read(_Turn(self._reading(""), answer, doubt, deadline, wake))
        while self.prompt != before:
            before = self.prompt
            self._type("", deadline)
            self._read(_Turn(self._reading(""), answer, doubt, deadline))
        # A prompt without a name, such as one that the driver has set, is never in doubt.
        self._names = {self.prompt.name, ""}

    def end_login(self) -> None:
        self.prompts.end_login()

    def is_lost(self) -> bool:
        """Whether the appliance has hung up since its last prompt."""
        try:
            for _ in range(100):
                if not (data := self._transport.read(0)):
                    break
                self._screen.feed(data)
        except ConnectionLost:
            self.is_at_prompt = False
            return True
        return False

    def send(self, command: str, answer: Answerer, deadline: Deadline) -> list[str]:
        """The reply's lines. `prompt` is then the prompt that followed them.

        A lone control character is a key, which has no echo and needs no Enter.
        """
        is_key = _is_key(command)
        reading = self._reading("" if is_key else command)
        self._transcript.add(f"{self.prompt.text} {f'^{chr(ord(command) + 64)}' if is_key else command}")
        self._type(command, deadline, enter=not is_key)
        self.await_reply(reading, command, answer, deadline)
        return reading.lines

    def await_reply(self, reading: Reading, command: str, answer: Answerer, deadline: Deadline) -> None:
        self._read(_Turn(reading, answer, self._doubt(reading, command), deadline))
        self.echoes = self.echoes or reading.echoed

    def type_ahead(self, lines: list[str], deadline: Deadline) -> None:
        self._type(self._enter_key.decode().join(lines), deadline, keep_line=not self.is_at_prompt)

    def begin_reply(self, command: str) -> Reading:
        self._transcript.add(f"{self.prompt.text} {command}")
        return self._reading(command)

    def end_reply(self, reading: Reading, prompt: Prompt) -> None:
        reading.drop_trailing(prompt.text)
        self._transcript.extend(reading.lines)
        self.prompt = prompt
        self._names.add(prompt.name)

    def receive(self, reading: Reading, seconds: float, deadline: Deadline) -> list[str] | None:
        """The lines that one read completes, for the caller to sort. None after a silence."""
        self._check_limits(reading, deadline)
        data = self._transport.read(min(seconds, deadline.remaining))
        return self._screen.feed(data) if data else None

    def waiting_at(self, reading: Reading) -> str:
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
        turn = _Turn(reading, answer, self._doubt(reading, first), deadline)
        self._transcript.add(f"{self.prompt.text} {first}")
        self._type(first, deadline)
        while deadline.remaining:
            prompt = self.prompts.prompt(reading.waiting_at(self._screen.tail))
            if prompt and reading.echoed and prompt.mode != CONTINUATION:
                self._read(turn)
                return reading.lines, False
            if self._is_silent(turn, _OPENING_SECONDS) and (reading.echoed or not self.echoes):
                break
        self._transcript.extend([*reading.lines, *body])
        rest = BlockReading(body, self.prompts, self._errors)

        def doubt(prompt: Prompt) -> float | None:
            if prompt.mode == CONTINUATION:
                return None
            return 0 if rest.is_all_echoed and prompt.name in self._names else _DOUBT_SECONDS

        for line in body:
            self._type(line, deadline, keep_line=True)
        self._read(_Turn(rest, answer, doubt, deadline))
        return rest.lines, True

    def _doubt(self, reading: Reading, command: str) -> Callable[[Prompt], float | None]:
        def doubt(prompt: Prompt) -> float | None:
            # Before the echo, it is a prompt left over from earlier, unless the appliance has no echo.
            if not reading.echoed and self.echoes is None:
                return _DOUBT_SECONDS
            if not reading.echoed and self.echoes:
                return 3 * _DOUBT_SECONDS if reading.size else None
            if prompt.mode == CONTINUATION and any(line.strip() for line in reading.lines):
                return _DOUBT_SECONDS
            if _is_key(command) and prompt == self.prompt:  # It may redraw the prompt before it acts.
                return _DOUBT_SECONDS
            named = prompt.name in (word.strip("\"'") for word in command.split()[1:])
            return 0 if named or prompt.name in self._names else _DOUBT_SECONDS

        return doubt

    def wait_for_hang_up(self, deadline: Deadline) -> None:
        self.is_at_prompt = False
        try:
            while deadline.remaining:
                lines = self._screen.feed(self._transport.read(deadline.remaining))
                if self.until and any(self.until(text.strip()) for text in (*lines, self._screen.tail)):
                    return
        except ConnectionLost:
            return
        raise Failure(Kind.TIMEOUT, "the connection was never cut, though the step waits for that")

    def close(self) -> None:
        self._transport.close()

    def _reading(self, command: str) -> Reading:
        return Reading(command, self.prompts, self._errors)

    def _type(self, line: str, deadline: Deadline, *, enter: bool = True, keep_line: bool = False) -> None:
        self.is_at_prompt = False
        if not keep_line:
            self._screen.restart_line()
        self._transport.write(line.encode() + (self._enter_key if enter else b""), deadline)

    def _read(self, turn: _Turn) -> None:
        reading = turn.reading
        try:
            while not self._advance(turn):
                self._check_limits(reading, turn.deadline)
        except ConnectionLost as lost:
            lost.reason += self._quote(reading)
            lost.said = reading.lines
            raise
        finally:
            self._transcript.extend(reading.lines)

    def _check_limits(self, reading: Reading, deadline: Deadline) -> None:
        if reading.size + self._screen.tail_size > MAX_REPLY:
            raise Failure(Kind.OUTCOME_UNKNOWN, f"the reply is longer than {MAX_REPLY >> 20} MiB")
        if not deadline.remaining:
            raise Failure(Kind.TIMEOUT, "no prompt came in time" + self._quote(reading))

    def _quote(self, reading: Reading) -> str:
        words = last_words([*reading.lines[-20:], self._screen.tail]) if reading.echoed else ""
        return f'; it last said "{words}"' if words else ""

    def _advance(self, turn: _Turn) -> bool:
        """Act on what is on the screen, or else read more. True once a prompt has ended the reply."""
        reading, tail = turn.reading, self._screen.tail
        text = reading.waiting_at(tail)
        if (prompt := self.prompts.prompt(text)) and (silence := turn.doubt(prompt)) is not None:
            if silence and not self._is_silent(turn, silence):
                return False
            reading.drop_trailing(prompt.text)
            self.prompt, self.is_at_prompt = prompt, True
            self._names.add(prompt.name)
            return True
        if (kept := self.prompts.before_pager(tail)) is not None:
            if kept:
                reading.add(kept)
            self._screen.restart_line()
            self._transport.write(b" ", turn.deadline)
        elif self.echoes and not (reading.echoed or reading.size):
            self._is_silent(turn, turn.deadline.remaining)
        elif self._is_silent(turn, _SETTLE_SECONDS if text else _DOUBT_SECONDS / 2):
            self._face(text or reading.last_line() + "\n", turn)
        return False

    def _face(self, question: str, turn: _Turn) -> None:
        """Answer a known question, and fail if an unknown one stays on the screen."""
        if question.strip() and (answer := turn.answer(question, turn.reading.lines)):
            self._transcript.add(f"{question.strip()} {'[redacted]' if answer.secret else answer.text}")
            turn.reading.answered(question, answer.text, keep=bool(first_match(self._busy, question)))
            self._type(answer.text, turn.deadline)
            return
        if self.until and self.until(question.strip()):
            raise ConnectionLost("the console's session has ended")
        if turn.wake and not is_question(question):
            if self._is_silent(turn, _QUESTION_SECONDS if question.strip() else 0):
                self._type("", turn.deadline)
            return
        patience = turn.deadline.remaining
        if is_question(question):
            patience = _QUESTION_SECONDS
        elif may_be_question(question) and not self.patient:
            patience = _WEAK_QUESTION_SECONDS
        if self._is_silent(turn, patience):
            self._transcript.add(question.strip())
            raise Failure(Kind.UNEXPECTED_PROMPT, f'it asked "{question.strip()}", and no answer is declared')

    def _is_silent(self, turn: _Turn, seconds: float) -> bool:
        """Read once. True if nothing came for all of `seconds`."""
        remaining = turn.deadline.remaining
        data = self._transport.read(min(seconds, remaining))
        for line in self._screen.feed(data):
            turn.reading.add(line)
        return not data and seconds < remaining
