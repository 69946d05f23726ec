"""Works out, from an attempt's events alone, its result and what the next attempt should know."""

from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from bootstrapper._run.events import (
    Event,
    Finished,
    HostKeySeen,
    Planned,
    Status,
    StepEnded,
    StepStarted,
    identity_of,
)
from bootstrapper._run.order import Memory
from bootstrapper._run.record import Attempt

SUCCESS, FAILURE, IN_PROGRESS = "SUCCESS", "FAILURE", "IN_PROGRESS"


class StepResult(Struct, frozen=True, omit_defaults=True):
    name: str
    appliance: str
    status: Status
    seconds: float | None = None
    note: str = ""
    applied: list[str] = []


class Result(Struct, frozen=True):
    run: str | None
    status: str
    action: str | None
    error: str | None
    reason: str
    outputs: dict[str, Any] = {}
    steps: list[StepResult] = []
    job: str | None = None
    attempt: int | None = None
    started: str | None = None
    host_keys: dict[str, str] = {}


def result_of(attempt: Attempt, events: list[Event]) -> Result:
    ending = next((event for event in events[-1:] if isinstance(event, Finished)), None)
    return Result(
        run=attempt.run,
        status=IN_PROGRESS if ending is None else FAILURE if ending.error else SUCCESS,
        action=attempt.action.value,
        error=ending.error if ending else None,
        reason=ending.reason if ending else "",
        outputs=ending.outputs if ending else {},
        steps=_steps(events, Status.OUTCOME_UNKNOWN if ending else Status.RUNNING),
        job=attempt.job,
        attempt=attempt.number,
        started=datetime.fromtimestamp(attempt.started, UTC).isoformat(timespec="seconds"),
        host_keys=remember(Memory(), events).host_keys,
    )


def _steps(events: list[Event], unconfirmed: Status) -> list[StepResult]:
    planned = next((event.steps for event in events if isinstance(event, Planned)), [])
    seen: dict[int, dict[str, StepResult]] = {}
    for event in events:
        if isinstance(event, StepStarted | StepEnded):
            step = event.step
            result = StepResult(step.name, step.appliance, unconfirmed)
            if isinstance(event, StepEnded):
                ended = (event.status, event.seconds, event.note, event.applied)
                result = StepResult(step.name, step.appliance, *ended)
            seen.setdefault(step.index, {})[step.key] = result
    return [
        result
        for step in planned
        for result in seen.get(
            step.index, {"": StepResult(step.name, step.appliance, Status.NOT_RUN)}
        ).values()
    ]


def remember(memory: Memory, events: list[Event]) -> Memory:
    """What an attempt began with, and what it added."""
    captured, host_keys = dict(memory.captured), dict(memory.host_keys)
    states = {identity_of(key): (key, Status.DONE) for key in memory.done}
    states |= {identity_of(key): (key, Status.OUTCOME_UNKNOWN) for key in memory.unknown}
    sent = set()
    for event in events:
        if isinstance(event, HostKeySeen):
            host_keys[event.address] = event.fingerprint
        elif isinstance(event, StepStarted):
            states[identity_of(event.step.key)] = (event.step.key, Status.OUTCOME_UNKNOWN)
            sent.add(event.step.key)
        elif isinstance(event, StepEnded):
            captured |= event.captured
            # A step that failed before it was sent leaves what an earlier attempt knew as it was.
            if event.step.key in sent or event.status is not Status.FAILED:
                states[identity_of(event.step.key)] = (event.step.key, event.status)
    done = [key for key, status in states.values() if status is Status.DONE]
    unknown = [key for key, status in states.values() if status is Status.OUTCOME_UNKNOWN]
    return Memory(memory.previous, captured, host_keys, done, unknown)


def for_next_action(memory: Memory, inputs: dict[str, Any], succeeded: bool) -> Memory:
    """Captures and host keys last from one action to the next; `previous` moves on only with a success."""
    return Memory(inputs if succeeded else memory.previous, memory.captured, memory.host_keys)
