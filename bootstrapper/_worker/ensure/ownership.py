"""The books of one job on one appliance: which lines are its own, and what each has displaced. No I/O."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from msgspec.structs import replace

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.state import ForeignLine, OwnedLine
from bootstrapper._worker.ensure.plan import Goal, named, place_of
from bootstrapper._worker.ensure.shown import Edit, Item, Shown


@dataclass
class Books:
    owned: dict[Item, OwnedLine] = field(default_factory=dict)
    # Others' lines that must be shown in the end, unless it turns out that one of ours displaces them.
    guarded: dict[Item, Edit] = field(default_factory=dict)

    def copy(self) -> "Books":
        return Books(dict(self.owned), dict(self.guarded))

    def adopt(self, step: str, goal: Goal, shown: Shown) -> None:
        """Enter the wanted lines and their sections, before any is sent."""
        items = dict.fromkeys(each for edit in goal.wanted for each in (*edit.item.parents(), edit.item))
        new = [item for item in items if item not in self.owned or self.owned[item].is_incidental]
        if not new:
            return
        known = _by_place([*goal.others.values(), *self.owned.values()], shown)
        # A negation is in force without being shown, and hands on what it has displaced all the same.
        unshown = shown.of(at for at, line in known.items() if line.displaced and at not in shown)
        originals = {(each.path, each.text) for line in self.owned.values() for each in line.displaced}
        hidden = shown.of(Item(each.path, each.text) for line in known.values() for each in line.displaced)
        for item in new:
            rivals = [*shown.with_inner(shown.displaced_by(item)), *unshown.displaced_by(item)]
            rivals += [*shown.hidden_by(item), *hidden.hidden_by(item)]
            line = _new_line(item, step, goal, shown, known, rivals)
            self.owned[item] = replace(line, existed=True, displaced=()) if item in originals else line
            if not line.existed:
                for near in shown.may_displace(item):
                    if near not in known or known[near].existed:
                        self.guarded[near] = shown.addition(near)
        for item, line in goal.others.items():  # Whoever is the last to leave a section must know these.
            if line.is_incidental and item.parents() and item.parents()[-1] in items:
                self.owned.setdefault(item, line)

    def contested(self, goal: Goal, shown: Shown) -> Iterator[Item]:
        """The wanted lines beside which a value that they have displaced is shown again.

        One of several daemons that share a setting may have restarted with its saved value.
        """
        for item, _, _ in goal.wanted:
            if (displaced := self.owned[item].displaced) and shown.find(item):
                rivals = (Item(each.path, each.text) for each in displaced)
                if shown.of(rival for rival in rivals if rival in shown).displaced_by(item):
                    yield item

    def give_up(self, goal: Goal, shown: Shown) -> None:
        """A killed run may have been about to put back a line of the job's that is now to be withdrawn."""
        guarded = shown.of(self.guarded)
        for item in goal.leaving if self.guarded else ():
            if not (self.owned[item].existed or item in goal.others) and (found := guarded.find(item)):
                self.guarded.pop(found, None)

    def recognise(self, shown: Shown) -> None:
        """A line that is once shown as it is typed is never again taken for another's abbreviation."""
        for item, line in self.owned.items():
            is_plain = not (line.was_shown or line.is_unsent or line.is_unseen)
            if is_plain and shown.find(item):
                self.owned[item] = replace(line, was_shown=True)

    def settle(
        self, goal: Goal, before: Shown, after: Shown, sent: Sequence[Edit], *, is_whole: bool
    ) -> None:
        """Learn from a reading what the edits have done. `is_whole` if all of them were taken."""
        appeared = [item for item in after if item not in before]
        added = [edit.item for edit in sent if not edit.is_removal]
        own = [item for item in added if item in self.owned]
        if own:
            self._learn_forms(own, appeared, goal, after, is_whole=is_whole)
        for section in {parent for item in own if is_whole for parent in item.parents()}:
            if section in self.owned and after.is_permanent(section):  # It was sent along with its lines.
                self.owned[section] = replace(self.owned[section], is_unsent=False)
        meant = set(before.with_inner(edit.item for edit in sent if edit.is_removal))
        meant.update(before.with_inner(rival for item in added for rival in before.displaced_by(item)))
        lost = [item for item in before if item not in after and item not in meant]
        if lost:
            self._account_for(lost, own, goal, before, after)
        for item in meant:
            if item not in after:
                self.guarded.pop(item, None)
        for item in added if is_whole else ():  # Nothing can show that it is back.
            if after.is_unseen(item) and not after.displaced_by(item):
                self.guarded.pop(item, None)

    def _learn_forms(
        self, own: list[Item], appeared: list[Item], goal: Goal, after: Shown, *, is_whole: bool
    ) -> None:
        fresh = set(appeared)
        for item in own:
            line = self.owned[item]
            found = after.find(item)
            if is_whole or found:
                goal.resend.discard(item)
            if found and line.displaced and (beside := after.hidden_by(item)):
                displaced = tuple(each for each in line.displaced if (each.path, each.text) not in beside)
                line = self.owned[item] = replace(line, displaced=displaced)
            if line.is_unsent and (is_whole or found):
                existed = line.existed and found not in fresh
                is_shown = bool(found) and (line.is_unseen or after.is_doubtful(item))
                self.owned[item] = replace(line, is_unsent=False, existed=existed, was_shown=is_shown)
        known = _by_place([*goal.others.values(), *self.owned.values()], after)
        spare = _ByStart(item for item in appeared if item not in known and item not in self.guarded)
        for item in own:
            line = self.owned[item]
            if item in goal.unseen and not line.is_unsent and not after.find(item):
                self._learn_unseen_form(line, spare, after)
        starts = {tuple(item.text.split(" ")[:2]) for item in own}
        for item in spare.items():
            made = (known.get(parent) for parent in item.parents())
            is_inside = any(line and not line.existed for line in made)
            if is_inside or tuple(item.text.split(" ")[:2]) in starts:
                self.owned.setdefault(item, OwnedLine(item.path, item.text, "", is_incidental=True))

    def _learn_unseen_form(self, line: OwnedLine, spare: "_ByStart", after: Shown) -> None:
        item = Item(line.path, line.text)
        rivals = after.displaced_by(item)
        if after.key_of(item) and not rivals:  # No other setting can be a form of it.
            return
        if form := spare.take_nearest(item):
            self.owned[item] = replace(line, shown_as=form.text, was_shown=True)
        elif rivals:  # It is the same value, which has the same hash.
            is_new = not line.shown_as and any(each.text == rivals[0].text for each in line.displaced)
            line = replace(line, existed=True, displaced=()) if is_new else line
            self.owned[item] = replace(line, shown_as=rivals[0].text, was_shown=True)

    def _account_for(
        self, lost: list[Item], own: list[Item], goal: Goal, before: Shown, after: Shown
    ) -> None:
        """A line that has gone unasked was either another value of one of ours, or is to be put back."""
        known = _by_place(self.owned.values(), before)
        others = _by_place(goal.others.values(), before)
        displacer = {
            rival: item
            for item in own
            if place_of(self.owned[item], after) or item in goal.unseen or after.holds(item)
            for rival in before.may_displace(item)
        }
        leaving, wanted = set(goal.leaving), {edit.item for edit in goal.wanted}
        for item in lost:
            line = known.get(item)
            key = Item(line.path, line.text) if line else None
            if item in displacer and key not in wanted:
                if item in others:
                    raise conflict(named([displacer[item]]), item, "another job")
                if line or item in self.guarded:
                    self._inherit(displacer[item], _origins([item], goal, before, known))
                self.guarded.pop(item, None)
            elif line and (line.is_incidental or (key in leaving and not line.existed)):
                continue
            elif not (before.has_lines(item) or after.holds(item) or (goal.is_exclusive(item) and not line)):
                self.guarded[item] = before.addition(item)

    def resume(self, shown: Shown) -> None:
        """After a kill: what a line of ours turns out to have displaced is not to be put back."""
        gone = {item: edit for item, edit in self.guarded.items() if item not in shown}
        replaced = {
            item: line for item, line in self.owned.items() if line.displaced and not place_of(line, shown)
        }
        if not (gone or replaced):
            return
        with_them = shown.after([*gone.values(), *(shown.addition(item) for item in replaced)])
        for item, line in list(self.owned.items()):
            if line.existed or line.is_incidental or not place_of(line, shown):
                continue
            for rival in with_them.may_displace(item):
                if rival in gone:
                    self._inherit(item, [as_foreign(gone[rival])])
                    self.guarded.pop(rival, None)
                elif rival in replaced and not line.displaced:
                    self._inherit(item, replaced[rival].displaced)

    def _inherit(self, item: Item, displaced: Iterable[ForeignLine]) -> None:
        line = self.owned[item]
        self.owned[item] = line = replace(line, displaced=tuple(dict.fromkeys([*line.displaced, *displaced])))
        for each in line.displaced:  # It comes back when this line goes, and no sooner.
            self.guarded.pop(Item(each.path, each.text), None)

    def release(self, leaving: Collection[Item], shown: Shown) -> None:
        """Strike withdrawn lines out. A section waits for the last of the job's lines in it."""
        gone = set(leaving)
        lines = [item for item, line in self.owned.items() if item not in gone and not line.is_incidental]
        gone.difference_update(parent for item in lines for parent in item.parents())
        gone.update(
            item for item, line in self.owned.items() if line.is_incidental and not (lines and item in shown)
        )
        for item in gone:
            del self.owned[item]


