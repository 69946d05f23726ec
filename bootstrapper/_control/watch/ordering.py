"""Which of a member's events comes first, and which members' jobs must not overlap."""

import json
from contextlib import suppress
from dataclasses import dataclass

from bootstrapper._control.watch.config import Watch
from bootstrapper._control.watch.roster import Entry, Roster
from bootstrapper._control.watch.source import JOIN, LEAVE, GroupEvent, Member
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import Action


@dataclass(frozen=True)
class MemberChange:
    """A member's event, or else a difference that reconciling has found."""

    member: str
    action: Action
    event: GroupEvent | None = None
    facts: Member | None = None

    @property
    def key(self) -> str:
        return self.event.id if self.event else self.member


def current_events(events: list[GroupEvent], roster: Roster) -> dict[str, GroupEvent]:
    """By member, the event to act on: its last leave, or else its last join. A join after it waits."""
    fresh = [event for event in events if not _is_outdated(event, roster.of(event.member))]
    return {
        event.member: event for event in sorted(fresh, key=lambda each: (each.action == LEAVE, each.rank))
    }


def _is_outdated(event: GroupEvent, entry: Entry) -> bool:
    if event.rank == entry.rank:
        return event.action == JOIN and entry.action == LEAVE
    return event.rank < entry.rank


def is_done(event: GroupEvent, entry: Entry) -> bool:
    if event.is_rebuilt and event.id != entry.request:
        return False
    return entry.facts is not None and entry.has_done(event.action)


class Namesakes:
    """Finds the members that have not left, and to which the job would give the same name or address."""

    def __init__(self, watch: Watch, roster: Roster) -> None:
        self._watch, self._roster = watch, roster
        self._cache: dict[str, tuple[Member, set[str]]] = {}

    def of(self, member: Member) -> set[str]:
        entries = self._roster.entries.values()
        others = [entry.facts for entry in entries if entry.facts and not entry.has_done(LEAVE)]
        self._cache = {each.id: (each, self._names(each)) for each in (*others, member)}
        own = self._cache[member.id][1]
        return {other for other, (_, names) in self._cache.items() if own & names} - {member.id}

    def _names(self, member: Member) -> set[str]:
        cached, names = self._cache.get(member.id, (None, set()))
        if cached == member:
            return names
        with suppress(Mistake):  # Its job will say so.
            inputs = self._watch.inputs_for(member)
            return {json.dumps([name, inputs[name]]) for name in self._watch.naming if inputs[name]}
        return set()
