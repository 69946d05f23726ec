"""Stores runs, and finds them again."""

import time
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import json

from bootstrapper._control.ledger.appliances import ApplianceRecords, as_text
from bootstrapper._control.ledger.database import Database
from bootstrapper._control.ledger.event_log import LedgerEventLog
from bootstrapper._control.ledger.files import drop_unused_contents, store_files
from bootstrapper._control.ledger.locks import Locks
from bootstrapper._control.ledger.state_file import store_for
from bootstrapper._control.ledger.states import StateStore
from bootstrapper._control.ledger.subject import Subject
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import Row, Work

LAST = "last"

_FILE = "ledger.sqlite"
_LATEST = "SELECT attempt FROM attempts a WHERE number = (SELECT max(number) FROM attempts WHERE run = a.run)"
# Pruning writes for this long, and then leaves the ledger to others for longer than they sleep between tries.
_BURST_SECONDS, _PAUSE_SECONDS = 0.02, 0.03


def _backfill(database: Database) -> None:
    from bootstrapper._control.ledger.backfill import backfill

    backfill(database)


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / _FILE, _backfill)
        with self._database.reading():
            self.locks = Locks(folder / "ledger.locks")
        self.appliances = ApplianceRecords(self._database)

    @classmethod
    def if_there_is_one(cls, folder: Path) -> "Ledger":
        """Otherwise an empty one, which leaves nothing behind."""
        if (folder / _FILE).exists():
            return cls(folder)
        with TemporaryDirectory() as scratch:
            return cls(Path(scratch))

    def close(self) -> None:
        """It frees every lock that this process holds in the ledger."""
        self._database.close()
        self.locks.close()

    def states(self, settings: Mapping[str, str]) -> StateStore:
        """Those of `ensure`, for a run with these settings."""
        return store_for(settings, self._database)

    def transaction(self) -> AbstractContextManager[object]:
        return self._database.writing()

    def revision(self) -> tuple[int, int]:
        """It differs once anyone has written to the ledger."""
        with self._database.reading() as connection:
            return connection.execute("PRAGMA data_version").fetchone()[0], connection.total_changes

    def add(
        self,
        attempt: Attempt,
        work: Work,
        request_id: str | None = None,
        rows: Iterable[Row] = (),
        subjects: Mapping[int, Subject] | None = None,
    ) -> LedgerEventLog:
        """`rows` are all of a fleet's, also those that `work` leaves alone."""
        key = (attempt.run, attempt.number)
        stored = [(0, work.inputs, work.memory), *((row.number, row.inputs, row.memory) for row in rows)]
        subjects = subjects or {}
        values = [
            (*key, number, as_text(inputs), as_text(memory), as_text(subjects.get(number, Subject())))
            for number, inputs, memory in stored
        ]
        with self._database.writing() as connection:
            connection.execute("INSERT OR IGNORE INTO runs VALUES (?, ?)", (attempt.run, request_id))
            connection.execute(
                "INSERT INTO attempts (run, number, attempt, job, drivers) VALUES (?, ?, ?, ?, ?)",
                (*key, as_text(attempt), work.job, as_text(work.drivers)),
            )
            connection.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)", values)
            store_files(connection, key, work.files)
        return LedgerEventLog(self._database, attempt)

    def attempts(self, run: str) -> list[LedgerEventLog]:
        return self._records("SELECT attempt FROM attempts WHERE run = ? ORDER BY number", run)

    def starting_with(self, prefix: str) -> list[LedgerEventLog]:
        return self._records(f"{_LATEST} AND instr(run, ?) = 1", prefix.lower()) if prefix.isascii() else []

    def find(self, prefix: str) -> LedgerEventLog:
        """The latest attempt of the one run whose id starts so, or of the run that `list` shows first."""
        if prefix.lower() == LAST:
            newest = self._records("SELECT attempt FROM attempts ORDER BY rowid DESC LIMIT 1")
            if not newest:
                raise Mistake(f"there are no runs yet, so none is '{LAST}'")
            return newest[0]
        found = self.starting_with(prefix) if prefix else []
        if len(found) != 1:
            problem = f"{len(found)} runs start with" if found else "there is no run"
            raise Mistake(f"{problem} {prefix!r}; 'bootstrapper list' shows them all")
        return found[0]

    def runs(self) -> list[LedgerEventLog]:
        """The latest attempt of each, newest first."""
        return self._records(f"{_LATEST} ORDER BY rowid DESC")

    def unreaped(self) -> list[LedgerEventLog]:
        return self._records("SELECT attempt FROM attempts WHERE NOT reaped")

    def prune(self, runs: Iterable[str]) -> list[str]:
        """Returns those that are gone. One that is in use, or may still have a worker, stays."""
        query = "DELETE FROM runs WHERE id = ? AND id NOT IN (SELECT run FROM attempts WHERE NOT reaped)"
        waiting, gone = deque(runs), []
        self._database.execute("PRAGMA secure_delete = ON")
        while waiting:
            with self._database.writing() as connection:
                until = time.monotonic() + _BURST_SECONDS
                while waiting and time.monotonic() < until:
                    run = waiting.popleft()
                    with self.locks.run_lock(run, wait=False) as free:
                        if free and connection.execute(query, (run,)).rowcount:
                            gone.append(run)
                if not waiting:
                    drop_unused_contents(connection)
            with self._database.reading() as connection:
                connection.executescript("PRAGMA incremental_vacuum")
            time.sleep(_PAUSE_SECONDS)
        self._database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return gone

    def _records(self, query: str, *parameters: str) -> list[LedgerEventLog]:
        rows = self._database.execute(query, parameters)
        return [LedgerEventLog(self._database, json.decode(text, type=Attempt)) for (text,) in rows]
