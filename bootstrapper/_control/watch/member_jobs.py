"""Starts and cancels the members' jobs, and notes each in the roster before it begins and when it ends."""

import logging
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO

from msgspec.structs import replace

from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.watch.config import Watch
from bootstrapper._control.watch.ordering import MemberChange
from bootstrapper._control.watch.progress import WatchProgress
from bootstrapper._control.watch.roster import Entry, Roster
from bootstrapper._control.watch.source import JOIN, LEAVE, Member
from bootstrapper._control.watch.subprocesses import Child, Outcome, Subprocesses
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.preflight.lock_keys import Location
from bootstrapper._shared.protocol.attempt import run_id_for

log = logging.getLogger(__name__)


def _forget_machines(ledger: Ledger, member: Member) -> None:
    """A cloud gives a new member the address of one that has gone."""
    with ledger.transaction():
        for address in {member.address, *member.addresses} - {""}:
            ledger.appliances.forget_machine(Location(address, 22).address)


@dataclass
class MemberJobs:
    _watch: Watch
    _actions: set[Action]
    _roster: Roster
    _commands: Subprocesses
    _progress: WatchProgress
    _ledger: Ledger
    running: dict[str, tuple[MemberChange, Child]] = field(default_factory=dict)
    # A join has failed, perhaps once its member was in the pool, or has succeeded after a failure.
    needs_group_job: bool = False

    def is_busy(self, member: str) -> bool:
        """Also with a job that an earlier watch has started."""
        return member in self.running or self._roster.locks.is_busy(member)

    def start(self, change: MemberChange, facts: Member, locks: list[IO[bytes]]) -> Outcome | None:
        """Returns the outcome if there is nothing to wait for."""
        entry = self._entry_for(change, facts)
        if change.action == JOIN and not entry.failures:
            _forget_machines(self._ledger, facts)
        request_id = f"{self._watch.name}:{entry.request}"
        self._roster.put(change.member, replace(entry, run=run_id_for(request_id)))
        if change.action not in self._actions:
            return self._record(change, Outcome(True))
        options = [f"--action={change.action}", f"--request-id={request_id}"]
        options.append(f"--member={self._watch.name}:{change.member}")
        options += [f"--naming={name}" for name in self._watch.naming]
        if change.action == LEAVE and entry.joined_by:
            options.append(f"--previous={entry.joined_by}")
        try:
            child = self._commands.run(self._watch.job, self._watch.inputs_for(facts), options, locks)
        except Failure as failure:
            return self._record(change, Outcome(False, reason=str(failure)))
        self._roster.locks.set_holder(change.member, child.pid)
        self.running[change.member] = change, child
        self.log(change, "begins" if change.event else "begins, since reconciling found no event for it")
        return None

    def _entry_for(self, change: MemberChange, facts: Member) -> Entry:
        entry = replace(self._roster.of(change.member), facts=facts)
        if entry.done or entry.action != change.action:
            request = secrets.token_hex(8)
            entry = replace(entry, action=change.action, done=False, request=request, failures=0, reason="")
        if change.event:
            entry = replace(entry, request=change.event.id, rank=change.event.rank)
        return entry

    def cancel_join(self, member: str) -> None:
        if not self._roster.of(member).is_joining:
            return
        if member not in self.running:
            self._roster.locks.cancel_holder(member)
            return
        change, child = self.running[member]
        if not child.cancelled:
            self.log(change, "is cancelled, since the member leaves")
            child.cancel()

    def ended(self) -> Iterator[tuple[MemberChange, Outcome]]:
        for member, (change, child) in list(self.running.items()):
            if child.has_ended():
                del self.running[member]
                outcome = child.outcome()
                # An interruption is no reason to abandon a member.
                if outcome.succeeded or not child.cancelled:
                    yield change, self._record(change, outcome)

    def _record(self, change: MemberChange, outcome: Outcome) -> Outcome:
        entry = replace(self._roster.of(change.member), done=outcome.succeeded, run=outcome.run)
        if change.action == JOIN:
            entry = replace(entry, joined_by=outcome.run or entry.joined_by)
            self.needs_group_job |= entry.is_failing or not outcome.succeeded
        if outcome.succeeded:
            entry = replace(entry, failures=0, reason="")
        else:
            entry = replace(entry, failures=entry.failures + outcome.uses_attempt, reason=outcome.reason)
        self._roster.put(change.member, entry)
        self._progress.count_run(change.action.value, succeeded=outcome.succeeded)
        self.log(change, str(outcome), outcome.level, outcome.run)
        return outcome

    def log(self, change: MemberChange, text: str, level: int = logging.INFO, run: str | None = None) -> None:
        fields = {"member": change.member, "action": change.action.value, "run": run}
        log.log(level, "%s: %s %s", self._roster.name_of(change.member), change.action, text, extra=fields)
