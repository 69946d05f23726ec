"""Takes each member through joining and leaving: note it, run the job, and only then answer the cloud."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO

from msgspec.structs import replace

from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.watch.backoff import Backoff
from bootstrapper._control.watch.config import Watch
from bootstrapper._control.watch.ordering import MemberChange, Namesakes, current_events, is_done
from bootstrapper._control.watch.progress import WatchProgress
from bootstrapper._control.watch.roster import Entry, Roster
from bootstrapper._control.watch.source import JOIN, LEAVE, EventSource, GroupEvent, Member
from bootstrapper._control.watch.subprocesses import Child, Outcome, Subprocesses
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.preflight.lock_keys import Location
from bootstrapper._shared.protocol.attempt import run_id_for

log = logging.getLogger(__name__)

# These are the watch's own trouble, and would have every new member abandoned.
_NOT_THE_MEMBERS = (Kind.SECRET_UNAVAILABLE, Kind.LAUNCH_FAILED)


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
    _progress: WatchProgress
    _ledger: Ledger
    running: dict[str, tuple[MemberChange, Child]] = field(default_factory=dict)
    has_failed: bool = False
    # A member has joined after a failure, so the group's job may have left it out.
    has_recovered: bool = False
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
            is_running = change.member in self.running
            if not is_running or (change.action == LEAVE and self._roster.of(change.member).is_joining):
                self._found[change.member] = change

    def due(self, events: list[GroupEvent]) -> list[MemberChange]:
        """What needs a job now. An event that needs none is finished here."""
        current = current_events(events, self._roster)
        for member, event in current.items():
            if (found := self._found.pop(member, None)) and (found.action, event.action) == (LEAVE, JOIN):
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

    def _keep_only(self, changes: list[MemberChange]) -> None:
        keys = {change.key for change in changes}
        self._backoff.keep_only(keys)
        self._described = {key: facts for key, facts in self._described.items() if key in keys}
        waiting = {change.member for change in changes} - self.running.keys()
        self._progress.waiting = {member: self._progress.waiting.get(member, "") for member in waiting}

    def _needs_job(self, change: MemberChange, current: GroupEvent | None) -> bool:
        event, entry = change.event, self._roster.of(change.member)
        if change.action == LEAVE and event == current:
            self._cancel_join(change.member)
        if change.member in self.running:
            return False
        if not event:
            return True
        if current and event.rank > current.rank:
            return False
        if event != current:
            self._skip(event, "a later event has overtaken it")
        elif is_done(event, entry):
            self._roster.put(event.member, replace(entry, rank=event.rank))
            self._skip(event, "it is done already")
        else:
            return True
        return False

    def _cancel_if_gone(self, event: GroupEvent) -> None:
        """A listing lacks the member, but it may only lag behind the event."""
        with self._deferring_failure(MemberChange(event.member, JOIN, event)):
            if self._source.describe(event) is None:
                self._cancel_join(event.member)

    def _cancel_join(self, member: str) -> None:
        if not self._roster.of(member).is_joining:
            return
        if member not in self.running:
            self._roster.locks.cancel_holder(member)
        elif not (child := self.running[member][1]).cancelled:
            self._log(member, JOIN, "is cancelled, since the member leaves")
            child.cancel()

    def _skip(self, event: GroupEvent, why: str) -> None:
        self._source.finish(event, go_on=True)
        self._log(event.member, event.action, f"is passed over: {why}")

    def _can_wait(self, change: MemberChange) -> bool:
        entry = self._roster.of(change.member)
        return not change.event or (entry.action == change.action and entry.is_failing)

    def begin(self, change: MemberChange) -> None:
        """Start its job, if there is room. One slot is kept for events that have not failed yet."""
        room = max(1, self._watch.parallel - self._can_wait(change))
        if len(self.running) >= room:
            return
        with self._roster.locks.take(change.member) as locks, self._deferring_failure(change):
            if not locks:
                return
            facts = self._described.get(change.key) or self._describe(change)
            self._progress.waiting[change.member] = ""
            if facts is None:
                self._pass_over_gone(change)
            elif not self._waits_for_namesake(change, facts):
                del self._described[change.key]
                self._found.pop(change.member, None)
                self._begin(change, facts, locks)

    def _describe(self, change: MemberChange) -> Member | None:
        # A member leaves under the facts with which it joined.
        facts = self._roster.of(change.member).facts if change.action == LEAVE else change.facts
        if change.event and not facts:
            facts = self._source.describe(change.event)
        if facts is None:
            return None
        if change.action == JOIN and (earlier := self._namesakes.of(facts)):
            for member in earlier - self._source.snapshot().present - self.running.keys():
                self._found[member] = MemberChange(member, LEAVE)
        self._described[change.key] = facts
        return facts

    def _waits_for_namesake(self, change: MemberChange, facts: Member) -> bool:
        """Their jobs never overlap, and one that has gone gets to leave before the next joins."""
        for member in self._namesakes.of(facts):
            is_gone = member in self._found and self._found[member].action == LEAVE
            entry = self._roster.of(member)
            has_tried = self._backoff.is_waiting(member) or (entry.action == LEAVE and entry.is_failing)
            if member in self.running or self._roster.locks.is_busy(member):
                return True
            if change.action == JOIN and is_gone and not has_tried:
                return True
        return False

    def _pass_over_gone(self, change: MemberChange) -> None:
        self._found.pop(change.member, None)
        if change.event:
            self._skip(change.event, "the member is gone")
            if not self._roster.of(change.member).has_done(LEAVE):  # An attempt may have left something.
                self._found[change.member] = MemberChange(change.member, LEAVE)

    def _begin(self, change: MemberChange, facts: Member, locks: list[IO[bytes]]) -> None:
        entry = self._entry_for(change, facts)
        if change.action == JOIN and not entry.failures:
            _forget_machines(self._ledger, facts)
        request_id = f"{self._watch.name}:{entry.request}"
        self._roster.put(change.member, replace(entry, run=run_id_for(request_id)))
        if change.action not in self._actions:
            self._end(change, Outcome(True))
            return
        options = [f"--action={change.action}", f"--request-id={request_id}"]
        options.append(f"--member={self._watch.name}:{change.member}")
        options += [f"--naming={name}" for name in self._watch.naming]
        if change.action == LEAVE and entry.joined_by:
            options.append(f"--previous={entry.joined_by}")
        try:
            child = self._commands.run(self._watch.job, self._watch.inputs_for(facts), options, locks)
        except Failure as failure:
            self._end(change, Outcome(False, reason=str(failure)))
            return
        self._roster.locks.set_holder(change.member, child.pid)
        self.running[change.member] = change, child
        why = "" if change.event else ", since reconciling found no event for it"
        self._log(change.member, change.action, f"begins{why}")

    def _entry_for(self, change: MemberChange, facts: Member) -> Entry:
        entry = replace(self._roster.of(change.member), facts=facts)
        if entry.done or entry.action != change.action:
            request = secrets.token_hex(8)
            entry = replace(entry, action=change.action, done=False, request=request, failures=0, reason="")
        if change.event:
            entry = replace(entry, request=change.event.id, rank=change.event.rank)
        return entry

    def collect(self) -> None:
        for member, (change, child) in list(self.running.items()):
            if child.has_ended():
                del self.running[member]
                outcome = child.outcome()
                # An interruption is no reason to abandon a member.
                if outcome.succeeded or not child.cancelled:
                    with self._deferring_failure(change):
                        self._end(change, outcome)

    def _end(self, change: MemberChange, outcome: Outcome) -> None:
        entry = self._record(change, outcome)
        if not outcome.succeeded:
            self.has_failed = True
            self._backoff.add(change.key)
        is_given_up = entry.failures >= self._watch.attempts and outcome.error not in _NOT_THE_MEMBERS
        if change.action == LEAVE and not outcome.succeeded and (is_given_up or not change.event):
            # The cloud waits no longer, but the part that was down may come back.
            self._found[change.member] = MemberChange(change.member, LEAVE)
            if change.event:
                self._backoff.add(change.member)
        if change.event and (outcome.succeeded or is_given_up):
            self._source.finish(change.event, go_on=outcome.succeeded or self._watch.on_failure == "continue")

    def _record(self, change: MemberChange, outcome: Outcome) -> Entry:
        entry = replace(self._roster.of(change.member), done=outcome.succeeded, run=outcome.run)
        if change.action == JOIN:
            entry = replace(entry, joined_by=outcome.run or entry.joined_by)
            self.has_recovered |= outcome.succeeded and entry.is_failing
        if outcome.succeeded:
            entry = replace(entry, failures=0, reason="")
        else:
            failures = entry.failures + (outcome.error not in _NOT_THE_MEMBERS)
            entry = replace(entry, failures=failures, reason=outcome.reason)
        self._roster.put(change.member, entry)
        self._progress.count_run(change.action.value, succeeded=outcome.succeeded)
        self._log(change.member, change.action, str(outcome), outcome.level, outcome.run)
        return entry

    @contextmanager
    def _deferring_failure(self, change: MemberChange) -> Iterator[None]:
        """The cloud's trouble is not the job's, so it uses up no attempt."""
        try:
            yield
        except Failure as failure:
            self._log(change.member, change.action, f"waits: {failure}", logging.ERROR)
            self._progress.waiting[change.member] = str(failure)
            self.has_failed = True
            self._backoff.add(change.key)

    def _log(
        self, member: str, action: Action, text: str, level: int = logging.INFO, run: str | None = None
    ) -> None:
        fields = {"member": member, "action": action.value, "run": run}
        log.log(level, "%s: %s %s", self._roster.name_of(member), action, text, extra=fields)
