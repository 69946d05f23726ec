"""The file of `--state`, which keeps the states of `ensure` in place of the ledger."""

import fcntl
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct, json

from bootstrapper._control.ledger.database import Database
from bootstrapper._control.ledger.states import LedgerStates, StateOwner, StateStore
from bootstrapper._control.stores.file import write_atomically
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.yaml_loader import decode, in_file
from bootstrapper._shared.protocol.state import FORMAT, State

# The key of an attempt's settings that has the file's path.
SETTING = "state"
_LARGEST = 256 * 2**20


class _Versioned(Struct):
    version: int


class _Entry(Struct, frozen=True, forbid_unknown_fields=True):
    owner: StateOwner
    state: State


class _Content(Struct, forbid_unknown_fields=True):
    version: int
    states: list[_Entry]


def store_for(settings: Mapping[str, str], database: Database) -> StateStore:
    return StateFile(Path(settings[SETTING])) if SETTING in settings else LedgerStates(database)


class StateFile:
    """It is read once. A change reads it anew under a lock, since other runs may share it."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def prepare(self, *, may_be_empty: bool) -> None:
        """Before a launch: see that it can be read and written."""
        with self._explained():
            if self.path.is_file() and not self.path.stat().st_size and not may_be_empty:
                raise Mistake("the state is empty; restore it, or remove the file if nothing is declared yet")
        with self._changing():
            pass

    def owners(self, job: str | None = None) -> list[StateOwner]:
        return [entry.owner for entry in self._entries.values() if job in (None, entry.owner.job)]

    def owner(self, state_id: str) -> StateOwner | None:
        return self._entries[state_id].owner if state_id in self._entries else None

    def read(self, owner: StateOwner) -> State:
        return self._entries[owner.id].state

    def write(self, owner: StateOwner, state: State) -> None:
        with self._changing() as entries:
            entries[owner.id] = _Entry(owner, state)

    def drop(self, state_ids: Collection[str]) -> None:
        with self._changing() as entries:
            for state_id in state_ids:
                entries.pop(state_id, None)

    @cached_property
    def _entries(self) -> dict[str, _Entry]:
        with self._explained():
            return self._load()

    @contextmanager
    def _changing(self) -> Iterator[dict[str, _Entry]]:
        """The file itself is replaced, so the lock is on its folder."""
        with self._explained():
            file = self.path.resolve()
            folder = os.open(file.parent, os.O_RDONLY)
            try:
                fcntl.flock(folder, fcntl.LOCK_EX)
                self._entries = self._load()
                yield self._entries
                data = json.encode(_Content(FORMAT, list(self._entries.values())))
                write_atomically(file, json.format(data, indent=1).decode() + "\n", os.replace)
            finally:
                os.close(folder)

    def _load(self) -> dict[str, _Entry]:
        if not self.path.exists():
            return {}
        if not self.path.is_file() or self.path.stat().st_size > _LARGEST:
            raise Mistake(f"a state is an ordinary file of at most {_LARGEST >> 20} MiB")
        if not (text := decode(self.path.read_bytes(), _LARGEST)):
            return {}
        try:
            if (version := json.decode(text, type=_Versioned).version) != FORMAT:
                advice = "; upgrade bootstrapper" if version > FORMAT else ""
                raise Mistake(f"this release reads a state of version {FORMAT}, not {version}{advice}")
            entries = json.decode(text, type=_Content).states
        except (msgspec.DecodeError, RecursionError) as error:
            raise Mistake(f"this is no state, or it is damaged ({error}); restore it from a copy") from None
        by_id = {entry.owner.id: entry for entry in entries if entry.owner.id == entry.state.id}
        if len(by_id) != len(entries):
            raise Mistake("the state is damaged (its entries' ids do not agree); restore it from a copy")
        return by_id

    @contextmanager
    def _explained(self) -> Iterator[None]:
        with in_file(self.path):
            try:
                yield
            except OSError as error:
                raise Mistake(f"cannot keep the state there: {error.strerror}") from None
