"""Finds the states of `ensure` that a request's rows own, and those of other jobs that they must respect."""

from collections.abc import Collection, Mapping
from typing import Any

from msgspec.structs import replace

from bootstrapper._control.ledger.finder import LastRunFinder
from bootstrapper._control.ledger.states import StateOwner, StateStore, located_at
from bootstrapper._control.ledger.subject import Addresses, overlap
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.order import Ownership, Row
from bootstrapper._shared.protocol.state import State


class StateFinder:
    def __init__(
        self, store: StateStore, finder: LastRunFinder, action: Action, member: str, run: str
    ) -> None:
        """`run` is the one that this request goes on with, if any."""
        self._store, self._finder, self._job = store, finder, finder.job
        self._action, self._member, self._run = action, member, run
        self._by_identity: dict[bytes, list[StateOwner]] = {}
        self._by_place: dict[tuple[bytes, str], list[StateOwner]] = {}
        for owner in store.owners(str(self._job.name)):
            if owner.member == member:
                identity = self._identity(owner.inputs)
                self._by_identity.setdefault(identity, []).append(owner)
                for address in owner.addresses:
                    self._by_place.setdefault((identity, address), []).append(owner)
        self._declaring = {self._job.appliance_of(step) for step in self._job.steps if step.is_ensure}
        # By id, the states that rows own.
        self._own: dict[str, State] = {}
        self._rows: dict[tuple[bytes, str], Row] = {}

    def ownership(
        self, row: Row, addresses: Addresses, destinations: Addresses, unknown: Collection[str]
    ) -> Ownership:
        """`unknown` are the appliances of which only the worker will learn where they are."""
        identity = self._identity(row.inputs)
        found: dict[str, StateOwner] = {}
        for name in self._job.appliances:
            own = addresses.get(name, [])
            # An earlier run has moved it, and it still answers here or has been replaced by one that does.
            here = self._at(identity, own) or self._at(identity, destinations.get(name, []))
            if len(here) > 1:
                raise _several(name, here.values())
            for owner in here.values():
                # Two of a job's names may mean one appliance. Otherwise it has been given a new name.
                if owner.id not in found or name in self._declaring:
                    state = self._store.read(owner)
                    known_as = state.addresses if overlap(own, state.addresses) else (*state.addresses, *own)
                    self._own[owner.id] = replace(state, appliance=str(name), addresses=known_as)
            if name in self._declaring:
                self._require_alone(row, identity, own)
            found |= here
        for owner in self._by_identity.get(identity, ()) if unknown else ():
            state = self._own.get(owner.id) or self._store.read(owner)
            if state.appliance in unknown:
                found[owner.id], self._own[owner.id] = owner, state
        is_older = any(owner.first_run != self._run for owner in found.values())
        return Ownership(list(found), is_older and self._action is Action.CREATE and not self._member)

    def appliances_of(self, ownership: Ownership) -> set[str]:
        return {self._own[state_id].appliance for state_id in ownership.states}

    def states(self, addresses: Collection[str] | None) -> list[State]:
        """Once every row is known. With None, the worker may meet any appliance."""
        if not (self._declaring or self._own):
            return []
        owners = self._store.owners() if addresses is None else located_at(self._store, addresses)
        return [*self._own.values(), *(self._store.read(each) for each in owners if each.id not in self._own)]

    def _at(self, identity: bytes, addresses: list[str]) -> dict[str, StateOwner]:
        return {
            each.id: each for address in addresses for each in self._by_place.get((identity, address), ())
        }

    def _identity(self, inputs: Mapping[str, Any]) -> bytes:
        return b"" if self._member else self._finder.identity_of(dict(inputs))

    def _require_alone(self, row: Row, identity: bytes, addresses: list[str]) -> None:
        for address in addresses:
            other = self._rows.setdefault((identity, address), row)
            if other is not row:
                raise Mistake(
                    f"row {other.number} is on {address} too, and each would withdraw the other's lines; "
                    "mark the input that tells them apart with 'identity: true'"
                )


def _several(appliance: str, owners: Collection[StateOwner]) -> Mistake:
    runs = ", ".join(sorted({owner.first_run for owner in owners})[:5])
    return Mistake(
        f"the job has {len(owners)} states on {appliance} (from {runs}), and its identity does not tell them "
        "apart; mark the input that did with 'identity: true', "
        "or give them up with 'bootstrapper forget ADDRESS'"
    )
