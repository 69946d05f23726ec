"""Finds, for each line of a step, the section that it lands in and the form in which it is shown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bootstrapper._shared.drivers.command_line.blocks import ConfigLine
from bootstrapper._shared.drivers.configuration.rules import Path
from bootstrapper._shared.drivers.configuration.shown import Configuration, is_closer, is_comment, text_of


@dataclass(frozen=True)
class Statement:
    unit: ConfigLine
    section: Path
    # The setting, without its negation. It is empty for a line that only leaves `section`.
    text: str
    negated: bool = False
    # The step's lines that lead to where the session stands after this one.
    way_in: tuple[ConfigLine, ...] = ()


@dataclass
class _OpenSection:
    """A section that the step has entered."""

    unit: ConfigLine
    path: Path
    has_indented_lines: bool = False


def statements_of(units: Sequence[ConfigLine], shown: Configuration) -> list[Statement]:
    lines = [(unit, text_of(unit, shown.syntax)) for unit in units]
    lines = [(unit, text) for unit, text in lines if not is_comment(text)]
    if shown.syntax.style == "set":
        return list(_set_statements(lines, shown.syntax.negation))
    tracker = _SectionTracker(shown)
    following = [*(unit for unit, _ in lines[1:]), None]
    return [
        tracker.statement_of(unit, text, after) for (unit, text), after in zip(lines, following, strict=False)
    ]


def _set_statements(lines: list[tuple[ConfigLine, str]], negation: str) -> Iterator[Statement]:
    """There are no sections. `edit` gives words that the lines after it leave out."""
    edited: list[str] = []
    for unit, text in lines:
        verb, _, rest = text.partition(" ")
        if verb in ("set", negation):
            yield Statement(unit, (), " ".join(["set", *edited, rest]), negated=verb == negation)
            continue
        if verb == "edit":
            edited.append(rest)
        elif text == "top":
            edited.clear()
        elif is_closer(text):
            del edited[-1:]
        only_moves = verb == "edit" or is_closer(text)
        yield Statement(unit, (), "" if only_moves else text)


class _SectionTracker:
    """A command line ignores indentation: it tries a line in the present section, and then further out.

    We do not know all its commands, so a line is never sought further out than its indentation allows.
    """

    def __init__(self, shown: Configuration) -> None:
        self._shown = shown
        self._syntax = shown.syntax
        self._open: list[_OpenSection] = []

    def statement_of(self, unit: ConfigLine, text: str, following: ConfigLine | None) -> Statement:
        if is_closer(text):
            return self._close(unit, text)
        verb, _, rest = text.partition(" ")
        negated = verb == self._syntax.negation and bool(rest)
        if negated:
            text = f"set {rest}" if self._syntax.style == "edit" else rest
        depth, is_sibling = self._depth_of(unit, text, negated)
        del self._open[depth:]
        if self._open and unit.indent > self._open[-1].unit.indent:
            self._open[-1].has_indented_lines = True
        path, text = self._shown.form_of(self._path(depth), text)
        if not negated:
            self._enter(unit, path, text, following, is_sibling)
        return Statement(unit, path, text, negated, self._way_in())

    def _path(self, depth: int) -> Path:
        return self._open[depth - 1].path if depth else ()

    def _way_in(self) -> tuple[ConfigLine, ...]:
        return tuple(section.unit for section in self._open)

    def _close(self, unit: ConfigLine, text: str) -> Statement:
        kept = max(len(self._open) - 1, 0)
        if text == "end" and self._syntax.style == "edit":
            tables = [depth for depth, each in enumerate(self._open) if each.path[-1].startswith("config ")]
            kept = max(tables, default=0)
        elif text in ("end", "top"):
            kept = 0
        closed = self._path(min(kept + 1, len(self._open)))
        del self._open[kept:]
        return Statement(unit, closed, "", way_in=self._way_in())

    def _depth_of(self, unit: ConfigLine, text: str, negated: bool) -> tuple[int, bool]:
        """How many of the open sections the line is in, and whether it looks like the one that it ends."""
        deepest = len(self._open)
        if self._syntax.style == "edit":  # Only `next` and `end` leave a section.
            return deepest, False
        least = sum(1 for section in self._open if section.unit.indent < unit.indent)
        if least == deepest:
            return deepest, False
        for depth in range(deepest, least - 1, -1):
            if self._belongs(self._path(depth), text, negated):
                return depth, False
        for depth in range(least, deepest):
            section = self._open[depth]
            is_sibling = not negated and section.path[-1].split(" ")[0] == text.split(" ")[0]
            if section.has_indented_lines or is_sibling:
                return depth, is_sibling and not section.has_indented_lines
        return deepest, False

    def _belongs(self, path: Path, text: str, negated: bool) -> bool:
        section = self._shown.section(path)
        opposite = f"{self._syntax.negation} {text}"
        if section.find(text) or opposite in section.lines or section.rules.knows(text):
            return True
        if negated and (section.rules.knows(opposite) or section.starting_with(text)):
            return True
        return section.alike(text) is not None

    def _enter(
        self, unit: ConfigLine, path: Path, text: str, following: ConfigLine | None, is_sibling: bool
    ) -> None:
        section = self._shown.section(path)
        name = section.find(text) or section.alike(text) or text
        is_known = (*path, name) in self._shown.sections or section.rules.is_section(name)
        looks_like_section = is_sibling or (following is not None and following.indent > unit.indent)
        if is_known or (looks_like_section and not section.rules.knows(name)):
            self._open.append(_OpenSection(unit, (*path, name)))
