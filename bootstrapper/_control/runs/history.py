"""What a run takes over from the ledger: host keys, and the past of the thing that it means."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from msgspec.structs import replace

from bootstrapper._control.ledger.finder import LastRunFinder, lasting_references
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.ledger.subject import Addresses, LastRun, Subject, overlap
from bootstrapper._control.runs.declared import StateFinder
from bootstrapper._control.runs.earlier_rows import EarlierRow
from bootstrapper._control.runs.taken_over import steps_taken_over
from bootstrapper._shared.drivers.catalog import Driver
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.inputs import is_unchanged
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.preflight.lock_keys import VIA, Location
from bootstrapper._shared.protocol.checkpoint import for_next_action, with_choice, without_steps
from bootstrapper._shared.protocol.events import Leftover, identity_of
from bootstrapper._shared.protocol.order import Checkpoint, Ownership, Row
from bootstrapper._shared.protocol.state import State
from bootstrapper._shared.rendering.render import scope_of
from bootstrapper._shared.rendering.template_text import uses_in, uses_of_step


@dataclass(frozen=True)
class History:
    """Where the past of a request is to be found."""

    ledger: Ledger
    # The folder at which relative paths start.
    folder: str = ""
    # The worker will see names as this machine does.
    resolves: bool = False
    # As in Subject.
    member: str = ""
    naming: tuple[str, ...] = ()
    # By row: those of `--previous`, and those of the attempts that this one goes on from.
    previous: Mapping[str, EarlierRow] = field(default_factory=dict)
    attempted: Mapping[str, EarlierRow] = field(default_factory=dict)
    # The operator's choice about the steps of those attempts, as `with_choice` takes it.
    choice: str | None = None
    # Rows that have succeeded in them are taken again.
    all_rows: bool = False
    dry_run: bool = False
    # Those of the launcher, which say where the states of `ensure` are kept.
    settings: Mapping[str, str] = field(default_factory=dict)


class RowPast(NamedTuple):
    checkpoint: Checkpoint
    subject: Subject
    # False for a row that has succeeded in an earlier attempt, and is left alone.
    is_due: bool = True
    ownership: Ownership = Ownership()


class HistoryReader:
    """Finds the past of each row of one request."""

    def __init__(self, history: History, job: Job, drivers: Mapping[str, Driver], action: Action) -> None:
        self._history, self._job, self._action = history, job, action
        self._appliances = history.ledger.appliances
        self._finder = LastRunFinder(self._appliances, job, drivers, resolves=history.resolves)
        self._run = next((row.run for row in history.attempted.values()), "")
        self._states = StateFinder(
            history.ledger.states(history.settings), self._finder, action, history.member, self._run
        )
        self._used = job.appliances_for(action)
        self._concurrent = _concurrent_appliances(job, drivers, action) if history.member else set()
        self._rotated = [name for name, secret in job.secrets.items() if secret.rotate]
        # Of the rows so far: what they lock, where they are, and the secrets that they would rotate.
        self.locks: set[str] = set()
        self.exclusive_locks: set[str] = set()
        self._addresses: set[str] = set()
        self._rotations: dict[str, str] = {}
        self._has_unknown_address = False
        self._proved = {
            name: with_choice(history.choice, row.memory).proved for name, row in history.attempted.items()
        }
        self._proved_by_any = set().union(*self._proved.values())

    def past_of(self, row: Row) -> RowPast:
        earlier = self._history.attempted.get(row.name)
        if earlier and self._is_done(row, earlier):
            self._addresses.update(*earlier.subject.addresses.values(), *earlier.moved.values())
            past = RowPast(earlier.memory, earlier.subject, is_due=False)
        else:
            past = self._past_of_due(row, earlier)
        # A row that is added must not rotate again a secret that it shares with those that are left alone.
        proved = self._proved_by_any.intersection(row.references.values()).union(
            self._proved.get(row.name, ())
        )
        return past._replace(checkpoint=replace(past.checkpoint, proved=sorted(proved)))

    def _is_done(self, row: Row, earlier: EarlierRow) -> bool:
        """A single run is never left alone: its worker skips the steps that are done."""
        may_rest = row.number > 0 and earlier.succeeded and not self._history.all_rows
        return may_rest and is_unchanged(row.inputs, earlier.inputs)

    def _past_of_due(self, row: Row, earlier: EarlierRow | None) -> RowPast:
        finder, inputs = self._finder, row.inputs
        scope = scope_of(self._job, self._action, inputs, {})
        locations = finder.locate(scope, row.references)
        addresses = finder.addresses(locations)
        if earlier and (resumed := self._resume(earlier, addresses, inputs)):
            checkpoint, thing, moved = resumed
        else:
            checkpoint, thing = self._first_past(row.name, addresses, inputs)
            moved = {}
        if finder.following:
            scope = scope_of(self._job, self._action, inputs, checkpoint.previous)
            locations = finder.locate(scope, row.references)
            addresses = finder.addresses(locations)
        last = self._appliances.last_run(thing) if thing else None
        lasting = lasting_references(row.references, self._history.folder)
        logins = finder.logins(self._action, scope, lasting)
        member, naming = self._history.member, list(self._history.naming)
        subject = Subject(thing or secrets.token_hex(8), member, naming, addresses, moved, logins)
        unknown = [name for name in self._job.appliances if _is_unknown(name, addresses, locations)]
        both = {name: [*addresses.get(name, ()), *moved.get(name, ())] for name in self._job.appliances}
        destinations = finder.destinations(self._action, scope, row.references)
        ownership = self._states.ownership(row, both, destinations, unknown)
        subject = replace(subject, states=ownership.states)
        self._add_addresses(subject, last, {*self._used, *self._states.appliances_of(ownership)}, unknown)
        self._rotations |= {lasting[secret]: secret for secret in self._rotated}
        if not moved:  # Another appliance may be at the address that this one has left.
            checkpoint = replace(checkpoint, host_keys=self._host_keys(checkpoint, last, locations))
        return RowPast(checkpoint, subject, ownership=ownership)

    def _add_addresses(
        self, subject: Subject, last: LastRun | None, used: set[str], unknown: list[str]
    ) -> None:
        self._addresses.update(*subject.addresses.values(), *(last.addresses.values() if last else ()))
        self._addresses.update(*subject.moved.values())
        for name in used:
            own = subject.addresses.get(name, [])
            locks = {address.partition(VIA)[0] for address in own}
            self.locks |= locks
            if name not in self._concurrent:
                self.exclusive_locks |= locks
            self._has_unknown_address |= name in unknown

    def _first_past(self, name: str, addresses: Addresses, inputs: dict[str, Any]) -> tuple[Checkpoint, str]:
        """The checkpoint, and the id of the thing that the run means, if there is one yet."""
        history = self._history
        last = None
        if history.member:
            last = next(iter(self._appliances.last_runs_of_member(str(self._job.name), history.member)), None)
        if (previous := history.previous.get(name)) and not last:
            return self._past_after(previous, addresses)
        if not history.member:
            last, possible = self._finder.match(addresses, inputs, self._action)
            if possible and _reads_past(self._job, self._action):
                raise _ambiguous(possible, has_identity=self._finder.has_identity)
        if last is None:
            return Checkpoint(), ""
        if self._action is Action.CREATE:
            return Checkpoint(), last.id
        return Checkpoint(last.previous, last.captured), last.id

    def _past_after(self, previous: EarlierRow, addresses: Addresses) -> tuple[Checkpoint, str]:
        last = self._appliances.last_run(previous.subject.thing)
        last = last or self._finder.match(previous.subject.addresses, previous.inputs, Action.CREATE).last
        checkpoint = for_next_action(previous.memory, previous.inputs, previous.succeeded)
        # A later run that has only done the same again has left the same past.
        is_stale = last and (last.previous, last.captured) != (checkpoint.previous, checkpoint.captured)
        if last and not self._history.member and _is_later(last, previous) and (is_stale or last.is_deleted):
            raise Mistake(f"{_superseded(previous, last)}; leave out --previous, or name that run")
        if last is None or last.forgotten:
            checkpoint = replace(checkpoint, host_keys={})
        # A CREATE elsewhere may borrow another thing's captures, and does not replace it.
        is_same = (
            self._action is not Action.CREATE
            or last == self._finder.match(addresses, previous.inputs, Action.CREATE).last
        )
        return checkpoint, last.id if last and is_same else ""

    def _resume(
        self, earlier: EarlierRow, addresses: Addresses, inputs: dict[str, Any]
    ) -> tuple[Checkpoint, str, Addresses] | None:
        """None if nothing that the run has done is on the appliances that it now means."""
        history, thing = self._history, earlier.subject.thing
        last = self._appliances.last_run(thing)
        before = earlier.subject.addresses
        other = {
            name
            for name in (addresses.keys() & before.keys()) - self._finder.following
            if not overlap(addresses[name], [*before[name], *earlier.moved.get(name, [])])
        }
        is_elsewhere = bool(other) and other == addresses.keys() & before.keys()
        is_same = not is_elsewhere and self._finder.identity_of(inputs) == self._finder.identity_of(
            earlier.inputs
        )
        if not history.dry_run:
            self._require_latest(earlier, last if is_same else None, addresses, inputs)
        if is_elsewhere or (thing and last is None and not history.dry_run):
            return None
        other.update(last.forgotten if last else ())
        checkpoint = with_choice(history.choice, earlier.memory)
        if other:
            steps = {identity for identity, name in earlier.sent.items() if name in other}
            checkpoint = replace(without_steps(checkpoint, steps), host_keys={})
        if not is_same:
            past, thing = self._first_past("", addresses, inputs)
            checkpoint = replace(
                checkpoint, previous=past.previous, captured=past.captured, captured_by={}, inherited={}
            )
        return checkpoint, thing, {name: at for name, at in earlier.moved.items() if name not in other}

    def _require_latest(
        self, earlier: EarlierRow, own: LastRun | None, addresses: Addresses, inputs: dict[str, Any]
    ) -> None:
        if earlier.subject.member:
            rivals = self._appliances.last_runs_of_member(str(self._job.name), earlier.subject.member)
        else:
            rivals = self._finder.rivals(addresses | earlier.moved, inputs)
        for rival in filter(None, (own, *rivals)):
            if _is_later(rival, earlier):
                raise Mistake(
                    f"{_superseded(earlier, rival)}, so going on would put old configuration back; "
                    "if that is what you want, start a new run"
                )

    def _host_keys(
        self, checkpoint: Checkpoint, last: LastRun | None, locations: Mapping[str, Location]
    ) -> dict[str, str]:
        """For an address that is known now, the record has the last word, unless a member has its own key."""
        keys: dict[str, str | None] = dict(checkpoint.host_keys)
        has_joined = self._history.member and self._action is not Action.CREATE
        for name, location in locations.items():
            for each in location.route:
                addresses = self._finder.addresses_of(each)
                keys[each.endpoint] = self._appliances.host_key(addresses, each.port or 0)
            if last and has_joined and name not in last.forgotten:
                keys[location.endpoint] = last.host_keys.get(location.endpoint) or keys[location.endpoint]
        return {endpoint: key for endpoint, key in keys.items() if key}

    def taken_over(self, inputs: dict[str, Any]) -> dict[int, str]:
        """The steps that a member's DELETE must leave out."""
        member, naming, job = self._history.member, self._history.naming, str(self._job.name)
        if self._action is not Action.DELETE or not naming:
            return {}
        own = next(iter(self._appliances.last_runs_of_member(job, member)), None)
        others = self._appliances.last_runs_of_other_members(job, member)
        return steps_taken_over(self._job, inputs, own, others, naming)

    def check_rotations(self) -> None:
        """Once every row is known."""
        if self._action not in (Action.CREATE, Action.UPDATE) or not self._used:
            return
        for reference, name in self._rotations.items():
            if others := sorted(set(self._appliances.users_of(reference)) - self._addresses):
                raise Mistake(
                    f"secret '{name}' is also the password on {_some(others)}, which this rotation would "
                    "lock you out of; rotate them together with --each, give each its own secret, "
                    "or run 'bootstrapper forget ADDRESS' for those that are gone"
                )

    def states(self) -> list[State]:
        return self._states.states(None if self._has_unknown_address else self._addresses)

    def leftovers(self) -> dict[str, list[Leftover]]:
        """A step of this run finishes what it has left, however it was corrected."""
        run = self._run or None
        found = self._appliances.leftovers()
        if not self._has_unknown_address:
            found = {address: own for address, own in found.items() if address in self._addresses}
        for own in found.values():
            own[:] = [replace(each, key=identity_of(each.key)) if each.run == run else each for each in own]
        return found


