"""The planner: from what is shown, what is wanted and what is owned, to what must be sent. It is pure."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain, islice

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.state import ForeignLine, OwnedLine, Path
from bootstrapper._worker.ensure.shown import Edit, Item, Shown

# What stands for a secret whose value is not known any more.
UNKNOWN_SECRET = "\0"
_NAMED = 3


@dataclass
class Goal:
    """What one step is to bring about."""

    # In the author's order.
    wanted: Sequence[Edit] = ()
    # Lines of the job's own that are to be withdrawn, the oldest first.
    leaving: Sequence[Item] = ()
    # What the job's other steps declare, and what other jobs do.
    kept: Collection[Item] = ()
    others: Mapping[Item, OwnedLine] = field(default_factory=dict)
    # Of the wanted lines, those that are not shown as they are typed, and those of them to send all the same.
    unseen: Collection[Item] = ()
    resend: set[Item] = field(default_factory=set)
    # Whether a line of another's may be lost, because a step has `exclusive` on it.
    is_exclusive: Callable[[Item], bool] = lambda item: False
    # The same for this step alone, which removes such lines.
    purges: Callable[[Item], bool] | None = None
    # Whatever a removal takes with it is put back, and is no reason to refuse.
    is_undo: bool = False
    # Shown lines that cannot be replaced in place.
    obstacles: set[Item] = field(default_factory=set)


@dataclass(frozen=True)
class Plan:
    """Each part is sent after the one before, so that what is new is there before what is old goes."""

    additions: list[Edit]
    # Displaced values that come back.
    restorations: list[Edit]
    # The same, with those that are in force until the job's line has gone, as a group's setting is.
    returning: list[Edit]
    # In the order in which to remove them.
    removals: list[Item]
    # The lines that no removal may take with it.
    staying: Callable[[Item], bool]
    # The job's lines that stay though they are withdrawn, with the reason.
    left: dict[Item, str]
    # The configuration by which the removals are spelled.
    removing_from: Shown


def plan(shown: Shown, goal: Goal, owned: Mapping[Item, OwnedLine], guarded: Iterable[Edit] = ()) -> Plan:
    put_back = [edit for edit in guarded if _is_lacking(edit.item, shown)]
    declared = (
        _declared_places(shown, goal, owned) if goal.leaving or goal.purges or goal.obstacles else set()
    )
    incidental = {item for item, line in owned.items() if line.is_incidental}
    going = dict.fromkeys(item for item in goal.obstacles if item in shown)
    additions = list(_additions(shown, goal, owned))
    # What these had displaced has passed to the lines that replace them.
    replaced = (
        {line for edit in additions for line in shown.displaced_by(edit.item)} if goal.leaving else set()
    )
    returning: list[Edit] = []
    left: dict[Item, str] = {}
    if goal.purges:
        foreign = [item for item in shown if goal.purges(item) and item not in declared]
        going |= dict.fromkeys(item for item in reversed(foreign) if not _is_idle(item, shown, incidental))
    for item in reversed(goal.leaving):
        line = owned[item]
        place = place_of(line, shown)
        # The job may have come back to the very value that it had displaced.
        is_original = any(place == (each.path, each.text) for each in line.displaced)
        if line.existed or is_original or (place or item) in declared:
            continue
        if place is None and not _may_hold(line, shown):
            has_section = all(map(shown.guess, item.parents()))
            if line.is_unseen and has_section and not (line.was_shown or line.is_unsent):
                left[item] = "it cannot be seen"
        elif any(UNKNOWN_SECRET in text for each in line.displaced for text in (*each.path, each.text)):
            left[item] = "it has displaced a secret, which is not kept"
        else:
            returning += [] if place in replaced else _returning(line.displaced, shown)
            going |= {place: None} if place else {}
    for item in _spare_shared_sections(going, shown, owned, incidental):
        left[item] = "it holds others' lines"

    def staying(item: Item) -> bool:
        is_ours = item in going or item in incidental or (item in declared and item not in goal.others)
        return not (is_ours or goal.is_undo or goal.is_exclusive(item))

    lost = {edit.item for edit in put_back}
    additions = [*put_back, *(edit for edit in additions if edit.item not in lost)]
    restorations = [edit for edit in returning if _is_lacking(edit.item, shown)]
    if shown.is_atomic:  # Its removals are spelled so that what they have hidden stays.
        returning = restorations
    originals = (Item(each.path, each.text) for line in owned.values() for each in line.displaced)
    existing = (item for item, line in owned.items() if line.existed)
    kept = chain(declared, originals, existing)
    removing_from = shown.for_removals(kept, incidental.difference(going)) if going else shown
    return Plan(additions, restorations, returning, fewest(going, shown), staying, left, removing_from)


def _spare_shared_sections(
    going: dict[Item, None], shown: Shown, owned: Mapping[Item, OwnedLine], incidental: Collection[Item]
) -> list[Item]:
    """Takes out of `going` each section that holds others' lines, and what it needs. Returns the sections."""
    shared = []
    for item in [item for item in going if shown.has_lines(item) and not shown.goes_whole(item)]:
        inner = (line for line in shown.under(item.inside) if line not in going)
        if not all(_is_idle(line, shown, incidental) for line in inner):
            shared.append(item)
            del going[item]
            for needed in shown.required_in(item):
                if needed in owned and not owned[needed].displaced:
                    going.pop(needed, None)
    return shared


