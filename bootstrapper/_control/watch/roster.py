"""What a watch remembers of each member, in one file that is replaced whole."""

import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bootstrapper._control.watch.source import JOIN, LEAVE, Member
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import Action

FORMAT = 1
# SQS keeps a message for 14 days at most, so no later repeat can come.
_KEEP_SECONDS = 15 * 86400


class Entry(Struct, frozen=True):
    action: Action  # the last that was begun
    done: bool
    rank: float = 0.0
    request: str = ""
    failures: int = 0
    facts: Member | None = None
    joined_by: str | None = None  # the run, for DELETE's `--previous`
    written: float = 0.0

    def has_done(self, action: Action) -> bool:
        return self.done and self.action == action


class _RosterVersion(Struct):
    format: int


class _Stored(_RosterVersion):
    group: str
    members: dict[str, Entry]


class Roster:
    def __init__(self, folder: Path, group: str) -> None:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder, self._file, self._group = folder, folder / "roster.json", group
        self._watch_lock = (folder / "watch.lock").open("a+b")
        if not _try_lock(self._watch_lock, fcntl.LOCK_EX):
            self.close()
            raise Mistake(f"a watch called {folder.name!r} is running already")
        self.entries = self._read()

    def close(self) -> None:
        self._watch_lock.close()

    def _read(self) -> dict[str, Entry]:
        if not self._file.exists():
            return {}
        data = self._file.read_bytes()
        try:
            if msgspec.json.decode(data, type=_RosterVersion).format > FORMAT:
                raise Mistake(f"{self._file} is from a later release; upgrade bootstrapper")
            stored = msgspec.json.decode(data, type=_Stored)
        except (msgspec.DecodeError, UnicodeError) as error:
            raise Mistake(f"{self._file} is damaged ({error}); move it away to start afresh") from None
        # Every member of the other group would seem to have vanished.
        if stored.group != self._group:
            raise Mistake(f"the watch {self._folder.name!r} follows {stored.group}; choose another 'name'")
        return stored.members

    def put(self, member: str, entry: Entry) -> None:
        now = time.time()
        for other, old in list(self.entries.items()):
            if old.has_done(LEAVE) and old.written < now - _KEEP_SECONDS:
                del self.entries[other]
                self._lock_of(other).unlink(missing_ok=True)
        self.entries[member] = replace(entry, written=now)
        draft = self._file.with_suffix(".new")
        with draft.open("wb") as file:
            file.write(msgspec.json.encode(_Stored(FORMAT, self._group, self.entries)))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._file)

    def joined(self, member: str) -> Member | None:
        entry = self.entries.get(member)
        return entry.facts if entry and entry.has_done(JOIN) else None

    @contextmanager
    def locks_for(self, member: str | None) -> Iterator[list[IO[bytes]]]:
        """The locks for one member's job, or for the whole group's. Empty unless all are free.

        The job's process inherits them. So one that outlives a killed watch still keeps the next back.
        """
        modes = {self._folder / "group.lock": fcntl.LOCK_SH if member else fcntl.LOCK_EX}
        if member:
            modes[self._lock_of(member)] = fcntl.LOCK_EX
        with ExitStack() as opened:
            files: list[IO[bytes]] = [opened.enter_context(path.open("a+b")) for path in modes]
            yield files if all(map(_try_lock, files, modes.values())) else []

    def _lock_of(self, member: str) -> Path:
        return self._folder / f"{hashlib.sha256(member.encode()).hexdigest()[:16]}.lock"


def _try_lock(file: IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
