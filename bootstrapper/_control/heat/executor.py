"""Works through the agenda in short turns, each of which leaves the stored state whole."""

from collections.abc import Callable, Generator, Iterator
from functools import cache
from typing import Any

from msgspec.structs import replace
from oslo_config import cfg

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.heat.action_queue import ActionQueue, QueuedAction
from bootstrapper._control.heat.event_log import RECORDS, HeatEventLog
from bootstrapper._control.heat.exchange import HeatExchange
from bootstrapper._control.heat.fleet import FleetQueue
from bootstrapper._control.heat.poll_backoff import paced
from bootstrapper._control.heat.properties import Settings, read_job
from bootstrapper._control.heat.storage import STATE, State, Storage
from bootstrapper._control.launchers.openstack.launcher import NovaLauncher, placement_setting
from bootstrapper._control.lifecycle import LaunchRequest, Lifecycle
from bootstrapper._control.stores.barbican import Barbican
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.attempt import Attempt, new_attempt, new_run_id
from bootstrapper._shared.protocol.checkpoint import decided, from_start
from bootstrapper._shared.protocol.event_text import format_event
from bootstrapper._shared.protocol.events import (
    Event,
    RowEnded,
    StepEnded,
    StepStarted,
    one_sentence,
    unpacked,
)
from bootstrapper._shared.protocol.fingerprints import derive_key
from bootstrapper._shared.protocol.order import Fleet, VaultAccess, Work, share_inputs
from bootstrapper._shared.protocol.result import SUCCESS, Result, result_of
from bootstrapper._shared.protocol.signals import Receipt
from bootstrapper._shared.secrets.store import unavailable

# Set by a signal, apart from the state, which only the engine that holds the resource may write.
_CONTINUE = "continue_on_delete_failure"
_CHOICE = "choice_for_rerun"
_PUBLISHED_KEY = "notgood but just long enough i t"

Pending = ActionQueue | FleetQueue


