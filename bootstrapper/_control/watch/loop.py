"""The loop. It has one thread, and keeps nothing in memory that a restart needs."""

import logging
import math
import time

from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.watch.backoff import Backoff
from bootstrapper._control.watch.config import Watch
from bootstrapper._control.watch.member_jobs import MemberJobs
from bootstrapper._control.watch.membership import Membership
from bootstrapper._control.watch.progress import WatchProgress
from bootstrapper._control.watch.reconciler import Reconciler
from bootstrapper._control.watch.roster import Roster
from bootstrapper._control.watch.source import EventSource, GroupEvent
from bootstrapper._control.watch.subprocesses import Child, Subprocesses
from bootstrapper._shared.errors import Failure, Passing
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.paths import home

log = logging.getLogger(__name__)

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
        *,
        once: bool,
    ) -> None:
        self._source, self._commands, self._once = source, commands, once
        self._folder = roster.folder
        self._every = math.inf if once else watch.reconcile.every
        self._backoff = Backoff(for_ever=once)
        progress = self._progress = WatchProgress(reconcile=WatchProgress.read(roster.folder).reconcile)
        progress.write(roster.folder)
        ledger = Ledger(home())
        self._jobs = MemberJobs(watch, actions, roster, commands, progress, ledger)
        self._membership = Membership(watch, source, roster, self._jobs, Backoff(for_ever=once), progress)
        self._reconciler = Reconciler(
            watch, source, roster, commands, Backoff(for_ever=once), progress, ledger
        )
        self._reaper: Child | None = None
        self._has_reaped = self._has_failed = False
        self._next_reaping = 0.0
        self._interruptions = 0

    def interrupt(self) -> None:
        """The first lets the running jobs end. The second cancels them."""
        self._interruptions += 1

    def run(self) -> bool:
        """Run until interrupted, or with `once` until idle. Returns whether all went well.

        It raises if the cloud refuses its first request of a kind, since such a watch cannot work.
        """
        busy = True
        while not self._interruptions and (busy or not self._once):
            busy = self.step(_BUSY_SECONDS if busy else _IDLE_SECONDS)
        self._shut_down()
        if self._once and not self._interruptions:
            self._progress.finished = time.time()
        self._progress.write(self._folder)
        return not (self._has_failed or self._membership.has_failed or self._reconciler.has_failed)

    def step(self, timeout: float) -> bool:
        """One pass of the loop. Returns whether work is under way or waiting."""
        self._collect()
        self._progress.write(self._folder)
        if not self._reaper and time.monotonic() >= self._next_reaping:
            self._next_reaping = time.monotonic() + self._every
            self._reaper = self._commands.reap()
        events = self._pending(timeout)
        waiting = False
        # The first reaping comes first, or it could meet a new attempt at a run that a crash has left.
        if events is not None and self._has_reaped and not self._interruptions:
            waiting = self._start_jobs(events)
        self._progress.write(self._folder)
        return waiting or bool(self._children())

    def _start_jobs(self, events: list[GroupEvent]) -> bool:
        if time.monotonic() >= self._reconciler.next_listing:
            differences = self._reconciler.differences(self._every)
            if differences is not None:
                self._membership.take_differences(differences)
        if self._jobs.needs_group_job:
            self._jobs.needs_group_job = False
            self._reconciler.ask_for_job()
        due = self._membership.due(events)
        if any(change.event for change in due):
            self._reconciler.cancel()
        for change in due:
            self._membership.begin(change)
        if self._reconciler.is_due and not due and not self._jobs.running:
            self._reconciler.begin()
        return bool(due) or self._reconciler.is_due

    def _pending(self, timeout: float) -> list[GroupEvent] | None:
        if self._backoff.is_waiting(_SOURCE):
            time.sleep(_BUSY_SECONDS)
            return None
        try:
            events = self._source.pending(min(timeout, max(_BUSY_SECONDS, self._every)))
        except Failure as failure:
            if not (self._source.heard or isinstance(failure, Passing)):
                raise
            log.error("%s", failure)
            self._progress.cloud_error = str(failure)
            self._has_failed = True
            self._backoff.add(_SOURCE, longest=60)
            return None
        self._progress.heard = self._source.heard
        self._progress.cloud_error = ""
        self._backoff.keep_only(set())
        return events

    def _collect(self) -> None:
        self._membership.collect()
        self._reconciler.collect()
        if self._reaper and self._reaper.has_ended():
            outcome = self._reaper.outcome()
            self._reaper, self._has_reaped = None, True
            for worker in outcome.reaped:
                log.info("reaped %s", worker)
            if not outcome.succeeded:
                log.error("reaping %s", outcome)
                self._has_failed = True

    def _children(self) -> list[Child]:
        members = [child for _, child in self._jobs.running.values()]
        return [child for child in (*members, self._reconciler.child, self._reaper) if child]

    def _shut_down(self) -> None:
        self._reconciler.cancel()
        if self._jobs.running:
            log.info("stopping once the running jobs have ended; interrupt again to cancel them")
        while children := self._children():
            if self._interruptions > 1:
                for child in children:
                    child.cancel()
            self._pending(_BUSY_SECONDS)  # It sends the heartbeats.
            self._collect()
            self._progress.write(self._folder)