def _new_line(
    item: Item, step: str, goal: Goal, shown: Shown, known: dict[Item, OwnedLine], rivals: list[Item]
) -> OwnedLine:
    found, guessed = shown.find(item), shown.guess(item)
    is_unseen = item in goal.unseen
    if heir := known.get(guessed or item):
        is_unsent = heir.is_unsent or (not found and heir.text != item.text)
        line = replace(heir, path=item.path, text=item.text, step=step, is_incidental=False)
        was_shown = heir.was_shown and (heir.text == item.text or bool(heir.shown_as))
        return replace(line, is_unsent=is_unsent, is_unseen=is_unseen, was_shown=was_shown)
    if found:
        return OwnedLine(item.path, item.text, step, existed=True, was_shown=True)
    is_unsure = is_unseen or bool(guessed) or shown.is_doubtful(item) or shown.is_permanent(item)
    displaced = _origins(rivals, goal, shown, known)
    return OwnedLine(
        item.path, item.text, step, bool(guessed), displaced, is_unseen=is_unseen, is_unsent=is_unsure
    )


def check_conflicts(own: Sequence[Item], others: Mapping[Item, OwnedLine], shown: Shown) -> None:
    """Refuse two values of one setting, and a negation of what is declared."""
    theirs = [item for item, line in others.items() if not line.is_incidental]
    together, ours = shown.of([*own, *theirs]), set(own)
    for item in (*own, *theirs):
        for rival in together.displaced_by(item):
            if (item in ours or rival in ours) and not (shown.find(item) and shown.find(rival)):
                one, other = (item, rival) if item in ours else (rival, item)
                raise conflict(named([one]), other, "this job" if other in ours else "another job")


