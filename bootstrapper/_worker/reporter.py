"""The only way out of the worker: redacts an event, shows it on the console, and sees it stored."""

from contextlib import suppress
from typing import Any

from msgspec.structs import replace

from bootstrapper._channel.contract import SignalChannel
from bootstrapper._deadline import Deadline
from bootstrapper._errors import Failure
from bootstrapper._run.events import Event, Finished, Note, StepEnded, one_sentence
from bootstrapper._run.narration import narrate
from bootstrapper._run.signals import Receipt, Signal
from bootstrapper._secrets.redactor import Redactor


class Dismissed(Exception):
    """The run is over, or nobody can be told about it. Either way the worker must do no more."""


class Reporter:
    def __init__(self, channel: SignalChannel, redactor: Redactor, deadline: Deadline) -> None:
        self._redactor = redactor
        self._channel = channel
        self._number = 0
        self._complaint = ""
        self.deadline = deadline

    def note(self, text: str) -> None:
        self.report(Note(text))

    def report(self, event: Event) -> None:
        """Returns once the event is stored."""
        event = self._redacted(event)
        self.console(narrate(event))
        self._number += 1
        signal = Signal(self._number, event)
        try:
            receipt = self.deadline.retry(
                lambda: self._channel.send(signal),
                tell=self.complain,
            )
        except Failure as failure:
            raise Dismissed(f"cannot signal: {failure}") from None
        if receipt is not Receipt.STORED and not (receipt is Receipt.CLOSED and isinstance(event, Finished)):
            raise Dismissed(f"the run takes no more signals ({receipt.value})")

    def complain(self, failure: Failure) -> None:
        """With no signal, the console is all that the operator will see."""
        if failure.reason != self._complaint:
            self._complaint = failure.reason
            self.console(failure.reason)

    def console(self, text: str) -> None:
        with suppress(OSError):
            print(f"bootstrapper: {one_sentence(self._redactor.text(text))}", flush=True)

    def _redacted(self, event: Event) -> Event:
        text = self._redactor.text
        if isinstance(event, Note):
            return Note(one_sentence(text(event.text)))
        if isinstance(event, StepEnded):
            return replace(
                event,
                note=one_sentence(text(event.note)),
                log=text(event.log),
                captured=self._kept(event.captured),
                applied=text("\n".join(event.applied)).split("\n") if event.applied else [],
            )
        if isinstance(event, Finished):
            outputs = {name: self._redactor.value(value) for name, value in event.outputs.items()}
            return replace(event, reason=one_sentence(text(event.reason)), outputs=outputs)
        return event

    def _kept(self, captured: dict[str, Any]) -> dict[str, Any]:
        """A capture with a secret in it is left out, since a later run would take the mask for data."""
        return {name: value for name, value in captured.items() if self._redactor.value(value) == value}
