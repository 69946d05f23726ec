"""How a watch and its members are doing, from its files alone."""

import time
from datetime import UTC, datetime

from msgspec import Struct

from bootstrapper._control.watch.config import Watch
from bootstrapper._control.watch.locks import is_running
from bootstrapper._control.watch.progress import WatchProgress
from bootstrapper._control.watch.roster import Entry, Roster
from bootstrapper._control.watch.source import JOIN

_JOIN_STATES = ("joining", "joined", "join_failed")
_LEAVE_STATES = ("leaving", "left", "leave_failed")
STATES = ("waiting", *_JOIN_STATES, *_LEAVE_STATES)
# How much longer than its poll a watch may go without hearing from the cloud.
_SILENT_SECONDS = 60
# A job may wait for an appliance that is down for all of its timeout, which can be hours.
_SLOW_JOB_SECONDS = 300


class MemberStatus(Struct, frozen=True):
    id: str
    name: str
    address: str
    state: str
    since: datetime | None = None
    run: str | None = None
    reason: str = ""


class ReconcileStatus(Struct, frozen=True):
    time: datetime | None
    run: str | None
    reason: str


class WatchStatus(Struct, frozen=True):
    watch: str
    group: str
    healthy: bool
    problems: list[str]
    running: bool
    last_heard: datetime | None
    reconcile: ReconcileStatus | None
    runs: dict[str, dict[str, int]]
    members: list[MemberStatus]


def read_status(watch: Watch) -> WatchStatus:
    running = is_running(watch.folder)
    progress = WatchProgress.read(watch.folder)
    roster = Roster(watch.folder, watch.source.group)
    members = [_member(name, entry, progress) for name, entry in roster.entries.items()]
    for name, reason in progress.waiting.items():
        if name not in roster.entries:
            members.append(MemberStatus(name, name, "", "waiting", reason=reason))
    problems = _own_problems(watch, progress, running=running)
    problems += [f"{each.name}: {each.reason}" for each in members if each.reason]
    reconcile = None
    if last := progress.reconcile:
        reconcile = ReconcileStatus(_moment(last.time), last.run, last.reason)
    return WatchStatus(
        watch=str(watch.name),
        group=watch.source.group,
        healthy=not problems,
        problems=problems,
        running=running,
        last_heard=_moment(progress.heard),
        reconcile=reconcile,
        runs=progress.runs,
        members=members,
    )


def _own_problems(watch: Watch, progress: WatchProgress, *, running: bool) -> list[str]:
    problems = []
    now = time.time()
    # A timer may start `--once` at each interval.
    is_between_passes = (
        progress.finished and now < progress.finished + watch.reconcile.every + _SILENT_SECONDS
    )
    poll = watch.source.heat.poll if watch.source.heat else 0
    if not running and not is_between_passes:
        problems.append("the watch is not running")
    if progress.cloud_error:
        problems.append(progress.cloud_error)
    elif running and progress.heard is None:
        problems.append("the watch has not heard from the cloud yet")
    elif running and progress.heard and now > progress.heard + poll + _SILENT_SECONDS:
        problems.append(f"the watch has not heard from the cloud for {now - progress.heard:.0f} s")
    if progress.reconcile and progress.reconcile.reason:
        problems.append(f"reconciling failed: {progress.reconcile.reason}")
    return problems


def _member(member: str, entry: Entry, progress: WatchProgress) -> MemberStatus:
    busy, done, failed = _JOIN_STATES if entry.action == JOIN else _LEAVE_STATES
    state = busy
    reason = progress.waiting.get(member, "")
    if entry.done:
        state = done
    elif entry.is_failing:
        state = failed
        reason = reason or entry.reason or "its last run failed"
    elif (seconds := time.time() - entry.written) > _SLOW_JOB_SECONDS:
        reason = (
            reason or f"it has been {state} for {seconds:.0f} s; 'bootstrapper logs' shows what it waits for"
        )
    name, address = (entry.facts.name, entry.facts.address) if entry.facts else (member, "")
    return MemberStatus(
        member, name, address, state, _moment(entry.written), entry.run or entry.joined_by, reason
    )


def _moment(seconds: float | None) -> datetime | None:
    return datetime.fromtimestamp(int(seconds), UTC) if seconds else None
