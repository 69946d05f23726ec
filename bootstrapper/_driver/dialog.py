"""The one dialog engine: sends a line over any transport, and reads until the appliance waits again."""

from collections.abc import Callable
from dataclasses import dataclass

from bootstrapper._deadline import Deadline
from bootstrapper._driver.prompts import Prompt, Prompts, compile_all, is_question, may_be_question
from bootstrapper._driver.reading import Reading, last_words
from bootstrapper._driver.screen import Screen
from bootstrapper._driver.spec import Driver
from bootstrapper._driver.transcript import Transcript
from bootstrapper._errors import Failure, Kind
from bootstrapper._transport.contract import ConnectionLost, Transport

MAX_REPLY = 64 * 2**20

# Output can pause anywhere, so text that only looks like the end of it is believed after a silence.
_SETTLE_SECONDS = 0.05
_DOUBT_SECONDS = 1.0
_QUESTION_SECONDS = 2.0
_WEAK_QUESTION_SECONDS = 10.0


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


class Dialog:
    def __init__(self, transport: Transport, driver: Driver, transcript: Transcript) -> None:
        self._transport = transport
        self._transcript = transcript
        self._screen = Screen()
        self._prompts = Prompts(driver)
        self._errors = compile_all((*driver.errors, *driver.busy))
        self._names: set[str] = set()
        self._echoes: bool | None = None
        self.prompt = Prompt("", "", "")
        # Set for a step that is known to be slow, where "Copying:" and a long silence is no question.
        self.patient = False

    def greet(self, answer: Answerer, expects_question: Callable[[], bool], deadline: Deadline) -> None:
        """Go through the banners and login questions, to a prompt that Enter brings back.

        A line of a banner may look like a prompt, but it does not come twice. While a question is
        still expected, Enter could be taken for its answer, so a silence has to come first.
        """

        def doubt(prompt: Prompt) -> float:
            return _DOUBT_SECONDS if expects_question() and prompt != self.prompt else 0

        before = None
        self._read(_Turn(self._reading(""), answer, doubt, deadline))
        while self.prompt != before:
            before = self.prompt
            self._type("", deadline)
            self._read(_Turn(self._reading(""), answer, doubt, deadline))
        self._names = {self.prompt.name}

    def send(self, command: str, answer: Answerer, deadline: Deadline) -> list[str]:
        """The reply's lines. `prompt` is then the prompt that followed them."""
        reading = self._reading(command)

        def doubt(prompt: Prompt) -> float | None:
            # Before the echo, it is a prompt left over from earlier, unless the appliance has no echo.
            if not reading.echoed and self._echoes is None:
                return _DOUBT_SECONDS
            if not reading.echoed and self._echoes:
                return 3 * _DOUBT_SECONDS if reading.size else None
            expected = prompt.name in self._names or prompt.name in command.split()[1:]
            return 0 if expected else _DOUBT_SECONDS

        self._transcript.add(f"{self.prompt.text} {command}")
        self._type(command, deadline)
        self._read(_Turn(reading, answer, doubt, deadline))
        self._names.add(self.prompt.name)
        self._echoes = self._echoes or reading.echoed
        return reading.lines

    def wait_for_hang_up(self, deadline: Deadline) -> None:
        try:
            while deadline.remaining:
                self._transport.read(deadline.remaining)
        except ConnectionLost:
            return
        raise Failure(Kind.TIMEOUT, "the connection was never cut, though the step says 'reconnect'")

    def close(self) -> None:
        self._transport.close()

    def _reading(self, command: str) -> Reading:
        return Reading(command, self._prompts, self._errors)

    def _type(self, line: str, deadline: Deadline) -> None:
        self._screen.restart_line()
        self._transport.write(line.encode() + b"\n", deadline)

    def _read(self, turn: _Turn) -> None:
        reading = turn.reading
        try:
            while not self._advance(turn):
                if reading.size + self._screen.tail_size > MAX_REPLY:
                    raise Failure(Kind.OUTCOME_UNKNOWN, f"the reply is longer than {MAX_REPLY >> 20} MiB")
                if not turn.deadline.remaining:
                    raise Failure(Kind.TIMEOUT, "no prompt came in time" + self._quote(reading))
        except ConnectionLost as lost:
            lost.reason += self._quote(reading)
            lost.said = reading.lines
            raise
        finally:
            self._transcript.extend(reading.lines)

    def _quote(self, reading: Reading) -> str:
        words = last_words([*reading.lines[-20:], self._screen.tail]) if reading.echoed else ""
        return f'; it last said "{words}"' if words else ""

    def _advance(self, turn: _Turn) -> bool:
        """Act on what is on the screen, or else read more. True once a prompt has ended the reply."""
        reading, tail = turn.reading, self._screen.tail
        text = reading.waiting_at(tail)
        if (prompt := self._prompts.prompt(text)) and (silence := turn.doubt(prompt)) is not None:
            if silence and not self._is_silent(turn, silence):
                return False
            reading.drop_trailing(prompt.text)
            self.prompt = prompt
            return True
        if (kept := self._prompts.before_pager(tail)) is not None:
            if kept:
                reading.add(kept)
            self._screen.restart_line()
            self._transport.write(b" ", turn.deadline)
        elif self._echoes and not (reading.echoed or reading.size):
            self._is_silent(turn, turn.deadline.remaining)
        elif self._is_silent(turn, _SETTLE_SECONDS if text else _DOUBT_SECONDS / 2):
            self._face(text or reading.last_line() + "\n", turn)
        return False

    def _face(self, question: str, turn: _Turn) -> None:
        """Answer a known question, and fail if an unknown one stays on the screen."""
        if question.strip() and (answer := turn.answer(question, turn.reading.lines)):
            self._transcript.add(f"{question.strip()} {'[redacted]' if answer.secret else answer.text}")
            turn.reading.answered(question, answer.text)
            self._type(answer.text, turn.deadline)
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
