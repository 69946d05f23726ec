"""The other jobs of a root stack, as their data shows them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from bootstrapper._control.heat.action_queue import ActionQueue
from bootstrapper._control.heat.event_log import HeatEventLog
from bootstrapper._control.heat.states import StatesByThing, read_states, states_after
from bootstrapper._control.heat.storage import State, Storage


@dataclass
class Sibling:
    name: str
    # It can only be read.
    storage: Storage
    # It is in the resource's own stack: in the present template, or no longer.
    is_staying: bool = False
    is_leaving: bool = False
    # It is staying, and the stack's operation has not completed it yet.
    is_awaited: bool = False

    @cached_property
    def state(self) -> State | None:
        return self.storage.state()

    @cached_property
    def queues(self) -> dict[str, ActionQueue]:
        return self.state.pending.queues() if self.state else {}

    @cached_property
    def record(self) -> HeatEventLog | None:
        attempt = self.state and self.state.attempt
        return HeatEventLog(self.storage, attempt, print) if attempt else None

    @cached_property
    def states(self) -> StatesByThing:
        """With what its worker has reported so far."""
        states = read_states(self.storage)
        if self.record:
            return states_after(states, self.queues, self.record.attempt, self.record.events())
        return states


def in_charge(siblings: Iterable[Sibling]) -> dict[str, tuple[Sibling, ActionQueue]]:
    """By the thing's id. During a rename, two resources have the same thing."""
    held = ((sibling, queue) for sibling in siblings for queue in sibling.queues.values())
    return {queue.thing: (sibling, queue) for sibling, queue in sorted(held, key=lambda at: at[1].handovers)}
