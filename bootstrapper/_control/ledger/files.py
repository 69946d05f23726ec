"""The files of each attempt. A small one is stored once, however many attempts have it."""

import sqlite3
from collections.abc import Mapping

from bootstrapper._control.ledger.database import Database
from bootstrapper._shared.job.files import JobFile


def store_files(connection: sqlite3.Connection, key: tuple[str, int], files: Mapping[str, JobFile]) -> None:
    for name, file in files.items():
        row = (*key, name, file.size, file.sha256, file.path)
        connection.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?)", row)
        if file.data is not None:
            connection.execute("INSERT OR IGNORE INTO contents VALUES (?, ?)", (file.sha256, file.data))


def stored_files(database: Database, key: tuple[str, int]) -> dict[str, JobFile]:
    query = (
        "SELECT name, size, sha256, data, path FROM files LEFT JOIN contents USING (sha256) "
        "WHERE run = ? AND attempt = ? ORDER BY name"
    )
    return {name: JobFile(*file) for name, *file in database.execute(query, key)}


def drop_unused_contents(connection: sqlite3.Connection) -> None:
    connection.execute("DELETE FROM contents WHERE sha256 NOT IN (SELECT sha256 FROM files)")
