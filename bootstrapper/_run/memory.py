"""Works out, from one row's events, what the next attempt or action should know."""

from typing import Any

from msgspec.structs import replace

from bootstrapper._run.events import (
    Event,
    HostKeySeen,
    SecretProved,
    Status,
    StepEnded,
    StepStarted,
    Surveyed,
    identity_of,
)
from bootstrapper._run.order import Memory


def remember(memory: Memory, events: list[Event]) -> Memory:
    """What an attempt began with, and what it added."""
    captured, host_keys = dict(memory.captured), dict(memory.host_keys)
    unsaved, digests = dict(memory.unsaved), dict(memory.digests)
    states = {identity_of(key): (key, Status.DONE) for key in memory.done}
    states |= {identity_of(key): (key, Status.OUTCOME_UNKNOWN) for key in memory.unknown}
    sent = set()
    for event in events:
        if isinstance(event, HostKeySeen):
            host_keys[event.address] = event.fingerprint
        elif isinstance(event, Surveyed):
            digests[event.appliance] = event.digest
        elif isinstance(event, StepStarted):
            states[identity_of(event.step.key)] = (event.step.key, Status.OUTCOME_UNKNOWN)
            sent.add(event.step.key)
            digests.pop(event.step.appliance, None)
        elif isinstance(event, StepEnded):
            captured |= event.captured
            # A step that failed before it was sent leaves what an earlier attempt knew as it was.
            if event.step.key in sent or event.status is not Status.FAILED:
                states[identity_of(event.step.key)] = (event.step.key, event.status)
            if event.settles:
                unsaved = {step: where for step, where in unsaved.items() if where != event.step.appliance}
            if event.unsaved:
                unsaved[identity_of(event.step.key)] = event.step.appliance
    done = [key for key, status in states.values() if status is Status.DONE]
    unknown = [key for key, status in states.values() if status is Status.OUTCOME_UNKNOWN]
    proved = {*memory.proved, *(event.reference for event in events if isinstance(event, SecretProved))}
    return Memory(memory.previous, captured, host_keys, done, unknown, unsaved, digests, sorted(proved))


def from_start(memory: Memory) -> Memory:
    return Memory(memory.previous, memory.captured, memory.host_keys)


def decided(memory: Memory, unknown: str | None) -> Memory:
    """With the operator's choice, "repeat" or "skip", for the steps whose outcome is unknown."""
    if unknown is None:
        return memory
    return replace(memory, done=memory.done + (memory.unknown if unknown == "skip" else []), unknown=[])


def for_next_action(memory: Memory, inputs: dict[str, Any], succeeded: bool) -> Memory:
    """Captures and host keys last from one action to the next; `previous` moves on only with a success."""
    return Memory(inputs if succeeded else memory.previous, memory.captured, memory.host_keys)
