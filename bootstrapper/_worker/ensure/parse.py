"""A command line's configuration as the engine's tree, by the rules in its driver.yaml."""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import Self

from bootstrapper._shared.drivers.command_line.blocks import ConfigLine
from bootstrapper._shared.drivers.command_line.config_spec import ConfigSpec
from bootstrapper._shared.drivers.configuration.rules import Path, matches, whole_match
from bootstrapper._shared.drivers.configuration.shown import Configuration, Section, text_of
from bootstrapper._shared.drivers.configuration.statements import Statement, statements_of
from bootstrapper._shared.drivers.configuration.verdict import Verdict, verdict_on
from bootstrapper._worker.ensure.commands import WORD, Remover, as_typed, is_keyword, script
from bootstrapper._worker.ensure.shown import Edit, Item, Sections, Shown

_VALUES = re.compile(r"(.*?) \[ (.*) \]")
_NUMBERS = re.compile(r"\d{1,4}(-\d{1,4})?(,\d{1,4}(-\d{1,4})?)*")
_NO_LINE = ConfigLine(0, "")
# In sorted order, so many lines on each side of a new one may be other values of it.
_NEAR = 3


def one_value_each(units: Iterable[ConfigLine], config: ConfigSpec) -> Iterator[ConfigLine]:
    """`set x [ a b ]` is `set x a` and `set x b`."""
    for unit in units:
        if config.style == "set" and (found := _VALUES.fullmatch(unit.line.strip())):
            yield from (unit._replace(line=f"{found[1]} {value}") for value in WORD.findall(found[2]))
        else:
            yield unit


def _each_number(path: Path, config: ConfigSpec) -> list[Path]:
    """`vlan 1,10-12` is four sections."""
    found = re.fullmatch(config.ensure.ranges, path[0]) if config.ensure.ranges else None
    if not (found and _NUMBERS.fullmatch(found[1])):
        return [path]
    start, end = path[0][: found.start(1)], path[0][found.end(1) :]
    spans = [part.split("-") for part in found[1].split(",")]
    numbers = [number for span in spans for number in range(int(span[0]), int(span[-1]) + 1)]
    return [(f"{start}{number}{end}", *path[1:]) for number in numbers] or [path]


