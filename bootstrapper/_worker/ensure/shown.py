"""A configuration as a tree of lines, and what the engine asks about it. It does no I/O."""

import copy
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import NamedTuple, Self

from bootstrapper._shared.protocol.state import Path

# For each section, its lines: normalised, and as they are printed.
Sections = dict[Path, dict[str, str]]


class Item(NamedTuple):
    """A line, and the sections that it stands in."""

    path: Path
    text: str

    @property
    def inside(self) -> Path:
        return (*self.path, self.text)

    def parents(self) -> list["Item"]:
        """The outermost first."""
        return [Item(self.path[:depth], header) for depth, header in enumerate(self.path)]


class Edit(NamedTuple):
    """Adds a line, or removes it."""

    item: Item
    # What is typed: the lines that open its sections, and then the line or the command that removes it.
    spelling: Path
    is_removal: bool = False


class Shown:
    """It never changes. As it is, it knows no rule: a kind of driver overrides what it knows."""

    # A batch is one commit, so it holds the removals and the additions together.
    is_atomic = True

    def __init__(self, sections: Sections) -> None:
        self.sections = sections

    def __contains__(self, item: Item) -> bool:
        return item.text in self.sections.get(item.path, ())

    def __iter__(self) -> Iterator[Item]:
        return self.under(())

    def under(self, path: Path) -> Iterator[Item]:
        """The lines of a section and of all below it, in the order in which they are shown."""
        for text in self.sections.get(path, ()):
            yield Item(path, text)
            if (inner := (*path, text)) in self.sections:
                yield from self.under(inner)

    def with_inner(self, items: Iterable[Item]) -> Iterator[Item]:
        for item in items:
            yield item
            yield from self.under(item.inside)

    def has_lines(self, item: Item) -> bool:
        return bool(self.sections.get(item.inside))

    def addition(self, item: Item) -> Edit:
        """What would bring a shown line back."""
        return Edit(item, tuple(map(self.printed, (*item.parents(), item))))

    def printed(self, item: Item) -> str:
        return self.sections.get(item.path, {}).get(item.text, item.text)

    def with_sections(self, sections: Sections) -> Self:
        """Another configuration of the same appliance."""
        other = copy.copy(self)
        other.sections = sections
        return other

    def of(self, items: Iterable[Item]) -> Self:
        """A configuration that has just these lines."""
        sections: Sections = {}
        for path, text in items:
            sections.setdefault(path, {})[text] = text
        return self.with_sections(sections)

    def after(self, edits: Iterable[Edit]) -> Self:
        """What the edits would make of it, as far as the rules tell."""
        sections = {path: dict(lines) for path, lines in self.sections.items()}
        for edit in edits:
            item = edit.item
            gone = [item, *self.taken_with(item)] if edit.is_removal else self.displaced_by(item)
            for line in self.with_inner(gone):
                sections.get(line.path, {}).pop(line.text, None)
            if not edit.is_removal:
                for line in item.parents():
                    sections.setdefault(line.path, {}).setdefault(line.text, line.text)
                sections.setdefault(item.path, {})[item.text] = edit.spelling[-1]
        return self.with_sections({path: lines for path, lines in sections.items() if lines})

    def find(self, item: Item) -> Item | None:
        """The shown line that is surely this one."""
        return item if item in self else None

    def guess(self, item: Item) -> Item | None:
        """The same, or else one that is probably another spelling of it."""
        return self.find(item)

    def holds(self, item: Item) -> bool:
        """Whether it is in force without being shown, as a default is."""
        return False

    def is_default(self, item: Item) -> bool:
        """Whether a shown line says no more than its absence would."""
        return False

    def is_unseen(self, item: Item) -> bool:
        """Whether the appliance takes it, and shows it in another form or not at all."""
        return False

    def is_doubtful(self, item: Item) -> bool:
        """Whether it may or may not be shown when it is in force, as a negation."""
        return False

    def is_permanent(self, item: Item) -> bool:
        """Whether it is a section that exists anyway, and so is only emptied."""
        return False

    def goes_whole(self, item: Item) -> bool:
        """Whether it is a section that its maker removes, whatever else has come into it."""
        return False

    def key_of(self, item: Item) -> str | None:
        """What tells the setting from others in its section, if it has only one value."""
        return None

    def displaced_by(self, item: Item) -> list[Item]:
        """The shown lines that go when it is added."""
        return []

    def in_the_way_of(self, item: Item) -> list[Item]:
        """Those of them that it must not replace in place."""
        return []

    def hidden_by(self, item: Item) -> list[Item]:
        """The shown lines that stay in force when it is added, and are then no longer shown."""
        return []

    def for_removals(self, kept: Iterable[Item], idle: Collection[Item]) -> Self:
        """With the `kept` lines that others hide, and without the `idle` ones, which may go with any."""
        return self

    def may_displace(self, item: Item) -> list[Item]:
        """The shown lines that may be other values of the same setting, where no rule tells."""
        return []

    def taken_with(self, item: Item) -> list[Item]:
        """The shown lines beside it that go when it is removed."""
        return []

    def list_of(self, item: Item) -> str | None:
        """The list at whose end it is added, if the order matters."""
        return None

    def unnumbered(self, item: Item) -> Item:
        """A shown entry without the number that the appliance has given it."""
        return item

    def required_in(self, section: Item) -> list[Item]:
        """Its lines that can go only with it."""
        return []

    def removals(self, going: Sequence[Item], refused: Collection[Edit]) -> list[Edit]:
        """For each line, the best way to remove it that has not been refused, if one is left."""
        edits = (self.addition(item)._replace(is_removal=True) for item in going)
        return [edit for edit in edits if edit not in refused]
