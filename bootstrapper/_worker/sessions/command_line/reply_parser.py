"""Sorts the lines that follow a command into its echo, log messages, and the reply itself."""

import re
from collections import deque
from collections.abc import Sequence

from bootstrapper._worker.sessions.command_line.log_messages import has_time, shows_text
from bootstrapper._worker.sessions.command_line.prompts import Prompts, first_match
from bootstrapper._worker.sessions.command_line.questions import may_be_question


def _squeeze(text: str) -> str:
    return "".join(text.split())


def _looks_like_echo(piece: str, command: str) -> bool:
    if piece.endswith(command) or piece.startswith(command[:8]):
        return True
    scrolled = piece.rstrip("$").rpartition("$")[2]
    is_scrolled = len(scrolled) > 3 and scrolled in command
    has_its_end = len(command) > 40 and command[-12:] in piece
    is_masked = piece.endswith("*") and command.startswith(piece.rstrip("*"))
    return is_scrolled or has_its_end or is_masked


class ReplyParser:
    """A line is dropped as a log message only if it is one from its start, and where output cannot be one.

    Any other stays whole, and is only looked through for a prompt or a question.
    """

    def __init__(
        self, command: str, prompts: Prompts, errors: list[re.Pattern[str]], expects_echo: bool | None = None
    ) -> None:
        self.command = command
        self.errors = errors
        self.lines: list[str] = []
        self.before_echo: list[str] = []
        self.size = 0
        # How many lines have come that are neither blank nor a log message.
        self.count = 0
        self.echoed = not command
        self.has_logs = False
        # The prompt at which Enter has been pressed, to see it come again.
        self.repeated_prompt = ""
        # None until the appliance has shown whether it echoes.
        self.expects_echo = expects_echo
        self._unechoed = _squeeze(command)
        self._prompts = prompts
        self._logs = prompts.logs
        self._shows_text = shows_text(command)
        self._end_of_banner: re.Pattern[str] | None = None
        # The last line that is neither blank nor a log message, and whether one of those has followed.
        self._last = ""
        self._after_log = False
        # What stands ahead of a log message in the latest line.
        self._cut = ""
        # The start of an echo or a prompt that a log message broke into.
        self._interrupted = ""
        # What is still to come of a line that has been dealt with.
        self._remainder: re.Pattern[str] | None = None
        self._was_asked = False

    def add(self, line: str) -> None:
        self.size += len(line) + 1
        if self._is_word_cut():
            self._take_back_cut()
        if self._interrupted:
            line = self._interrupted + line
        self._interrupted, self._cut = "", ""
        log = self._find_log(line)
        if log is None:
            if not (self._take_echo(line) or self._take_remainder(line)):
                self._keep(line)
        elif self._take_interrupted_echo(line, line[: log.start()]):
            self.has_logs = True
        elif log.start() and not self._follows_prompt(line[: log.start()]):
            self._keep(line)
            self._cut = line[: log.start()]
        else:
            self.has_logs = self._after_log = True
            if self._is_text():
                self.lines.append(line)

    def _find_log(self, line: str) -> re.Match[str] | None:
        """Text that the command itself holds is its echo or its output."""
        log = self._logs.find(line)
        if log and _squeeze(line[log.start() :]).rstrip("$") in _squeeze(self.command):
            return None
        return log

    def _is_text(self) -> bool:
        """In a log, a file or a banner, no line can be told from a log message."""
        return self._shows_text or self._end_of_banner is not None

    def _follows_prompt(self, before: str) -> bool:
        """After the prompt, whatever stands ahead of a log message belongs to it, unless it is a prompt."""
        is_prompt = self._last.startswith(before) or self._prompts.prompt(before)
        return not (is_prompt or self._is_text()) and self._prompts.is_known(self._last)

    def _keep(self, line: str) -> None:
        self.lines.append(line)
        if line:
            self._last, self._after_log = line, False
            self.count += 1
        if self._end_of_banner is None:
            self._end_of_banner = self._logs.end_of_banner(line)
        elif self._end_of_banner.search(line.strip()):
            self._end_of_banner = None

    def _is_word_cut(self) -> bool:
        """Whether a message with a time has landed inside a word. In a configuration it could be a value."""
        if not self._cut[-1:].isalpha() or self._is_text():
            return False
        log = self._logs.find(self._last)
        return bool(log and has_time(log)) and not self._logs.shows_configuration(self.command)

    def _take_back_cut(self) -> None:
        self.lines.pop()
        self._interrupted, self._cut, self._last = self._cut, "", ""

    def _take_interrupted_echo(self, line: str, before: str) -> bool:
        rest, piece = self._unechoed, _squeeze(before)
        if not rest:
            return False
        if piece == rest:
            self._take_echo(rest)
            self._remainder = re.compile("")
        elif _squeeze(line).endswith(rest) and self.expects_echo is not False:
            self._take_echo(rest)  # It was typed at the end of a log message.
        elif piece and (rest.startswith(piece) or (self.expects_echo and not self.echoed)):
            self._interrupted = before
        else:
            return False
        return True

    def _take_echo(self, line: str) -> bool:
        """An echo may be scrolled sideways, redrawn, masked with stars, or wrapped onto further lines."""
        if not (rest := self._unechoed):
            return False
        piece = _squeeze(line)
        continues = bool(piece) and rest.startswith(piece)
        if self.echoed:
            self._unechoed = rest[len(piece) :] if continues else ""
            return continues
        if not piece or (piece != rest and (self.expects_echo is False or first_match(self.errors, line))):
            return False
        self.echoed = _looks_like_echo(piece, rest)
        if self.echoed:
            self.before_echo = self.lines.copy()
            self.lines.clear()
            self._last, self._after_log, self._end_of_banner = "", False, None
            self._unechoed = rest[len(piece) :] if continues else ""
        return self.echoed

    def _take_remainder(self, line: str) -> bool:
        remainder, self._remainder = self._remainder, None
        return bool(remainder and remainder.fullmatch(line.strip()) and not first_match(self.errors, line))

    def waiting_at(self, tail: str) -> str:
        """The text at which the appliance may be waiting. A log message may have cut it, or pushed it up."""
        is_known = self._prompts.is_known
        if self._cut and tail and not is_known(tail) and is_known(self._cut + tail):
            self._take_back_cut()
        text = self._logs.before(self._interrupted + tail).strip()
        if text:
            return self.repeated_prompt if self.is_doubled(text) else text
        last = self.last_line()
        has_log_after = last != self._last.strip() or self._after_log or bool(tail)
        return last if has_log_after and (self._prompts.prompt(last) or may_be_question(last)) else ""

    def last_line(self) -> str:
        """Without the log message at its end. No prompt or question is indented."""
        return self._last.strip() if self._last[:1].isspace() else self._logs.before(self._last).strip()

    def answered(self, question: str, answer: str, *, keep: bool = False) -> None:
        self.drop_trailing(question.strip())
        if keep:
            self.lines.append(question.strip())
        self.echoed, self._unechoed, self._was_asked = True, "", True
        self._interrupted, self._cut, self._last, self._after_log = "", "", "", False
        # A question on an unfinished line may go on, or be drawn again.
        rest = "" if question.endswith("\n") else r"(?:.*[\]):?])?"
        self._remainder = re.compile(rf"{rest}\s*(?:{re.escape(answer)}|\**)")

    def is_filler(self, line: str, prompt: str) -> bool:
        """Whether it has nothing but `prompt`, a log message, or both."""
        return self._logs.before(line).strip() in ("", prompt)

    def is_empty(self, prompt: str) -> bool:
        return not self._was_asked and all(self.is_filler(line, prompt) for line in self.lines)

    def is_doubled(self, text: str) -> bool:
        """Where the terminal has echoed Enter long before, the next prompt stands on the same line."""
        return bool(self.repeated_prompt) and _squeeze(text) == 2 * _squeeze(self.repeated_prompt)

    def drop_trailing(self, text: str) -> None:
        """Take out `text`, at which the appliance waits, and the log messages that have followed it."""
        index = len(self.lines)
        while index and self.is_filler(self.lines[index - 1], text):
            index -= 1
            if self._logs.before(self.lines[index]).strip() == text:
                del self.lines[index:]
        if self._shows_text and self.lines and self._logs.is_prompt_heading(self.lines[-1]):
            self.lines.pop()
        while self.lines and not self.lines[-1].strip():
            self.lines.pop()


class BlockParser(ReplyParser):
    """The echo of a block's lines may look like anything: an error, a log message or a prompt."""

    def __init__(self, body: Sequence[str], prompts: Prompts, errors: list[re.Pattern[str]]) -> None:
        super().__init__("", prompts, errors)
        self._awaited = deque(_squeeze(line) for line in body if line.strip())

    @property
    def is_all_echoed(self) -> bool:
        return not self._awaited

    def add(self, line: str) -> None:
        piece = _squeeze(line)
        if piece and self._awaited and piece.endswith(self._awaited[0]):
            self._awaited.popleft()
        elif piece and self._awaited and self._awaited[0].startswith(piece):  # It is wrapped.
            self._awaited[0] = self._awaited[0][len(piece) :]
        else:
            super().add(line)


def last_words(lines: list[str]) -> str:
    return " ".join([line.strip() for line in lines[-20:] if line.strip()][-2:])
