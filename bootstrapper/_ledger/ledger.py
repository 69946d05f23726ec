"""Stores runs, and finds them again."""

import fcntl
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from msgspec import json

from bootstrapper._errors import Mistake
from bootstrapper._ledger.database import Database
from bootstrapper._run.events import Event, Finished
from bootstrapper._run.order import Memory, Work
from bootstrapper._run.record import Attempt, receipt_for
from bootstrapper._run.result import Result, remember, result_of
from bootstrapper._run.signals import Receipt

_EVENT: json.Decoder[Event] = json.Decoder(Event)
_LATEST = "SELECT attempt FROM attempts a WHERE number = (SELECT max(number) FROM attempts WHERE run = a.run)"
_THIS = "WHERE run = ? AND number = ?"


def _text(value: object) -> str:
    return json.encode(value).decode()


class LedgerRecord:
    def __init__(self, database: Database, attempt: Attempt) -> None:
        self._database = database
        self.attempt = attempt
        self._key = (attempt.run, attempt.number)
        # Set when this process stores an event, so that a follower need not wait for its next look.
        self.changed = threading.Event()

    def events(self, after: int = 0) -> list[Event]:
        query = "SELECT event FROM events WHERE run = ? AND attempt = ? AND number > ? ORDER BY number"
        with self._database.reading() as connection:
            return [_EVENT.decode(text) for (text,) in connection.execute(query, (*self._key, after))]

    def position(self) -> tuple[int, bool]:
        count, finished = self._one(
            "SELECT (SELECT max(number) FROM events WHERE run = a.run AND attempt = a.number), finished "
            f"FROM attempts a {_THIS}"
        )
        return count or 0, bool(finished)

    def append(self, event: Event, number: int | None = None) -> Receipt:
        with self._database.writing() as connection:
            count, finished = self.position()
            if receipt := receipt_for(number, count, finished):
                return receipt
            row = (*self._key, count + 1, time.time(), _text(event))
            connection.execute("INSERT INTO events VALUES (?, ?, ?, 0, ?, ?)", row)
            if isinstance(event, Finished):
                connection.execute(f"UPDATE attempts SET finished = 1 {_THIS}", self._key)
        self.changed.set()
        return Receipt.STORED

    def is_reaped(self) -> bool:
        return bool(self._one(f"SELECT reaped FROM attempts {_THIS}")[0])

    def mark_reaped(self) -> None:
        with self._database.writing() as connection:
            connection.execute(f"UPDATE attempts SET reaped = 1 {_THIS}", self._key)

    def work(self) -> Work:
        job, drivers = self._one(f"SELECT job, drivers FROM attempts {_THIS}")
        inputs, memory = self._one(
            "SELECT inputs, memory FROM rows WHERE run = ? AND attempt = ? AND row = 0"
        )
        return Work(
            job=job,
            action=self.attempt.action,
            inputs=json.decode(inputs),
            references=self.attempt.references,
            drivers=json.decode(drivers),
            memory=json.decode(memory, type=Memory),
        )

    def result(self) -> Result:
        return result_of(self.attempt, self.events())

    def memory(self) -> Memory:
        return remember(self.work().memory, self.events())

    def _one(self, query: str) -> Any:
        with self._database.reading() as connection:
            return connection.execute(query, self._key).fetchone()


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / "ledger.sqlite")
        with self._database.reading():
            self._locks = os.open(folder / "ledger.locks", os.O_CREAT | os.O_RDWR, 0o600)

    def add(self, attempt: Attempt, work: Work, request_id: str | None = None) -> LedgerRecord:
        key = (attempt.run, attempt.number)
        with self._database.writing() as connection:
            connection.execute("INSERT OR IGNORE INTO runs VALUES (?, ?)", (attempt.run, request_id))
            connection.execute(
                "INSERT INTO attempts (run, number, attempt, job, drivers) VALUES (?, ?, ?, ?, ?)",
                (*key, _text(attempt), work.job, _text(work.drivers)),
            )
            connection.execute(
                "INSERT INTO rows VALUES (?, ?, 0, ?, ?)", (*key, _text(work.inputs), _text(work.memory))
            )
        return LedgerRecord(self._database, attempt)

    def attempts(self, run: str) -> list[LedgerRecord]:
        return self._records("SELECT attempt FROM attempts WHERE run = ? ORDER BY number", run)

    def find(self, prefix: str) -> LedgerRecord:
        """The latest attempt of the one run whose id starts so."""
        found = (
            self._records(f"{_LATEST} AND instr(run, ?) = 1", prefix) if prefix.isascii() and prefix else []
        )
        if len(found) != 1:
            problem = f"{len(found)} runs start with" if found else "there is no run"
            raise Mistake(f"{problem} {prefix!r}; 'bootstrapper list' shows them all")
        return found[0]

    def runs(self) -> list[LedgerRecord]:
        """The latest attempt of each, newest first."""
        return self._records(f"{_LATEST} ORDER BY rowid DESC")

    def unreaped(self) -> list[LedgerRecord]:
        return self._records("SELECT attempt FROM attempts WHERE NOT reaped")

    @contextmanager
    def tending(self, run: str, *, wait: bool) -> Iterator[bool]:
        """Whether this process now tends the run. The system frees the lock however a launcher ends."""
        try:
            fcntl.lockf(self._locks, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB), 1, int(run, 16))
            held = True
        except (BlockingIOError, PermissionError):
            held = False
        try:
            yield held
        finally:
            fcntl.lockf(self._locks, fcntl.LOCK_UN, 1, int(run, 16))

    def _records(self, query: str, *parameters: str) -> list[LedgerRecord]:
        with self._database.reading() as connection:
            rows = connection.execute(query, parameters).fetchall()
        return [LedgerRecord(self._database, json.decode(text, type=Attempt)) for (text,) in rows]
