"""Stores runs, and finds them again."""

from collections.abc import Iterable
from pathlib import Path

from msgspec import json

from bootstrapper._errors import Mistake
from bootstrapper._ledger.database import Database
from bootstrapper._ledger.locks import Locks
from bootstrapper._ledger.record import LedgerRecord, as_text
from bootstrapper._run.order import Row, Work
from bootstrapper._run.record import Attempt

_LATEST = "SELECT attempt FROM attempts a WHERE number = (SELECT max(number) FROM attempts WHERE run = a.run)"


class Ledger:
    def __init__(self, folder: Path) -> None:
        self._database = Database(folder / "ledger.sqlite")
        with self._database.reading():
            self.locks = Locks(folder / "ledger.locks")

    def add(
        self, attempt: Attempt, work: Work, request_id: str | None = None, rows: Iterable[Row] = ()
    ) -> LedgerRecord:
        """`rows` are all of a fleet's, also those that `work` leaves alone."""
        key = (attempt.run, attempt.number)
        stored = [(0, work.inputs, work.memory), *((row.number, row.inputs, row.memory) for row in rows)]
        with self._database.writing() as connection:
            connection.execute("INSERT OR IGNORE INTO runs VALUES (?, ?)", (attempt.run, request_id))
            connection.execute(
                "INSERT INTO attempts (run, number, attempt, job, drivers) VALUES (?, ?, ?, ?, ?)",
                (*key, as_text(attempt), work.job, as_text(work.drivers)),
            )
            connection.executemany(
                "INSERT INTO rows VALUES (?, ?, ?, ?, ?)",
                [(*key, number, as_text(inputs), as_text(memory)) for number, inputs, memory in stored],
            )
        return LedgerRecord(self._database, attempt)

    def attempts(self, run: str) -> list[LedgerRecord]:
        return self._records("SELECT attempt FROM attempts WHERE run = ? ORDER BY number", run)

    def starting_with(self, prefix: str) -> list[LedgerRecord]:
        return self._records(f"{_LATEST} AND instr(run, ?) = 1", prefix.lower()) if prefix.isascii() else []

    def find(self, prefix: str) -> LedgerRecord:
        """The latest attempt of the one run whose id starts so."""
        found = self.starting_with(prefix) if prefix else []
        if len(found) != 1:
            problem = f"{len(found)} runs start with" if found else "there is no run"
            raise Mistake(f"{problem} {prefix!r}; 'bootstrapper list' shows them all")
        return found[0]

    def runs(self) -> list[LedgerRecord]:
        """The latest attempt of each, newest first."""
        return self._records(f"{_LATEST} ORDER BY rowid DESC")

    def unreaped(self) -> list[LedgerRecord]:
        return self._records("SELECT attempt FROM attempts WHERE NOT reaped")

    def forget(self, run: str) -> bool:
        """False for a run that is in use, or may still have a worker."""
        query = "DELETE FROM runs WHERE id = ? AND id NOT IN (SELECT run FROM attempts WHERE NOT reaped)"
        with self.locks.tending(run, wait=False) as free, self._database.writing() as connection:
            return free and connection.execute(query, (run,)).rowcount > 0

    def shrink(self) -> None:
        with self._database.reading() as connection:
            connection.execute("VACUUM")
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _records(self, query: str, *parameters: str) -> list[LedgerRecord]:
        with self._database.reading() as connection:
            rows = connection.execute(query, parameters).fetchall()
        return [LedgerRecord(self._database, json.decode(text, type=Attempt)) for (text,) in rows]
