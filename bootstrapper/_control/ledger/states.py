"""Keeps the states of `ensure` in the ledger, and up to date with an attempt's events."""

import zlib
from collections.abc import Collection, Iterable, Sequence
from typing import Any, Protocol

import msgspec
from msgspec import Struct, json
from msgspec.structs import replace

from bootstrapper._control.ledger.database import Database
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.protocol.events import Located, StateChanged
from bootstrapper._shared.protocol.state import FORMAT, State, apply_changes


class StateOwner(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """What a state is found by."""

    id: str
    job: str
    addresses: tuple[str, ...]
    # Those of the last run that has changed it. The job says which of them are its identity.
    inputs: dict[str, Any]
    first_run: str
    # As in Subject.
    member: str = ""


class StateStore(Protocol):
    """The ledger's own, or the file of `--state`."""

    def owners(self, job: str | None = None) -> list[StateOwner]: ...

    def owner(self, state_id: str) -> StateOwner | None: ...

    def read(self, owner: StateOwner) -> State:
        """Raises Mistake if it is damaged."""

    def write(self, owner: StateOwner, state: State) -> None: ...

    def drop(self, state_ids: Collection[str]) -> None: ...


class LedgerStates:
    """Whoever changes anything does so within one of the database's transactions."""

    def __init__(self, database: Database) -> None:
        self._execute = database.execute

    def owners(self, job: str | None = None) -> list[StateOwner]:
        return self._owners("true") if job is None else self._owners("job = ?", job)

    def owner(self, state_id: str) -> StateOwner | None:
        return next(iter(self._owners("id = ?", state_id)), None)

    def read(self, owner: StateOwner) -> State:
        [(version, data)] = self._execute("SELECT version, state FROM states WHERE id = ?", (owner.id,))
        what = f"the ledger's state of job '{owner.job}' at {', '.join(owner.addresses)}"
        if version != FORMAT:
            raise Mistake(f"{what} has version {version}, from a later release; upgrade bootstrapper")
        try:
            return json.decode(zlib.decompress(data), type=State)
        except (zlib.error, msgspec.DecodeError, TypeError) as error:
            advice = "restore the ledger, or give the state up with 'bootstrapper forget ADDRESS'"
            raise Mistake(f"{what} is damaged ({error}); {advice}") from None

    def write(self, owner: StateOwner, state: State) -> None:
        row = (owner.id, owner.job, json.encode(owner).decode(), FORMAT, zlib.compress(json.encode(state), 1))
        self._execute("INSERT OR REPLACE INTO states VALUES (?, ?, ?, ?, ?)", row)

    def drop(self, state_ids: Collection[str]) -> None:
        for state_id in state_ids:
            self._execute("DELETE FROM states WHERE id = ?", (state_id,))

    def _owners(self, condition: str, *parameters: str) -> list[StateOwner]:
        rows = self._execute(f"SELECT owner FROM states WHERE {condition}", parameters)
        try:
            return [json.decode(text, type=StateOwner) for (text,) in rows]
        except (msgspec.DecodeError, TypeError) as error:
            raise Mistake(f"a state in the ledger is damaged ({error}); restore the ledger") from None


def located_at(store: StateStore, addresses: Iterable[str]) -> list[StateOwner]:
    wanted = set(addresses)
    return [owner for owner in store.owners() if not wanted.isdisjoint(owner.addresses)]


def record_change(store: StateStore, event: StateChanged, new_owner: StateOwner, own: Sequence[str]) -> None:
    """A worker can change only the states that it was given as its own, and those that its run has begun."""
    owner = store.owner(event.id)
    if owner and event.id not in own and owner.first_run != new_owner.first_run:
        raise Mistake(f"the worker may not change the state of job '{owner.job}'")
    [state] = apply_changes([store.read(owner)] if owner else [], [event])
    store.write(replace(new_owner, first_run=(owner or new_owner).first_run), state)


def record_move(store: StateStore, event: Located) -> None:
    """Every job's state goes with the appliance."""
    for owner in located_at(store, event.former) if event.former else ():
        [state] = apply_changes([store.read(owner)], [event])
        store.write(replace(owner, addresses=state.addresses), state)


def drop_empty(store: StateStore, state_ids: Iterable[str]) -> None:
    """Only once a DELETE has succeeded, since until then a rerun has to find its way to the save."""
    owners = filter(None, map(store.owner, state_ids))
    if empty := [owner.id for owner in owners if not store.read(owner).lines]:
        store.drop(empty)
