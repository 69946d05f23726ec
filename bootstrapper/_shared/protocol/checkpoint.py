"""Works out, from one row's events, what the next attempt or action should know."""

from typing import Any

from msgspec.structs import replace

from bootstrapper._shared.protocol.events import (
    Event,
    HostKeySeen,
    SecretProved,
    Status,
    StepEnded,
    StepStarted,
    Surveyed,
    identity_of,
)
from bootstrapper._shared.protocol.order import Checkpoint


def apply_events(memory: Checkpoint, events: list[Event]) -> Checkpoint:
    """What an attempt began with, and what it added."""
    captured, host_keys = dict(memory.captured), dict(memory.host_keys)
    unsaved, digests = dict(memory.unsaved), dict(memory.digests)
    states = {identity_of(key): (key, Status.DONE) for key in memory.done}
    states |= {identity_of(key): (key, Status.OUTCOME_UNKNOWN) for key in memory.unknown}
    captured_by, inherited = dict(memory.captured_by), dict(memory.inherited)
    made = {name for values in captured_by.values() for name in values}
    waived, sent = set(memory.waived), set()
    for event in events:
        if isinstance(event, HostKeySeen):
            host_keys[event.address] = event.fingerprint
        elif isinstance(event, Surveyed):
            digests[event.appliance] = event.digest
        elif isinstance(event, StepStarted):
            states[identity_of(event.step.key)] = (event.step.key, Status.OUTCOME_UNKNOWN)
            sent.add(event.step.key)
            waived.discard(identity_of(event.step.key))
            digests.pop(event.step.appliance, None)
        elif isinstance(event, StepEnded):
            identity = identity_of(event.step.key)
            inherited |= {name: captured[name] for name in event.captured.keys() - made if name in captured}
            made |= event.captured.keys()
            captured |= event.captured
            was_performed = event.step.key in sent and event.status is Status.DONE
            if was_performed:  # A later action must not take an older value for the present one.
                captured = {name: value for name, value in captured.items() if name not in event.unkept}
            if event.captured or (was_performed and identity in captured_by):
                captured_by[identity] = event.captured
            # A step that failed before it was sent leaves what an earlier attempt knew as it was.
            if event.step.key in sent or event.status is not Status.FAILED:
                states[identity] = (event.step.key, event.status)
            if event.settles:
                unsaved = {step: where for step, where in unsaved.items() if where != event.step.appliance}
            if event.unsaved:
                unsaved[identity] = event.step.appliance
    done = [key for key, status in states.values() if status is Status.DONE]
    unknown = [key for key, status in states.values() if status is Status.OUTCOME_UNKNOWN]
    proved = {*memory.proved, *(event.reference for event in events if isinstance(event, SecretProved))}
    return Checkpoint(
        previous=memory.previous,
        captured=captured,
        host_keys=host_keys,
        done=done,
        unknown=unknown,
        unsaved=unsaved,
        digests=digests,
        proved=sorted(proved),
        captured_by=captured_by,
        inherited=inherited,
        waived=sorted(waived),
    )


def from_start(memory: Checkpoint) -> Checkpoint:
    return Checkpoint(memory.previous, memory.captured, memory.host_keys)


def without_steps(memory: Checkpoint, identities: set[str]) -> Checkpoint:
    """As if these had never been taken."""
    made = {name for identity in identities for name in memory.captured_by.get(identity, ())}
    return replace(
        memory,
        captured={name: value for name, value in memory.captured.items() if name not in made},
        done=[key for key in memory.done if identity_of(key) not in identities],
        unknown=[key for key in memory.unknown if identity_of(key) not in identities],
        captured_by={step: values for step, values in memory.captured_by.items() if step not in identities},
    )


def decided(memory: Checkpoint, unknown: str | None) -> Checkpoint:
    """With the operator's choice, "repeat" or "skip", for the steps whose outcome is unknown."""
    if unknown is None:
        return memory
    skipped = memory.unknown if unknown == "skip" else []
    waived = [*memory.waived, *map(identity_of, skipped)]
    return replace(memory, done=memory.done + skipped, unknown=[], waived=waived)


def for_next_action(memory: Checkpoint, inputs: dict[str, Any], succeeded: bool) -> Checkpoint:
    """Captures and host keys last from one action to the next; `previous` moves on only with a success."""
    return Checkpoint(inputs if succeeded else memory.previous, memory.captured, memory.host_keys)
