"""Runs a resource's queued actions in short turns, each of which leaves the stored state whole."""

from collections.abc import Callable, Generator, Iterator
from functools import partial
from typing import Any, Protocol

from msgspec.structs import replace

from bootstrapper._control.heat.action_queue import QueuedAction
from bootstrapper._control.heat.event_log import RECORDS, HeatEventLog
from bootstrapper._control.heat.fleet import FleetQueue
from bootstrapper._control.heat.poll_backoff import paced
from bootstrapper._control.heat.properties import Settings, read_job
from bootstrapper._control.heat.storage import STATE, Pending, State, Storage
from bootstrapper._control.launchers.openstack.launcher import placement_setting
from bootstrapper._control.lifecycle import LaunchRequest, Lifecycle
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol import events
from bootstrapper._shared.protocol.attempt import Attempt, EventLog, new_attempt, new_run_id
from bootstrapper._shared.protocol.checkpoint import with_choice
from bootstrapper._shared.protocol.event_text import format_diagnostic, format_event
from bootstrapper._shared.protocol.events import Diagnostic, Event, StepEnded, one_sentence
from bootstrapper._shared.protocol.order import Fleet, VaultAccess, Work, share_inputs
from bootstrapper._shared.protocol.result import SUCCESS, Result, result_of
from bootstrapper._shared.protocol.signals import Receipt
from bootstrapper._shared.secrets.store import unavailable

# Set by a signal, apart from the state, which only the engine that holds the resource may write.
_CONTINUE = "continue_on_delete_failure"
_CHOICE = "choice_for_rerun"


class Engine(Protocol):
    """`HeatEngine` is the real one. It needs Heat's own packages, which this module does not."""

    def lifecycle(self, record: EventLog) -> Lifecycle: ...

    def add_event(self, text: str) -> None: ...

    def fingerprint_key(self) -> bytes: ...

    def secret_inputs(self, job: Job) -> dict[str, str]: ...


class ActionExecutor:
    def __init__(self, resource: Any, engine: Engine) -> None:
        self._name = resource.name
        self._storage = Storage(resource)
        self._engine = engine

    def state(self) -> State | None:
        self._storage.refresh()
        return self._storage.get(STATE, State)

    def run(
        self,
        settings: Settings | None,
        plan: Callable[[Pending], Pending],
        *,
        cancel: bool = False,
        is_fleet: bool = False,
    ) -> Iterator[None]:
        """Finish or `cancel` what an interrupted operation left, and then do what `plan` adds."""
        state = self.state()
        if settings and state and (state.fleet is not None) != is_fleet:
            raise Mistake(
                "'each' cannot be added to a resource or taken from it; give the resource a new name"
            )
        if settings:
            # Stored at once, because Heat keeps the old properties if this operation fails.
            state = state or State(settings, fleet=FleetQueue() if is_fleet else None)
            state = self._save(replace(state, settings=settings))
            self._storage.delete(_CONTINUE)
        if state is None:
            return
        if state.attempt:
            lifecycle = self._lifecycle(state.attempt)
            if cancel and not lifecycle.poll():
                lifecycle.stop(Failure(Kind.CANCELLED, "the stack has gone on to another action"))
            state = yield from self._wait_for_run(state, lifecycle)
        pending = plan(state.pending).with_checkpoint(partial(with_choice, self._storage.get(_CHOICE, str)))
        state = self._save(state.with_pending(pending))
        self._storage.delete(_CHOICE)
        while state.pending.tasks:
            state = yield from self._do_first(state)

    def cancel(self) -> None:
        """Heat gives this no second turn, so the next operation, or `reap`, confirms the removal."""
        if attempt := self._attempt():
            lifecycle = self._lifecycle(attempt)
            lifecycle.stop(Failure(Kind.CANCELLED, "the stack's operation was cancelled, or timed out"))
            lifecycle.poll()

    def accept(self, signal: str) -> Receipt:
        attempt = self._attempt()
        return self._lifecycle(attempt).accept(signal) if attempt else Receipt.CLOSED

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

    def _do_first(self, state: State) -> Generator[None, None, State]:
        task = state.pending.tasks[0]
        job = read_job(task.definition.job)
        if task.action not in task.definition.actions or not job.steps_for(task.action):
            return self._save(state.with_pending(state.pending.skipped()))
        try:
            state, lifecycle = self._start(state, task, job)
            state = yield from self._wait_for_run(state, lifecycle)
            if state.result and state.result.error:
                raise RunFailed(state.result.error, state.result.reason)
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

    def _start(self, state: State, task: QueuedAction, job: Job) -> tuple[State, Lifecycle]:
        settings, definition = state.settings, task.definition
        settings.placement.require_network()
        job = replace(job, name=job.name or self._name, timeout=settings.timeout or job.timeout)
        secret_inputs = self._engine.secret_inputs(job)
        work = Work(
            definition.job,
            task.action,
            definition.inputs,
            definition.references,
            definition.drivers,
            memory=state.agenda.memory,
            validated=False,
            detect_changes=True,
        )
        if state.fleet is not None:
            common, rows = share_inputs(state.fleet.next_rows())
            fleet = Fleet(rows, settings.parallel, job.timeout, settings.max_failures)
            work = replace(work, inputs=common, fleet=fleet)
        run, placement = task.run or new_run_id(), placement_setting(settings.placement)
        attempt, signing_key = new_attempt(run, task.attempts + 1, job, work, "openstack", placement)
        state = self._save(replace(state.with_pending(state.pending.started(attempt.run)), attempt=attempt))
        self._announce_text(f"run {attempt.run}, attempt {attempt.number}: {task.action} on {attempt.worker}")
        lifecycle = self._lifecycle(attempt)
        key = self._engine.fingerprint_key() if job.secrets or secret_inputs else b""
        by_row = {row.number: secret_inputs for row in work.rows() if secret_inputs}
        lifecycle.start(LaunchRequest(job, work, signing_key, by_row, _refuse_vault, key))
        return state, lifecycle

    def _wait_for_run(self, state: State, lifecycle: Lifecycle) -> Generator[None, None, State]:
        yield from paced(lifecycle.poll)
        reported = lifecycle.record.events()
        result = result_of(lifecycle.record.attempt, reported)
        state = replace(
            state.with_pending(state.pending.after(reported, result)),
            attempt=None,
            result=result,
            outputs=result.outputs if result.status == SUCCESS else state.outputs,
            log=_log_in(list(events.unpacked(reported))),
        )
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


def _refuse_vault(_: float) -> VaultAccess:
    raise unavailable("Heat has no access to Vault")
