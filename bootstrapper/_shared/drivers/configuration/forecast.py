"""The net effect of statements on a configuration: what a later one undoes does not count."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bootstrapper._shared.drivers.configuration.rules import Path, Syntax, matches
from bootstrapper._shared.drivers.configuration.shown import Configuration
from bootstrapper._shared.drivers.configuration.statements import Statement
from bootstrapper._shared.drivers.configuration.verdict import Verdict, removed_by, verdict_on


@dataclass(frozen=True)
class Change:
    statement: Statement
    section: Path
    text: str
    is_removal: bool = False


class Forecast:
    def __init__(self, shown: Configuration, statements: Sequence[Statement]) -> None:
        self._shown = shown
        self.changes: list[Change] = []
        # The statements that may or may not change something.
        self.unsure: list[Statement] = []
        # The shown lines that a negation takes away, until a later statement turns out to bring them back.
        self._removed: dict[tuple[Path, str], Statement] = {}
        self._returned: defaultdict[Path, list[Statement]] = defaultdict(list)
        for statement in statements:
            if statement.negated:
                self._remove(statement)
        self._add(standing(statements, shown))
        for (path, line), statement in self._removed.items():
            if not path or (path[:-1], path[-1]) not in self._removed:
                self.changes.append(Change(statement, path, line, is_removal=True))
        self.changes.sort(key=lambda change: change.statement.unit.number)
        self._check_order()

    def diff(self) -> list[str]:
        """Lines to be added (+) and removed (-), under the sections that they are in."""
        lines: list[str] = []
        named: Path = ()
        for change in self.changes:
            for depth, header in enumerate(change.section):
                if named[: depth + 1] != change.section[: depth + 1]:
                    lines.append(f"  {' ' * depth}{header}")
            indent = " " * len(change.section)
            if change.is_removal:
                lines.append(f"- {indent}{self._shown.section(change.section).lines[change.text]}")
            else:
                unit = change.statement.unit
                lines += [f"+ {indent}{line}" for line in (unit.line.strip(), *unit.body)]
            named = (*change.section, change.text)
        return lines

    def outcome(self) -> Configuration:
        """The configuration once the sure changes are made."""
        syntax = self._shown.syntax
        sections = defaultdict(dict, {path: dict(each.lines) for path, each in self._shown.sections.items()})
        for change in self.changes:
            lines = sections[change.section]
            if change.is_removal:
                del lines[change.text]
                for section in self._shown.within((*change.section, change.text)):
                    sections[section.path] = {}
                continue
            for depth, header in enumerate(change.section):
                sections[change.section[:depth]].setdefault(header, header)
            negation = f"{syntax.negation} {change.text}"
            lines.pop(negation, None)
            lines.pop(self._shown.section(change.section).rival(change.text) or "", None)
            text = negation if change.statement.negated else change.text
            lines[text] = change.statement.unit.line.strip()
        return Configuration(syntax, sections)

    def _remove(self, statement: Statement) -> None:
        for section, line in removed_by(statement, self._shown):
            self._removed[section.path, line] = statement
            for inner in self._shown.within((*section.path, line)):
                self._removed |= {(inner.path, each): statement for each in inner.lines}

    def _add(self, statements: list[Statement]) -> None:
        new_sections: set[Path] = set()
        for statement in statements:
            if statement.negated and removed_by(statement, self._shown):
                continue
            verdict = verdict_on(statement, self._shown)
            if self._removed and not statement.negated and not self._bring_back(statement):
                verdict = Verdict.UNKNOWN
            if verdict is Verdict.HOLDS:
                continue
            if verdict is Verdict.MISSING or statement.section in new_sections:
                self.changes.append(Change(statement, statement.section, statement.text))
                new_sections.add((*statement.section, statement.text))
            else:
                self.unsure.append(statement)

    def _bring_back(self, statement: Statement) -> bool:
        """False if the line may come back otherwise than it was, such as under another number."""
        path, text = statement.section, statement.text
        for depth, header in enumerate(path):
            self._removed.pop((path[:depth], header), None)
        section = self._shown.section(path)
        line = section.find(text) or section.alike(text)
        if line is None or self._removed.pop((path, line), None) is None:
            return True
        if matches(section.rules.ordered, line):
            self._returned[path].append(statement)
        return line == text

    def _check_order(self) -> None:
        """Entries that are removed and added again go to the end of their list."""
        for path, returned in self._returned.items():
            section = self._shown.section(path)
            entries = [line for line in section.lines if matches(section.rules.ordered, line)]
            if [statement.text for statement in returned] != entries[-len(returned) :]:
                self.unsure.append(returned[0])


def standing(statements: Sequence[Statement], shown: Configuration) -> list[Statement]:
    """The statements that no later one replaces or negates, in their order."""
    negations: set[tuple[Path, str]] = set()
    kept: dict[tuple[Path, str], Statement] = {}
    for statement in reversed(statements):
        path, text = statement.section, statement.text
        if not text or (negations and not negations.isdisjoint(_negations_of(statement, shown.syntax))):
            continue
        setting = (path, shown.section(path).rules.key_of(text) or text)
        later = kept.get(setting, statement)
        # A section that is entered twice is made the first time.
        if (later.text, later.negated) == (text, statement.negated):
            kept[setting] = statement
        if statement.negated:
            negations.add((path, text))
    return sorted(kept.values(), key=lambda statement: statement.unit.number)


def _negations_of(statement: Statement, syntax: Syntax) -> Iterator[tuple[Path, str]]:
    """Each negation that would take the statement away: of its first words, or of a section around it."""
    path = statement.section
    lines = [*enumerate(path), (len(path), statement.text)]
    lines.append((len(path), syntax.without_implied(statement.text)))
    if len(path) > 1 and syntax.style == "indented":
        lines.append((len(path) - 1, statement.text))
    for depth, line in lines:
        words = line.split(" ")
        for count in range(1, len(words) + 1):
            yield path[:depth], " ".join(words[:count])
