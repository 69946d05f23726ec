"""Sends what the planner asks for, and reads again, until the appliance shows the goal."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.ensure.journal import Journal
from bootstrapper._worker.ensure.ownership import Books, nearest
from bootstrapper._worker.ensure.plan import Goal, Plan, check_removals, named, place_of, plan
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
    # Shown lines that are removed before anything is added.
    _first: set[Item] = field(default_factory=set)
    # Lines that were refused because another was in their way.
    _blocked: set[Item] = field(default_factory=set)
    _refusal: Failure | None = None

    def run(self, device: Device) -> Plan:
        """Returns the last plan, which has nothing left to send."""
        shown = self.read(device)
        for _ in range(_PASSES):
            planned, shown = self._pass(device, shown)
            missing = [
                edit.item for edit in (*planned.additions, *planned.restorations) if not edit.is_removal
            ]
            remaining = [item for item in planned.removals if not shown.is_permanent(item)]
            if not (missing or remaining):
                return planned
            # An entry may be ignored while the same one stands under another number.
            starts = set(map(_start_of, missing))
            self._call_reserve({item for item in self.reserve if _start_of(item) in starts})
        raise self._not_shown(missing, shown) if missing else self._still_shown(remaining)

    def rehearse(self, shown: Shown) -> None:
        """Raises what the rules tell already, such as that a withdrawal would take others' lines with it."""
        if self.goal.leaving or self.goal.purges:
            goal = replace(self.goal, resend=set(), obstacles=set())
            Convergence(goal, self.books.copy(), reserve=self.reserve).run(Simulation(shown))

    def read(self, device: Device, *, is_whole: bool = False) -> Shown:
        shown = device.read()
        if self._unsettled:
            (before, sent), self._unsettled = self._unsettled, None
            self.journal.record(before, shown, sent, is_whole=is_whole)
            self.books.settle(self.goal, before, shown, sent, is_whole=is_whole)
            unseen = self.journal.resent.keys() & self.goal.unseen
            lines = ((item, self.books.owned[item]) for item in unseen)
            self.journal.unseen.update(item for item, line in lines if not (line.was_shown or line.displaced))
        self.books.recognise(shown)
        return shown

    def _pass(self, device: Device, shown: Shown) -> tuple[Plan, Shown]:
        """An edit that has no effect is tried once. A line that comes and is lost again gets a few tries."""
        tried: set[Edit] = set()
        arrivals: Counter[Edit] = Counter()
        while True:
            planned = self._plan(shown)
            if not (edits := self._next_batch(planned, shown, tried)):
                return planned, shown
            self.books.guarded |= {edit.item: edit for edit in planned.returning}
            self.store()
            self._unsettled = shown, edits
            try:
                device.send(edits)
            except EditRefused as refusal:
                self._refusal = refusal
                shown = self.read(device)
                if refusal.edit.is_removal:
                    tried.add(refusal.edit)
                elif refusal.is_blocked and self._clear_way(refusal.edit.item, shown):
                    continue
                elif refusal.edit.item in self.books.guarded:  # It may need a line that is yet to come.
                    tried.add(refusal.edit)
                else:
                    raise
            else:
                shown = self.read(device, is_whole=True)
                arrivals.update(edit for edit in edits if not edit.is_removal and shown.find(edit.item))
                tried.update(
                    edit for edit in edits if arrivals[edit] in (0, _PASSES) or edit.item not in shown
                )

    def _plan(self, shown: Shown) -> Plan:
        planned = plan(shown, self.goal, self.books.owned, self.books.guarded.values())
        coming = (edit.item for edit in (*planned.additions, *planned.restorations))
        blockers = {line: item for item in coming for line in shown.in_the_way_of(item)}
        if not blockers:
            return planned
        self.goal.obstacles.update(blockers)
        self._put_first(blockers, shown)
        planned = plan(shown, self.goal, self.books.owned, self.books.guarded.values())
        if held := [line for line in blockers if line in planned.left]:
            reason = (
                f"{named([blockers[held[0]]])} would replace {named(held[:1])}, which holds others' lines"
            )
            raise Failure(Kind.REJECTED, f"{reason}; remove them, or name it under 'exclusive'")
        return planned

    def _next_batch(self, planned: Plan, shown: Shown, tried: set[Edit]) -> list[Edit]:
        additions = [edit for edit in planned.additions if edit not in tried]
        restorations = [edit for edit in planned.restorations if edit not in tried]
        going = planned.removals
        if shown.is_atomic:
            additions = [*restorations, *additions]
            replaced = {line for edit in additions for line in shown.displaced_by(edit.item)} - self._first
            going = [item for item in going if item not in replaced]
        elif additions or restorations:
            going = [item for item in going if item in self._first]
        removals = planned.removing_from.removals(going, tried)
        check_removals((edit.item for edit in removals), planned, shown)
        if shown.is_atomic:
            return [*removals, *additions]
        return removals or additions or restorations

    def _clear_way(self, refused: Item, shown: Shown) -> bool:
        """Remove as little as may do: another value, the job's old line most like it, or all of those.

        False if they have all been tried.
        """
        old = [place_of(self.books.owned[item], shown) for item in (*self.reserve, *self.goal.leaving)]
        untried = [place for place in old if place and place not in self._first]
        if rivals := set(shown.displaced_by(refused)) - self._first:
            self.goal.obstacles |= rivals
            untried = list(rivals)
        elif refused not in self._blocked:
            top = (*refused.parents(), refused)[0]
            beside = [place for place in untried if place.path == refused.path]
            near = nearest(refused, beside) or nearest(top, (each for each in untried if not each.path))
            untried = [near] if near else untried
        self._blocked.add(refused)
        self._put_first(untried, shown)
        return bool(untried)

    def _put_first(self, lines: Iterable[Item], shown: Shown) -> None:
        self._first.update(shown.with_inner(lines))
        self._call_reserve(
            {item for item in self.reserve if place_of(self.books.owned[item], shown) in self._first}
        )

    def _call_reserve(self, called: Collection[Item]) -> None:
        self.goal.leaving = [*(item for item in self.reserve if item in called), *self.goal.leaving]
        self.reserve = [item for item in self.reserve if item not in called]

    def _not_shown(self, missing: list[Item], shown: Shown) -> Failure:
        item = missing[0]
        reason = f"{named(missing[:1])} was taken, but is not shown"
        if isinstance(self._refusal, EditRefused) and self._refusal.edit.item in missing:
            return self._refusal
        if item in self.books.guarded and item not in self.books.owned:
            return Failure(
                Kind.REJECTED,
                f"the change has cost the appliance {named(missing[:1])}, which it does not take back",
            )
        near = nearest(item, self.journal.added) or nearest(item, shown.under(item.path))
        if near:
            reason += f"; the nearest is {named([near])}"
        if near and near.path != item.path:
            reason += f", under `{near.path[-1]}`" if near.path else ", outside any section"
        return Failure(Kind.REJECTED, f"{reason}; write it as it is shown, or list it under 'unseen'")

    def _still_shown(self, remaining: list[Item]) -> Failure:
        cause = f": {self._refusal}" if self._refusal else ""
        return Failure(Kind.REJECTED, f"{named(remaining)} cannot be removed{cause}")


def _start_of(item: Item) -> Item:
    return Item(item.path, " ".join(item.text.split(" ")[:2]))


def undo(whole: Journal, journal: Journal, device: Device) -> None:
    """Take back `whole`, also for a second time. `journal` has what is left: nothing, unless this raises."""
    journal.keep_in_force(whole, device.read())
    journal.lists = dict(whole.lists)
    for _ in range(_PASSES):
        inverse = Convergence(*journal.inverse())
        try:
            inverse.run(device)
        finally:
            journal.extend(inverse.journal)
        journal.lists.clear()
        shown = device.read()
        journal.keep_in_force(whole, shown)
        # These stay for others' lines that have come since, or because they cannot be removed.
        journal.added = {item: edit for item, edit in journal.added.items() if not shown.is_permanent(item)}
        journal.removed = {
            item: edit for item, edit in journal.removed.items() if not shown.is_permanent(item)
        }
        if not journal.has_changes:
            return
    raise Failure(Kind.REJECTED, "it does not come back to what it was")
