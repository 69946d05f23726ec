"""Runs a resource's queued actions in short turns, each of which leaves the stored state whole."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, Protocol

from msgspec.structs import replace

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.consoles import consoles_for, servers_of, still_starting
from bootstrapper._control.handover import LaunchRequest
from bootstrapper._control.heat import succession, turns
from bootstrapper._control.heat.console_turns import take_consoles
from bootstrapper._control.heat.event_log import RECORDS, HeatEventLog
from bootstrapper._control.heat.fleet import FleetQueue
from bootstrapper._control.heat.launch import has_work, work_for
from bootstrapper._control.heat.poll_backoff import paced
from bootstrapper._control.heat.properties import Definition, Settings, read_job
from bootstrapper._control.heat.siblings import Sibling
from bootstrapper._control.heat.states import drop_unused_states, read_states, states_after, write_states
from bootstrapper._control.heat.storage import STATE, Pending, State, Storage
from bootstrapper._control.launchers.openstack.launcher import placement_setting
from bootstrapper._control.lifecycle import Lifecycle
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol import events
from bootstrapper._shared.protocol.attempt import Attempt, EventLog, new_attempt, new_run_id
from bootstrapper._shared.protocol.checkpoint import with_choice
from bootstrapper._shared.protocol.event_text import format_diagnostic, format_event
from bootstrapper._shared.protocol.events import Diagnostic, Event, Finding, StepEnded, one_sentence
from bootstrapper._shared.protocol.order import VaultAccess, Work
from bootstrapper._shared.protocol.result import SUCCESS, Result, result_of
from bootstrapper._shared.protocol.signals import Receipt
from bootstrapper._shared.protocol.state import State as EnsureState
from bootstrapper._shared.secrets.store import unavailable

# Set by a signal, apart from the state, which only the engine that holds the resource may write.
_CONTINUE = "continue_on_delete_failure"
_CHOICE = "choice_for_rerun"


class Engine(Protocol):
    """`HeatEngine` is the real one. It needs Heat's own packages, which this module does not."""

    def lifecycle(self, record: EventLog) -> Lifecycle: ...

    def requesters_cloud(self) -> Cloud: ...

    def add_event(self, text: str) -> None: ...

    def fingerprint_key(self) -> bytes: ...

    def state_key(self) -> bytes: ...

    def secret_inputs(self, job: Job) -> dict[str, str]: ...

    def siblings(self) -> list[Sibling]: ...

    def all_siblings(self) -> list[Sibling]: ...

    def unfinished(self) -> list[str]: ...

    def is_operation_on(self) -> bool: ...


