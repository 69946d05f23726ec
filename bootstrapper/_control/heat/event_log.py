"""The record of an attempt, in the resource's data.

Heat offers no transaction across two values. So the worker's events and the engine's own verdict
have separate keys, and a verdict, once written, is the result.
"""

from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from bootstrapper._control.heat.storage import Storage
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol import events
from bootstrapper._shared.protocol.attempt import Attempt, EventLog, receipt_for
from bootstrapper._shared.protocol.events import Event, Finished, Status, StepEnded
from bootstrapper._shared.protocol.signals import Receipt

RECORDS = "record."
# A tenant chooses the worker's image, and so can sign anything.
MAX_EVENTS = 2000
MAX_BYTES = 4 * 2**20

# Heat reads all of a resource's data each time that it loads the resource.
_KEPT_LOG = 8000


class _StoredEvent(msgspec.Struct, frozen=True):
    event: Event
    # Of this event and all before it.
    total_bytes: int


class HeatEventLog(EventLog):
    def __init__(self, storage: Storage, attempt: Attempt, announce: Callable[[Event], None]) -> None:
        self._storage = storage
        self._announce = announce
        self.prefix = f"{RECORDS}{attempt.run}.{attempt.number}."
        self.attempt = replace(attempt, worker_id=storage.get(f"{self.prefix}worker", str) or "")

    def events(self, after: int = 0) -> list[Event]:
        count, _ = self.position()
        stored = (self._get(f"event.{number}") for number in range(1, count + 1))
        found = [event for event in stored if event]
        if verdict := self._get("verdict"):
            found = [*(event for event in found if not isinstance(event, Finished)), verdict]
        return found[after:]

    def position(self) -> tuple[int, bool]:
        self._storage.refresh()
        count = len(self._storage.keys(f"{self.prefix}event."))
        return count, isinstance(self._get("verdict") or self._get(f"event.{count}"), Finished)

    def append(self, event: Event, number: int | None = None) -> Receipt:
        count, finished = self.position()
        if receipt := receipt_for(number, count, finished):
            return receipt
        event = events.map_events(event, _trimmed)
        last = self._storage.get(f"{self.prefix}event.{count}", _StoredEvent)
        entry = _StoredEvent(event, len(msgspec.json.encode(event)) + (last.total_bytes if last else 0))
        if number and (number > MAX_EVENTS or entry.total_bytes > MAX_BYTES):
            reason = (
                f"the run's record is over Heat's limit of {MAX_EVENTS:,} events or {MAX_BYTES >> 20} MiB"
            )
            self.append(events.failed(Failure(Kind.INVALID_JOB, reason)))
            return Receipt.CLOSED
        key = "verdict" if number is None else f"event.{number}"
        self._storage.set(self.prefix + key, entry)
        if number and self._get("verdict"):
            return Receipt.CLOSED
        for each in events.unpacked([event]):
            self._announce(each)
        return Receipt.STORED

    def set_worker_id(self, worker_id: str) -> None:
        self.attempt = replace(self.attempt, worker_id=worker_id)
        self._storage.set(f"{self.prefix}worker", worker_id)

    def is_reaped(self) -> bool:
        return bool(self._storage.keys(f"{self.prefix}reaped"))

    def mark_reaped(self) -> None:
        self._storage.set(f"{self.prefix}reaped", True)

    def _get(self, key: str) -> Event | None:
        entry = self._storage.get(self.prefix + key, _StoredEvent)
        return entry.event if entry else None


def _trimmed(event: Event) -> Event:
    if not isinstance(event, StepEnded):
        return event
    went_well = event.status in (Status.DONE, Status.SKIPPED)
    return replace(event, log="" if went_well else event.log[-_KEPT_LOG:])
