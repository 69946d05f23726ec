"""The loop. It has one thread, and keeps nothing in memory that a restart needs."""

import math
import time

from bootstrapper._control.watch.backoff import Backoff
from bootstrapper._control.watch.config import Watch
from bootstrapper._control.watch.membership import Membership
from bootstrapper._control.watch.reconciler import Reconciler
from bootstrapper._control.watch.roster import Roster
from bootstrapper._control.watch.source import EventSource, GroupEvent, Notify
from bootstrapper._control.watch.subprocesses import Child, Subprocesses
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.values import Action

_BUSY_SECONDS = 0.1
_IDLE_SECONDS = 5.0
_SOURCE = "the source"


class Loop:
    def __init__(
        self,
        watch: Watch,
        actions: set[Action],
        source: EventSource,
        roster: Roster,
        commands: Subprocesses,
        notify: Notify,
        *,
        once: bool,
    ) -> None:
        self._source, self._commands, self._notify, self._once = source, commands, notify, once
        self._every = math.inf if once else watch.reconcile.every
        self._pauses = Backoff(for_ever=once)
        self._changes = Membership(watch, actions, source, roster, commands, self._pauses, notify)
        self._reconciler = Reconciler(watch.reconcile, source, roster, commands, notify)
        self._reaper: Child | None = None
        self._has_reaped = self._has_failed = False
        self._next_reaping = self._next_census = 0.0
        self._interruptions = 0

    def interrupt(self) -> None:
        """The first lets the running jobs end. The second cancels them."""
        self._interruptions += 1

    def run(self) -> bool:
        """Whether all went well."""
        busy = True
        while not self._interruptions and (busy or not self._once):
            busy = self.turn(_BUSY_SECONDS if busy else _IDLE_SECONDS)
        self._wind_down()
        return not (self._has_failed or self._changes.has_failed or self._reconciler.has_failed)

    def turn(self, patience: float) -> bool:
        """Whether work is under way, or waits for its turn."""
        self._collect()
        if not self._reaper and time.monotonic() >= self._next_reaping:
            self._next_reaping = time.monotonic() + self._every
            self._reaper = self._commands.reap()
        events = self._pending(patience)
        # The first reaping comes first, or it could meet a new attempt at a run that a crash has left.
        waiting = events is not None and self._has_reaped and not self._interruptions and self._work(events)
        return waiting or bool(self._children())

    def _work(self, events: list[GroupEvent]) -> bool:
        if time.monotonic() >= self._next_census:
            self._next_census = time.monotonic() + self._every
            found = self._reconciler.differences()
            self._changes.found = {c.member: c for c in found if c.member not in self._changes.running}
        due = self._changes.due(events)
        if any(change.event for change in due):
            self._reconciler.give_way()
        for change in due:
            self._changes.begin(change)
        if self._reconciler.owes_job and not due and not self._changes.running:
            self._reconciler.begin()
        return bool(due) or self._reconciler.owes_job

    def _pending(self, patience: float) -> list[GroupEvent] | None:
        if self._pauses.holds(_SOURCE):
            time.sleep(_BUSY_SECONDS)
            return None
        try:
            events = self._source.pending(min(patience, max(_BUSY_SECONDS, self._every)))
        except Failure as failure:
            self._notify(f"error: {failure}")
            self._has_failed = True
            self._pauses.add(_SOURCE, longest=60)
            return None
        self._pauses.keep_only({event.id for event in events})
        return events

    def _collect(self) -> None:
        self._changes.collect()
        self._reconciler.collect()
        if self._reaper and self._reaper.has_ended():
            outcome, self._reaper, self._has_reaped = self._reaper.outcome(), None, True
            for worker in outcome.reaped:
                self._notify(f"reaped {worker}")
            if not outcome.succeeded:
                self._notify(f"reaping {outcome}")
                self._has_failed = True

    def _children(self) -> list[Child]:
        members = [child for _, child in self._changes.running.values()]
        return [child for child in (*members, self._reconciler.child, self._reaper) if child]

    def _wind_down(self) -> None:
        self._reconciler.give_way()
        if self._changes.running:
            self._notify("stopping once the running jobs have ended; interrupt again to cancel them")
        while children := self._children():
            for child in children if self._interruptions > 1 else ():
                child.cancel()
            self._pending(_BUSY_SECONDS)  # It sends the heartbeats.
            self._collect()
