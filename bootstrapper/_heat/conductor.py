"""Works through the agenda in short turns, each of which leaves the stored state whole."""

from collections.abc import Callable, Generator, Iterator
from functools import cache
from typing import Any

from msgspec.structs import replace

from bootstrapper._errors import Failure, Kind
from bootstrapper._heat.agenda import Agenda, Task
from bootstrapper._heat.definition import Settings, read_job
from bootstrapper._heat.exchange import HeatExchange
from bootstrapper._heat.record import RECORDS, HeatRecord
from bootstrapper._heat.storage import STATE, State, Storage
from bootstrapper._job.model import Job
from bootstrapper._job.values import Action
from bootstrapper._launcher.nova import NovaLauncher, placement_setting
from bootstrapper._openstack.cloud import Cloud
from bootstrapper._run.events import Event, StepEnded, StepStarted, one_sentence
from bootstrapper._run.lifecycle import Dispatch, Lifecycle
from bootstrapper._run.narration import narrate
from bootstrapper._run.order import VaultAccess, Work
from bootstrapper._run.record import Attempt, new_attempt, new_run_id
from bootstrapper._run.result import SUCCESS, remember, result_of
from bootstrapper._run.signals import Receipt
from bootstrapper._secrets.barbican import Barbican
from bootstrapper._secrets.store import unavailable

# Set by a signal, apart from the state, which only the engine that holds the resource may write.
_CONTINUE = "continue_on_delete_failure"


class Conductor:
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
        self, settings: Settings | None, plan: Callable[[Agenda], Agenda], *, cancel: bool
    ) -> Iterator[None]:
        """Finish or `cancel` what an interrupted operation left, and then do what `plan` adds."""
        state = self.state()
        if settings:
            # Stored at once, because Heat keeps the old properties if this operation fails.
            state = self._save(replace(state, settings=settings) if state else State(settings))
            self._storage.delete(_CONTINUE)
        if state is None:
            return
        if state.attempt:
            lifecycle = self._lifecycle(state.attempt)
            if cancel and not lifecycle.poll():
                lifecycle.stop(Failure(Kind.CANCELLED, "the stack has gone on to another action"))
            state = yield from self._see_through(state, lifecycle)
        state = self._save(replace(state, agenda=plan(state.agenda)))
        while state.agenda.tasks:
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

    def _do_first(self, state: State) -> Generator[None, None, State]:
        task = state.agenda.tasks[0]
        job = read_job(task.definition.job)
        if task.action not in task.definition.actions or not job.steps_for(task.action):
            return self._save(replace(state, agenda=state.agenda.passed_over()))
        try:
            state, lifecycle = self._start(state, task, job)
            state = yield from self._see_through(state, lifecycle)
            if state.result and state.result.error:
                raise RunFailed(state.result.error, state.result.reason)
        except (Failure, RunFailed) as failure:
            state = self.state() or state
            if task.action is not Action.DELETE or state.attempt or not self._continues(state):
                raise
            self._announce_text(f"DELETE failed, and is passed over: {failure}")
            state = self._save(replace(state, agenda=state.agenda.passed_over()))
        return state

    def _continues(self, state: State) -> bool:
        signalled = self._storage.get(_CONTINUE, bool)
        return state.settings.continue_on_delete_failure if signalled is None else signalled

    def _start(self, state: State, task: Task, job: Job) -> tuple[State, Lifecycle]:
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
            checked=False,
        )
        attempt, signing_key = new_attempt(
            task.run or new_run_id(),
            task.attempts + 1,
            job,
            work,
            "openstack",
            placement_setting(settings.placement),
        )
        state = self._save(replace(state, agenda=state.agenda.begun(attempt.run), attempt=attempt))
        self._announce_text(f"run {attempt.run}, attempt {attempt.number}: {task.action} on {attempt.worker}")
        lifecycle = self._lifecycle(attempt)
        lifecycle.start(Dispatch(job, work, signing_key, secret_inputs, _refuse_vault))
        return state, lifecycle

    def _see_through(self, state: State, lifecycle: Lifecycle) -> Generator[None, None, State]:
        while not lifecycle.poll():
            yield
        events = lifecycle.record.events()
        result = result_of(lifecycle.record.attempt, events)
        succeeded = result.status == SUCCESS
        state = replace(
            state,
            agenda=state.agenda.ended(remember(state.agenda.memory, events), succeeded=succeeded),
            attempt=None,
            result=result,
            outputs=result.outputs if succeeded else state.outputs,
            log=next(
                (event.log for event in reversed(events) if isinstance(event, StepEnded) and event.log), ""
            ),
        )
        self._save(state)
        self._storage.delete(RECORDS)
        return state

    def _save(self, state: State) -> State:
        self._storage.set(STATE, state)
        return state

    def _lifecycle(self, attempt: Attempt) -> Lifecycle:
        return Lifecycle(
            HeatRecord(self._storage, attempt, self._announce),
            NovaLauncher(self._cloud, reads_signals=False),
            HeatExchange(self._resource, self._cloud),
            # As whoever asks, so that updating a stack gives no access to its creator's private secrets.
            lambda _: Barbican(_cloud_of(self._resource.context)),
        )

    def _announce(self, event: Event) -> None:
        if not isinstance(event, StepStarted):
            self._announce_text(narrate(event))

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
