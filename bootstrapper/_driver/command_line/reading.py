"""Sorts the lines that follow a command into its echo, log messages, and the reply itself."""

import re
from collections import deque
from collections.abc import Sequence

from bootstrapper._driver.command_line.prompts import Prompts, first_match


def _squeeze(text: str) -> str:
    return "".join(text.split())


class Reading:
    def __init__(self, command: str, prompts: Prompts, errors: list[re.Pattern[str]]) -> None:
        self.lines: list[str] = []
        self.size = 0
        self.echoed = not command
        self._unechoed = _squeeze(command)
        self._prompts = prompts
        self._errors = errors
        self._keeps_logs = bool(re.match(r"sh\w* log", command))
        self._after_log = False
        self._interrupted = ""  # the start of a line that a log message broke into
        self._answer: str | None = None
        self._answered_at = 0

    def add(self, line: str) -> None:
        self.size += len(line) + 1
        line, self._interrupted = self._interrupted + line, ""
        before = None if self._keeps_logs else self._prompts.before_log(line)
        if before is not None and self._unechoed and _squeeze(line).endswith(self._unechoed):
            self._take_echo(self._unechoed)  # It was typed at the end of a log message.
        elif before is not None:
            self._after_log = True
            if self._prompts.prompt(before):
                self.lines.append(before)
            else:
                self._interrupted = before
        elif not (self._take_echo(line) or self._take_answer(line)):
            self._after_log = self._after_log and not line
            self.lines.append(line)

    def _take_echo(self, line: str) -> bool:
        """An echo may be scrolled sideways, redrawn, masked with stars, or wrapped onto further lines."""
        if not (rest := self._unechoed):
            return False
        piece = _squeeze(line)
        continues = bool(piece) and rest.startswith(piece)
        if self.echoed:
            self._unechoed = rest[len(piece) :] if continues else ""
            return continues
        if not piece or (piece != rest and first_match(self._errors, line)):
            return False
        scrolled = piece.rstrip("$").rpartition("$")[2]
        self.echoed = (
            piece.endswith(rest)
            or piece.startswith(rest[:8])
            or (len(rest) > 40 and rest[-12:] in piece)
            or (len(scrolled) > 3 and scrolled in rest)
            or (piece.endswith("*") and rest.startswith(piece.rstrip("*")))
        )
        if self.echoed:
            self.lines.clear()  # Whatever came before the echo belongs to an earlier command.
            self._after_log = False
            self._unechoed = rest[len(piece) :] if continues else ""
        return self.echoed

    def _take_answer(self, line: str) -> bool:
        """The rest of the line on which a question was answered."""
        answer, self._answer = self._answer, None
        if answer is None or first_match(self._errors, line):
            return False
        return bool(re.fullmatch(rf"(?:.*[\]):?])?\s*(?:{re.escape(answer)}|\**)", line.strip()))

    def waiting_at(self, tail: str) -> str:
        """The text at which the appliance may be waiting. A log message may have pushed it up."""
        text = self._interrupted + tail
        before = self._prompts.before_log(text) if text else None
        text = (text if before is None else before).strip()
        if not text and (self._after_log or before is not None):
            last = self.last_line()
            return last if self._prompts.prompt(last) else ""
        return text

    def last_line(self) -> str:
        recent = self.lines[max(self._answered_at, len(self.lines) - 4) :]
        return next((line.strip() for line in reversed(recent) if line.strip()), "")

    def answered(self, question: str, answer: str, *, keep: bool = False) -> None:
        self.drop_trailing(question.strip())
        if keep:
            self.lines.append(question.strip())
        self.echoed, self._unechoed, self._interrupted, self._after_log = True, "", "", False
        self._answer, self._answered_at = answer, len(self.lines)

    def drop_trailing(self, text: str) -> None:
        while self.lines and self.lines[-1].strip() in ("", text):
            self.lines.pop()


class BlockReading(Reading):
    """The echo of a block's lines may look like anything: an error, a log message or a prompt."""

    def __init__(self, body: Sequence[str], prompts: Prompts, errors: list[re.Pattern[str]]) -> None:
        super().__init__("", prompts, errors)
        self._awaited = deque(filter(None, map(_squeeze, body)))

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