def _is_unknown(name: str, addresses: Addresses, locations: Mapping[str, Location]) -> bool:
    """Whether only the worker will learn where the appliance is."""
    own = addresses.get(name, [])
    return not own or (locations[name].is_name and len(own) == 1)


def _concurrent_appliances(job: Job, drivers: Mapping[str, Driver], action: Action) -> set[str]:
    """Those on which every step is right while other members' steps run."""
    found = set(job.appliances_for(action))
    for step in job.steps_for(action):
        name = job.appliance_of(step)
        if not all(drivers[name].operations[call.operation].concurrent for call in step.calls):
            found.discard(name)
    return found


def _is_later(last: LastRun, earlier: EarlierRow) -> bool:
    return last.run != earlier.run and last.started > earlier.started


def _superseded(earlier: EarlierRow, last: LastRun) -> str:
    return f"run {earlier.run} is superseded by run {last.run} of the same job, on the same appliance"


def _ambiguous(possible: Iterable[LastRun], *, has_identity: bool) -> Mistake:
    runs = _some(list(dict.fromkeys(each.run for each in possible)))
    advice = "" if has_identity else "mark the input that names the thing with 'identity: true', or "
    return Mistake(
        f"the job reads `previous` or `captured`, and neither its identity nor its inputs tell whose past "
        f"to take (see {runs}); {advice}give --previous RUN"
    )


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + (f" and {len(names) - 5:,} more" if len(names) > 5 else "")


def _reads_past(job: Job, action: Action) -> bool:
    """Whether a step needs `previous`, or a capture that no step before it makes."""
    made: set[str | None] = set()
    for step in job.steps_for(action):
        for use in uses_of_step(step, job.appliances[job.appliance_of(step)]):
            if use.root == "previous" or (use.root == "captured" and use.key not in made):
                return True
        made.update(step.capture)
    return any(use.root == "previous" for use in uses_in(job.outputs))
