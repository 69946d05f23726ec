"""The record of one attempt, in the ledger."""

import sqlite3
import threading
import time
from typing import Any

from msgspec import UNSET, json
from msgspec.structs import replace

from bootstrapper._control.ledger import appliance_updates, states
from bootstrapper._control.ledger.appliance_updates import StoredRow
from bootstrapper._control.ledger.appliances import ApplianceRecords, as_text
from bootstrapper._control.ledger.database import Database
from bootstrapper._control.ledger.files import stored_files
from bootstrapper._control.ledger.state_file import store_for
from bootstrapper._control.ledger.subject import Subject
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.attempt import Attempt, EventLog, receipt_for
from bootstrapper._shared.protocol.events import (
    Event,
    Finished,
    Located,
    StateChanged,
    by_row,
    failed,
    unpacked,
)
from bootstrapper._shared.protocol.order import Checkpoint, Work
from bootstrapper._shared.protocol.result import Result, result_of
from bootstrapper._shared.protocol.signals import Receipt

_EVENT: json.Decoder[Event] = json.Decoder(Event)
_CHECKPOINT, _SUBJECT = json.Decoder(Checkpoint), json.Decoder(Subject)
_THIS = "WHERE run = ? AND number = ?"


class LedgerEventLog(EventLog):
    def __init__(self, database: Database, attempt: Attempt) -> None:
        self._database = database
        self.attempt = attempt
        self._key = (attempt.run, attempt.number)
        # Set when this process stores an event, so that a follower need not wait for its next look.
        self.changed = threading.Event()
        # Why the last event could not be stored.
        self.obstacle: Failure | None = None

    def events(self, after: int = 0) -> list[Event]:
        return [event for _, event in self.timed_events(after)]

    def timed_events(self, after: int = 0) -> list[tuple[float, Event]]:
        query = "SELECT time, event FROM events WHERE run = ? AND attempt = ? AND number > ? ORDER BY number"
        return [(at, _EVENT.decode(text)) for at, text in self._database.execute(query, (*self._key, after))]

    def position(self) -> tuple[int, bool]:
        count, finished = self._one(
            "SELECT (SELECT max(number) FROM events WHERE run = a.run AND attempt = a.number), finished "
            f"FROM attempts a {_THIS}"
        )
        return count or 0, bool(finished)

    def append(self, event: Event, number: int | None = None) -> Receipt:
        try:
            with self._database.writing() as connection:
                count, finished = self.position()
                if receipt := receipt_for(number, count, finished):
                    return receipt
                receipt = self._store(connection, event, count + 1)
        except Failure as failure:
            self.obstacle = failure
            raise
        self.obstacle = None
        self.changed.set()
        return receipt

    def _store(self, connection: sqlite3.Connection, event: Event, number: int) -> Receipt:
        """The record of each appliance changes in the same transaction."""
        appliances = ApplianceRecords(self._database)
        store = store_for(self.attempt.settings, self._database)
        insert = "INSERT INTO events VALUES (?, ?, ?, ?, ?, ?)"
        connection.execute(insert, (*self._key, number, event.row, time.time(), as_text(event)))
        for each in unpacked([event]):
            if objection := appliance_updates.host_key_conflict(appliances, each):
                self._store(connection, failed(objection), number + 1)
                return Receipt.CLOSED
            appliance_updates.apply_event(appliances, self.attempt.run, each)
            self._keep_state(store, each)
        if isinstance(event, Finished):
            connection.execute(f"UPDATE attempts SET finished = 1 {_THIS}", self._key)
            events = by_row(self.events())
            for row, stored in self.stored_rows().items():
                appliance_updates.apply_result(appliances, self.attempt, stored, events.get(row, []))
                if self.attempt.action is Action.DELETE and not self.attempt.check:
                    own = events.get(row, [])
                    begun = {each.id for each in own if isinstance(each, StateChanged)}
                    if appliance_updates.has_succeeded(own):
                        states.drop_empty(store, begun.union(stored.subject.states))
        return Receipt.STORED

    def _keep_state(self, store: states.StateStore, event: Event) -> None:
        if self.attempt.check:
            return
        if isinstance(event, Located):
            states.record_move(store, event)
        elif isinstance(event, StateChanged):
            whole, *own = self._rows(f"row IN (0, {event.row:d})")
            row = own[0] if own else whole
            attempt, inputs = self.attempt, whole.inputs | row.inputs
            owner = states.StateOwner(
                event.id, attempt.job, event.addresses, inputs, attempt.run, row.subject.member
            )
            states.record_change(store, event, owner, row.subject.states)

    def set_worker_id(self, worker_id: str) -> None:
        self.attempt = replace(self.attempt, worker_id=worker_id)
        with self._database.writing() as connection:
            connection.execute(
                f"UPDATE attempts SET attempt = ? {_THIS}", (as_text(self.attempt), *self._key)
            )

    def is_reaped(self) -> bool:
        return bool(self._one(f"SELECT reaped FROM attempts {_THIS}")[0])

    def mark_reaped(self) -> None:
        with self._database.writing() as connection:
            connection.execute(f"UPDATE attempts SET reaped = 1 {_THIS}", self._key)

    def work(self) -> Work:
        """The stored job, drivers, files and common inputs. It has no fleet's rows."""
        job, drivers = self._one(f"SELECT job, drivers FROM attempts {_THIS}")
        [(inputs, memory, _)] = self._rows("row = 0")
        attempt, files = self.attempt, stored_files(self._database, self._key)
        return Work(job, attempt.action, inputs, attempt.references, json.decode(drivers), files, memory)

    def stored_rows(self) -> dict[int, StoredRow]:
        """By number. A run that is no fleet has row 0 alone."""
        whole, *rows = self._rows("true")
        if not self.attempt.rows:
            return {0: whole}
        return {number: row._replace(inputs=whole.inputs | row.inputs) for number, row in enumerate(rows, 1)}

    def result(self) -> Result:
        earlier = None
        may_have_backups = self.attempt.backup and self.attempt.number > 1
        if may_have_backups or any(row.kept for row in self.attempt.rows):
            text = self._one("SELECT attempt FROM attempts WHERE run = ? AND number = ? - 1")[0]
            earlier = LedgerEventLog(self._database, json.decode(text, type=Attempt)).result()
        result = result_of(self.attempt, self.events(), earlier)
        query = "SELECT json_extract(subject, '$.member') FROM rows WHERE run = ? AND attempt = ? AND row = 0"
        watch, _, member = (self._one(query)[0] or "").partition(":")
        return replace(result, watch=watch or UNSET, member=member or UNSET)

    def _rows(self, which: str) -> list[StoredRow]:
        query = "SELECT inputs, memory, subject FROM rows WHERE run = ? AND attempt = ?"
        found = self._database.execute(f"{query} AND {which} ORDER BY row", self._key)
        return [
            StoredRow(json.decode(row[0]), _CHECKPOINT.decode(row[1]), _SUBJECT.decode(row[2]))
            for row in found
        ]

    def _one(self, query: str) -> Any:
        return next(iter(self._database.execute(query, self._key)), None)
