"""What a watch remembers of each member, in one file that is replaced whole."""

import os
import time
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bootstrapper._control.watch.locks import JobLocks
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
    failures: int = 0  # those that count as attempts
    facts: Member | None = None
    joined_by: str | None = None  # the run, for DELETE's `--previous`
    written: float = 0.0
    run: str | None = None  # the last that was begun
    reason: str = ""  # why the action has failed, until it succeeds

    def has_done(self, action: Action) -> bool:
        return self.done and self.action == action

    @property
    def is_failing(self) -> bool:
        return bool(self.failures or self.reason)

    @property
    def is_joining(self) -> bool:
        return self.action == JOIN and not self.done


class _RosterVersion(Struct):
    format: int


class _Stored(_RosterVersion):
    group: str
    members: dict[str, Entry]


class Roster:
    """Anyone may read it. Only the watch that holds `sole_watch` changes it."""

    def __init__(self, folder: Path, group: str) -> None:
        self.folder = folder
        self.locks = JobLocks(folder)
        self._file, self._group = folder / "roster.json", group
        self.entries = self._read()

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
            raise Mistake(f"the watch {self.folder.name!r} follows {stored.group}; choose another 'name'")
        return stored.members

    def put(self, member: str, entry: Entry) -> None:
        now = time.time()
        for other, old in list(self.entries.items()):
            if old.has_done(LEAVE) and old.written < now - _KEEP_SECONDS:
                del self.entries[other]
                self.locks.remove(other)
        self.entries[member] = replace(entry, written=now)
        draft = self._file.with_suffix(".new")
        with draft.open("wb") as file:
            file.write(msgspec.json.encode(_Stored(FORMAT, self._group, self.entries)))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._file)

    def of(self, member: str) -> Entry:
        """One that is not known is as good as one that has left."""
        return self.entries.get(member) or Entry(LEAVE, done=True)

    def name_of(self, member: str) -> str:
        facts = self.of(member).facts
        return facts.name if facts else member

    def joined(self, member: str) -> Member | None:
        entry = self.of(member)
        return entry.facts if entry.has_done(JOIN) else None
