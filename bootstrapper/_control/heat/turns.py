"""The jobs of a root stack that have `ensure` take turns on an appliance.

The engine renders no job, so it is the worker that asks, with its appliances' addresses. With its turn it
gets the other jobs' states there, which cannot change until its row has ended.
"""

from collections.abc import Callable, Sequence

from msgspec import Struct

from bootstrapper._control.heat.event_log import HeatEventLog
from bootstrapper._control.heat.siblings import Sibling, in_charge
from bootstrapper._control.heat.storage import Storage
from bootstrapper._shared.protocol import signals
from bootstrapper._shared.protocol.events import Claimed, RowEnded, unpacked
from bootstrapper._shared.protocol.order import GRACE_SECONDS
from bootstrapper._shared.protocol.state import State

# A tenant chooses the worker's image, and so can ask for anything.
_LARGEST_CLAIM = 20_000


class _Claim(Struct, frozen=True):
    row: int
    held: frozenset[str] = frozenset()
    asked: frozenset[str] = frozenset()


def take_turn(
    storage: Storage, request: str, siblings: Callable[[], Sequence[Sibling]]
) -> list[State] | None:
    """For a worker's signed request: the other jobs' states, or None if it has to ask again."""
    storage.refresh()
    state = storage.state()
    if not (state and state.attempt and (signal := signals.verify(request, state.attempt.public_key))):
        return None
    record = HeatEventLog(storage, state.attempt, print)
    asked = [event for event in unpacked([signal.event]) if isinstance(event, Claimed)]
    if record.has_ended() or not asked or not 0 <= asked[0].row <= len(state.attempt.rows):
        return None
    addresses = frozenset(event.address for event in asked)
    if (others := _claim(storage, record, asked[0].row, addresses, siblings)) is None:
        return None
    own = {queue.thing for queue in state.pending.queues().values()}
    return [
        other
        for thing, (sibling, _) in in_charge(others).items()
        for other in sibling.states.get(thing, ())
        if thing not in own and not addresses.isdisjoint(other.addresses)
    ]


def _claim(
    storage: Storage,
    record: HeatEventLog,
    row: int,
    addresses: frozenset[str],
    siblings: Callable[[], Sequence[Sibling]],
) -> Sequence[Sibling] | None:
    """Returns the other jobs as they are once the turn has begun.

    Heat offers no lock. So the claim is stored first: of two who ask at once, at least one sees the other.
    """
    key = f"{record.prefix}claim.{row}"
    held = (storage.get(key, _Claim) or _Claim(row)).held
    new = addresses - held
    if sum(map(len, held | new)) > _LARGEST_CLAIM or any(_is_using(each, new) for each in siblings()):
        return None
    storage.set(key, _Claim(row, held, new))
    others = siblings()
    is_free = not any(_is_using(each, new) for each in others)
    storage.set(key, _Claim(row, held | new if is_free else held))
    return others if is_free else None


def _is_using(sibling: Sibling, addresses: frozenset[str]) -> bool:
    record = sibling.record
    if not record or record.has_ended() or record.attempt.now() > record.attempt.deadline + GRACE_SECONDS:
        return False
    claims = (sibling.storage.get(key, _Claim) for key in sibling.storage.keys(f"{record.prefix}claim."))
    rows = {claim.row for claim in claims if claim and addresses & (claim.held | claim.asked)}
    if rows - {0}:
        rows -= {event.row for event in unpacked(record.events()) if isinstance(event, RowEnded)}
    return bool(rows)