class ActionExecutor:
    def __init__(self, resource: Any, engine: Engine) -> None:
        self._name = resource.name
        self._storage = Storage(resource)
        self._engine = engine

    def state(self) -> State | None:
        self._storage.refresh()
        return self._storage.state()

    def apply(self, wanted: Definition, settings: Settings, *, unhealthy: bool) -> Iterator[None]:
        """A create or an update. It first finishes what an interrupted operation has left."""
        is_fleet = wanted.rows is not None
        state = self.state() or State(settings, fleet=FleetQueue() if is_fleet else None)
        if (state.fleet is not None) != is_fleet:
            raise Mistake(
                "'each' cannot be added to a resource or taken from it; give the resource a new name"
            )
        # Stored at once, because Heat keeps the old properties if this operation fails.
        state = self._save(replace(state, settings=settings))
        self._storage.delete(_CONTINUE)
        state = yield from self._end_attempt(state, cancel=False)
        pending = self._with_inheritance(state.pending, wanted)
        yield from self._work_through(state, pending.update(wanted, unhealthy=unhealthy))

    def perform(self, action: Action) -> Iterator[None]:
        """SUSPEND, RESUME or DELETE. It first cancels what an interrupted operation has left."""
        if (state := self.state()) is None:
            return
        state = yield from self._end_attempt(state, cancel=True)
        pending = state.pending
        if action is Action.DELETE:
            pending = yield from self._without_what_is_handed_over(pending)
        yield from self._work_through(state, pending.perform(action))

    def check(self) -> Iterator[None]:
        """Raises RunFailed if an appliance lacks what the job declares. The queue stays as it is."""
        if (state := self.state()) is None:
            return
        state = yield from self._end_attempt(state, cancel=False)
        if owed := state.pending.tasks:
            raise RunFailed("unfinished", f"its {owed[0].action} has failed; update the stack to go on")
        states = read_states(self._storage)
        declaring = {row: queue for row, queue in state.pending.queues().items() if states.get(queue.thing)}
        pending = state.pending.with_queues(declaring).perform(Action.UPDATE)
        if not pending.tasks:
            return
        job = self._job_of(pending, state.settings)
        work = work_for(job, pending, states, state.settings)
        work = replace(work, dry_run=True, only_ensure=True, detect_changes=False, takes_turns=False)
        yield from self._wait_for_consoles(job, work)
        state, lifecycle = self._start(state, job, work, new_run_id(), 1)
        state = yield from self._wait_for_run(state, lifecycle)
        assert state.result
        if state.result.error:
            raise RunFailed(state.result.error, state.result.reason)
        if state.result.changed or state.result.would_fail:
            raise RunFailed("drift", _drift_in(state.result))

    def has_handed_over(self) -> bool:
        """A rollback of a rename must update the old resource, though Heat sees no change in it."""
        state = self.state()
        return bool(state and succession.handed_over(state.pending.queues(), self._engine.siblings()))

    def cancel(self) -> None:
        """Heat gives this no second turn, so the next operation, or `reap`, confirms the removal."""
        if attempt := self._attempt():
            lifecycle = self._lifecycle(attempt)
            lifecycle.stop(Failure(Kind.CANCELLED, "the stack's operation was cancelled, or timed out"))
            lifecycle.poll()

    def accept(self, signal: str) -> Receipt:
        attempt = self._attempt()
        return self._lifecycle(attempt).accept(signal) if attempt else Receipt.CLOSED

    def take_turn(self, request: str) -> list[EnsureState] | None:
        try:
            return turns.take_turn(self._storage, request, self._engine.all_siblings)
        except Failure as failure:  # Another job's data cannot be read.
            if attempt := self._attempt():
                self._lifecycle(attempt).stop(failure)
            return None

    def let_delete_continue(self, choice: bool) -> None:
        self._storage.set(_CONTINUE, choice)

    def choose_for_rerun(self, choice: str) -> bool:
        """Not during a run, when its worker's credential could send this too."""
        if self._attempt():
            return False
        self._storage.set(_CHOICE, choice)
        return True

    def stop(self, run: str) -> None:
        """The engine that holds the resource sees the result, and removes the worker."""
        attempt = self._attempt()
        if attempt and attempt.run == run:
            self._lifecycle(attempt).stop(Failure(Kind.CANCELLED, "the operator cancelled the run"))

    def result(self, state: State) -> Result | None:
        if state.attempt is None:
            return state.result
        return result_of(state.attempt, HeatEventLog(self._storage, state.attempt, print).events())

    def _attempt(self) -> Attempt | None:
        state = self.state()
        return state.attempt if state else None

    def _end_attempt(self, state: State, *, cancel: bool) -> Generator[None, None, State]:
        if state.attempt is None:
            return state
        lifecycle = self._lifecycle(state.attempt)
        if cancel and not lifecycle.poll():
            lifecycle.stop(Failure(Kind.CANCELLED, "the stack has gone on to another action"))
        return (yield from self._wait_for_run(state, lifecycle))

    def _with_inheritance(self, pending: Pending, wanted: Definition) -> Pending:
        queues = pending.queues()
        inherited = succession.inheritance(queues, wanted.by_row(), self._engine.siblings())
        if not inherited:
            return pending
        states = read_states(self._storage)
        for row, (sibling, queue) in inherited.items():
            queues[row] = queue
            states |= {
                each.thing: sibling.states.get(each.thing, []) for each in (queue, queue.former) if each
            }
        write_states(self._storage, states)
        self._announce_text(f"takes over from {_names(sibling for sibling, _ in inherited.values())}")
        return pending.with_queues(queues)

    def _without_what_is_handed_over(self, pending: Pending) -> Generator[None, None, Pending]:
        """It waits only in its own stack, since a job of another may itself be waiting for this stack."""
        queues = pending.queues()

        def is_known() -> bool:
            siblings = self._engine.siblings()
            awaited = succession.awaited(queues, siblings)
            # Until the update can no longer fail, a rollback may need this resource to take the thing back.
            if not awaited and succession.handed_over(queues, siblings):
                awaited = self._engine.unfinished()
            if awaited and not self._engine.is_operation_on():
                reason = f"nothing is deleted, since the operation has ended before {awaited[0]} was complete"
                raise Failure(Kind.CANCELLED, reason)
            return not awaited

        if queues:
            yield from paced(is_known)
        if successors := succession.handed_over(queues, self._engine.siblings()):
            self._announce_text(f"{_names(successors.values())} has taken over, so that is not deleted")
        return pending.with_queues({row: queue for row, queue in queues.items() if row not in successors})

    def _work_through(self, state: State, pending: Pending) -> Iterator[None]:
        choice = self._storage.get(_CHOICE, str)
        state = self._save(state.with_pending(pending.with_checkpoint(partial(with_choice, choice))))
        self._storage.delete(_CHOICE)
        while state.pending.tasks:
            state = yield from self._do_first(state)
        with suppress(Failure):  # Damaged states must not keep a stack from being deleted.
            drop_unused_states(self._storage, state.pending)

    def _do_first(self, state: State) -> Generator[None, None, State]:
        pending, task = state.pending, state.pending.tasks[0]
        try:
            job, states = self._job_of(pending, state.settings), read_states(self._storage)
            if not has_work(job, pending, states):
                return self._save(state.with_pending(pending.skipped()))
            work, run = work_for(job, pending, states, state.settings), task.run or new_run_id()
            yield from self._wait_for_consoles(job, work)
            started = state.with_pending(pending.started(run))
            state, lifecycle = self._start(started, job, work, run, task.attempts + 1)
            state = yield from self._wait_for_run(state, lifecycle)
            assert state.result
            if state.pending.has_failed and state.result.error:
                raise RunFailed(state.result.error, state.result.reason)
            if state.result.error == Kind.HOST_KEY_MISMATCH.value:
                self._announce_text("the earlier generation has been rebuilt, and is taken to be new")
        except (Failure, RunFailed) as failure:
            state = self.state() or state
            if task.action is not Action.DELETE or state.attempt or not self._continues(state):
                raise
            self._announce_text(f"DELETE failed, and is passed over: {failure}")
            state = self._save(state.with_pending(state.pending.skipped()))
        return state

    def _continues(self, state: State) -> bool:
        signalled = self._storage.get(_CONTINUE, bool)
        return state.settings.continue_on_delete_failure if signalled is None else signalled

    def _job_of(self, pending: Pending, settings: Settings) -> Job:
        job = read_job(pending.tasks[0].definition.job)
        return replace(job, name=job.name or self._name, timeout=settings.timeout or job.timeout)

    def _wait_for_consoles(self, job: Job, work: Work) -> Iterator[None]:
        if not (servers := servers_of(job, work)):
            return
        starting, patience = servers, Deadline.after(job.timeout)

        def have_started() -> bool:
            nonlocal starting
            starting = still_starting(starting, self._engine.requesters_cloud())
            return not (starting and patience.remaining)

        if not have_started():
            self._announce_text(f"waiting for server {starting[0]} to start")
            yield from paced(have_started)
        take = partial(take_consoles, self._storage, frozenset(servers), self._engine.all_siblings)
        if not take():
            self._announce_text("waiting for another job of the stack to leave the console")
            yield from paced(take)

    def _start(self, state: State, job: Job, work: Work, run: str, number: int) -> tuple[State, Lifecycle]:
        placement = state.settings.placement
        placement.require_network()
        secret_inputs = self._engine.secret_inputs(job)
        attempt, signing_key = new_attempt(run, number, job, work, "openstack", placement_setting(placement))
        state = self._save(replace(state, attempt=attempt))
        action = "CHECK" if work.dry_run else work.action
        self._announce_text(f"run {attempt.run}, attempt {attempt.number}: {action} on {attempt.worker}")
        lifecycle = self._lifecycle(attempt)
        key = self._engine.fingerprint_key() if job.secrets or secret_inputs else b""
        state_key = self._engine.state_key() if work.takes_turns or work.only_ensure else b""
        by_row = {row.number: secret_inputs for row in work.rows() if secret_inputs}
        request = LaunchRequest(
            job,
            work,
            signing_key,
            by_row,
            _refuse_vault,
            key,
            state_key=state_key,
            ask_for_consoles=lambda: consoles_for(job, work, self._engine.requesters_cloud),
        )
        lifecycle.start(request)
        return state, lifecycle

    def _wait_for_run(self, state: State, lifecycle: Lifecycle) -> Generator[None, None, State]:
        yield from paced(lifecycle.poll)
        attempt, reported = lifecycle.record.attempt, lifecycle.record.events()
        result = result_of(attempt, reported)
        if not attempt.check:
            states = states_after(read_states(self._storage), state.pending.queues(), attempt, reported)
            write_states(self._storage, states)
            state = state.with_pending(state.pending.after(list(events.unpacked(reported)), result))
            state = replace(state, outputs=result.outputs if result.status == SUCCESS else state.outputs)
        state = replace(state, attempt=None, result=result, log=_log_in(list(events.unpacked(reported))))
        self._save(state)
        self._storage.delete(RECORDS)
        return state

    def _save(self, state: State) -> State:
        self._storage.set(STATE, state)
        return state

    def _lifecycle(self, attempt: Attempt) -> Lifecycle:
        return self._engine.lifecycle(HeatEventLog(self._storage, attempt, partial(self._announce, attempt)))

    def _announce(self, attempt: Attempt, event: Event) -> None:
        """A stack keeps a thousand events, so a fleet tells only of the rows that fail."""
        if not event.row and not isinstance(event, events.StepStarted) and format_event(event):
            self._announce_text(format_event(event))
        elif isinstance(event, events.RowEnded) and event.error:
            self._announce_text(f"{attempt.row(event.row).name}: {format_event(event)}")

    def _announce_text(self, text: str) -> None:
        self._engine.add_event(one_sentence(text))