def place_of(line: OwnedLine, shown: Shown) -> Item | None:
    """Where a line of a state is shown."""
    if line.shown_as and (found := shown.find(Item(line.path, line.shown_as))):
        return found
    item = Item(line.path, line.text)
    return shown.find(item) if line.is_unsent or line.was_shown else shown.guess(item)


def as_edit(line: ForeignLine) -> Edit:
    return Edit(Item(line.path, line.text), line.spelling or (*line.path, line.text))


def check_removals(removals: Iterable[Item], planned: Plan, shown: Shown) -> None:
    for item in removals:
        if taken := [line for line in shown.taken_with(item) if planned.staying(line)]:
            raise Failure(
                Kind.REJECTED,
                f"withdrawing {named([item])} would take others' lines with it: {named(taken)}; "
                "remove them, or name them under 'exclusive'",
            )


def named(items: Sequence[Item]) -> str:
    quoted = [f"`{item.text.splitlines()[0]}`".replace(UNKNOWN_SECRET, "") for item in items[:_NAMED]]
    return ", ".join(quoted) + (f" and {len(items) - _NAMED:,} more" if len(items) > _NAMED else "")


def _declared_places(shown: Shown, goal: Goal, owned: Mapping[Item, OwnedLine]) -> set[Item]:
    """All that somebody still declares, as it is written and as it is shown."""
    leaving = set(goal.leaving)
    lines = [line for item, line in owned.items() if item not in leaving and not line.is_incidental]
    lines += [line for line in goal.others.values() if not line.is_incidental]
    places = {place_of(line, shown) or Item(line.path, line.text) for line in lines}
    unowned = (item for item in (*goal.kept, *(edit.item for edit in goal.wanted)) if item not in owned)
    return places.union(goal.kept, (shown.guess(item) or item for item in unowned))


def _additions(shown: Shown, goal: Goal, owned: Mapping[Item, OwnedLine]) -> Iterator[Edit]:
    sections = {edit.item.path[:depth] for edit in goal.wanted for depth in range(1, len(edit.item.path) + 1)}
    order = _ListOrder(shown)
    places = cache(lambda: {place_of(line, shown) for line in owned.values()})
    for edit in goal.wanted:
        item = edit.item
        line = owned.get(item) or OwnedLine(item.path, item.text, "")
        place = place_of(line, shown)
        if order.is_misplaced(item, place) and place:
            if line.existed:
                _check_move(place, order.passed_by(item, place), goal, places())
            yield from shown.removals([place], ())
            yield edit
        elif place is None and shown.is_permanent(item):
            if line.is_unsent and item.inside not in sections:
                yield edit
        elif item in goal.resend or (place is None and _is_missing(line, shown, goal)):
            yield edit


