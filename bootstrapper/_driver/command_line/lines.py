"""Sends a step's lines one by one, and keeps count of those that the appliance has taken."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from bootstrapper._deadline import Deadline
from bootstrapper._driver.command_line.blocks import Unit
from bootstrapper._driver.command_line.conversation import Conversation, about, quoted, rejected
from bootstrapper._driver.command_line.dialog import Answerer
from bootstrapper._driver.command_line.prompts import CONTINUATION, compile_all, first_match
from bootstrapper._driver.contract import Parting
from bootstrapper._errors import Failure, Kind
from bootstrapper._transport.contract import ConnectionLost

# How long to wait for the reply to a line that may have cut the way to the appliance.
PARTING_SECONDS = 5


@dataclass
class Lines:
    talk: Conversation
    units: Sequence[Unit]
    mode: str
    answerer: Callable[[], Answerer]
    numbered: bool = True
    accept: Iterable[str] = ()
    # If given, any message but these rejects a line.
    notices: Iterable[str] | None = None
    any_status: bool = False
    taken: list[Unit] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    # The line that was sent and has had no reply.
    open: Unit | None = None

    def __post_init__(self) -> None:
        self._accepted = compile_all(self.accept)
        self._notices = None if self.notices is None else compile_all(self.notices)

    def send(self, deadline: Deadline, parting: Parting = Parting.STAYS) -> bool:
        """False if the last line has cut the connection, as `parting` allows."""
        last = [unit for unit in self.units if unit.line.strip()][-1]
        for unit in self.units[: self.units.index(last)]:
            self._send(unit, deadline)
        if parting is not Parting.STAYS and self.talk.dialog.prompt.mode != CONTINUATION:
            # A connection that is lost before the line is sent must not pass for the line's effect.
            self.talk.dialog.send("", self.answerer(), deadline)
            self._enter(deadline)
        try:
            self._send(last, deadline.within(PARTING_SECONDS if parting is Parting.MOVES else None))
        except ConnectionLost as lost:
            if parting is Parting.STAYS:
                raise
            self._take(last, "the last line", lost.said)
            return False
        except Failure as failure:
            if not (parting is Parting.MOVES and failure.kind is Kind.TIMEOUT and deadline.remaining):
                raise
            self._take(last, "the last line", [])
            return False
        if self.talk.dialog.prompt.mode == CONTINUATION:
            self.talk.dialog.send("\x03", self.answerer(), deadline)
            raise Failure(Kind.REJECTED, "the lines end in the middle of a command, such as an open quote")
        if self._is_nested():
            inside = self.talk.dialog.prompt.text
            self.talk.enter(self.mode, deadline)
            raise Failure(Kind.REJECTED, f'the lines end in a section that they do not close, at "{inside}"')
        return True

    def _is_nested(self) -> bool:
        mode = self.talk.spec.modes.get(self.talk.dialog.prompt.mode)
        return bool(mode and mode.nested and self.taken)

    def _enter(self, deadline: Deadline) -> None:
        if not self._is_nested():
            self.talk.enter(self.mode, deadline)

    def _send(self, unit: Unit, deadline: Deadline) -> None:
        dialog = self.talk.dialog
        line = unit.line if dialog.prompt.mode == CONTINUATION else unit.line.strip()
        if dialog.prompt.mode != CONTINUATION:
            if not line:
                return
            # For each line, because the one before may have been `end`.
            self._enter(deadline)
        what = f"line {unit.number} {quoted(line)}" if self.numbered else quoted(line)
        self.open = unit
        with about(what):
            if unit.body:
                reply, opened = dialog.send_block(line, unit.body, self.answerer(), deadline)
            else:
                reply, opened = dialog.send(line, self.answerer(), deadline), True
        self._take(unit, what, reply, opened=opened)

    def _take(self, unit: Unit, what: str, reply: list[str], *, opened: bool = True) -> None:
        self.open = None
        heard = [text for text in reply if text.strip() and not first_match(self._accepted, text)]
        excused = len(heard) < sum(1 for text in reply if text.strip())
        self.talk.check(what, heard, any_status=self.any_status or excused)
        if self._notices is not None and (odd := [t for t in heard if not first_match(self._notices, t)]):
            raise rejected(Kind.REJECTED, what, odd)
        if not opened:
            raise Failure(Kind.REJECTED, f"{what} did not open a block, so the rest of it was not sent")
        self.taken.append(unit)
        self.said += reply

    def applied(self) -> tuple[list[str], str]:
        """The lines that the appliance took, and the same in a few words."""
        lines = [line for unit in self.taken for line in (unit.line.strip(), *unit.body)]
        last = self.taken[-1].number + len(self.taken[-1].body) if self.taken else 0
        words = (
            f"lines 1 to {last} were applied"
            if last > 1
            else f"{'line 1' if last else 'no line'} was applied"
        )
        return lines, words + (f", and line {self.open.number} may have been" if self.open else "")
