"""Numbers events and sees them stored. Those that several rows have ready go in one signal."""

import threading
from collections import deque
from collections.abc import Callable

import msgspec

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.protocol.events import Batch, Event, Finished, ends_backup
from bootstrapper._shared.protocol.signals import Receipt, Signal
from bootstrapper._worker.exchanges.base import SignalChannel

# The narrowest channel, a console, takes this much at a time.
_BATCH_BYTES = 24_000


class RunClosed(Exception):
    """The run is over, or nobody can be told about it. Either way the worker must do no more."""


class Outbox:
    def __init__(self, channel: SignalChannel, deadline: Deadline, warn: Callable[[Failure], None]) -> None:
        self.deadline = deadline
        # How long one signal is tried, if not until the deadline.
        self.patience: float | None = None
        self.channel = channel
        self._warn = warn
        self._waiting: deque[Event] = deque()
        self._adding = threading.Lock()
        self._sending = threading.Lock()
        self._added = self._stored = self._signals = 0
        self._closed: RunClosed | None = None
        # The places of the events that were refused, among all that were added.
        self._refused: set[int] = set()

    def add(self, event: Event, *, wait: bool) -> bool:
        """With `wait`, returns once the event is stored: False if it is refused. Else it goes later."""
        with self._adding:
            self._waiting.append(event)
            self._added += 1
            count = self._added
        if wait:
            self._send_first(count)
        return count not in self._refused

    def flush(self) -> None:
        self._send_first(self._added)

    def _send_first(self, count: int) -> None:
        while self._stored < count:
            with self._sending:
                if self._stored >= count:
                    return
                if self._closed:
                    raise self._closed
                self._send(self._take())

    def _take(self) -> list[Event]:
        """The result is never part of a batch. What may be refused ends one, so the receipt is its own."""
        events = [self._waiting.popleft()]
        size = len(msgspec.json.encode(events))
        while self._waiting and Finished not in (type(events[0]), type(self._waiting[0])):
            size += len(msgspec.json.encode(self._waiting[0]))
            if size > _BATCH_BYTES or ends_backup(events[-1]):
                break
            events.append(self._waiting.popleft())
        return events

    def _send(self, events: list[Event]) -> None:
        self._signals += 1
        signal = Signal(self._signals, events[0] if len(events) == 1 else Batch(events))

        def once() -> Receipt:
            if (receipt := self.channel.send(signal)) is Receipt.LATER:
                raise Passing(Kind.BUSY, "waiting for another run to finish with the appliance")
            return receipt

        try:
            receipt = self.deadline.within(self.patience).retry(once, notify=self._warn)
        except Failure as failure:
            self._closed = RunClosed(f"cannot signal: {failure}")
            raise self._closed from None
        is_late_result = receipt is Receipt.CLOSED and isinstance(events[0], Finished)
        if receipt is Receipt.REFUSED:
            self._refused.add(self._stored + len(events))
        elif receipt is not Receipt.STORED and not is_late_result:
            self._closed = RunClosed(f"the run takes no more signals ({receipt.value})")
            raise self._closed
        self._stored += len(events)
