"""Works out where a job's appliances are, and which of the things that the job has made a run means."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import json

from bootstrapper._control.ledger.appliances import ApplianceRecords
from bootstrapper._control.ledger.subject import NOWHERE, Addresses, LastRun, SecretLogin, agree
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.catalog import Driver
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.inputs import defaults_of
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.unquoted import spellings
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.preflight.lock_keys import Location, Locator
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._shared.rendering.template_text import is_template, uses_in

# For all of a fleet's names together. The worker resolves them in any case.
_RESOLVING_SECONDS = 0.3
# A name server that does not answer must not hold up the launch.
_LONGEST_LOOKUP_SECONDS = 2


class Match(NamedTuple):
    last: LastRun | None = None
    # Without `last`: those that the run might mean.
    possible: tuple[LastRun, ...] = ()


class LastRunFinder:
    """For one request. It reads each address's record once, since a fleet's rows may share one."""

    def __init__(
        self, appliances: ApplianceRecords, job: Job, drivers: Mapping[str, Driver], *, resolves: bool
    ) -> None:
        """`resolves` is for a worker that will see names as this machine does."""
        self._appliances = appliances
        self.job, self.drivers = job, drivers
        self._defaults = defaults_of(job)
        self._resolving = _RESOLVING_SECONDS if resolves else 0.0
        self.locators = {str(name): Locator(job.appliances[name], drivers[name]) for name in drivers}
        # These cannot help to find the last run, since it tells where they are.
        self.following = {name for name, locator in self.locators.items() if locator.reads("previous")}
        fixed = [each for name, each in self.locators.items() if name not in self.following]
        # An input that gives an address is compared as one, so that a name and its address are the same.
        locating = {
            use.key
            for locator in fixed
            for use in locator.uses
            if use.root == "inputs" and use.is_alone and not locator.reads("captured")
        }
        public = {name: each for name, each in job.inputs.items() if not each.secret}
        self.has_identity = any(each.identity for each in public.values())
        self._inputs = tuple(name for name in public if name not in locating)
        self._identity = tuple(name for name in self._inputs if public[name].identity)
        self.addresses_of = cache(self._addresses_of)
        self._count_at = cache(lambda addresses: appliances.count_at(str(job.name), addresses))
        self._at = cache(lambda addresses: appliances.last_runs_at(str(job.name), addresses))
        self._index = cache(self._make_index)
        self._moves = cache(self._list_moves)
        self._passwords = cache(self._list_passwords)

    def read_anew(self) -> None:
        """After the record has changed."""
        for each in (self._count_at, self._at, self._index):
            each.cache_clear()

    def locate(self, scope: Scope, references: Mapping[str, str]) -> dict[str, Location]:
        return _locate(self.locators.items(), scope, references)

    def addresses(self, locations: Mapping[str, Location]) -> Addresses:
        found = {name: self.addresses_of(location) for name, location in locations.items()}
        return found if found.keys() - self.following else found | NOWHERE

    def destinations(self, action: Action, scope: Scope, references: Mapping[str, str]) -> Addresses:
        """Where the action's steps are sure to move appliances to."""
        locations = _locate(self._moves(action), scope, references)
        return {name: self.addresses_of(location) for name, location in locations.items()}

    def _list_moves(self, action: Action) -> list[tuple[str, Locator]]:
        moves = []
        for step in self.job.steps_for(action):
            move, name = step.reconnect, self.job.appliance_of(step)
            if move and (move.host or move.port) and not step.when:
                moves.append((name, Locator(move.applied_to(self.job.appliances[name]), self.drivers[name])))
        return moves

    def _addresses_of(self, location: Location) -> list[str]:
        resolved = []
        if location.is_name and self._resolving > 0:
            began = time.monotonic()
            with suppress(TimeoutError):
                resolved = Deadline.after(_LONGEST_LOOKUP_SECONDS).call(location.resolved)
            self._resolving -= time.monotonic() - began
        if location.is_name and not resolved:
            resolved = self._appliances.addresses_of(location.address)
        return [location.address, *resolved]

    def rivals(self, addresses: Addresses, inputs: dict[str, Any]) -> list[LastRun]:
        """Those on the same appliances that nothing tells from this one. The newest is first."""
        return self._candidates(addresses, inputs, self._identity).matching

    def identity_of(self, inputs: dict[str, Any]) -> bytes:
        """Without the inputs that give an address."""
        return self._key(inputs, self._identity)

    def match(self, addresses: Addresses, inputs: dict[str, Any], action: Action) -> Match:
        same = self._candidates(
            addresses, inputs, self._identity if self.has_identity else self._inputs
        ).matching
        for each in same:
            if not each.is_deleted:
                return Match(each)
        deleted = next(iter(same), None)
        if action is Action.CREATE or (deleted and (self.has_identity or action is Action.DELETE)):
            return Match(deleted)
        rivals, elsewhere = self._candidates(addresses, inputs, self._identity)
        alive = [each for each in rivals if not each.is_deleted]
        if len(alive) != 1:
            return Match(None, tuple(alive or (each for each in elsewhere if not each.is_deleted)))
        # One that stood beside the deleted one is another thing, and no later form of it.
        if deleted and alive[0].created < deleted.started:
            return Match(deleted)
        return Match(alive[0])

    def _candidates(
        self, addresses: Addresses, inputs: dict[str, Any], names: tuple[str, ...]
    ) -> "_Candidates":
        fixed = {name: own for name, own in addresses.items() if name not in self.following}
        places = [tuple(own) for own in fixed.values()]
        if len(places) > 1:  # A balancer that all members share has a record for each of them.
            places = sorted(filter(self._count_at, places), key=self._count_at)
        found = self._index(places[0], names).get(self._key(inputs, names), []) if places else []
        matching = [each for each in found if agree(fixed, each.addresses)]
        return _Candidates(matching, [] if matching else found)

    def _make_index(self, addresses: tuple[str, ...], names: tuple[str, ...]) -> dict[bytes, list[LastRun]]:
        """A thing whose update has failed answers to its old inputs and to its new ones."""
        index: dict[bytes, list[LastRun]] = {}
        for last in self._at(addresses):
            for key in {self._key(last.inputs, names), self._key(last.previous or last.inputs, names)}:
                index.setdefault(key, []).append(last)
        return index

    def _key(self, inputs: dict[str, Any], names: tuple[str, ...]) -> bytes:
        values = [inputs.get(name, self._defaults.get(name)) for name in names]
        return json.encode(spellings(values), order="sorted")

    def logins(self, action: Action, scope: Scope, references: Mapping[str, str]) -> list[SecretLogin]:
        found = []
        for appliance, username, secret in self._passwords(action):
            # A name that only the worker may know is stored as it is written.
            if is_template(username) and not any(map(scope.is_secret, uses_in(username))):
                with suppress(Failure):
                    username = str(scope.value(username))
            found.append(SecretLogin(appliance, str(username), references[secret]))
        return found

    def _list_passwords(self, action: Action) -> list[tuple[str, str, str]]:
        """The appliance, the user as written and the secret's name, for each that is used or set."""
        written: list[tuple[str, str, Any]] = []
        for name, appliance in self.job.appliances.items():
            written.append((name, appliance.username or "", appliance.password))
            written += [(name, f"({key})", getattr(appliance, key)) for key in ("enable_password", "token")]
            for number, password in enumerate(appliance.values_of("password")[1:], 1):
                written.append((name, "(jump_host)" if number == 1 else f"(jump_host {number})", password))
        for step in self.job.steps_for(action):
            if step.operation == "set_password":
                name = self.job.appliance_of(step)
                given = step.arguments if isinstance(step.arguments, dict) else {"password": step.arguments}
                username = given.get("username") or self.job.appliances[name].username or ""
                written.append((name, username, given.get("password")))
        return [
            (str(name), username, use.key)
            for name, username, password in written
            for use in uses_in(password)
            if use.root == "secrets" and use.key in self.job.secrets
        ]


class _Candidates(NamedTuple):
    matching: list[LastRun]
    # If none does: those that share some of the appliances, but not all.
    elsewhere: list[LastRun]


def lasting_references(references: Mapping[str, str], folder: str) -> dict[str, str]:
    """The same for every job that means the same secret."""
    return {name: _lasting(reference, folder) for name, reference in references.items()}


@cache
def _lasting(reference: str, folder: str) -> str:
    store, _, path = reference.partition(":")
    if store == "file":
        with suppress(OSError, RuntimeError):
            path = str(Path(folder, Path(path.strip()).expanduser()).resolve())
    return f"{store}:{path.strip()}"


def _locate(
    locators: Iterable[tuple[str, Locator]], scope: Scope, references: Mapping[str, str]
) -> dict[str, Location]:
    """A mistake is left to the dry render, which knows whether the action needs that appliance."""
    found = {}
    for name, locator in locators:
        with suppress(Failure):
            if location := locator.locate(scope, references):
                found[name] = location
    return found
