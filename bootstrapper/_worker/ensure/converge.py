"""Sends what the planner asks for, and reads again, until the appliance shows the goal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.ensure.journal import Journal
from bootstrapper._worker.ensure.ownership import Books, nearest
from bootstrapper._worker.ensure.plan import Goal, Plan, check_removals, named, plan
from bootstrapper._worker.ensure.shown import Edit, Item, Shown

# One change can clear the way for another.
_PASSES = 3


class EditRefused(Failure):
    """The appliance has refused this one of the edits."""

    def __init__(self, failure: Failure, edit: Edit, *, is_blocked: bool) -> None:
        super().__init__(failure.kind, failure.reason)
        self.edit = edit
        # Another line is in its way.
        self.is_blocked = is_blocked


class Device(Protocol):
    def read(self) -> Shown: ...

    def send(self, edits: Sequence[Edit]) -> None: ...


@dataclass
class Simulation:
    """An appliance that does just what the rules say."""

    shown: Shown

    def read(self) -> Shown:
        return self.shown

    def send(self, edits: Sequence[Edit]) -> None:
        self.shown = self.shown.after(edits)


@dataclass
class Convergence:
    """After a lost connection, `run` may be called again."""

    goal: Goal
    books: Books
    # Stores the books. It is called before anything is sent.
    store: Callable[[], None] = lambda: None
    # The job's lines that have left it, but whose turn has not come. They go at once if they are in the way.
    reserve: Sequence[Item] = ()
    journal: Journal = field(default_factory=Journal)
    _unsettled: tuple[Shown, Sequence[Edit]] | None = None
    _removes_first: bool = False
    _refusal: Failure | None = None

    def run(self, device: Device) -> Plan:
        """Returns the last plan, which has nothing left to send."""
        shown = self.read(device)
        for _ in range(_PASSES):
            first = shown
            planned, shown = self._pass(device, shown)
            missing = [
                edit.item for edit in (*planned.additions, *planned.restorations) if not edit.is_removal
            ]
            remaining = [item for item in planned.removals if not shown.is_permanent(item)]
            if not (missing or remaining):
                return planned
            if not self._call_reserve() and shown.sections == first.sections:
                break
        raise self._not_shown(missing, shown) if missing else self._still_shown(remaining)

    def rehearse(self, shown: Shown) -> None:
        """Raises what the rules tell already, such as that a withdrawal would take others' lines with it."""
        if self.goal.leaving or self.goal.purges:
            goal = replace(self.goal, resend=set(), obstacles=set())
            Convergence(goal, self.books.copy()).run(Simulation(shown))

    def read(self, device: Device, *, is_whole: bool = False) -> Shown:
        shown = device.read()
        if self._unsettled:
            (before, sent), self._unsettled = self._unsettled, None
            self.journal.record(before, shown, sent, is_whole=is_whole)
            self.books.settle(self.goal, before, shown, sent, is_whole=is_whole)
            unseen = (item for item in self.goal.unseen if item in self.journal.resent)
            self.journal.unseen.update(item for item in unseen if not self.books.owned[item].was_shown)
            for item in self.goal.unseen:
                if item not in self.journal.unseen:
                    self.journal.resent.pop(item, None)
        return shown

    def _pass(self, device: Device, shown: Shown) -> tuple[Plan, Shown]:
        """Each edit is tried once."""
        tried: set[Edit] = set()
        while True:
            planned = plan(shown, self.goal, self.books.owned, self.books.guarded.values())
            if not (edits := self._next_batch(planned, shown, tried)):
                return planned, shown
            self.books.guarded |= {edit.item: edit for edit in planned.restorations}
            self.store()
            self._unsettled = shown, edits
            try:
                device.send(edits)
            except EditRefused as refusal:
                if not (refusal.edit.is_removal or self._clear_way(refusal, shown)):
                    raise
                tried.update([refusal.edit] if refusal.edit.is_removal else ())
                self._refusal = refusal
                shown = self.read(device)
            else:
                tried.update(edits)
                shown = self.read(device, is_whole=True)

    def _next_batch(self, planned: Plan, shown: Shown, tried: set[Edit]) -> list[Edit]:
        additions = [edit for edit in planned.additions if edit not in tried]
        restorations = [edit for edit in planned.restorations if edit not in tried]
        if shown.is_atomic:
            additions = [*restorations, *additions]
        elif (additions or restorations) and not self._removes_first:
            return additions or restorations
        replaced = {line for edit in (*additions, *restorations) for line in shown.displaced_by(edit.item)}
        going = [item for item in planned.removals if item not in replaced or item in self.goal.obstacles]
        removals = shown.removals(going, tried)
        check_removals((edit.item for edit in removals), planned, shown)
        if shown.is_atomic:
            return [*removals, *additions]
        return removals or additions or restorations

    def _clear_way(self, refusal: EditRefused, shown: Shown) -> bool:
        """False if all that could be in the way has been removed already."""
        rivals = set(shown.displaced_by(refusal.edit.item))
        if not refusal.is_blocked or (self._removes_first and rivals <= self.goal.obstacles):
            return False
        self._removes_first = True
        self.goal.obstacles |= rivals
        self._call_reserve()
        return True

    def _call_reserve(self) -> bool:
        reserve, self.reserve = self.reserve, ()
        self.goal.leaving = [*reserve, *self.goal.leaving]
        return bool(reserve)

    def _not_shown(self, missing: list[Item], shown: Shown) -> Failure:
        item = missing[0]
        reason = f"{named(missing[:1])} was taken, but is not shown"
        if item in self.books.guarded:
            return Failure(
                Kind.REJECTED,
                f"the change has cost the appliance {named(missing[:1])}, which it does not take back",
            )
        near = nearest(item, self.journal.added) or nearest(item, shown.under(item.path))
        if near:
            reason += f"; the nearest is {named([near])}"
        return Failure(Kind.REJECTED, f"{reason}; write it as it is shown, or list it under 'unseen'")

    def _still_shown(self, remaining: list[Item]) -> Failure:
        cause = f": {self._refusal}" if self._refusal else ""
        return Failure(Kind.REJECTED, f"{named(remaining)} cannot be removed{cause}")