class ActionExecutor:
    def __init__(self, resource: Any, secret_inputs: Callable[[Job], dict[str, str]]) -> None:
        self._resource = resource
        self._secret_inputs = secret_inputs
        self._storage = Storage(resource)
        # The request's token may expire before the clean-up. The stored trust does not.
        self._cloud = cache(lambda: _cloud_of(resource.stack.stored_context()))

    def state(self) -> State | None:
        self._storage.refresh()
        return self._storage.get(STATE, State)

    def conduct(
        self,
        settings: Settings | None,
        plan: Callable[[Pending], Pending],
        *,
        cancel: bool,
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
            state = self._save(
                replace(state, settings=settings)
                if state
                else State(settings, fleet=FleetQueue() if is_fleet else None)
            )
            self._storage.delete(_CONTINUE)
        if state is None:
            return
        if state.attempt:
            lifecycle = self._lifecycle(state.attempt)
            if cancel and not lifecycle.poll():
                lifecycle.stop(Failure(Kind.CANCELLED, "the stack has gone on to another action"))
            state = yield from self._wait_for_run(state, lifecycle)
        owed = plan(state.owed)
        if choice := self._storage.get(_CHOICE, str):
            owed = owed.remembering(
                from_start if choice == "from_start" else lambda each: decided(each, choice)
            )
        state = self._save(state.with_pending(owed))
        self._storage.delete(_CHOICE)
        while state.owed.tasks:
            state = yield from self._do_first(state)

    def cancel(self) -> None:
        """Heat gives this no second turn, so the next operation, or `reap`, confirms the removal."""
        if (state := self.state()) and state.attempt:
            lifecycle = self._lifecycle(state.attempt)
            lifecycle.stop(Failure(Kind.CANCELLED, "the stack's operation was cancelled, or timed out"))
            lifecycle.poll()

    def accept(self, signal: str) -> Receipt:
        state = self.state()
        return self._lifecycle(state.attempt).accept(signal) if state and state.attempt else Receipt.CLOSED

    def let_delete_continue(self, choice: bool) -> None:
        self._storage.set(_CONTINUE, choice)

    def choose_for_rerun(self, choice: str) -> bool:
        """Not during a run, when its worker's credential could send this too."""
        if is_idle := not ((state := self.state()) and state.attempt):
            self._storage.set(_CHOICE, choice)
        return is_idle

    def stop(self, run: str) -> None:
        """The engine that holds the resource sees the result, and removes the worker."""
        if (state := self.state()) and state.attempt and state.attempt.run == run:
            self._lifecycle(state.attempt).stop(Failure(Kind.CANCELLED, "the operator cancelled the run"))

    def result(self, state: State) -> Result | None:
        if state.attempt is None:
            return state.result
        return result_of(state.attempt, HeatEventLog(self._storage, state.attempt, print).events())

    def _do_first(self, state: State) -> Generator[None, None, State]:
        task = state.owed.tasks[0]
        job = read_job(task.definition.job)
        if task.action not in task.definition.actions or not job.steps_for(task.action):
            return self._save(state.with_pending(state.owed.passed_over()))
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
            state = self._save(state.with_pending(state.owed.passed_over()))
        return state

    def _continues(self, state: State) -> bool:
        signalled = self._storage.get(_CONTINUE, bool)
        return state.settings.continue_on_delete_failure if signalled is None else signalled

    def _start(self, state: State, task: QueuedAction, job: Job) -> tuple[State, Lifecycle]:
        settings, definition = state.settings, task.definition
        settings.placement.require_network()
        job = replace(job, name=job.name or self._resource.name, timeout=settings.timeout or job.timeout)
        secret_inputs = self._secret_inputs(job)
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
            work = replace(
                work, inputs=common, fleet=Fleet(rows, settings.parallel, job.timeout, settings.max_failures)
            )
        attempt, signing_key = new_attempt(
            task.run or new_run_id(),
            task.attempts + 1,
            job,
            work,
            "openstack",
            placement_setting(settings.placement),
        )
        state = self._save(replace(state.with_pending(state.owed.begun(attempt.run)), attempt=attempt))
        self._announce_text(f"run {attempt.run}, attempt {attempt.number}: {task.action} on {attempt.worker}")
        lifecycle = self._lifecycle(attempt)
        key = self._fingerprint_key if job.secrets or secret_inputs else b""
        lifecycle.start(
            LaunchRequest(job, work, signing_key, secret_inputs, _refuse_vault, fingerprint_key=key)
        )
        return state, lifecycle

    @property
    def _fingerprint_key(self) -> bytes:
        """From the key that Heat keeps out of its database, unless that is the one which everybody has."""
        key = cfg.CONF.auth_encryption_key
        return b"" if key == _PUBLISHED_KEY else derive_key(key.encode(), self._resource.uuid)

    def _wait_for_run(self, state: State, lifecycle: Lifecycle) -> Generator[None, None, State]:
        yield from paced(lifecycle.poll)
        events = lifecycle.record.events()
        result = result_of(lifecycle.record.attempt, events)
        succeeded = result.status == SUCCESS
        ended = [event for event in unpacked(events) if isinstance(event, StepEnded) and event.log]
        state = replace(
            state.with_pending(state.owed.after(events, result)),
            attempt=None,
            result=result,
            outputs=result.outputs if succeeded else state.outputs,
            log=min(ended, key=lambda event: event.row).log if ended else "",
        )
        self._save(state)
        self._storage.delete(RECORDS)
        return state

    def _save(self, state: State) -> State:
        self._storage.set(STATE, state)
        return state

    def _lifecycle(self, attempt: Attempt) -> Lifecycle:
        return Lifecycle(
            HeatEventLog(self._storage, attempt, lambda event: self._announce(attempt, event)),
            NovaLauncher(self._cloud, reads_signals=False),
            HeatExchange(self._resource, self._cloud),
            # As whoever asks, so that updating a stack gives no access to its creator's private secrets.
            lambda _: Barbican(_cloud_of(self._resource.context)),
        )

    def _announce(self, attempt: Attempt, event: Event) -> None:
        """A stack keeps a thousand events, so a fleet tells only of the rows that fail."""
        if not event.row and not isinstance(event, StepStarted) and format_event(event):
            self._announce_text(format_event(event))
        elif isinstance(event, RowEnded) and event.error and 0 < event.row <= len(attempt.rows):
            self._announce_text(f"{attempt.rows[event.row - 1].name}: {format_event(event)}")

    def _announce_text(self, text: str) -> None:
        self._resource._add_event(self._resource.action, self._resource.IN_PROGRESS, one_sentence(text))


class RunFailed(Exception):
    """A run's own result. Its error may be a kind that only a newer worker knows."""

    def __init__(self, error: str, reason: str) -> None:
        super().__init__(f"{error[:40]}: {one_sentence(reason)}")


def _cloud_of(context: Any) -> Cloud:
    return Cloud(context.clients.client("openstack"))


def _refuse_vault(_: float) -> VaultAccess:
    raise unavailable("Heat has no access to Vault")
