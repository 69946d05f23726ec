"""Divides configuration into what is sent at once: a line, or a block such as a banner."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bootstrapper._shared.errors import Mistake


class ConfigLine(NamedTuple):
    number: int
    line: str
    # The further lines of a block, between which the appliance shows no prompt.
    body: tuple[str, ...] = ()

    @property
    def indent(self) -> int:
        return len(self.line) - len(self.line.lstrip())


def units_of(lines: list[str], blocks: Mapping[str, str]) -> Iterator[ConfigLine]:
    index = 0
    while index < len(lines):
        end = end_of_block(lines[index].strip(), blocks)
        last = _last_line(lines, index, end) if end else index
        yield ConfigLine(index + 1, lines[index], tuple(lines[index + 1 : last + 1]))
        index = last + 1


def end_of_block(line: str, blocks: Mapping[str, str]) -> re.Pattern[str] | None:
    """The pattern for the last line of the block that `line` opens, and does not itself end.

    `blocks` maps a pattern for a first line to one for the last, in which <1> is the first's group.
    """
    for start, written in blocks.items():
        if found := re.search(start, line):
            delimiter = found[1] if found.re.groups else None
            end = re.compile(written.replace("<1>", re.escape(delimiter or "")))
            rest = line[found.end() :]
            return None if rest and end.search(rest) else end
    return None


def _last_line(lines: list[str], first: int, end: re.Pattern[str]) -> int:
    for index in range(first + 1, len(lines)):
        if end.search(lines[index].strip()):
            return index
    raise Mistake(f"line {first + 1} opens a block that no line ends (`{end.pattern}`)")