class ShownLines(Shown):
    """A negation is a line too: the negating word, and then the setting."""

    def __init__(self, sections: Sections, config: ConfigSpec) -> None:
        super().__init__(sections)
        self.config = config
        self.is_atomic = config.style == "set"
        self._model = Configuration(config, sections)
        self._negation = f"{config.negation} "
        self._found: dict[Item, Item | None] = {}
        self._paths: dict[Path, Path] = {(): ()}
        self._by_key: dict[Path, dict[str, str]] = {}
        self._empty: dict[Path, Section] = {}

    @classmethod
    def parse(cls, units: Iterable[ConfigLine], config: ConfigSpec) -> Self:
        model = Configuration.parse(one_value_each(units, config), config)
        sections: Sections = {path: section.lines for path, section in model.sections.items()}
        if not (config.ensure.ranges or config.ensure.automatic):
            return cls(sections, config)
        lines = [(Item(path, text), printed) for path in sections for text, printed in sections[path].items()]
        sections = {}
        for item, printed in lines:
            if not any(matches(config.ensure.automatic, each) for each in item.inside):
                for *path, text in _each_number(item.inside, config):
                    sections.setdefault(tuple(path), {})[text] = printed if text == item.text else text
        return cls(sections, config)

    def declared(self, units: Iterable[ConfigLine]) -> list[Edit]:
        """An author's lines, each in the section and the form in which it would be shown."""
        edits = []
        for statement in statements_of(list(one_value_each(units, self.config)), self._model):
            if statement.text:
                text = self._negation + statement.text if statement.negated else statement.text
                typed = [unit for unit in statement.way_in if unit is not statement.unit]
                spelling = tuple(
                    "\n".join([unit.line.strip(), *unit.body]) for unit in (*typed, statement.unit)
                )
                written = (*statement.section, text)
                for each in _each_number(written, self.config):
                    own = spelling if each == written else (each[0], *spelling[1:])
                    edits.append(Edit(Item(each[:-1], each[-1]), own))
        return edits

    def lines_for(self, edits: Sequence[Edit]) -> list[str]:
        """A value that cannot be replaced in place is removed just before the new one is added."""
        first, gone = self.config.ensure.removed_first, {edit.item for edit in edits if edit.is_removal}
        spelled: list[Edit] = []
        for edit in edits:
            if edit.is_removal:
                spelled.append(edit)
                continue
            rivals = [each for each in self.displaced_by(edit.item) if each not in gone] if first else []
            spelled += self.removals([each for each in rivals if matches(first, each.text)], ())
            spelled.append(as_typed(edit, self.config))
        parents = {edit.item.path for edit in edits}
        return script(spelled, lambda item: item.inside in parents or self.is_section(item), self.config)

    def typed(self, edit: Edit) -> str:
        """Its own line among those."""
        return (edit if edit.is_removal else as_typed(edit, self.config)).spelling[-1]

    def normalised(self, words: str) -> str:
        return text_of(ConfigLine(0, words), self.config)

    def with_sections(self, sections: Sections) -> Self:
        return type(self)(sections, self.config)

    def printed(self, item: Item) -> str:
        """With the further lines of a block."""
        first = super().printed(item).partition("\n")[0]
        return "".join([first, *item.text.partition("\n")[1:]])

    def find(self, item: Item) -> Item | None:
        if item in self:
            return item
        if item not in self._found:
            path, text = self._form_of(item)
            line = self._section(path).find(text)
            self._found[item] = Item(path, line) if line else None
        return self._found[item]

    def guess(self, item: Item) -> Item | None:
        if (found := self.find(item)) or self._setting_in(item):
            return found
        path, text = self._form_of(item)
        section = self._section(path)
        if line := section.alike(text):
            return Item(path, line)
        if path and not section.rules.knows(text):  # It may be shown in a part, such as an address family.
            return next((Item(part.path, text) for part in self._parts(path) if text in part.lines), None)
        return None

    def holds(self, item: Item) -> bool:
        path, text = self._form_of(item)
        section = self._section(path)
        if self.displaced_by(item):
            return False
        if setting := self._setting_in(Item(path, text)):
            return bool(section.rival(setting)) or self._on_negation(path, setting) is Verdict.HOLDS
        if self._is_hidden(Item(path, text)):
            return True
        return section.rules.is_default(text) or section.inherits(text)

    def is_default(self, item: Item) -> bool:
        return self._section(item.path).rules.is_default(item.text)

    def is_unseen(self, item: Item) -> bool:
        return matches((*self.config.ensure.unseen, *self.config.ensure.automatic), item.text)

    def is_doubtful(self, item: Item) -> bool:
        path, text = self._form_of(item)
        if not (setting := self._setting_in(Item(path, text))):
            # FortiOS leaves out every setting that is at its default.
            is_setting = self.config.style == "edit" and text.startswith("set ")
            return is_setting and not self._section(path).rules.is_verbatim(text)
        # A switch that is on by default shows that it is off.
        rules = self._section(path).rules
        return not rules.is_default(setting) or rules.key_of(setting) is not None

    def is_permanent(self, item: Item) -> bool:
        rules = self._section(item.path).rules
        return rules.is_default(item.text) and rules.is_section(item.text)

    def is_section(self, item: Item) -> bool:
        return self.has_lines(item) or self._section(item.path).rules.is_section(item.text)

    def key_of(self, item: Item) -> str | None:
        return self._section(item.path).rules.key_of(item.text)

    def in_the_way_of(self, item: Item) -> list[Item]:
        """A section that is given another value, as a route map's `permit` for `deny`, keeps its lines."""
        if self._setting_in(item) or not self._key_by_rule(item.text):
            return []
        return [rival for rival in self.displaced_by(item) if self.has_lines(rival)]

    def displaced_by(self, item: Item) -> list[Item]:
        path, text = self._form_of(item)
        section = self._section(path)
        if setting := self._setting_in(Item(path, text)):
            abbreviated = section.alike(setting)
            return self.starting_with(path, setting) or ([Item(path, abbreviated)] if abbreviated else [])
        opposites = [self._negation + text, self._negation + (section.rules.key_of(text) or "")]
        rival = section.rival(text) or self._keyed(path).get(self._key_by_rule(text))
        lines = [rival, *(each for each in opposites if each in section.lines)]
        return [Item(path, line) for line in dict.fromkeys(lines) if line and line != text]

    def hidden_by(self, item: Item) -> list[Item]:
        if self.config.style != "set":
            path, text = self._form_of(item)
            return [Item(path, line) for line in self._section(path).heirs_of(text)]
        words = item.text.split(" ")
        nodes = (Item((), " ".join(words[:count])) for count in range(2, len(words)))
        return [node for node in nodes if node in self]

    def for_removals(self, kept: Iterable[Item], idle: Collection[Item]) -> Self:
        if self.config.style != "set":
            return self
        lines = {item.text: self.printed(item) for item in self if item not in idle}
        hidden = {item.text: item.text for item in kept if item not in self and self._is_hidden(item)}
        return self.with_sections({(): lines | hidden})

    def may_displace(self, item: Item) -> list[Item]:
        path, text = self._form_of(item)
        section = self._section(path)
        if section.rules.key_of(text) or self._key_by_rule(text):
            return []
        lines = section.sorted_lines
        at = bisect_left(lines, text)
        near = [line for line in lines[max(at - _NEAR, 0) : at + _NEAR] if _looks_like_rival(line, text)]
        if negated := section.starting_with(self._negation + text.partition(" ")[0]):
            near += [line for line in negated[: 2 * _NEAR] if text.startswith(line.partition(" ")[2] + " ")]
        return [Item(path, line) for line in near if not section.rules.key_of(line)]

    def taken_with(self, item: Item) -> list[Item]:
        taken = []
        for pattern, templates in self.config.ensure.takes.items():
            if found := re.fullmatch(pattern, item.text):
                for template in templates:
                    taken += self.starting_with(item.path, found.expand(template))
        taken += self._members.get(item, ())
        return [line for line in dict.fromkeys(taken) if line != item]

    def list_of(self, item: Item) -> str | None:
        if found := whole_match(self.config.ensure.appended, item.text):
            return found[1]
        found = whole_match(self._section(item.path).rules.ordered, item.text)
        return found.re.pattern if found else None

    def unnumbered(self, item: Item) -> Item:
        return Item(item.path, self.config.without_implied(item.text)) if self.config.implied else item

    def removals(self, going: Sequence[Item], refused: Collection[Edit]) -> list[Edit]:
        return list(Remover(going, refused, self, self.config, self.starting_with).edits())

    def starting_with(self, path: Path, words: str) -> list[Item]:
        """`no neighbor X` also reaches into each address family."""
        sections = [self._section(path), *self._parts(path)]
        return [Item(each.path, line) for each in sections for line in each.starting_with(words)]

    @cached_property
    def _members(self) -> dict[Item, list[Item]]:
        """By the line that makes a group, such as `neighbor G peer-group`, the lines of its members."""
        members: dict[Item, list[Item]] = {}
        for section in self._model.sections.values():
            for pattern in section.rules.membership:
                for found in filter(None, (re.fullmatch(pattern, line) for line in section.lines)):
                    start = found.string[: found.start(1)]
                    group = Item(section.path, f"{start}{found[2]} {found.string.split(' ')[-2]}")
                    members.setdefault(group, []).extend(self.starting_with(section.path, start + found[1]))
        return members

    @cached_property
    def _permanent_parts(self) -> dict[Path, list[Section]]:
        if self.config.style != "indented":
            return {}
        return {
            path: [self._section(each) for each in inner if self.is_permanent(Item(path, each[-1]))]
            for path, inner in self._model.subsections.items()
            if path
        }

    def _is_hidden(self, item: Item) -> bool:
        """`set system services ssh` is not shown while a line goes on from it, and not within quotes."""
        longer = self.starting_with(item.path, item.text) if self.config.style == "set" else []
        nodes = (accumulate(WORD.findall(self.printed(line)), "{} {}".format) for line in longer)
        return item.text in map(self.normalised, chain.from_iterable(nodes))

    def _key_by_rule(self, text: str) -> str:
        keys = self.config.ensure.keys
        found = whole_match(keys, text)
        return found.expand(keys[found.re.pattern]) if found else ""

    def _keyed(self, path: Path) -> dict[str, str]:
        if path not in self._by_key:
            keys = ((self._key_by_rule(line), line) for line in self.sections.get(path, ()))
            self._by_key[path] = {key: line for key, line in keys if key}
        return self._by_key[path]

    def _parts(self, path: Path) -> list[Section]:
        return self._permanent_parts.get(path, [])

    def _section(self, path: Path) -> Section:
        if section := self._model.sections.get(path) or self._empty.get(path):
            return section
        return self._empty.setdefault(path, self._model.section(path))

    def _setting_in(self, item: Item) -> str:
        """Empty unless it is a negation."""
        return item.text.removeprefix(self._negation) if item.text.startswith(self._negation) else ""

    def _on_negation(self, path: Path, setting: str) -> Verdict:
        section = self._section(path)
        alone = Configuration(self.config, {})
        alone.sections[path] = section
        return verdict_on(Statement(_NO_LINE, path, setting, negated=True), alone)

    def _form_of(self, item: Item) -> tuple[Path, str]:
        path = self._path_of(item.path)
        if not self._section(path).rules.forms:
            return path, item.text
        if setting := self._setting_in(item):
            path, setting = self._model.form_of(path, setting)
            return path, self._negation + setting
        return self._model.form_of(path, item.text)

    def _path_of(self, path: Path) -> Path:
        """A section that was new when its lines were read may be shown in another spelling."""
        if path not in self._paths:
            found = self.guess(Item(path[:-1], path[-1]))
            self._paths[path] = found.inside if found else (*self._path_of(path[:-1]), path[-1])
        return self._paths[path]


def _looks_like_rival(one: str, other: str) -> bool:
    """They start alike, and what differs is a value, and neither another keyword nor another address."""
    words, others = one.split(" "), other.split(" ")
    differing = [pair for pair in zip(words, others, strict=False) if pair[0] != pair[1]]
    if words[0] != others[0] or not differing:
        return words[0] == others[0] and one != other
    first = differing[0]
    if first != (words[-1], others[-1]) and any(mark in first[0] for mark in "./:"):
        return False
    return not all(map(is_keyword, first)) or (len(differing) == 1 and len(words) == len(others))
