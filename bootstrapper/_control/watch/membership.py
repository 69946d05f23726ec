"""Decides which member's job is to run now, and answers the cloud once that job has ended."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec.structs import replace

from bootstrapper._control.watch.backoff import Backoff
from bootstrapper._control.watch.config import Watch
from bootstrapper._control.watch.member_jobs import MemberJobs
from bootstrapper._control.watch.ordering import MemberChange, Namesakes, current_events, is_done
from bootstrapper._control.watch.progress import WatchProgress
from bootstrapper._control.watch.roster import Roster
from bootstrapper._control.watch.source import JOIN, LEAVE, EventSource, GroupEvent, Member
from bootstrapper._control.watch.subprocesses import Outcome
from bootstrapper._shared.errors import Failure


@dataclass
class Membership:
    _watch: Watch
    _source: EventSource
    _roster: Roster
    _jobs: MemberJobs
    _backoff: Backoff
    _progress: WatchProgress
    has_failed: bool = False
    # By member, the changes that no event asks for.
    _found: dict[str, MemberChange] = field(default_factory=dict)
    # By the change's key, the facts of those that are about to begin.
    _described: dict[str, Member] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._namesakes = Namesakes(self._watch, self._roster)

    def take_differences(self, differences: list[MemberChange]) -> None:
        """What reconciling has found. It replaces what it found before."""
        self._found = {}
        for change in differences:
            ends_join = change.action == LEAVE and self._roster.of(change.member).is_joining
            if ends_join or change.member not in self._jobs.running:
                self._found[change.member] = change

    def due(self, events: list[GroupEvent]) -> list[MemberChange]:
        """What needs a job now. An event that needs none is finished here."""
        current = current_events(events, self._roster)
        for member, event in current.items():
            found = self._found.pop(member, None)
            if found and found.action == LEAVE and event.action == JOIN:
                self._cancel_if_gone(event)
        changes = [MemberChange(event.member, event.action, event) for event in events]
        changes += self._found.values()
        self._keep_only(changes)
        due = []
        for change in changes:
            if not self._backoff.is_waiting(change.key):
                with self._deferring_failure(change):
                    if self._needs_job(change, current.get(change.member)):
                        due.append(change)
        return sorted(due, key=lambda change: (self._can_wait(change), change.action == JOIN))

    def _cancel_if_gone(self, event: GroupEvent) -> None:
        """A listing lacks the member, but it may only lag behind the event."""
        with self._deferring_failure(MemberChange(event.member, JOIN, event)):
            if self._source.describe(event) is None:
                self._jobs.cancel_join(event.member)

    def _keep_only(self, changes: list[MemberChange]) -> None:
        keys = {change.key for change in changes}
        self._backoff.keep_only(keys)
        self._described = {key: facts for key, facts in self._described.items() if key in keys}
        waiting = {change.member for change in changes} - self._jobs.running.keys()
        self._progress.waiting = {member: self._progress.waiting.get(member, "") for member in waiting}

    def _needs_job(self, change: MemberChange, current: GroupEvent | None) -> bool:
        event, entry = change.event, self._roster.of(change.member)
        if change.action == LEAVE and event == current:
            self._jobs.cancel_join(change.member)
        if change.member in self._jobs.running:
            return False
        if not event:
            return True
        if current and event.rank > current.rank:
            return False
        if event != current:
            self._skip(change, "a later event has overtaken it")
            return False
        if is_done(event, entry):
            self._roster.put(event.member, replace(entry, rank=event.rank))
            self._skip(change, "it is done already")
            return False
        return True

    def _skip(self, change: MemberChange, why: str) -> None:
        if change.event:
            self._source.finish(change.event, go_on=True)
        self._jobs.log(change, f"is passed over: {why}")

    def _can_wait(self, change: MemberChange) -> bool:
        entry = self._roster.of(change.member)
        return not change.event or (entry.action == change.action and entry.is_failing)

    def begin(self, change: MemberChange) -> None:
        """Start its job, if there is room. One slot is kept for events that have not failed yet."""
        room = max(1, self._watch.parallel - self._can_wait(change))
        if len(self._jobs.running) >= room:
            return
        with self._roster.locks.take(change.member) as locks, self._deferring_failure(change):
            if not locks:
                return
            facts = self._described.get(change.key) or self._describe(change)
            self._progress.waiting[change.member] = ""
            if facts and self._waits_for_namesake(change, facts):
                self._described[change.key] = facts
                return
            self._described.pop(change.key, None)
            self._found.pop(change.member, None)
            if facts is None:
                self._pass_over_gone(change)
            elif outcome := self._jobs.start(change, facts, locks):
                self._end(change, outcome)

    def _describe(self, change: MemberChange) -> Member | None:
        # A member leaves under the facts with which it joined.
        facts = self._roster.of(change.member).facts if change.action == LEAVE else change.facts
        if change.event and not facts:
            facts = self._source.describe(change.event)
        if facts and change.action == JOIN and (earlier := self._namesakes.of(facts)):
            for member in earlier - self._source.snapshot().present - self._jobs.running.keys():
                self._ask_to_leave(member)
        return facts

    def _waits_for_namesake(self, change: MemberChange, facts: Member) -> bool:
        """Their jobs never overlap, and one that has gone gets a try at leaving before the next joins."""
        namesakes = self._namesakes.of(facts)
        if any(map(self._jobs.is_busy, namesakes)):
            return True
        return change.action == JOIN and any(map(self._has_yet_to_try_leaving, namesakes))

    def _has_yet_to_try_leaving(self, member: str) -> bool:
        found, entry = self._found.get(member), self._roster.of(member)
        has_tried = self._backoff.is_waiting(member) or (entry.action == LEAVE and entry.is_failing)
        return found is not None and found.action == LEAVE and not has_tried

    def _pass_over_gone(self, change: MemberChange) -> None:
        self._skip(change, "the member is gone")
        if change.event and not self._roster.of(change.member).has_done(LEAVE):
            self._ask_to_leave(change.member)  # An earlier attempt may have left something.

    def _ask_to_leave(self, member: str) -> None:
        self._found[member] = MemberChange(member, LEAVE)

    def collect(self) -> None:
        for change, outcome in self._jobs.ended():
            with self._deferring_failure(change):
                self._end(change, outcome)

    def _end(self, change: MemberChange, outcome: Outcome) -> None:
        if outcome.succeeded:
            if change.event:
                self._source.finish(change.event, go_on=True)
            return
        self.has_failed = True
        # The part that was down may come back after the cloud has stopped waiting.
        if change.action == LEAVE:
            self._ask_to_leave(change.member)
        for key in {change.key, change.member}:
            self._backoff.add(key)
        failures = self._roster.of(change.member).failures
        if change.event and outcome.uses_attempt and failures >= self._watch.attempts:
            self._source.finish(change.event, go_on=self._watch.on_failure == "continue")

    @contextmanager
    def _deferring_failure(self, change: MemberChange) -> Iterator[None]:
        """The cloud's trouble is not the job's, so it uses up no attempt."""
        try:
            yield
        except Failure as failure:
            self._jobs.log(change, f"waits: {failure}", logging.ERROR)
            self._progress.waiting[change.member] = str(failure)
            self.has_failed = True
            self._backoff.add(change.key)
