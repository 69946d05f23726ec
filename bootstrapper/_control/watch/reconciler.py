"""Compares the roster with the group's real members, and runs the job that sets them all."""

from bootstrapper._control.watch.config import Reconcile
from bootstrapper._control.watch.membership import MemberChange
from bootstrapper._control.watch.roster import Roster
from bootstrapper._control.watch.source import FINAL, JOIN, LEAVE, EventSource, GroupSnapshot, Member, Notify
from bootstrapper._control.watch.subprocesses import Child, Subprocesses
from bootstrapper._shared.errors import Failure


class Reconciler:
    def __init__(
        self, settings: Reconcile, source: EventSource, roster: Roster, commands: Subprocesses, notify: Notify
    ) -> None:
        self._settings, self._source, self._roster = settings, source, roster
        self._commands, self._notify = commands, notify
        self.child: Child | None = None
        self.is_due = False
        self.has_failed = False

    def differences(self) -> list[MemberChange]:
        """Members that came or went without an event, or whose job was given up."""
        try:
            snapshot = self._source.snapshot()
        except Failure as failure:
            self._fail(str(failure))
            return []
        self.is_due = bool(self._settings.job) and not self.child
        present = {member.id for member in snapshot.stable} | snapshot.in_transit
        gone = [
            MemberChange(member, LEAVE)
            for member, entry in self._roster.entries.items()
            if not entry.has_done(LEAVE) and (member not in present or entry.rank == FINAL)
        ]
        new = [member for member in self._staying(snapshot) if not self._roster.joined(member.id)]
        return gone + [MemberChange(member.id, JOIN, facts=member) for member in new]

    def _staying(self, snapshot: GroupSnapshot) -> list[Member]:
        """A listing may lag behind an event."""
        left = {member for member, entry in self._roster.entries.items() if entry.rank == FINAL}
        return [member for member in snapshot.stable if member.id not in left]

    def begin(self) -> None:
        """Start the job. Only while no member's job runs, whose work a list from before it would undo."""
        with self._roster.locks_for(None) as locks:
            if not (locks and self._settings.job):
                return
            self.is_due = False
            try:
                snapshot = self._source.snapshot()
                joined = [self._roster.joined(member) for member in snapshot.in_transit]
                members = self._staying(snapshot) + [member for member in joined if member]
                inputs = self._settings.inputs_for(sorted(members, key=lambda member: member.id))
                self.child = self._commands.run(self._settings.job, inputs, [], locks)
            except Failure as failure:
                self._fail(str(failure))

    def cancel(self) -> None:
        """Cancel the job for a member that waits. It is run again afterwards."""
        if self.child:
            self.child.cancel()

    def collect(self) -> None:
        if self.child and self.child.has_ended():
            child, self.child = self.child, None
            outcome = child.outcome()
            if child.cancelled and not outcome.succeeded:
                self.is_due = True
            else:
                self._notify(f"reconciling {outcome}")
                self.has_failed |= not outcome.succeeded

    def _fail(self, reason: str) -> None:
        self._notify(f"reconciling failed: {reason}")
        self.has_failed = True
