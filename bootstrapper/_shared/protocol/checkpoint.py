"""Works out, from one row's events, what the next attempt or action should know."""

from typing import Any

from msgspec.structs import replace

from bootstrapper._shared.protocol import events
from bootstrapper._shared.protocol.events import Event, Status, identity_of
from bootstrapper._shared.protocol.order import Checkpoint


def apply_events(checkpoint: Checkpoint, reported: list[Event]) -> Checkpoint:
    """What an attempt began with, and what it added."""
    captured, host_keys = dict(checkpoint.captured), dict(checkpoint.host_keys)
    unsaved, digests = dict(checkpoint.unsaved), dict(checkpoint.digests)
    states = {identity_of(key): (key, Status.DONE) for key in checkpoint.done}
    states |= {identity_of(key): (key, Status.OUTCOME_UNKNOWN) for key in checkpoint.unknown}
    captured_by, inherited = dict(checkpoint.captured_by), dict(checkpoint.inherited)
    made = {name for values in captured_by.values() for name in values}
    waived, sent = set(checkpoint.waived), set()
    for event in reported:
        if isinstance(event, events.HostKeySeen):
            host_keys[event.address] = event.fingerprint
        elif isinstance(event, events.Surveyed):
            digests[event.appliance] = event.digest
        elif isinstance(event, events.StepStarted):
            states[identity_of(event.step.key)] = (event.step.key, Status.OUTCOME_UNKNOWN)
            sent.add(event.step.key)
            waived.discard(identity_of(event.step.key))
            digests.pop(event.step.appliance, None)
        elif isinstance(event, events.StepEnded):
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
    proved = {
        *checkpoint.proved,
        *(event.reference for event in reported if isinstance(event, events.SecretProved)),
    }
    return Checkpoint(
        previous=checkpoint.previous,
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


def from_start(checkpoint: Checkpoint) -> Checkpoint:
    return Checkpoint(checkpoint.previous, checkpoint.captured, checkpoint.host_keys)


def without_steps(checkpoint: Checkpoint, identities: set[str]) -> Checkpoint:
    """As if these had never been taken."""
    made = {name for identity in identities for name in checkpoint.captured_by.get(identity, ())}
    captured = {name: value for name, value in checkpoint.captured.items() if name not in made}
    captured_by = {step: own for step, own in checkpoint.captured_by.items() if step not in identities}
    done = [key for key in checkpoint.done if identity_of(key) not in identities]
    unknown = [key for key in checkpoint.unknown if identity_of(key) not in identities]
    return replace(checkpoint, captured=captured, done=done, unknown=unknown, captured_by=captured_by)


def with_choice(choice: str | None, checkpoint: Checkpoint) -> Checkpoint:
    """The operator's choice for a rerun: "from_start", or "repeat" or "skip" for unconfirmed steps."""
    if choice is None:
        return checkpoint
    if choice == "from_start":
        return from_start(checkpoint)
    skipped = checkpoint.unknown if choice == "skip" else []
    waived = [*checkpoint.waived, *map(identity_of, skipped)]
    return replace(checkpoint, done=checkpoint.done + skipped, unknown=[], waived=waived)


def for_next_action(checkpoint: Checkpoint, inputs: dict[str, Any], succeeded: bool) -> Checkpoint:
    """Captures and host keys last from one action to the next; `previous` moves on only with a success."""
    return Checkpoint(inputs if succeeded else checkpoint.previous, checkpoint.captured, checkpoint.host_keys)
