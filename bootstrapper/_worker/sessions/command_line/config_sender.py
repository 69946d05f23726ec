"""Sends a step's lines one by one, and keeps count of those that the appliance has taken."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.command_line.blocks import ConfigLine
from bootstrapper._shared.drivers.command_line.config_spec import ConfigSpec, TransactionSpec
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind
from bootstrapper._worker.sessions.base import Disconnect
from bootstrapper._worker.sessions.command_line.modes import ModeHandler, about, other_than, quoted, rejected
from bootstrapper._worker.sessions.command_line.pipeline import Pipeline
from bootstrapper._worker.sessions.command_line.prompts import CONTINUATION, Answerer, compile_all
from bootstrapper._worker.sessions.command_line.read_back import NotShown, ReadBack, UnknownReply
from bootstrapper._worker.sessions.commit import is_expected_disconnect, reply_deadline

# Lines behind one of these would run in another mode, so none is sent ahead of its reply.
_LEAVING = ("end", "exit", "quit", "logout", "abort", "return")
_LONGEST_AHEAD = 400
UNFINISHED_COMMAND = "the lines end in the middle of a command, such as an open quote"


@dataclass
class ConfigSender:
    modes: ModeHandler
    units: Sequence[ConfigLine]
    mode: str
    answerer: Callable[[], Answerer]
    # For lines of configuration. Those of a command may print anything.
    config: ConfigSpec | None = None
    accept: Iterable[str] = ()
    numbered: bool = True
    read_back: ReadBack | None = None
    any_status: bool = False
    taken: list[ConfigLine] = field(default_factory=list)
    said: list[str] = field(default_factory=list)
    pipeline: bool = False
    # The numbers of the lines behind which nothing is sent ahead.
    awaited: set[int] = field(default_factory=set)
    # The step has asked for the pipeline, and has a timeout of its own.
    is_patient: bool = False
    # The lines that were sent and have had no reply.
    unanswered: list[ConfigLine] = field(default_factory=list)
    # The first line that was rejected, and those that had been sent behind it.
    overrun: list[ConfigLine] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._accepted = compile_all(self.accept)
        self._notices = compile_all(self.config.notices if self.config else ())
        self._unknown: list[UnknownReply] = []
        self._must_stay = False

    def enter_transaction(self, transaction: TransactionSpec) -> None:
        self.mode = transaction.mode or self.mode
        # A candidate that belongs to the session may be discarded, without a word, as its mode is left.
        self._must_stay = transaction.ends_with_session
        *others, last = [unit for unit in self.units if unit.line.strip()]
        if self._must_stay and others and last.line.strip() == self.modes.spec.modes[self.mode].leave:
            self.units = self.units[: self.units.index(last)]
        if self.read_back:
            self.read_back.transaction = transaction

    def send(self, deadline: Deadline, disconnect: Disconnect = Disconnect.NONE) -> bool:
        """False if the last line has cut the connection, as `disconnect` allows."""
        last = [unit for unit in self.units if unit.line.strip()][-1]
        self._send_all(self.units[: self.units.index(last)], deadline)
        if disconnect is not Disconnect.NONE and self._present_mode != CONTINUATION:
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
        if self._present_mode == CONTINUATION:
            self.modes.channel.send("\x03", self.answerer(), deadline)
            raise Failure(Kind.REJECTED, UNFINISHED_COMMAND)
        if self._is_nested():
            inside = self.modes.channel.prompt.text
            self.modes.enter(self.mode, deadline)
            raise Failure(Kind.REJECTED, f'the lines end in a section that they do not close, at "{inside}"')
        return True

    def leave(self, mode: str, deadline: Deadline) -> None:
        """Some settings, such as a VLAN's, take effect only as their mode is left, and are refused then."""
        said = self.modes.enter(mode, deadline)
        # Without rules, an appliance's usual message on leaving and one unshown default would make a refusal.
        if self.config and self.config.rules.verbatim and self.read_back:
            end = ConfigLine(self.units[-1].number + 1, "end")
            self._check_reply(end, "the last section", said)
            replies, self._unknown = self._unknown, []
            self.read_back.verify(replies, [*self._taken_as_written(), end], deadline, None)

    def _send_all(self, units: Sequence[ConfigLine], deadline: Deadline) -> None:
        channel = self.modes.channel
        leaving = [*_LEAVING, *(mode.leave or "" for mode in self.modes.spec.modes.values())]
        literal = self.modes.spec.literal_next

        def can_lead(unit: ConfigLine) -> bool:
            # While a command runs, the appliance's terminal would take the key that is meant for its editor.
            if literal and re.search(literal.before, unit.line):
                return False
            verb = (unit.line.split() or [""])[0]
            is_plain = not unit.body and len(unit.line) <= _LONGEST_AHEAD and unit.line.count('"') % 2 == 0
            is_leaving = verb == unit.line.strip() and any(word.startswith(verb) for word in leaving)
            return (
                self.pipeline and is_plain and not (verb and is_leaving) and unit.number not in self.awaited
            )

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
        """Stops at a line that is refused or has an unknown reply. Returns those that are yet to be sent."""
        pipeline = Pipeline(self.modes.channel, units, self.answerer(), deadline, is_patient=self.is_patient)
        first, answered = None, 0
        try:
            for unit, reply in pipeline.replies():
                answered += 1
                try:
                    self._record(unit, self._name(unit), reply)
                    is_in_mode = self._present_mode == self.mode or self._is_nested()
                    if pipeline.in_flight and not is_in_mode:
                        reason = f"{self._name(unit)} left mode {self.mode}, with lines sent behind it"
                        raise Failure(Kind.REJECTED, reason)
                except Failure as failure:
                    first = first or failure
                if first or self._unknown:
                    pipeline.stop()
                    self.overrun.append(unit)
        except Failure as failure:
            self.unanswered = list(pipeline.in_flight)
            raise failure.within(f"after {self._name(self.unanswered[0])}") from None
        self._verify_unknown(deadline, stay=not first)
        if first:
            raise first
        self.overrun = []
        return units[answered:]

    def _name(self, unit: ConfigLine) -> str:
        return f"line {unit.number} {quoted(unit.line)}" if self.numbered else quoted(unit.line)

    @property
    def _present_mode(self) -> str:
        return self.modes.channel.prompt.mode

    def _is_nested(self) -> bool:
        mode = self.modes.spec.modes.get(self._present_mode)
        return bool(mode and mode.nested and self.taken)

    def _enter_mode(self, deadline: Deadline) -> None:
        if not self._is_nested():
            self.modes.enter(self.mode, deadline)

    def _send(self, unit: ConfigLine, deadline: Deadline) -> None:
        channel = self.modes.channel
        line = unit.line
        if channel.prompt.mode != CONTINUATION:
            line = line.strip()
            if not line:
                return
            # For each line, because the one before may have been `end`.
            self._enter_mode(deadline)
        what = self._name(unit._replace(line=line))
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
        if self._must_stay and self._present_mode in self.modes.spec.path_to(self.mode)[:-1]:
            raise Failure(
                Kind.REJECTED, f"{what} left mode {self.mode}, which ends the transaction; leave it out"
            )
        self.taken.append(unit)
        self.said += reply

    def _check_reply(self, unit: ConfigLine, what: str, reply: list[str]) -> None:
        unaccepted = other_than(self._accepted, reply)
        any_status = self.any_status or len(unaccepted) < len(other_than([], reply))
        self.modes.check(what, unaccepted, any_status=any_status, config=self.config is not None)
        if self.config is None:
            return
        unknown = other_than(self._notices, unaccepted)
        if unknown and self.config.silent:
            raise rejected(Kind.REJECTED, what, unknown)
        # An exit code has said all that there is to say.
        if unknown and self.read_back and self.modes.channel.prompt.status is None:
            self._unknown.append(UnknownReply(unit, what, unknown))

    def _verify_unknown(self, deadline: Deadline, *, stay: bool) -> None:
        """Nothing can be read in the middle of a command, so its unknown replies wait for its end."""
        if not (self._unknown and self.read_back) or self._present_mode == CONTINUATION:
            return
        replies, self._unknown = self._unknown, []
        try:
            self.read_back.verify(replies, self._taken_as_written(), deadline, self.mode if stay else None)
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
        words = applied_up_to(last)
        numbers = {unit.number for unit in self.taken}
        lost = [each for each in self.units if each.number < last and each.number not in numbers]
        if lost := [each for each in lost if each.line.strip()]:
            words += f", but for {len(lost)} that had no effect"
        if later := self.overrun[1:]:
            sent_ahead = f"{line_span(later)} had been sent ahead, and took effect"
            words = f"{words}; {sent_ahead}" if last else sent_ahead
            refused = [str(unit.number) for unit in later if unit.number not in numbers]
            if refused:
                words += f", except for {', '.join(refused)}"
        if self.unanswered:
            words += f", and {line_span(self.unanswered)} may have been"
        return lines, words


def line_span(units: Sequence[ConfigLine]) -> str:
    first, last = units[0].number, units[-1].number
    return f"line {first}" if first == last else f"lines {first} to {last}"


def applied_up_to(number: int) -> str:
    if number > 1:
        return f"lines 1 to {number} were applied"
    return "line 1 was applied" if number else "no line was applied"
