"""The ledger's file: its schema, its format version, and transactions on it."""

import logging
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_random

from bootstrapper._shared.errors import Failure, Kind

log = logging.getLogger(__name__)

# Each entry takes a ledger from the version before to its own. Entries are never changed.
_MIGRATIONS = (
    (
        "CREATE TABLE runs (id TEXT PRIMARY KEY, request_id TEXT UNIQUE)",
        """CREATE TABLE attempts (
            run TEXT NOT NULL REFERENCES runs ON DELETE CASCADE, number INTEGER NOT NULL,
            attempt TEXT NOT NULL, job TEXT NOT NULL, drivers TEXT NOT NULL,
            finished INTEGER NOT NULL DEFAULT 0, reaped INTEGER NOT NULL DEFAULT 0,
            PRIMARY KEY (run, number))""",
        """CREATE TABLE rows (
            run TEXT NOT NULL, attempt INTEGER NOT NULL, row INTEGER NOT NULL,
            inputs TEXT NOT NULL, memory TEXT NOT NULL,
            PRIMARY KEY (run, attempt, row),
            FOREIGN KEY (run, attempt) REFERENCES attempts ON DELETE CASCADE)""",
        """CREATE TABLE events (
            run TEXT NOT NULL, attempt INTEGER NOT NULL, number INTEGER NOT NULL, row INTEGER NOT NULL,
            time REAL NOT NULL, event TEXT NOT NULL,
            PRIMARY KEY (run, attempt, number),
            FOREIGN KEY (run, attempt) REFERENCES attempts ON DELETE CASCADE)""",
    ),
    # The tables stay. An earlier release must not open a row's memory, which has fields that it refuses.
    (),
    # The record of each appliance.
    (
        "ALTER TABLE rows ADD COLUMN subject TEXT NOT NULL DEFAULT '{}'",
        "CREATE INDEX unreaped ON attempts (reaped) WHERE NOT reaped",
        "CREATE TABLE names (name TEXT NOT NULL, address TEXT NOT NULL, PRIMARY KEY (name, address))",
        """CREATE TABLE host_keys (
            address TEXT NOT NULL, port INTEGER NOT NULL, fingerprint TEXT NOT NULL,
            PRIMARY KEY (address, port))""",
        """CREATE TABLE leftovers (
            address TEXT NOT NULL, id TEXT NOT NULL, leftover TEXT NOT NULL, PRIMARY KEY (id, address))""",
        """CREATE TABLE logins (
            address TEXT NOT NULL, username TEXT NOT NULL, reference TEXT NOT NULL,
            PRIMARY KEY (address, username, reference))""",
        "CREATE INDEX logins_by_reference ON logins (reference)",
        """CREATE TABLE last_runs (
            id TEXT PRIMARY KEY, job TEXT NOT NULL, member TEXT NOT NULL, last_run TEXT NOT NULL)""",
        "CREATE INDEX last_runs_by_member ON last_runs (member, job)",
        """CREATE TABLE places (
            address TEXT NOT NULL, job TEXT NOT NULL,
            thing TEXT NOT NULL REFERENCES last_runs ON DELETE CASCADE, PRIMARY KEY (address, job, thing))""",
        "CREATE INDEX places_by_thing ON places (thing)",
    ),
    # The states of `ensure`.
    (
        """CREATE TABLE states (
            id TEXT PRIMARY KEY, job TEXT NOT NULL, owner TEXT NOT NULL,
            version INTEGER NOT NULL, state BLOB NOT NULL)""",
        "CREATE INDEX states_by_job ON states (job)",
    ),
    # A job's files. Only a small one has its contents here, and only a large one has a path.
    (
        """CREATE TABLE files (
            run TEXT NOT NULL, attempt INTEGER NOT NULL, name TEXT NOT NULL,
            size INTEGER NOT NULL, sha256 TEXT NOT NULL, path TEXT,
            PRIMARY KEY (run, attempt, name),
            FOREIGN KEY (run, attempt) REFERENCES attempts ON DELETE CASCADE)""",
        "CREATE TABLE contents (sha256 TEXT PRIMARY KEY, data BLOB NOT NULL)",
    ),
)
FORMAT = len(_MIGRATIONS)
# A ledger from before this gains the record of each appliance from the runs that it holds.
_WITH_APPLIANCES = 3


class Database:
    def __init__(self, file: Path, backfill: Callable[["Database"], None]) -> None:
        self._file = file
        self._lock = threading.RLock()
        with self._explained():
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Closing a file that SQLite has open would drop its locks, so an old one is not touched.
            with suppress(FileExistsError):
                os.close(os.open(file, os.O_CREAT | os.O_EXCL, 0o600))
            try:
                version = self._connect("NORMAL")
            except sqlite3.OperationalError as error:
                if not error.sqlite_errorname.startswith("SQLITE_IOERR_SHM"):
                    raise
                # Sharing the ledger takes a file, for which a full disk has no room.
                self._connection.close()
                version = self._connect("EXCLUSIVE")
            log.debug("the ledger is %s, of format %d", file, version)
            if version != FORMAT:
                self._migrate(backfill)

    def _connect(self, locking: str) -> int:
        self._connection = sqlite3.connect(self._file, 30, isolation_level=None, check_same_thread=False)
        self._connection.execute(f"PRAGMA locking_mode = {locking}")
        self._connection.execute("PRAGMA foreign_keys = ON")
        return self._version()

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        with self._lock, self._explained():
            yield self._connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        with self.reading() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def execute(self, query: str, parameters: Sequence[str | int | bytes] = ()) -> list[Any]:
        # Not through `reading`, which takes longer than most of a fleet's many small queries.
        try:
            with self._lock:
                return self._connection.execute(query, parameters).fetchall()
        except sqlite3.Error as error:
            raise self._unusable(error) from None

    def _version(self) -> int:
        version: int = self._connection.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            reason = (
                f"the ledger {self._file} has format {version}, from a later release; upgrade bootstrapper"
            )
            raise Failure(Kind.LAUNCH_FAILED, reason)
        return version

    def _migrate(self, backfill: Callable[["Database"], None]) -> None:
        # With this, `prune` gives space back a little at a time. An old file gets it from VACUUM.
        self._connection.execute("PRAGMA auto_vacuum = INCREMENTAL")
        # SQLite does not wait for a lock when it changes the journal mode.
        Retrying(
            retry=retry_if_exception_type(sqlite3.OperationalError),
            stop=stop_after_delay(5),
            wait=wait_random(0, 0.05),
            reraise=True,
        )(self._connection.execute, "PRAGMA journal_mode = WAL")
        with self.writing() as connection:
            version = self._version()
            for statements in _MIGRATIONS[version:]:
                for statement in statements:
                    connection.execute(statement)
            if 0 < version < _WITH_APPLIANCES:
                backfill(self)
            connection.execute(f"PRAGMA user_version = {FORMAT}")
        if 0 < version < _WITH_APPLIANCES:
            with suppress(sqlite3.OperationalError):  # It needs room. Without it, space is still reused.
                self._connection.execute("VACUUM")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise self._unusable(error) from None

    def _unusable(self, error: Exception) -> Failure:
        cause = getattr(error, "strerror", None) or error
        return Failure(Kind.LAUNCH_FAILED, f"cannot use the ledger {self._file}: {cause}")
