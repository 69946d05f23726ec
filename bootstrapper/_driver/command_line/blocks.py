"""Divides configuration into what is sent at once: a line, or a block such as a banner."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bootstrapper._errors import Mistake


class Unit(NamedTuple):
    number: int
    line: str
    # The further lines of a block, between which the appliance shows no prompt.
    body: tuple[str, ...] = ()


def units_of(lines: list[str], blocks: Mapping[str, str]) -> Iterator[Unit]:
    """`blocks` maps a pattern for a first line to one for the last, in which <1> is the first's group."""
    starts = [(re.compile(start), end) for start, end in blocks.items()]
    index = 0
    while index < len(lines):
        line, last = lines[index], index
        for start, written in starts:
            if found := start.search(line.strip()):
                end = re.compile(written.replace("<1>", re.escape(found[1] or "") if start.groups else ""))
                if not ((rest := line.strip()[found.end() :]) and end.search(rest)):
                    last = _end_of(lines, index, end)
                break
        yield Unit(index + 1, line, tuple(lines[index + 1 : last + 1]))
        index = last + 1


def _end_of(lines: list[str], first: int, end: re.Pattern[str]) -> int:
    for index in range(first + 1, len(lines)):
        if end.search(lines[index].strip()):
            return index
    raise Mistake(f"line {first + 1} opens a block that no line ends (`{end.pattern}`)")
