"""Compares the roster with the group's real members, and runs the job that sets them all."""

import hashlib
import json
import logging
import time
from dataclasses import dataclass

from msgspec.structs import replace

from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.watch.backoff import Backoff
from bootstrapper._control.watch.config import Watch
from bootstrapper._control.watch.ordering import MemberChange
from bootstrapper._control.watch.progress import LastReconcile, WatchProgress
from bootstrapper._control.watch.roster import Roster
from bootstrapper._control.watch.source import FINAL, JOIN, LEAVE, EventSource, GroupSnapshot, Member
from bootstrapper._control.watch.subprocesses import Child, Outcome, Subprocesses
from bootstrapper._shared.errors import Failure, Passing

log = logging.getLogger(__name__)

_KEY = "reconciling"


@dataclass
class Reconciler:
    _watch: Watch
    _source: EventSource
    _roster: Roster
    _commands: Subprocesses
    _backoff: Backoff
    _progress: WatchProgress
    _ledger: Ledger
    child: Child | None = None
    # The job is to run at the next quiet moment.
    is_due: bool = False
    has_failed: bool = False
    next_listing: float = 0.0
    _has_listed: bool = False
    _inputs: str = ""

    def differences(self, every: float) -> list[MemberChange] | None:
        """Members that came or went without an event, or whose job was given up. None if it cannot tell."""
        self.next_listing = time.monotonic() + every
        try:
            snapshot = self._source.snapshot()
        except Failure as failure:
            if not (self._has_listed or isinstance(failure, Passing)):
                raise
            self._end(Outcome(False, reason=str(failure)))
            return None
        self._has_listed = True
        self.ask_for_job()
        if not self._watch.reconcile.job:
            self._end(Outcome(True))
        present = snapshot.present
        gone = [
            MemberChange(member, LEAVE)
            for member, entry in self._roster.entries.items()
            if not entry.has_done(LEAVE) and (member not in present or entry.rank == FINAL)
        ]
        new = [member for member in self._staying(snapshot) if not self._roster.joined(member.id)]
        return gone + [MemberChange(member.id, JOIN, facts=member) for member in new]

    def ask_for_job(self) -> None:
        self.is_due = bool(self._watch.reconcile.job) and not self.child

    def _staying(self, snapshot: GroupSnapshot) -> list[Member]:
        """A listing may lag behind an event."""
        return [member for member in snapshot.stable if self._roster.of(member.id).rank != FINAL]

    def begin(self) -> None:
        """Start the job. Only while no member's job runs, whose work a list from before it would undo."""
        settings = self._watch.reconcile
        with self._roster.locks.take(None) as locks:
            if not (locks and settings.job):
                return
            self.is_due = False
            try:
                inputs = settings.inputs_for(self._in_service(self._source.snapshot()))
                self._inputs = hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]
                self.child = self._commands.run(
                    settings.job, inputs, [f"--member={self._watch.name}:"], locks
                )
            except Failure as failure:
                self._end(Outcome(False, reason=str(failure)))

    def _in_service(self, snapshot: GroupSnapshot) -> list[Member]:
        """Those whose CREATE has succeeded, with their present facts where the listing has them."""
        listed = {member.id: member for member in snapshot.stable}
        joined = map(self._roster.joined, sorted(snapshot.present))
        return [listed.get(member.id, member) for member in joined if member]

    def cancel(self) -> None:
        """Cancel the job for a member that waits. It is run again afterwards."""
        if self.child:
            self.child.cancel()

    def collect(self) -> None:
        if not (self.child and self.child.has_ended()):
            return
        child, self.child = self.child, None
        outcome = child.outcome()
        if outcome.succeeded or not child.cancelled:
            self._end(outcome)
            return
        self.is_due = True
        if outcome.changed is False:
            self._prune(outcome.run)

    def _end(self, outcome: Outcome) -> None:
        if outcome.succeeded:
            self._backoff.keep_only(set())
        else:
            self.has_failed = True
            self.next_listing = min(self.next_listing, self._backoff.add(_KEY))
        if outcome.run or not outcome.succeeded:
            log.log(outcome.level, "reconciling %s", outcome, extra={"run": outcome.run})
        reason = "" if outcome.succeeded else outcome.reason
        last = self._progress.reconcile or LastReconcile(0)
        if not outcome.run:
            self._progress.reconcile = replace(last, time=time.time(), reason=reason)
            return
        if last.is_routine:
            self._prune(last.run)
        # Some drivers cannot tell what they have changed. Of their repeats, the first and the last stay.
        is_repeat = outcome.changed is None and (last.inputs, last.reason) == (self._inputs, reason)
        is_routine = outcome.changed is False or is_repeat
        self._progress.reconcile = LastReconcile(time.time(), outcome.run, reason, self._inputs, is_routine)

    def _prune(self, run: str | None) -> None:
        try:
            if run:
                self._ledger.prune([run])
        except Failure as failure:
            log.warning("run %s stays in the ledger: %s", run, failure)
