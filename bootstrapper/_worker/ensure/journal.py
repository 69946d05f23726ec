"""What has been changed on an appliance, as its readings show: for the result, and for an undo."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from bootstrapper._shared.protocol.state import OwnedLine, Path
from bootstrapper._worker.ensure.ownership import Books
from bootstrapper._worker.ensure.plan import Goal
from bootstrapper._worker.ensure.shown import Edit, Item, Shown


@dataclass
class Journal:
    added: dict[Item, Edit] = field(default_factory=dict)
    removed: dict[Item, Edit] = field(default_factory=dict)
    # Lines that were sent and have left no trace: unseen ones, and entries that were only moved.
    resent: dict[Item, Edit] = field(default_factory=dict)
    # Those of them that nothing can take back.
    unseen: set[Item] = field(default_factory=set)
    # The entries of each list whose order was touched, as they stood at first.
    lists: dict[tuple[Path, str], list[Edit]] = field(default_factory=dict)

    # The first reading, whose order is one in which the appliance takes its lines.
    first: Shown | None = None

    @property
    def has_changes(self) -> bool:
        return bool(self.added or self.removed or self.lists)

    def record(self, before: Shown, after: Shown, sent: Sequence[Edit], *, is_whole: bool) -> None:
        """Someone else may be at work too, so a new line counts only if the edits can have made it."""
        starts = {edit.item.text.partition(" ")[0] for edit in sent}
        starts.update(edit.spelling[-1].partition(" ")[0] for edit in sent)
        paths = {edit.item.path for edit in sent} - {()}
        paths.update(edit.item.inside for edit in sent)
        later = Journal(
            first=before, removed={item: before.addition(item) for item in before if item not in after}
        )
        for item in after:
            if item in before:
                continue
            is_inside = (
                item.path in paths
                or item.inside in paths
                or not later.added.keys().isdisjoint(item.parents())
            )
            if is_inside or item.text.partition(" ")[0] in starts:
                later.added[item] = after.addition(item)
        for edit in sent:
            if is_whole and not edit.is_removal and after.guess(edit.item) not in later.added:
                later.resent[edit.item] = edit
        touched = {(edit.item.path, before.list_of(edit.item)) for edit in sent}
        for path in {path for path, name in touched if name}:
            for item in (Item(path, text) for text in before.sections.get(path, ())):
                if (name := before.list_of(item)) and (path, name) in touched:
                    later.lists.setdefault((path, name), []).append(before.addition(item))
        self.extend(later)

    def extend(self, later: "Journal") -> None:
        """What a section of our own making has taken with it was not there before either."""
        taken_back = {item for item in later.removed if self.added.pop(item, None)}
        removed = {
            item: edit
            for item, edit in later.removed.items()
            if taken_back.isdisjoint((item, *item.parents()))
        }
        self.added |= {item: edit for item, edit in later.added.items() if not self.removed.pop(item, None)}
        self.removed |= removed
        self.first = self.first or later.first
        self.resent |= later.resent
        self.unseen |= later.unseen
        self.lists = later.lists | self.lists

    def copy(self) -> "Journal":
        return replace(self, added=dict(self.added), removed=dict(self.removed), lists=dict(self.lists))

    def keep_in_force(self, whole: "Journal", shown: Shown) -> None:
        """Have just those changes, of its own and of `whole`, that the reading still shows.

        A restart takes back what is not saved, which may be the change, or a part of its undo.
        """
        added = {item: edit for item, edit in self.added.items() if item not in whole.removed}
        removed = {item: edit for item, edit in self.removed.items() if item not in whole.added}
        self.added = {item: edit for item, edit in (whole.added | added).items() if item in shown}
        self.removed = {item: edit for item, edit in (whole.removed | removed).items() if item not in shown}

    def inverse(self) -> tuple[Goal, Books]:
        """An undo is an `ensure` of what was removed, by a job that owns what was added."""
        listed = {edit.item: edit for entries in self.lists.values() for edit in entries}
        in_order = dict.fromkeys(item for item in self.first or () if item in self.removed) | self.removed
        wanted = [self.removed[item] for item in in_order if item not in listed]
        owned = {item: OwnedLine(item.path, item.text, "", was_shown=True) for item in self.added}
        goal = Goal([*wanted, *listed.values()], list(owned), is_undo=True)
        owned |= {
            item: OwnedLine(item.path, item.text, "", was_shown=True)
            for item, _, _ in goal.wanted
            if item not in owned
        }
        return goal, Books(owned)

    def diff(self, also: Iterable[Edit] = ()) -> list[str]:
        """The lines that go (-) and come (+), under their sections. `also` are listed as coming."""
        by_section: dict[Path, list[tuple[str, Edit]]] = {}
        changes = [("-", edit) for edit in self.removed.values()]
        changes += [("+", edit) for edit in (*self.added.values(), *also)]
        for sign, edit in changes:
            by_section.setdefault(edit.item.path[:1], []).append((sign, edit))
        lines: list[str] = []
        for sign, edit in by_section.pop((), []):
            inner = by_section.pop(edit.item.inside, [])
            lines += _listed([(sign, edit), *inner])
        for inner in by_section.values():
            lines += _listed(inner)
        return lines


def _listed(changes: list[tuple[str, Edit]]) -> list[str]:
    lines: list[str] = []
    named: Path = ()
    for sign, edit in changes:
        path = edit.item.path
        for depth, header in enumerate(path):
            if named[: depth + 1] != path[: depth + 1]:
                lines.append(f"  {' ' * depth}{header}")
        lines += [f"{sign} {' ' * len(path)}{line}" for line in edit.spelling[-1].split("\n")]
        named = edit.item.inside
    return lines
