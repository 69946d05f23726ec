"""Spells edits for a command line: the command that removes a line, and the way from section to section."""

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache

from bootstrapper._shared.drivers.command_line.blocks import ConfigLine
from bootstrapper._shared.drivers.command_line.config_spec import ConfigSpec
from bootstrapper._shared.drivers.configuration.rules import Path, matches
from bootstrapper._shared.drivers.configuration.shown import text_of
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.ensure.shown import Edit, Item, Shown

WORD = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|\S+""")

StartingWith = Callable[[Path, str], list[Item]]


def is_keyword(word: str) -> bool:
    return bool(re.fullmatch("[a-z][a-z-]*", word))


class Remover:
    """A command with fewer words than the line is used only where it can reach no line that stays."""

    def __init__(
        self,
        going: Sequence[Item],
        refused: Collection[Edit],
        shown: Shown,
        config: ConfigSpec,
        starting_with: StartingWith,
    ) -> None:
        self._going = dict.fromkeys(going)
        self._refused, self._shown, self._config = refused, shown, config
        self._starting_with = starting_with
        self._is_safe = cache(self._reaches_only_going)
        # `delete interfaces x unit` is as incomplete for the next interface as for this one.
        self._incomplete = {_last_word(edit) for edit in refused if edit.is_removal}

    def edits(self) -> Iterator[Edit]:
        for item in self._going:
            way_in = tuple(map(self._shown.printed, item.parents()))
            ways = (Edit(item, (*way_in, command), is_removal=True) for command in self._commands(item))
            if edit := next((each for each in ways if each not in self._refused), None):
                yield edit

    def _commands(self, item: Item) -> Iterator[str]:
        config = self._config
        line = self._shown.printed(item).partition("\n")[0]
        words = WORD.findall(line)
        for pattern, template in config.ensure.removals.items():
            if found := re.fullmatch(pattern, line):
                yield found.expand(template)
        if config.style == "indented":
            yield from self._negations(item, line)
        elif words[0] == "set" and config.style == "set":
            yield from self._deletions(item, words)
        elif words[0] in ("set", "edit"):
            yield f"{config.negation if words[0] == 'set' else 'delete'} {words[1]}"

    def _deletions(self, item: Item, words: list[str]) -> Iterator[str]:
        """The highest node first, since a commit refuses an entry that has lost only its values."""
        for count in range(2, len(words)):
            node = " ".join(words[:count])
            if words[count - 1] in self._incomplete or matches(self._config.ensure.never_deleted, node):
                continue
            if self._is_safe(item.path, node):
                yield " ".join([self._config.negation, *words[1:count]])
        yield " ".join([self._config.negation, *words[1:]])

    def _negations(self, item: Item, line: str) -> Iterator[str]:
        """The whole line first, and then without its values, which some commands do not take."""
        negation, words = self._config.negation, line.split()
        if words[0] == negation:
            yield " ".join(words[1:])
            return
        yield f"{negation} {line}"
        if key := self._shown.key_of(item):
            yield f"{negation} {key}"
        while len(words) > 1 and not is_keyword(words[-1]) and not self._shown.has_lines(item):
            words = words[:-1]
            if self._is_safe(item.path, " ".join(words)):
                yield " ".join([negation, *words])

    def _reaches_only_going(self, path: Path, words: str) -> bool:
        reached = self._starting_with(path, text_of(ConfigLine(0, words), self._config))
        return all(item in self._going for item in reached)


def _last_word(edit: Edit) -> str:
    return edit.spelling[-1].rpartition(" ")[2]


def as_typed(edit: Edit, config: ConfigSpec) -> Edit:
    *way_in, line = edit.spelling
    for pattern, template in config.ensure.typed.items():
        if found := re.fullmatch(pattern, line):
            if not template:
                raise Failure(Kind.REJECTED, f"`{line}` cannot be sent, since that is only how it is shown")
            return edit._replace(spelling=(*way_in, found.expand(template)))
    return edit


def script(edits: Sequence[Edit], is_section: Callable[[Item], bool], config: ConfigSpec) -> list[str]:
    """The lines to send. Each section is left by name, so that no line can land in the one before."""
    lines: list[str] = []
    opened: list[str] = []
    sent: set[Path] = set()

    def leave(depth: int) -> None:
        while len(opened) > depth:
            header = opened.pop()
            if config.style == "indented":
                lines.append(" " * (len(opened) + 1) + "exit")
            else:
                lines.append(" " * len(opened) + ("next" if header.startswith("edit ") else "end"))

    for edit in edits:
        if edit.spelling in sent:  # One `delete` may stand for many lines.
            continue
        sent.add(edit.spelling)
        *way_in, line = edit.spelling
        shared = 0
        while shared < min(len(opened), len(way_in)) and opened[shared] == way_in[shared]:
            shared += 1
        leave(shared)
        for header in way_in[shared:]:
            lines.append(" " * len(opened) + header)
            opened.append(header)
        lines.append(" " * len(opened) + line)
        if not edit.is_removal and is_section(edit.item):
            opened.append(line)
    leave(0)
    return lines