def _check_move(place: Item, passed: list[Item], goal: Goal, own: Collection[Item | None]) -> None:
    """No withdrawal could give an entry that was there before its place among others' entries back."""
    if foreign := [item for item in passed if item not in own and not goal.is_exclusive(item)]:
        raise Failure(
            Kind.REJECTED,
            f"{named([place])} was there before, and would move behind {named(foreign[:1])}; "
            "number the entries, or name the list under 'exclusive'",
        )


def _is_missing(line: OwnedLine, shown: Shown, goal: Goal) -> bool:
    """For a line that is not shown."""
    item = Item(line.path, line.text)
    if shown.holds(item):
        return False
    if line.is_unsent or line.was_shown or shown.displaced_by(item):
        return True
    return not (item in goal.unseen or shown.is_doubtful(item))


class _ListOrder:
    """An entry can only be added at the end, so those that should follow it are added again."""

    def __init__(self, shown: Shown) -> None:
        self._shown = shown
        self._positions: dict[Path, dict[str, int]] = {}
        self._last: dict[tuple[Path, str], float] = {}

    def is_misplaced(self, item: Item, place: Item | None) -> bool:
        """To be asked of each wanted line in turn."""
        if (name := self._shown.list_of(item)) is None:
            return False
        position = self._position(place) if place else float("inf")
        last = self._last.get((item.path, name), -1)
        self._last[item.path, name] = position if position >= last else float("inf")
        return position < last

    def passed_by(self, item: Item, place: Item) -> list[Item]:
        """The entries behind which it comes to stand if it is added again."""
        shown, name = self._shown, self._shown.list_of(item)
        later = islice(shown.sections[place.path], self._position(place) + 1, None)
        lines = (Item(place.path, text) for text in later)
        return [line for line in lines if shown.list_of(shown.unnumbered(line)) == name]

    def _position(self, place: Item) -> int:
        if place.path not in self._positions:
            lines = self._shown.sections[place.path]
            self._positions[place.path] = {text: at for at, text in enumerate(lines)}
        return self._positions[place.path][place.text]


def _is_lacking(item: Item, shown: Shown) -> bool:
    return not (shown.find(item) or shown.holds(item))


def _may_hold(line: OwnedLine, shown: Shown) -> bool:
    """For a line that is not shown. One that cannot be seen holds while no other value has come."""
    item = Item(line.path, line.text)
    if shown.holds(item):
        return True
    if shown.displaced_by(item):
        return False
    has_displaced = line.is_unseen and not line.was_shown and bool(line.displaced)
    return shown.is_doubtful(item) or (has_displaced and not shown.may_displace(item))


def _returning(displaced: Sequence[ForeignLine], shown: Shown) -> list[Edit]:
    """Not into a section that someone has removed since."""
    edits = list(map(as_edit, displaced))
    returning = {edit.item for edit in edits}

    def has_section(item: Item) -> bool:
        return all(
            each in returning or shown.find(each) or shown.is_permanent(each) for each in item.parents()
        )

    return [edit for edit in edits if has_section(edit.item)]


def _is_idle(item: Item, shown: Shown, incidental: Collection[Item]) -> bool:
    """Whether nobody has put it there: it goes with its section, and is no reason to keep that."""
    return item in incidental or shown.is_permanent(item) or shown.is_default(item)


def fewest(going: Collection[Item], shown: Shown) -> list[Item]:
    """Without the lines that go with another. A permanent section is emptied, and may go by itself."""
    covered: set[Item] = set()
    all_going = set(going)
    for item in going:
        if item in covered:
            continue
        covered.update(shown.taken_with(item))
        inner = list(shown.under(item.inside))
        if not shown.is_permanent(item):
            covered.update(inner)
        elif not all_going.isdisjoint(inner):
            covered.add(item)
    return [item for item in going if item not in covered]