def conflict(what: str, other: Item, who: str) -> Failure:
    return Failure(Kind.REJECTED, f"{what} cannot hold together with {named([other])}, which {who} declares")


def as_foreign(edit: Edit) -> ForeignLine:
    item = edit.item
    return ForeignLine(item.path, item.text, () if edit.spelling == item.inside else edit.spelling)


def _by_place(lines: Iterable[OwnedLine], shown: Shown) -> dict[Item, OwnedLine]:
    return {place_of(line, shown) or Item(line.path, line.text): line for line in lines}


def _origins(
    rivals: Iterable[Item], goal: Goal, shown: Shown, known: dict[Item, OwnedLine]
) -> tuple[ForeignLine, ...]:
    """What was there before the job came. What `exclusive` takes does not come back."""
    origins: list[ForeignLine] = []
    for rival in rivals:
        line = known.get(rival)
        if line and not line.existed and not line.is_incidental:
            origins += line.displaced
        elif not (goal.purges and goal.purges(rival)):
            origins.append(as_foreign(shown.addition(rival)))
    return tuple(dict.fromkeys(origins))


class _ByStart:
    """Lines by their section and their first word."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._groups: dict[Item, list[Item]] = {}
        for item in items:
            self._groups.setdefault(_start(item), []).append(item)

    def items(self) -> list[Item]:
        return [item for group in self._groups.values() for item in group]

    def take_nearest(self, item: Item) -> Item | None:
        group = self._groups.get(_start(item), [])
        found = nearest(item, group)
        if found:
            group.remove(found)
        return found


def _start(item: Item) -> Item:
    return Item(item.path, item.text.partition(" ")[0])


def nearest(item: Item, candidates: Iterable[Item]) -> Item | None:
    """The one that starts most like it, with at least its first word."""
    alike = [each for each in candidates if _start(each).text == _start(item).text]
    return max(alike, key=lambda each: _common_start(each.text, item.text), default=None)


def _common_start(one: str, other: str) -> int:
    return len(list(takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False))))
