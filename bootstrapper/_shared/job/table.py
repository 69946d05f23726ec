"""Reads the rows of a CSV file. A line that may or may not be a row is refused, or else reported."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.cells import ERROR_VALUE, check_cell, inputs_named, plain_name, read_number
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.yaml_loader import Keys

_SEPARATORS = ",;\t|:"
_TITLE_LINES = 20
_RULE = re.compile(r"[-=+:|_ ]*(---|===)[-=+:|_ ]*")
_REMARK = re.compile(r"#(\s|#|$)")
# "#4 rack", and not an address that has been commented out.
_NUMBERED = re.compile(r"#[0-9]+(?![0-9a-fA-F]*[.:])")
_SUMMARY = re.compile(
    r"""\(?(
        (grand\s|sub-?\s?)?(totals?|totale|totaal|sum|summe|gesamt|gesamtergebnis|count|average)
        ($ | \s?[:=(] | \s([0-9]|(of|for|number|count|rows|records|devices|hosts|ports)\b))
        | [0-9]+\s(rows?|records?|items?|entries|results?|devices?|hosts?)\b
        | page\s[0-9] | end\sof\s
    )""",
    re.IGNORECASE | re.VERBOSE,
)
_OR_COMMENT = "remove it, or start it with '# '"


@dataclass(frozen=True)
class _CsvLine:
    """A line that is not blank; or several, if a cell holds a line break."""

    line: int
    cells: list[str]
    # As it is in the file, with its quotes.
    text: str
    follows_blank: bool

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @cached_property
    def as_headings(self) -> list[str]:
        """The cells as headings are compared, without the empty ones at the end."""
        return "\n".join(map(plain_name, self.cells)).rstrip("\n").split("\n")

    @property
    def first_column(self) -> int:
        return self.cells.index(self.filled[0])

    @property
    def has_hash(self) -> bool:
        return self.cells[0].startswith("#")

    def mistake(self, reason: str) -> Mistake:
        return Mistake(reason, line=self.line)


def table_rows(text: str, job: Job, skipped: Callable[[int], None]) -> list[dict[str, Any]]:
    text = re.sub("\r+\n?", "\n", text).removesuffix("\x1a")
    if "\0" in text:
        raise Mistake("the file is not text; save it as CSV, in UTF-8")
    lines = [f"{line}\n" for line in text.split("\n")]
    names = {plain_name(name) for name in job.inputs}
    separator = _find_separator(lines, names)
    records = _read_records(lines, separator, strict=True)
    if not records:
        raise Mistake("the file is empty", line=1)
    for record in records:
        if record.cells[0].startswith("```"):  # The closing one would pass for a row.
            raise record.mistake("this line is a Markdown fence, which is no part of CSV; remove it")
    header = _find_header(records, names)
    if header is None:
        raise _no_headings(records, job, names)
    _check_title(records[: records.index(header)], header, names)
    table = _CsvTable(job, header, separator, names)
    body = []
    for record in records:
        if record.as_headings == header.as_headings:  # Sheets that were put together repeat the header.
            continue
        if record.line > header.line and not table.is_comment(record):
            body.append(record)
        elif table.has_shape_of_row(record):
            skipped(record.line)
    return table.rows(body)


def _read_records(lines: list[str], separator: str, *, strict: bool) -> list[_CsvLine]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    records = []
    start, follows_blank = 0, False
    try:
        for written in reader:
            cells = [_trimmed(cell) for cell in written]
            if any(cells) and not _RULE.fullmatch("".join(cells)):
                text = "".join(lines[start : reader.line_num]).strip()
                records.append(_CsvLine(start + 1, cells, text, follows_blank))
                follows_blank = False
            else:
                follows_blank = not any(cells)
            start = reader.line_num
    except csv.Error as error:
        if strict:
            raise Mistake(f"not valid CSV ({error}); look for a stray quote", line=start + 1) from None
    return records


def _trimmed(cell: str) -> str:
    return cell if "\n" in cell.strip() else cell.strip().strip("\ufeff\u200b")


def _count_named(cells: list[str], names: set[str]) -> int:
    return len(names.intersection(map(plain_name, cells)))


def _find_separator(lines: list[str], names: set[str]) -> str:
    def score(separator: str) -> tuple[bool, int]:
        header = _find_header(_read_records(lines[:200], separator, strict=False), names)
        if header is None:
            return False, 0
        return (not header.has_hash, _count_named(header.cells, names))

    return max(_SEPARATORS, key=score)


def _find_header(records: list[_CsvLine], names: set[str]) -> _CsvLine | None:
    """The first line that names the most inputs. A comment will do, if no other line names any."""
    ordinary = [record for record in records if not record.has_hash]
    for candidates in (ordinary[:_TITLE_LINES], records[:_TITLE_LINES]):
        best = max(candidates, key=lambda record: _count_named(record.cells, names), default=None)
        if best and _count_named(best.cells, names):
            return best
    return None


def _no_headings(records: list[_CsvLine], job: Job, names: set[str]) -> Mistake:
    for record in records[:_TITLE_LINES]:
        words = re.split(r"([^\w-]+)", record.text)
        if len(words) > 1 and _count_named(words[::2], names) * 2 > len(words[::2]):
            what = repr(words[1].strip()) if words[1].strip() else "spaces"
            advice = "use commas, semicolons, tabs, bars or colons"
            return record.mistake(f"the separator here is {what}; {advice}")
    first = next((record for record in records if not record.has_hash), records[0])
    separator = max(_SEPARATORS, key=first.text.count)
    reason = f"no line names the job's inputs as headings: {', '.join(job.inputs)}"
    if separator in first.text:
        reason += f"; add a line of them above this one, with its separator {separator!r}"
    return first.mistake(reason)


def _check_title(above: list[_CsvLine], header: _CsvLine, names: set[str]) -> None:
    """What stands above the headings is a title, unless it looks like a table or a row."""
    title = [record for record in above if not record.has_hash]
    for record, below in pairwise([*title, header]):
        first = record.filled[0]
        if first.endswith(":"):  # "Site:,Bern"
            continue
        named = _count_named(record.cells, names)
        starts_as_header = plain_name(first) == plain_name(header.filled[0])
        if named > 1 or (named and starts_as_header and below is not header):
            raise _changed_headings(header, record)
        touches_header = below is header and not header.follows_blank
        is_as_wide = len(record.filled) == len(header.filled) > 1
        is_prose = " " in first or ", " in record.text
        if touches_header and is_as_wide and not is_prose:
            reason = f"this line looks like a row, but stands above the headings on line {header.line}"
            raise record.mistake(f"{reason}; move it below them, or {_OR_COMMENT}")


def _changed_headings(later: _CsvLine, first: _CsvLine) -> Mistake:
    return later.mistake(f"these headings differ from those on line {first.line}; a file holds one table")


class _CsvTable:
    """Tells the rows below the header from comments, totals and notes, and reads them."""

    def __init__(self, job: Job, header: _CsvLine, separator: str, names: set[str]) -> None:
        self._job = job
        self._header = header
        self._names = names
        self._columns = inputs_named(header.cells, job, header.line)
        self._width = len(header.filled)
        # Where the comma is the decimal mark, spreadsheets separate cells by something else.
        self._has_commas = separator == "," and len(header.cells) > 1

    def has_shape_of_row(self, record: _CsvLine) -> bool:
        if self._width > 1:
            return len(record.filled) > 1 or bool(re.fullmatch(r"#\S+", record.cells[0]))
        return not _REMARK.match(record.cells[0])

    def is_comment(self, record: _CsvLine) -> bool:
        first = record.cells[0]
        if not record.has_hash or ERROR_VALUE.fullmatch(first):
            return False
        if record.text.startswith('"'):
            # A spreadsheet puts quotes around a comment too, if it has a comma.
            if _REMARK.match(first) and len(record.filled) > 1:
                raise record.mistake("this line may be a comment or a row; remove its quotes, or its '# '")
            return bool(_REMARK.match(first))
        if "\n" in record.text:
            raise record.mistake("a quote in this comment takes in the lines below it; remove the quote")
        if _NUMBERED.match(first) and (len(record.cells) > 1 or self._width == 1):
            reason = "this line may be a comment or a row; put a space after the '#', or the cell in quotes"
            raise record.mistake(reason)
        return True

    def rows(self, records: list[_CsvLine]) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        # Whether every row so far has had a single word in the first column, as names and addresses are.
        has_names = True
        for record in records:
            if self._is_heading(record):
                raise _changed_headings(record, self._header)
            first = record.filled[0]
            other = re.search("[,;|\t]", first)
            if other and len(record.cells) == 1 and self._width > 1:
                reason = f"this line has the separator {other[0]!r}, and the headings have another"
                raise record.mistake(reason)
            is_summary = _SUMMARY.match(first) or (first.endswith(":") and not first.endswith("::"))
            is_note = rows and has_names and self._is_note(record, is_last=record is records[-1])
            if is_summary or is_note:
                raise record.mistake(f"this line looks like a total or a note, and not a row; {_OR_COMMENT}")
            if " " in first or record.first_column != self._header.first_column:
                has_names = False
            rows.append(self._row(record, len(rows) + 1))
        return rows

    def _is_heading(self, record: _CsvLine) -> bool:
        first = plain_name(record.filled[0])
        headings = self._header.as_headings
        if first in self._names:
            return first == headings[self._header.first_column] or _count_named(record.cells, self._names) > 1
        # Some of its headings are new. A password may well be "password".
        named = [cell for cell in record.as_headings if cell in headings and cell not in ("", "password")]
        return len(named) * 2 >= self._width and not re.search("[0-9]", first)

    def _is_note(self, record: _CsvLine, *, is_last: bool) -> bool:
        """Whether a line is prose, given that each row above it begins with a single word."""
        first = record.filled[0]
        words = len(first.split())
        stands_apart = record.follows_blank or len(record.cells) < self._width
        if len(record.filled) > 1:
            return words > 2 and stands_apart
        if words > 1:
            return words > 2 or stands_apart
        if not is_last or self._width == 1:
            return False
        return record.first_column != self._header.first_column or (record.follows_blank and first.isalpha())

    def _row(self, record: _CsvLine, number: int) -> Keys:
        names = dict(enumerate(self._columns))
        columns = [column for column, cell in enumerate(record.cells) if cell]
        for column in columns:
            if not names.get(column):
                hint = "a value with the separator in it needs quotes"
                raise record.mistake(f"cell {column + 1} stands under no heading; {hint}")
        row = Keys()
        row.line = record.line
        for column in columns:
            try:
                row[names[column]] = self._value(record, column)
            except Mistake as mistake:
                raise record.mistake(f"row {number}: input '{names[column]}': {mistake.reason}") from None
        return row

    def _value(self, record: _CsvLine, column: int) -> Any:
        cell = record.cells[column]
        declared = self._job.inputs[self._columns[column]]
        if not declared.secret:
            check_cell(cell)
        if declared.type != "number":
            return cell
        with_next = ",".join(record.cells[column : column + 2])
        is_too_long = self._has_commas and len(record.cells) > len(self._columns)
        if is_too_long and re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", with_next):
            raise Mistake(f"{with_next} may be one number or two cells, and the line has a cell too many")
        number = read_number(cell, point_is_decimal=self._has_commas)
        # A row's name is kept from run to run, so a cell that gives it is not tidied.
        names_row = declared.identity or column == self._header.first_column
        return int(number) if number == int(number) and not names_row else number
