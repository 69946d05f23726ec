"""Finds a job's state for an appliance among those of the order, and reports each change of it."""

import secrets
from collections.abc import Callable, Collection, Iterable

from msgspec.structs import replace

from bootstrapper._shared.protocol.events import StateChanged
from bootstrapper._shared.protocol.order import Work
from bootstrapper._shared.protocol.state import OwnedLine, Path, State, change_events
from bootstrapper._worker.ensure.marks import SecretMarks
from bootstrapper._worker.ensure.ownership import Books, as_foreign
from bootstrapper._worker.ensure.plan import UNKNOWN_SECRET, as_edit
from bootstrapper._worker.ensure.shown import Item, Shown


class StateKeeper:
    def __init__(
        self,
        work: Work,
        appliance: str,
        addresses: Collection[str],
        host_key: str,
        others: Iterable[State],
        marks: SecretMarks,
        report: Callable[[StateChanged], None],
    ) -> None:
        """`addresses` are all that the appliance has, and has had in this run. `others` add to the work's."""
        self._states = work.states
        self._appliance, self._host_key, self._marks, self._report = appliance, host_key, marks, report
        here = [state for state in (*work.states, *others) if not set(addresses).isdisjoint(state.addresses)]
        own = [state for state in here if state.id in work.ownership.states]
        if not own and host_key:  # Heat gives a job all its states, and its appliance may have moved.
            own = [state for state in work.own_states() if state.host_key == host_key]
            own = [state for state in own if state.appliance == appliance]
        self._state = own[0] if own else State(secrets.token_hex(8), "", ())
        self._others = [state for state in here if state.id != self._state.id]
        # Each line as the worker has it, and as it is stored.
        self._stored: dict[Item, tuple[OwnedLine, OwnedLine]] = {}

    @property
    def id(self) -> str:
        return self._state.id

    @property
    def is_changing(self) -> bool:
        return self._state.is_changing

    def roots(self) -> set[str]:
        return {(*line.path, line.text)[0] for line in self._state.lines}

    def load(self, shown: Shown, wanted: Shown) -> tuple[Books, dict[Item, OwnedLine]]:
        """The job's books, and the lines of other jobs."""
        others = [self._marks.resolved(line, shown, wanted) for state in self._others for line in state.lines]
        self._marks.doubts.clear()
        for stored in self._state.lines:
            line = self._marks.resolved(stored, shown, wanted)
            if (item := Item(line.path, line.text)) in self._stored:  # Two marks have come to one value.
                line = stored
            self._stored[Item(line.path, line.text) if line is stored else item] = line, stored
        guarded = (as_edit(self._marks.resolved_foreign(line)) for line in self._state.guarded)
        books = Books(
            {item: line for item, (line, _) in self._stored.items()},
            {edit.item: edit for edit in guarded if UNKNOWN_SECRET not in "".join(edit.spelling)},
        )
        return books, {Item(line.path, line.text): line for line in others}

    def store(self, books: Books, addresses: Collection[str], *, is_changing: bool) -> None:
        """Returns once the control side has it."""
        stored = self._stored
        changed = {
            item: line for item, line in books.owned.items() if item not in stored or stored[item][0] != line
        }
        old = [stored.pop(item)[1] for item in stored.keys() - books.owned.keys()]
        old += [stored[item][1] for item in changed if item in stored]
        put = self._marks.marked(list(changed.values()))
        stored |= {item: (line, marked) for (item, line), marked in zip(changed.items(), put, strict=True)}
        drop = {_key(line) for line in old}
        if drop:
            drop.difference_update(_key(line) for _, line in stored.values())
        guarded = tuple(self._marks.marked_foreign(as_foreign(edit)) for edit in books.guarded.values())
        state = replace(
            self._state,
            appliance=self._appliance,
            addresses=tuple(addresses),
            guarded=guarded,
            is_changing=is_changing,
            host_key=self._host_key,
        )
        if put or drop or state != self._state:
            for event in change_events(state, put, sorted(drop)):
                self._report(event)
            self._state = state

    def share(self) -> None:
        """With the rows of a fleet that come later. Other threads only append, or replace their own."""
        state = replace(self._state, lines=tuple(line for _, line in self._stored.values()))
        at = next((at for at, each in enumerate(self._states) if each.id == state.id), None)
        if at is None:
            self._states.append(state)
        else:
            self._states[at] = state


def _key(line: OwnedLine) -> tuple[Path, str]:
    return line.path, line.text
