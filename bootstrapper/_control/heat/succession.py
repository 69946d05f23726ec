"""A rename. Heat creates the new resource and deletes the old one, in no order.

The new one takes the old one's thing over, with its states. The old one waits for that, and then has nothing
to delete. In a rollback, the old one takes the thing back in the same way.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache

from bootstrapper._control.heat.action_queue import ActionQueue
from bootstrapper._control.heat.properties import Definition, read_job
from bootstrapper._control.heat.siblings import Sibling, in_charge
from bootstrapper._shared.job.inputs import is_unchanged
from bootstrapper._shared.job.values import Action


def inheritance(
    own: Mapping[str, ActionQueue], wanted: Mapping[str, Definition], siblings: Sequence[Sibling]
) -> dict[str, tuple[Sibling, ActionQueue]]:
    """By row, the queues that the resource takes over, and from whom."""
    offered = {thing: held for thing, held in in_charge(siblings).items() if held[0].is_leaving}
    found = {}
    for row, present in own.items():
        sibling, queue = offered.pop(present.thing, (None, present))
        if sibling and queue.handovers > present.handovers:
            found[row] = sibling, queue.taken_over(Action.UPDATE)
    for row in (row for row in wanted if row not in own):
        same = (thing for thing, (_, queue) in offered.items() if _means_the_same(wanted[row], queue.latest))
        if thing := next(same, None):
            sibling, queue = offered.pop(thing)
            found[row] = sibling, queue.taken_over(Action.CREATE)
    return found


def handed_over(own: Mapping[str, ActionQueue], siblings: Sequence[Sibling]) -> dict[str, Sibling]:
    """By row, who has taken its thing over."""
    holders = in_charge(siblings)
    return {
        row: holders[queue.thing][0]
        for row, queue in own.items()
        if queue.thing in holders and holders[queue.thing][1].handovers > queue.handovers
    }


def awaited(own: Mapping[str, ActionQueue], siblings: Sequence[Sibling]) -> list[str]:
    """The names of the jobs that may yet take a thing over, or back."""
    handovers = {queue.thing: queue.handovers for queue in own.values()}

    def will_take_back(sibling: Sibling) -> bool:
        return any(queue.handovers < handovers.get(queue.thing, 0) for queue in sibling.queues.values())

    return [each.name for each in siblings if each.is_staying and (each.is_awaited or will_take_back(each))]


def _means_the_same(new: Definition, old: Definition | None) -> bool:
    if old is None or _name_of(new.job) != _name_of(old.job):
        return False
    if new.identity:
        return new.identity.keys() <= old.inputs.keys() and not new.names_another_thing_than(old)
    return is_unchanged(new.inputs, old.inputs)


@lru_cache(8)
def _name_of(job: str) -> str:
    """A job without a name is known by its text."""
    return str(read_job(job).name or job)
