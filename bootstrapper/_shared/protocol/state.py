"""The state of `ensure`, format version 1: what a job has put on an appliance, and what that displaced.

The worker reports each change of it before the change is sent. Whoever keeps it folds those events into it.
"""

import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.events import Event, Located, StateChanged, unpacked

FORMAT = 1

# So many lines, compressed, go through the narrowest channel at once.
_LINES_IN_AN_EVENT = 1500
_LARGEST_CHANGE = 64 * 2**20

# The lines that open each section, from the top down.
Path = tuple[str, ...]
_Text = Annotated[str, msgspec.Meta(min_length=1)]


class _Stored(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True, gc=False):
    pass


class ForeignLine(_Stored, frozen=True):
    """A line that is not the job's, and that it may have to put back."""

    path: Path
    text: _Text
    # The same as it is typed, with its sections, where that differs.
    spelling: Path = ()


class OwnedLine(_Stored, frozen=True):
    """A line that the job declares. A secret in any of its texts is a mark with the secret's name."""

    path: Path
    text: _Text
    # Tells the step, and the item of its `for_each`.
    step: str
    # The appliance had it before the job came, so it stays.
    existed: bool = False
    displaced: tuple[ForeignLine, ...] = ()
    # The appliance has made it by itself, along with a line of the job's.
    is_incidental: bool = False
    # The appliance does not show it as it is typed.
    is_unseen: bool = False
    # Its absence proves nothing, and it has not been sent yet.
    is_unsent: bool = False
    # The appliance has shown it: as it is typed, or else as `shown_as`.
    was_shown: bool = False
    shown_as: str = ""


class State(_Stored, frozen=True):
    """Of one job and identity, on one appliance."""

    id: str
    # The job's name for the appliance.
    appliance: str
    addresses: tuple[str, ...]
    # The oldest first.
    lines: tuple[OwnedLine, ...] = ()
    # While a change is under way: the lines that must be there when it is over, unless it displaces them.
    guarded: tuple[ForeignLine, ...] = ()
    # Whether one is. It may then wait for a confirmation.
    is_changing: bool = False
    # By it, Heat knows the appliance at another address. Empty if its transport has none.
    host_key: str = ""


class _Change(_Stored, frozen=True):
    put: Sequence[OwnedLine] = ()
    drop: Sequence[tuple[Path, str]] = ()
    guarded: tuple[ForeignLine, ...] | None = None
    is_changing: bool = False
    host_key: str = ""


def change_events(
    state: State, put: Sequence[OwnedLine], drop: Sequence[tuple[Path, str]]
) -> Iterator[StateChanged]:
    """`state` gives all but the lines. A worker that is killed between two events leaves a valid state."""
    size = _LINES_IN_AN_EVENT
    changes = [_Change(put=put[at : at + size]) for at in range(0, len(put), size)]
    changes += [_Change(drop=drop[at : at + size]) for at in range(0, len(drop), size)]
    first, *rest = changes or [_Change()]
    for change in (replace(first, guarded=state.guarded), *rest):
        data = msgspec.json.encode(replace(change, is_changing=state.is_changing, host_key=state.host_key))
        yield StateChanged(state.id, state.appliance, state.addresses, zlib.compress(data))


def apply_changes(states: Iterable[State], reported: Iterable[Event]) -> list[State]:
    """The states after these events, with any that the events begin. They follow an appliance that moves."""
    by_id = {state.id: state for state in states}
    lines: dict[str, dict[tuple[Path, str], OwnedLine]] = {}
    for event in unpacked(reported):
        if isinstance(event, Located):
            moved = [state for state in by_id.values() if not set(state.addresses).isdisjoint(event.former)]
            by_id |= {state.id: replace(state, addresses=tuple(event.addresses)) for state in moved}
        elif isinstance(event, StateChanged):
            change = _read_change(event.data)
            state = by_id.get(event.id) or State(event.id, event.appliance, event.addresses)
            guarded = state.guarded if change.guarded is None else change.guarded
            by_id[event.id] = State(
                event.id,
                event.appliance,
                event.addresses,
                state.lines,
                guarded,
                change.is_changing,
                change.host_key,
            )
            if event.id not in lines:
                lines[event.id] = {(line.path, line.text): line for line in state.lines}
            lines[event.id] |= {(line.path, line.text): line for line in change.put}
            for key in change.drop:
                lines[event.id].pop(key, None)
    for state_id, own in lines.items():
        by_id[state_id] = replace(by_id[state_id], lines=tuple(own.values()))
    return list(by_id.values())


def _read_change(data: bytes) -> _Change:
    try:
        return msgspec.json.decode(zlib.decompressobj().decompress(data, _LARGEST_CHANGE), type=_Change)
    except (zlib.error, msgspec.DecodeError) as error:
        raise Failure(
            Kind.INCOMPATIBLE, f"the worker has sent a state that cannot be read: {error}"
        ) from None
