"""Reads the rows of a CSV file or a sheet. A line that may or may not be a row is refused, or reported."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job import netbox
from bootstrapper._shared.job.cells import ERROR_VALUE, TypedCell, check_cell, read_number
from bootstrapper._shared.job.given_row import GivenRow
from bootstrapper._shared.job.headings import Extras, Headings, plain_name
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.unquoted import PlainText

TITLE_LINES = 20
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
class TableLine:
    """A line that is not blank; or several, if a cell holds a line break."""

    line: int
    cells: list[str]
    # As it is in the file, with its quotes.
    text: str
    follows_blank: bool
    has_separators: ClassVar[bool] = True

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

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""

    def mistake(self, reason: str) -> Mistake:
        return Mistake(reason, line=self.line)

    def unheaded(self, column: int) -> Mistake:
        hint = "a value with the separator in it needs quotes"
        return self.mistake(f"cell {column + 1} stands under no heading; {hint}")

    def new_row(self) -> GivenRow:
        return GivenRow({}, line=self.line)

    def cell_mistake(self, reason: str, row: int, column: int) -> Mistake:
        return self.mistake(f"row {row}: {reason}")


def known_headings(job: Job) -> set[str]:
    names = {plain_name(name) for name in job.inputs}
    if netbox.ADDRESS in job.inputs:
        names.update(netbox.ADDRESS_HEADINGS)
    return names


def has_content(cells: list[str]) -> bool:
    return any(cells) and not _RULE.fullmatch("".join(cells))


def trimmed(cell: str) -> str:
    return cell if "\n" in cell.strip() else cell.strip().strip("\ufeff\u200b")


def count_named(cells: list[str], names: set[str]) -> int:
    return len(names.intersection(map(plain_name, cells)))


def find_header(records: list[TableLine], names: set[str]) -> TableLine | None:
    """The first line that names the most inputs. A comment will do, if no other line names any."""
    ordinary = [record for record in records if not record.has_hash]
    for candidates in (ordinary[:TITLE_LINES], records[:TITLE_LINES]):
        best = max(candidates, key=lambda record: count_named(record.cells, names), default=None)
        if best and count_named(best.cells, names):
            return best
    return None


def _check_title(above: list[TableLine], header: TableLine, names: set[str]) -> None:
    """What stands above the headings is a title, unless it looks like a table or a row."""
    title = [record for record in above if not record.has_hash]
    for record, below in pairwise([*title, header]):
        first = record.filled[0]
        if first.endswith(":"):  # "Site:,Bern"
            continue
        named = count_named(record.cells, names)
        starts_as_header = plain_name(first) == plain_name(header.filled[0])
        if named > 1 or (named and starts_as_header and below is not header):
            raise _changed_headings(header, record)
        touches_header = below is header and not header.follows_blank
        is_as_wide = len(record.filled) == len(header.filled) > 1
        is_prose = " " in first or ", " in record.text
        if touches_header and is_as_wide and not is_prose:
            reason = f"this line looks like a row, but stands above the headings on line {header.line}"
            raise record.mistake(f"{reason}; move it below them, or {_OR_COMMENT}")


def _changed_headings(later: TableLine, first: TableLine) -> Mistake:
    return later.mistake(f"these headings differ from those on line {first.line}; a file holds one table")


class TableReader:
    """Tells the rows below the header from comments, totals and notes, and reads them."""

    def __init__(self, job: Job, header: TableLine, extras: Extras, *, has_commas: bool) -> None:
        self._job = job
        self._header = header
        self._extras = extras
        self._names = known_headings(job)
        self._width = len(header.filled)
        # Where the comma is the decimal mark, spreadsheets separate cells by something else.
        self._has_commas = has_commas and len(header.cells) > 1
        self._address_columns = netbox.address_columns(header.as_headings)
        self._placeholders = netbox.placeholders(header.as_headings)
        # For each input, the columns that may give it; the first that is filled does.
        self._columns: dict[str, list[int]] = {}
        # The inputs that take an address without its prefix length.
        self._hosts: set[str] = set()

    def rows(self, records: list[TableLine], skipped: Callable[[int], None]) -> list[GivenRow]:
        header = self._header
        _check_title(records[: records.index(header)], header, self._names)
        self._find_columns()
        body = []
        for record in records:
            if record.as_headings == header.as_headings:  # Sheets that were put together repeat the header.
                continue
            if record.line > header.line and not self._is_comment(record):
                body.append(record)
            elif self._has_shape_of_row(record):
                skipped(record.line)
        return self._read_body(body)

    def _find_columns(self) -> None:
        job, cells = self._job, self._header.cells
        headings = Headings(job, self._extras)
        stand_ins = []
        if netbox.ADDRESS in job.inputs and netbox.ADDRESS not in map(headings.input_of, cells):
            stand_ins = self._address_columns
        others = [
            "" if column in stand_ins and not headings.input_of(cell) else cell
            for column, cell in enumerate(cells)
        ]
        try:
            names = headings.inputs_of(others, None)
        except Mistake as mistake:
            raise self._header.mistake(mistake.reason) from None
        for column, name in enumerate(names):
            if name:
                self._columns[name] = [column]
            if name and column in self._address_columns and netbox.is_host(job, name):
                self._hosts.add(name)
            if column in stand_ins:
                self._columns[netbox.ADDRESS] = stand_ins
                self._hosts.add(netbox.ADDRESS)

    def _has_shape_of_row(self, record: TableLine) -> bool:
        if self._width > 1:
            return len(record.filled) > 1 or bool(re.fullmatch(r"#\S+", record.cells[0]))
        return not _REMARK.match(record.cells[0])

    def _is_comment(self, record: TableLine) -> bool:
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

    def _read_body(self, records: list[TableLine]) -> list[GivenRow]:
        rows: list[GivenRow] = []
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
            if (is_summary or is_note) and not self._is_whole_after_extra(record):
                raise record.mistake(f"this line looks like a total or a note, and not a row; {_OR_COMMENT}")
            if " " in first or record.first_column != self._header.first_column:
                has_names = False
            rows.append(self._row(record, len(rows) + 1))
        return rows

    def _is_whole_after_extra(self, record: TableLine) -> bool:
        """Whether a line starts in an ignored column, where any words may stand, and gives every input."""
        used = [columns[0] for columns in self._columns.values()]
        if len(used) < 2 or record.first_column in used:
            return False
        return all(record.cell(column) for column in used)

    def _is_heading(self, record: TableLine) -> bool:
        first = plain_name(record.filled[0])
        headings = self._header.as_headings
        if first in self._names:
            return first == headings[self._header.first_column] or count_named(record.cells, self._names) > 1
        # Some of its headings are new. A password may well be "password".
        named = [cell for cell in record.as_headings if cell in headings and cell not in ("", "password")]
        return len(named) * 2 >= self._width and not re.search("[0-9]", first)

    def _is_note(self, record: TableLine, *, is_last: bool) -> bool:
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

    def _row(self, record: TableLine, number: int) -> GivenRow:
        self._check_headed(record)
        row = record.new_row()
        for name, columns in self._columns.items():
            column = next((each for each in columns if self._is_given(record.cell(each))), None)
            if column is None:
                continue
            try:
                row[name] = self._value(record, column, name)
            except Mistake as mistake:
                row[name] = str(record.cells[column])
                fault = record.cell_mistake(f"input '{name}': {mistake.reason}", number, column)
                row.fault = row.fault or fault
        return row

    def _check_headed(self, record: TableLine) -> None:
        if self._extras.are_ignored and not record.has_separators:
            return
        # A stray separator may have pushed a cell to the right of all headings.
        start = len(self._header.as_headings) if self._extras.are_ignored else 0
        for column in range(start, len(record.cells)):
            if record.cells[column] and not self._header.cell(column):
                raise record.unheaded(column)

    def _is_given(self, cell: str) -> bool:
        return isinstance(cell, TypedCell) or (cell != "" and cell not in self._placeholders)

    def _value(self, record: TableLine, column: int, name: str) -> Any:
        cell = record.cells[column]
        declared = self._job.inputs[name]
        if isinstance(cell, TypedCell) and cell.fault:
            raise Mistake(cell.fault)
        if not declared.secret:
            check_cell(cell)
        if declared.type == "number":
            number = self._number(record, column)
            # A row's name is kept from run to run, so a cell that gives it is not tidied.
            names_row = declared.identity or column == self._header.first_column
            return int(number) if number == int(number) and not names_row else number
        if isinstance(cell, TypedCell) and cell.fault_as_text:
            raise Mistake(cell.fault_as_text)
        if name in self._hosts:
            cell = netbox.without_prefix_length(cell)
        return PlainText(cell)

    def _number(self, record: TableLine, column: int) -> int | float:
        cell = record.cells[column]
        with_next = ",".join(record.cells[column : column + 2])
        is_too_long = self._has_commas and len(record.cells) > len(self._header.cells)
        if is_too_long and re.fullmatch(r"[1-9][0-9]{0,2},[0-9]{3}", with_next):
            raise Mistake(f"{with_next} may be one number or two cells, and the line has a cell too many")
        is_typed = isinstance(cell, TypedCell) and cell.is_number
        return read_number(cell, point_is_decimal=self._has_commas or is_typed)
