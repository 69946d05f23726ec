"""Plays the appliance's part of one connection."""

import re
from collections import deque
from collections.abc import Iterable
from typing import Any

from bootstrapper._kit.placeholders import TRANSACTION, as_text
from bootstrapper._kit.replay_state import ReplayState
from bootstrapper._kit.transcript import ExchangeEntry
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import ConnectionLost
from bootstrapper._worker.sessions.command_line.log_messages import shows_text
from bootstrapper._worker.sessions.command_line.screen import draw


def _last_line(exchange: ExchangeEntry) -> str:
    return "".join(exchange.read or ()).rpartition("\n")[2]


class Playback:
    """A transport. `enter` is the Enter key of a terminal, and None for a bare socket.

    `logs` is whether the appliance may print the usual log messages.
    """

    def __init__(
        self,
        dialog: Iterable[tuple[ExchangeEntry, Any]],
        stage: ReplayState,
        enter: bytes | None,
        authenticated: bool,
        *,
        logs: bool,
    ) -> None:
        self.authenticated = authenticated
        # Each with what was parsed, which knows its line.
        self.left = deque(dialog)
        # What was sent where a recording has a mask.
        self.learned: list[str] = []
        self._stage = stage
        self._enter = enter
        self._at: object = None
        self._last = ExchangeEntry()
        self._sent = self._unmatched = b""
        # With the time at which each comes. None is the hang-up.
        self._coming: deque[tuple[float, bytes | None]] = deque()
        self._prompt = ""
        self._question: str | None = None
        self._is_at_prompt = False
        self._has_ended = False
        self._logs = logs
        # Whether a log message would be taken for a part of this reply.
        self._keeps_logs = False
        self._say_unasked()

    def read(self, timeout: float) -> bytes:
        clock = self._stage.clock
        if self._unmatched and not self._has_ended:
            self._end_write()
        if not self._coming or (wait := self._coming[0][0] - clock.monotonic()) > timeout:
            clock.sleep(timeout)
            return b""
        if wait > 0:
            clock.sleep(wait)
        if (piece := self._coming[0][1]) is None:
            raise ConnectionLost
        self._coming.popleft()
        return piece

    def write(self, data: bytes, deadline: Deadline | None = None) -> None:
        if self._has_ended:
            return
        self._unmatched += data
        while self._unmatched and not self._has_ended:
            if self.left and self._stage.is_open(self.left[0][0].write):
                return
            expected = self._expected() if self.left else None
            if expected and self._unmatched.startswith(expected):
                self._sent, self._unmatched = expected, self._unmatched[len(expected) :]
                self._keeps_logs = shows_text(as_text(expected)) or (self._keeps_logs and expected == b" ")
                self._take()
                self._say_unasked()
            elif self._unmatched == self._enter and self._is_at_prompt:
                self._unmatched = b""
                self._say(f"\r\n{self._prompt}", None)
            elif self._unmatched == self._enter == self._sent and self._last.read:
                # How often a login presses Enter depends on where its output is split.
                self._unmatched = b""
                self._say("".join(self._last.read), None)
            elif self._unmatched == self._enter and self._last.read and not self._last.then:
                self._unmatched = b""
                self._say(f"\r\n{_last_line(self._last)}", None)
            elif self._is_spare_enter():
                self.left.popleft()
            elif expected and self._may_come_in_parts() and expected.startswith(self._unmatched):
                return
            else:
                self._depart()

    def close(self) -> None:
        if self._unmatched and self.left and self._stage.is_open(self.left[0][0].write):
            self._end_write()
        while self._is_spare_enter():
            self.left.popleft()

    def _is_spare_enter(self) -> bool:
        """Whether a recorded Enter comes next that only brought the prompt again."""
        if not (self.left and self._last.read and self._enter):
            return False
        exchange = self.left[0][0]
        if not exchange.read or exchange.then or exchange.write != as_text(self._enter):
            return False
        shown = {draw(line).strip() for line in "".join(exchange.read).split("\n")} - {""}
        return exchange.read == self._last.read or shown == {draw(_last_line(self._last)).strip()}

    def _may_come_in_parts(self) -> bool:
        return self._enter is None or self.left[0][0].write is not None

    def _end_write(self) -> None:
        """The worker waits for a reply, so what it has sent is all."""
        if not (self.left and self._stage.is_open(self.left[0][0].write)):
            self._depart()
        self._sent, self._unmatched = self._unmatched, b""
        self._stage.expected(TRANSACTION, self._sent)
        self.learned.append(self._stage.stand_ins.marked(self._sent))
        self._take()
        self._say_unasked()

    def _expected(self) -> bytes:
        exchange = self.left[0][0]
        if exchange.write is not None:
            return self._stage.expected(exchange.write, self._unmatched)
        return self._stage.expected((exchange.send or "").rstrip("\n"), self._unmatched) + (
            self._enter or b"\n"
        )

    def _depart(self) -> None:
        exact = self.left and self.left[0][0].write is not None
        sent = self._stage.shown(
            self._unmatched if exact else self._unmatched.removesuffix(self._enter or b"\n")
        )
        if not self.left:
            self._stage.depart(f"the worker sent {sent} after this, where the connection ends", self._at)
        exchange, at = self.left[0]
        self._stage.depart(f"the worker sent {sent}, but the transcript has {exchange.sent!r}", at)

    def _say_unasked(self) -> None:
        while self.left and self.left[0][0].sent is None:
            self._take()

    def _take(self) -> None:
        exchange, self._at = self.left.popleft()
        self._last = exchange
        self._prompt = self._prompt if exchange.prompt is None else exchange.prompt
        exact = exchange.read is not None or (exchange.write is not None and self._enter is None)
        if exact and exchange.echo:
            self._say(as_text(self._sent.rstrip(b"\r\n")) + "\r\n", None)
        elif not exact:
            self._say(self._echo(exchange), None)
        shows_prompt = bool(self._enter) and not exact and exchange.ask is None and not exchange.then
        # What is said in parts has its prompt after the last, unless it is given one.
        if self.left and self.left[0][0].sent is None and exchange.prompt is None:
            shows_prompt = False
        reply = exchange.reply or ""
        reply += "\n" if reply and not reply.endswith("\n") else ""
        text = reply + (exchange.ask or "").rstrip("\n") + (self._prompt if shows_prompt else "")
        self._say(
            "".join(exchange.read or ()) or (re.sub("\r?\n", "\r\n", text) if self._enter else text),
            exchange.after,
        )
        self._question = exchange.ask
        self._is_at_prompt = bool(self._prompt) and (shows_prompt or exchange.prompt is not None)
        self._is_at_prompt &= exchange.ask is None and not exchange.then
        if exchange.then == "hang_up":
            self._coming.append((self._next_time(), None))
        self._has_ended = bool(exchange.then) and not self.left

    def _echo(self, exchange: ExchangeEntry) -> str:
        if not self._enter or exchange.sent is None:
            return ""
        if exchange.send is None:  # A key, such as the space that a pager takes, wipes the line.
            return "\r\x1b[K"
        hidden = re.search("(?i)pass(word|phrase)[^?]*:\\s*$", self._question or "")
        echoes = not hidden if exchange.echo is None else exchange.echo
        return (exchange.send.rstrip("\n") if echoes else "") + "\r\n"

    def _say(self, text: str, after: float | None) -> None:
        stage, due = self._stage, self._next_time() + (after or 0)
        data = stage.stand_ins.filled(text)
        self._keeps_logs = self._keeps_logs or "\nbanner " in f"\n{text}"
        logs = self._logs and not self._keeps_logs
        pieces = stage.delivery.pieces(data, terminal=bool(self._enter), logs=logs)
        self._coming.extend((due, piece) for piece in pieces or ([b""] if after else []))

    def _next_time(self) -> float:
        return max(self._stage.clock.monotonic(), self._coming[-1][0] if self._coming else 0)
