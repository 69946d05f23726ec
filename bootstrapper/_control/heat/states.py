"""The states of `ensure` in a resource's data. They are kept apart from its queue, by the thing's id."""

from collections.abc import Mapping

from msgspec import Struct

from bootstrapper._control.heat.action_queue import ActionQueue
from bootstrapper._control.heat.storage import Pending, Storage
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.events import Event, by_row
from bootstrapper._shared.protocol.state import FORMAT, State, apply_changes

_KEY = "ensure"

StatesByThing = dict[str, list[State]]


class _Version(Struct, frozen=True):
    version: int


class _StoredStates(_Version, frozen=True, forbid_unknown_fields=True):
    things: StatesByThing


def read_states(storage: Storage) -> StatesByThing:
    stored = storage.get(_KEY, _Version)
    if stored and stored.version != FORMAT:
        reason = f"the state of 'ensure' has version {stored.version}, from a later release"
        raise Failure(Kind.INCOMPATIBLE, f"{reason}; upgrade the plugin")
    whole = storage.get(_KEY, _StoredStates)
    return whole.things if whole else {}


def write_states(storage: Storage, states: StatesByThing) -> None:
    if things := {thing: own for thing, own in states.items() if own}:
        storage.set(_KEY, _StoredStates(FORMAT, things))
    else:
        storage.delete(_KEY)


def drop_unused_states(storage: Storage, pending: Pending) -> None:
    used = {each.thing for queue in pending.queues().values() for each in (queue, queue.former) if each}
    states = read_states(storage)
    if states.keys() - used:
        write_states(storage, {thing: own for thing, own in states.items() if thing in used})


def states_after(
    states: StatesByThing, queues: Mapping[str, ActionQueue], attempt: Attempt, reported: list[Event]
) -> StatesByThing:
    """It gives the same if it is done twice, as after a crash."""
    states = dict(states)
    for number, events in by_row(reported).items():
        if queue := queues.get(attempt.row(number).name):
            states[queue.thing] = apply_changes(states.get(queue.thing, []), events)
    return states
