"""Sends a step's lines one by one, and keeps count of those that the appliance has taken."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.command_line.blocks import ConfigLine
from bootstrapper._shared.drivers.command_line.config_spec import ConfigSpec, TransactionSpec
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind
from bootstrapper._worker.sessions.base import Disconnect
from bootstrapper._worker.sessions.command_line.channel import Answerer
from bootstrapper._worker.sessions.command_line.modes import ModeHandler, about, other_than, quoted, rejected
from bootstrapper._worker.sessions.command_line.pipeline import Pipeline
from bootstrapper._worker.sessions.command_line.prompts import CONTINUATION, compile_all
from bootstrapper._worker.sessions.command_line.read_back import NotShown, ReadBack, UnknownReply
from bootstrapper._worker.sessions.commit import is_expected_disconnect, reply_deadline

# Lines behind one of these would run in another mode, so none is sent ahead of its reply.
_LEAVING = ("end", "exit", "quit", "logout", "abort", "return")
_LONGEST_AHEAD = 400


@dataclass
class ConfigSender:
    modes: ModeHandler
    units: Sequence[ConfigLine]
    mode: str
    answerer: Callable[[], Answerer]
    numbered: bool = True
    accept: Iterable[str] = ()
    # For lines of configuration. Those of a command may print anything.
    config: ConfigSpec | None = None
    read_back: ReadBack | None = None
    any_status: bool = False
    taken: list[ConfigLine] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    pipeline: bool = False
    # The lines that were sent and have had no reply.
    unanswered: list[ConfigLine] = field(default_factory=list)
    # The first line that was rejected, and those that had been sent behind it.
    overrun: list[ConfigLine] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._accepted = compile_all(self.accept)
        self._notices = compile_all(self.config.notices if self.config else ())
        self._unknown_replies: list[UnknownReply] = []

    def enter_transaction(self, transaction: TransactionSpec) -> None:
        self.mode = transaction.mode or self.mode
        if self.read_back:
            self.read_back.transaction = transaction

    def send(self, deadline: Deadline, disconnect: Disconnect = Disconnect.NONE) -> bool:
        """False if the last line has cut the connection, as `disconnect` allows."""
        last = [unit for unit in self.units if unit.line.strip()][-1]
        self._send_all(self.units[: self.units.index(last)], deadline)
        if disconnect is not Disconnect.NONE and self.modes.channel.prompt.mode != CONTINUATION:
            # A connection that is lost before the line is sent must not pass for the line's effect.
            self.modes.channel.send("", self.answerer(), deadline)
            self._enter_mode(deadline)
        limit = reply_deadline(deadline, disconnect)
        try:
            self._send(last, limit)
            self._verify_unknown(limit, stay=False)
        except Failure as failure:
            if not is_expected_disconnect(failure, disconnect, deadline):
                raise
            if self.unanswered:
                said = failure.said if isinstance(failure, ConnectionLost) else []
                self._record(last, "the last line", said)
            return False
        if self.modes.channel.prompt.mode == CONTINUATION:
            self.modes.channel.send("\x03", self.answerer(), deadline)
            raise Failure(Kind.REJECTED, "the lines end in the middle of a command, such as an open quote")
        if self._is_nested():
            inside = self.modes.channel.prompt.text
            self.modes.enter(self.mode, deadline)
            raise Failure(Kind.REJECTED, f'the lines end in a section that they do not close, at "{inside}"')
        return True

    def leave(self, mode: str, deadline: Deadline) -> None:
        """Some settings, such as a VLAN's, take effect only as their mode is left, and are refused then."""
        said = self.modes.enter(mode, deadline)
        # Without rules, an appliance's usual farewell and one unshown default would make a refusal.
        if self.config and self.config.rules.verbatim and self.read_back:
            end = ConfigLine(self.units[-1].number + 1, "end")
            self._check_reply(end, "the last section", said)
            unknown_replies, self._unknown_replies = self._unknown_replies, []
            self.read_back.verify(
                unknown_replies, [*self._taken_as_written(), end], self.mode, deadline, stay=False
            )

    def _send_all(self, units: Sequence[ConfigLine], deadline: Deadline) -> None:
        channel, leaving = (
            self.modes.channel,
            [*_LEAVING, *(m.leave or "" for m in self.modes.spec.modes.values())],
        )

        def can_lead(unit: ConfigLine) -> bool:
            verb = (unit.line.split() or [""])[0]
            is_plain = not unit.body and len(unit.line) <= _LONGEST_AHEAD and unit.line.count('"') % 2 == 0
            is_leaving = verb == unit.line.strip() and any(word.startswith(verb) for word in leaving)
            return self.pipeline and is_plain and not (verb and is_leaving)

        for ahead, group in groupby(units, can_lead):
            run = list(group)
            filled = [ConfigLine(unit.number, unit.line.strip()) for unit in run if unit.line.strip()]
            if ahead and len(filled) > 1 and channel.prompt.mode != CONTINUATION:
                self._enter_mode(deadline)
                if channel.echoes:  # Only the echo tells where one reply ends.
                    while filled:
                        filled = self._send_ahead(filled, deadline)
                    continue
            for unit in run:
                self._send(unit, deadline)
                self._verify_unknown(deadline, stay=True)

    def _send_ahead(self, units: list[ConfigLine], deadline: Deadline) -> list[ConfigLine]:
        """Stops at a line that is refused or in doubt. Returns those that are yet to be sent."""
        pipeline, first = Pipeline(self.modes.channel, units, self.answerer(), deadline), None
        answered: list[ConfigLine] = []
        try:
            for unit, reply in pipeline.replies():
                answered.append(unit)
                try:
                    self._record(unit, f"line {unit.number} {quoted(unit.line)}", reply)
                    if pipeline.in_flight and not (
                        self.modes.channel.prompt.mode == self.mode or self._is_nested()
                    ):
                        reason = f"line {unit.number} {quoted(unit.line)} left mode {self.mode}"
                        raise Failure(Kind.REJECTED, f"{reason}, with lines sent behind it")
                except Failure as failure:
                    first = first or failure
                if first or self._unknown_replies:
                    pipeline.stop()
                    self.overrun.append(unit)
        except Failure as failure:
            self.unanswered = list(pipeline.in_flight)
            raise failure.within(
                f"after line {self.unanswered[0].number} {quoted(self.unanswered[0].line)}"
            ) from None
        self._verify_unknown(deadline, stay=not first)
        if first:
            raise first
        self.overrun = []
        return units[len(answered) :]

    def _is_nested(self) -> bool:
        mode = self.modes.spec.modes.get(self.modes.channel.prompt.mode)
        return bool(mode and mode.nested and self.taken)

    def _enter_mode(self, deadline: Deadline) -> None:
        if not self._is_nested():
            self.modes.enter(self.mode, deadline)

    def _send(self, unit: ConfigLine, deadline: Deadline) -> None:
        channel = self.modes.channel
        line = unit.line if channel.prompt.mode == CONTINUATION else unit.line.strip()
        if channel.prompt.mode != CONTINUATION:
            if not line:
                return
            # For each line, because the one before may have been `end`.
            self._enter_mode(deadline)
        what = f"line {unit.number} {quoted(line)}" if self.numbered else quoted(line)
        self.unanswered = [unit]
        with about(what):
            if unit.body:
                reply, opened = channel.send_block(line, unit.body, self.answerer(), deadline)
            else:
                reply, opened = channel.send(line, self.answerer(), deadline), True
        self._record(unit, what, reply, opened=opened)

    def _record(self, unit: ConfigLine, what: str, reply: list[str], *, opened: bool = True) -> None:
        self.unanswered = []
        self._check_reply(unit, what, reply)
        if not opened:
            raise Failure(Kind.REJECTED, f"{what} did not open a block, so the rest of it was not sent")
        self.taken.append(unit)
        self.said += reply

    def _check_reply(self, unit: ConfigLine, what: str, reply: list[str]) -> None:
        unaccepted = other_than(self._accepted, reply)
        any_status = self.any_status or len(unaccepted) < len(other_than([], reply))
        if self.config is None:
            self.modes.check(what, unaccepted, any_status=any_status)
            return
        self.modes.check_setting(what, unaccepted, any_status=any_status)
        unknown = other_than(self._notices, unaccepted)
        if unknown and self.config.silent:
            raise rejected(Kind.REJECTED, what, unknown)
        # An exit code has said all that there is to say.
        if unknown and self.read_back and self.modes.channel.prompt.status is None:
            self._unknown_replies.append(UnknownReply(unit, what, unknown))

    def _verify_unknown(self, deadline: Deadline, *, stay: bool) -> None:
        """Nothing can be read in the middle of a command, so its doubts wait for its end."""
        if not (self._unknown_replies and self.read_back) or self.modes.channel.prompt.mode == CONTINUATION:
            return
        unknown_replies, self._unknown_replies = self._unknown_replies, []
        try:
            self.read_back.verify(unknown_replies, self._taken_as_written(), self.mode, deadline, stay=stay)
        except NotShown as refusal:
            self.taken.remove(refusal.unit)
            self.overrun = [unit for unit in self.overrun if unit.number >= refusal.unit.number]
            self.unanswered = [] if refusal.is_sure else [refusal.unit]
            raise

    def _taken_as_written(self) -> list[ConfigLine]:
        """A pipeline strips the indentation, which tells a line's section."""
        numbers = {unit.number for unit in self.taken}
        return [unit for unit in self.units if unit.number in numbers]

    def applied(self) -> tuple[list[str], str]:
        """The lines that the appliance took, and the same in a few words."""
        lines = [line for unit in self.taken for line in (unit.line.strip(), *unit.body)]
        ahead = {unit.number for unit in self.overrun}
        before = [unit for unit in self.taken if unit.number not in ahead]
        last = before[-1].number + len(before[-1].body) if before else 0
        words = (
            f"{line_span(1, last)} {'were' if last > 1 else 'was'} applied" if last else "no line was applied"
        )
        if len(self.overrun) > 1:
            taken = {unit.number for unit in self.taken}
            refused = ", ".join(str(unit.number) for unit in self.overrun[1:] if unit.number not in taken)
            span = line_span(self.overrun[1].number, self.overrun[-1].number)
            words = f"{words + '; ' if last else ''}{span} had been sent ahead, and took effect"
            words += f", except for {refused}" if refused else ""
        if self.unanswered:
            words += f", and {line_span(self.unanswered[0].number, self.unanswered[-1].number)} may have been"
        return lines, words


def line_span(first: int, last: int) -> str:
    return f"line {first}" if first == last else f"lines {first} to {last}"
