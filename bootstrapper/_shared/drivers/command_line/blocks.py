"""Divides configuration into what is sent at once: a line, or a block such as a banner."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from bootstrapper._shared.drivers.quoting import as_written, has_odd_quotes
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.rendering.render import Piece


class ConfigLine(NamedTuple):
    number: int
    line: str
    # The further lines of a block, between which the appliance shows no prompt.
    body: tuple[str, ...] = ()

    @property
    def indent(self) -> int:
        return len(self.line) - len(self.line.lstrip())


def config_lines(lines: list[str], blocks: Mapping[str, str]) -> Iterator[ConfigLine]:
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


class Quoted(str):
    """Rendered text that knows its values, since a block may go on in the next member of a list."""

    made_of: list[Piece]


def check_values(members: Sequence[str], blocks: Mapping[str, str], *, quotes_span_lines: bool) -> None:
    """Refuse a value that would leave its command or block. Only one alone on its line is commands."""
    if not any(isinstance(member, Quoted) for member in members):
        return
    end: re.Pattern[str] | None = None
    # `is_alone`: the command in hand is a value. `is_own_block`: the value in hand has opened the block.
    is_quoted = is_alone = is_own_block = is_split = False
    for number, (line, is_cut_by_value) in enumerate(_lines(members), 1):
        text = as_written(line).strip()
        if is_split and text:
            advice = "give it on one line, or write it alone on its line if it is meant as commands"
            raise Mistake(f"a line break in a value would make line {number} a command; {advice}")
        if not (end or is_quoted or is_split):
            is_alone = [piece.is_value for piece in line if piece.text.strip()] == [True]
        if not (is_alone or is_own_block) and _ends_block(line, end, blocks):
            advice = "take the block's delimiter out of the value, or choose another"
            raise Mistake(f"a value in line {number} would end the block that it stands in; {advice}")
        if not end:
            end = end_of_block(text, blocks)
            is_own_block = bool(end) and not end_of_block(as_written(line[:-1]).strip(), blocks)
        elif end.search(text):
            end = None
        is_own_block = is_own_block and is_cut_by_value
        is_quoted = quotes_span_lines and not end and _leaves_quote_open(line, is_quoted)
        is_split = is_cut_by_value and not (end or is_quoted or is_alone)


def _lines(members: Sequence[str]) -> Iterator[tuple[list[Piece], bool]]:
    """Each line's pieces, and whether its line break is a value's."""
    for member in members:
        line: list[Piece] = []
        pieces = member.made_of if isinstance(member, Quoted) else [Piece(member)]
        for piece in pieces:
            *whole, rest = piece.text.split("\n")
            for text in whole:
                yield [*line, piece._replace(text=text)], piece.is_value
                line = []
            line.append(piece._replace(text=rest))
        if not member.endswith("\n"):
            yield line, False


def _ends_block(line: list[Piece], end: re.Pattern[str] | None, blocks: Mapping[str, str]) -> bool:
    """The block is open since an earlier line, or since the text before the value."""
    before = ""
    for piece in line:
        if piece.is_value and end and piece.text and end.search((before + piece.text).strip()):
            return True
        opened = piece.is_value and not end and end_of_block(before.strip(), blocks)
        if opened and opened.search(piece.text.strip()):
            return True
        before += piece.text
    return False


def _leaves_quote_open(line: list[Piece], is_quoted: bool) -> bool:
    for piece in line:
        if not (piece.is_value and is_quoted):
            is_quoted ^= has_odd_quotes(piece.text)
    return is_quoted
