"""Takes each member through joining and leaving: note it, run the job, and only then answer the cloud."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

from msgspec.structs import replace

from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.watch.backoff import Backoff
from bootstrapper._control.watch.config import Watch
from bootstrapper._control.watch.roster import Entry, Roster
from bootstrapper._control.watch.source import JOIN, LEAVE, EventSource, GroupEvent, Member, Notify
from bootstrapper._control.watch.subprocesses import Child, Outcome, Subprocesses
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.paths import home
from bootstrapper._shared.preflight.lock_keys import Location


@dataclass(frozen=True)
class MemberChange:
    """A member's event, or else a difference that reconciling has found."""

    member: str
    action: Action
    event: GroupEvent | None = None
    facts: Member | None = None


def _forget_machines(ledger: Ledger, member: Member) -> None:
    """A cloud gives a new member the address of one that has gone."""
    with ledger.transaction():
        for address in {member.address, *member.addresses} - {""}:
            ledger.appliances.forget_machine(Location(address, 22).address)


@dataclass
class Membership:
    _watch: Watch
    _actions: set[Action]
    _source: EventSource
    _roster: Roster
    _commands: Subprocesses
    _backoff: Backoff
    _notify: Notify
    running: dict[str, tuple[MemberChange, Child]] = field(default_factory=dict)
    # The differences that reconciling has found, by member.
    found: dict[str, MemberChange] = field(default_factory=dict)
    has_failed: bool = False
    _ledger: Ledger = field(default_factory=lambda: Ledger(home()))

    def due(self, events: list[GroupEvent]) -> list[MemberChange]:
        """What needs a job now. An event that needs none is finished here."""
        due = []
        latest = {event.member: event for event in sorted(events, key=lambda e: (e.rank, e.action == LEAVE))}
        for event in events:
            self.found.pop(event.member, None)
            if event.member in self.running or self._backoff.is_waiting(event.id):
                continue
            change = MemberChange(event.member, event.action, event)
            with self._deferring_failure(change):
                if latest[event.member].id != event.id or self._is_outdated(event):
                    self._skip(event, "a later event has overtaken it")
                elif (entry := self._roster.entries.get(event.member)) and entry.has_done(event.action):
                    self._roster.put(event.member, replace(entry, rank=event.rank))
                    self._skip(event, "it is done already")
                else:
                    due.append(change)
        due += self.found.values()
        return sorted(due, key=lambda change: (self._can_wait(change), change.action == JOIN))

    def _is_outdated(self, event: GroupEvent) -> bool:
        if not (entry := self._roster.entries.get(event.member)):
            return False
        if event.rank == entry.rank:
            return event.action == JOIN and entry.action == LEAVE
        return event.rank < entry.rank

    def _skip(self, event: GroupEvent, why: str) -> None:
        self._source.finish(event, go_on=True)
        self._notify(f"{self._name(event.member)}: {event.action} is passed over: {why}")

    def _can_wait(self, change: MemberChange) -> bool:
        entry = self._roster.entries.get(change.member)
        return not change.event or bool(entry and entry.action == change.action and entry.failures)

    def begin(self, change: MemberChange) -> None:
        """Start its job, if there is room. One slot is kept for events that have not failed yet."""
        room = max(1, self._watch.parallel - self._can_wait(change))
        if len(self.running) >= room:
            return
        with self._roster.locks_for(change.member) as locks, self._deferring_failure(change):
            if locks:
                self.found.pop(change.member, None)
                self._begin(change, locks)

    def _begin(self, change: MemberChange, locks: list[IO[bytes]]) -> None:
        entry = self._entry_for(change)
        if not entry.facts:
            # If an earlier attempt has left something behind, reconciling runs its DELETE.
            if change.event:
                self._skip(change.event, "the member is gone")
            return
        if change.action == JOIN and not entry.failures:
            _forget_machines(self._ledger, entry.facts)
        self._roster.put(change.member, entry)
        if change.action not in self._actions:
            self._end(change, Outcome(True))
            return
        options = [f"--action={change.action}", f"--request-id={self._watch.name}:{entry.request}"]
        options.append(f"--member={self._watch.name}:{change.member}")
        if change.action == LEAVE and entry.joined_by:
            options.append(f"--previous={entry.joined_by}")
        try:
            child = self._commands.run(self._watch.job, self._watch.inputs_for(entry.facts), options, locks)
        except Failure as failure:
            self._end(change, Outcome(False, reason=str(failure)))
            return
        self.running[change.member] = change, child
        why = "" if change.event else ", since reconciling found no event for it"
        self._notify(f"{entry.facts.name}: {change.action} begins{why}")

    def _entry_for(self, change: MemberChange) -> Entry:
        entry = self._roster.entries.get(change.member) or Entry(LEAVE, done=True)
        if entry.done or entry.action != change.action:
            entry = replace(entry, action=change.action, done=False, request=secrets.token_hex(8), failures=0)
        if not change.event:
            return replace(entry, facts=change.facts or entry.facts)
        # A member leaves under the facts with which it joined.
        facts = (entry.facts if change.action == LEAVE else None) or self._source.describe(change.event)
        return replace(entry, facts=facts, request=change.event.id, rank=change.event.rank)

    def collect(self) -> None:
        for member, (change, child) in list(self.running.items()):
            if child.has_ended():
                del self.running[member]
                outcome = child.outcome()
                # An operator's interruption is no reason to abandon a member.
                if outcome.succeeded or not child.cancelled:
                    with self._deferring_failure(change):
                        self._end(change, outcome)

    def _end(self, change: MemberChange, outcome: Outcome) -> None:
        entry = self._roster.entries[change.member]
        failures = 0 if outcome.succeeded else entry.failures + 1
        joined_by = (outcome.run if change.action == JOIN else None) or entry.joined_by
        entry = replace(entry, done=outcome.succeeded, failures=failures, joined_by=joined_by)
        self._roster.put(change.member, entry)
        self._notify(f"{self._name(change.member)}: {change.action} {outcome}")
        self.has_failed |= not outcome.succeeded
        if not change.event:
            return
        if outcome.succeeded:
            self._source.finish(change.event, go_on=True)
            return
        self._backoff.add(change.event.id)
        if failures >= self._watch.attempts:
            self._source.finish(change.event, go_on=self._watch.on_failure == "continue")

    @contextmanager
    def _deferring_failure(self, change: MemberChange) -> Iterator[None]:
        """The cloud's trouble is not the job's, so it uses up no attempt."""
        try:
            yield
        except Failure as failure:
            self._notify(f"{self._name(change.member)}: {change.action} waits: {failure}")
            self.has_failed = True
            if change.event:
                self._backoff.add(change.event.id)

    def _name(self, member: str) -> str:
        entry = self._roster.entries.get(member)
        return entry.facts.name if entry and entry.facts else member
