"""The only way out of the worker: redacts an event, shows it on the console, and sees it stored."""

import copy
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, cast

from msgspec.structs import replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.protocol import events
from bootstrapper._shared.protocol.event_text import format_event
from bootstrapper._shared.protocol.events import Event, Finished, Note, RowEnded, StepEnded, one_sentence
from bootstrapper._shared.protocol.signals import Signal
from bootstrapper._shared.protocol.state import State
from bootstrapper._shared.redaction.redactor import Redactor
from bootstrapper._worker.exchanges.base import SignalChannel, TurnChannel
from bootstrapper._worker.reporting.outbox import Outbox
from bootstrapper._worker.reporting.pace import Pace

_LONGEST_DIAGNOSTIC = 16_000


@dataclass(frozen=True)
class Withheld:
    """In place of an output's value, until the reporter makes it null and a note."""

    why: str


def _given_and_withheld(outputs: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    withheld = {name: value.why for name, value in outputs.items() if isinstance(value, Withheld)}
    return outputs | dict.fromkeys(withheld), withheld


class Reporter:
    def __init__(self, channel: SignalChannel, redactor: Redactor, deadline: Deadline) -> None:
        self.redactor = redactor
        self.outbox = Outbox(channel, deadline, self.warn)
        self.pace = Pace()
        self._warning = ""
        self.row, self._name = 0, ""

    def for_row(self, number: int, name: str) -> "Reporter":
        """Each row has a redactor of its own, or the cost of a line would grow with the fleet."""
        reporter = copy.copy(self)
        reporter.row, reporter._name, reporter.redactor = number, name, Redactor(self.redactor)
        return reporter

    def note(self, text: str) -> None:
        self.report(Note(text))

    def report(self, event: Event) -> None:
        """Returns once the event is stored, unless it can go with a later one."""
        event = self._redacted(event)
        if isinstance(event, Finished):
            for name, why in event.withheld.items():
                self.note(f"output '{name}' is {why}")
        if not self.row:
            self.console(format_event(event))
        elif isinstance(event, RowEnded):  # More would push signals off a console before they are read.
            self.console(f"{self._name}: {format_event(event)}")
        event = replace(event, row=self.row)
        self.outbox.add(event, wait=events.needs_own_signal(event))

    def offer(self, part: events.BackupPart) -> bool:
        """Whether the control side has taken it."""
        return self.outbox.add(replace(part, row=self.row), wait=True)

    def take_turn(self, addresses: Iterable[str], deadline: Deadline) -> list[State]:
        """For a work that `takes_turns`. It goes past the outbox, so that other rows need not wait too."""
        channel = cast(TurnChannel, self.outbox.channel)
        request = Signal(0, events.Batch([events.Claimed(address, row=self.row) for address in addresses]))
        return deadline.retry(lambda: channel.take_turn(request), notify=self.warn, first_pause=0.5)

    def diagnose(self, text: str, *, is_crash: bool) -> None:
        text = self.redactor.text(text).encode(errors="replace").decode()[-_LONGEST_DIAGNOSTIC:]
        if is_crash and not self.row:
            for line in text.splitlines():
                self.console(line)
        self.outbox.add(events.Diagnostic(text, self._name), wait=False)

    def warn(self, failure: Failure) -> None:
        """With no signal, the console is all that the operator will see."""
        if failure.reason != self._warning:
            self._warning = failure.reason
            self.console(failure.reason)

    def console(self, text: str) -> None:
        if text:
            with suppress(OSError):
                sys.stdout.write(f"bootstrapper: {one_sentence(self.redactor.text(text))}\n")
                sys.stdout.flush()

    def _redacted(self, event: Event) -> Event:
        text = self.redactor.text
        if isinstance(event, Note):
            return Note(one_sentence(text(event.text)))
        if isinstance(event, events.Transferred):
            return replace(event, what=one_sentence(text(event.what)))
        if isinstance(event, events.LeftUnsaved) and event.leftover.lines:
            # A pattern for a secret may start at the start of a line, which here has a mark before it.
            marked = event.leftover.lines
            masked = self.redactor.lines([line[2:] for line in marked])
            lines = [mark[:2] + line for mark, line in zip(marked, masked, strict=False)]
            return replace(event, leftover=replace(event.leftover, lines=lines))
        if isinstance(event, StepEnded):
            return self._step_ended(event)
        if isinstance(event, Finished | RowEnded):
            outputs, withheld = _given_and_withheld(event.outputs)
            return replace(event, reason=one_sentence(text(event.reason)), outputs=outputs, withheld=withheld)
        return event

    def _step_ended(self, event: StepEnded) -> StepEnded:
        """A capture with a secret in it is left out, since a later run would take the mask for data."""
        redactor = self.redactor
        unkept = [name for name, value in event.captured.items() if redactor.holds_secret(value)]
        notes = [redactor.text(event.note)] if event.note else []
        notes += [f"capture '{name}' holds a secret, and is not stored" for name in unkept]
        outputs, withheld = _given_and_withheld(event.outputs)
        return replace(
            event,
            note=one_sentence("; ".join(notes)),
            log=redactor.text(event.log),
            captured={name: value for name, value in event.captured.items() if name not in unkept},
            unkept=unkept,
            applied=redactor.lines(event.applied),
            diff=redactor.lines(event.diff),
            outputs=outputs,
            withheld=withheld,
        )