class RunFailed(Exception):
    """A run's own result. Its error may be a kind that only a newer worker knows."""

    def __init__(self, error: str, reason: str) -> None:
        super().__init__(f"{error[:40]}: {one_sentence(reason)}")


def _log_in(reported: list[Event]) -> str:
    """The session log of the first row that has one, and the first crash's stack."""
    ended = [event for event in reported if isinstance(event, StepEnded) and event.log]
    logs = [event.log for event in sorted(ended, key=lambda event: event.row)]
    stacks = [format_diagnostic(event) for event in reported if isinstance(event, Diagnostic)]
    return "\n".join(logs[:1] + stacks[:1])


def _drift_in(result: Result) -> str:
    found = []
    for row in result.rows or [result]:
        for step in row.steps:
            lines = [" ".join(line.split()) for line in step.diff or () if not line.startswith(" ")]
            if what := ", ".join(lines) or (step.note if step.finding is Finding.WOULD_FAIL else ""):
                found.append(f"{row.name or step.appliance}: {what}")
    return "; ".join(found)


def _names(siblings: Iterable[Sibling]) -> str:
    return ", ".join(sorted({sibling.name for sibling in siblings}))


def _refuse_vault(_: float) -> VaultAccess:
    raise unavailable("Heat has no access to Vault")
