"""Turns a workbook's sheet into a table's lines, with each cell as text."""

import io
import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

from openpyxl.cell.read_only import ReadOnlyCell
from openpyxl.utils import get_column_letter

# The public reader streams no merged cells or hidden rows, and cannot tell an empty formula from a new one.
from openpyxl.worksheet._reader import FORMULA_TAG, WorkSheetParser

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job import table
from bootstrapper._shared.job.cells import TypedCell
from bootstrapper._shared.job.given_row import GivenRow
from bootstrapper._shared.job.table import TableLine

MAX_COLUMNS = 1000
# A spreadsheet keeps no more digits of a number.
_DIGITS = 15
_ZEROS = re.compile(r"(0{1,20})(?:\.(0{1,20}))?")
_ESCAPED_CONTROL = re.compile(r"_x(00[01][0-9A-F])_")
_AS_TEXT = "format the column as text, and type the value again"


@dataclass(frozen=True)
class SheetLine(TableLine):
    sheet: str
    has_separators: ClassVar[bool] = False

    def mistake(self, reason: str) -> Mistake:
        return Mistake(f"{self.sheet}, row {self.line}: {reason}")

    def unheaded(self, column: int) -> Mistake:
        return self.cell_mistake("it stands under no heading; give the column one, or empty it", 0, column)

    def new_row(self) -> GivenRow:
        return GivenRow({}, place=f"{self.sheet}, row {self.line}")

    def cell_mistake(self, reason: str, row: int, column: int) -> Mistake:
        return Mistake(f"{self.sheet}, cell {get_column_letter(column + 1)}{self.line}: {reason}")


class _Parser(WorkSheetParser):
    """Passes over empty cells, marks formulas, and keeps nothing for each row."""

    is_hidden = False

    def parse_row(self, row: Any) -> tuple[int, list[dict[str, Any]]]:
        self.row_counter = int(row.get("r", self.row_counter + 1))
        self.col_counter = 0
        self.is_hidden = row.get("hidden") in ("1", "true")
        cells = []
        for element in row:
            # A cell with no coordinate is placed by those before it.
            if len(element) or "r" not in element.attrib:
                cell = self.parse_cell(element)
                cell["is_formula"] = element.find(FORMULA_TAG) is not None
                cells.append(cell)
        return self.row_counter, cells


class SheetReader:
    def __init__(self, sheet: Any, is_calculated: bool) -> None:
        self._sheet = sheet
        self._is_calculated = is_calculated
        self._formats: dict[int, str] = {}
        self.title: str = sheet.title
        self.place = f"sheet {sheet.title!r}"
        self.is_visible = sheet.sheet_state == "visible"
        # Known once all its lines have been read.
        self.hidden_rows: list[int] = []
        self._merged: list[Any] = []

    def lines(self) -> Iterator[TableLine]:
        """Those that are not blank. The size that the sheet claims to have is not looked at."""
        sheet, book = self._sheet, self._sheet.parent
        self.hidden_rows = []
        last_filled = 0
        with sheet._get_source() as stored, io.BytesIO(_without_empty_end(stored.read())) as source:
            parser = _Parser(source, sheet._shared_strings, True, book.epoch, book._date_formats)
            for number, parsed in parser.parse():
                cells = self._cells(parsed)
                if table.has_content(cells):
                    if parser.is_hidden:
                        self.hidden_rows.append(number)
                    text = ",".join(cells).replace("\n", " ")
                    yield SheetLine(number, cells, text, number > last_filled + 1, self.place)
                if cells:
                    last_filled = number
        self._merged = list(parser.merged_cells.mergeCell) if parser.merged_cells else []

    def with_merged_cells(self, lines: list[TableLine]) -> list[TableLine]:
        """Lines of one width, as in CSV. A cell that is merged down its column holds for each of its rows."""
        width = max(len(line.cells) for line in lines)
        lines = [replace(line, cells=line.cells + [""] * (width - len(line.cells))) for line in lines]
        numbers = [line.line for line in lines]
        for area in self._merged:
            within = lines[bisect_left(numbers, area.min_row) : bisect_right(numbers, area.max_row)]
            first = area.min_col - 1
            if not within or within[0].line != area.min_row or not within[0].cell(first):
                continue
            covered = _faulty("", f"it is merged with a cell of another column, in {area.coord}; unmerge it")
            beside = range(first + 1, min(area.max_col, width))
            for line in within:
                line.cells[first] = within[0].cells[first]
                line.cells[beside.start : beside.stop] = [covered] * len(beside)
        return lines

    def _cells(self, parsed: list[dict[str, Any]]) -> list[str]:
        filled = {cell["column"]: text for cell in parsed if (text := self._text(cell))}
        width = max(filled, default=0)
        if width > MAX_COLUMNS:
            raise Mistake(f"{self.place} has more than the limit of {MAX_COLUMNS:,} columns")
        return [filled.get(column, "") for column in range(1, width + 1)]

    def _text(self, cell: dict[str, Any]) -> str:
        value, kind = cell["value"], cell["data_type"]
        # A program that writes formulas stores no result for them, or else 0.
        has_no_result = (value is None and kind != "str") or (value == 0 and not self._is_calculated)
        if cell["is_formula"] and has_no_result:
            return _faulty("=", "its formula has no stored result; open it in a spreadsheet, and save it")
        if value is None:
            return ""
        if kind == "e":
            return _faulty("#N/A", "it holds a spreadsheet's error, not a value; correct it, or empty it")
        if kind == "d":
            reason = "it is a date or a time, which a spreadsheet also makes of 1/2 or 65000:10"
            return _faulty(str(value), f"{reason}; {_AS_TEXT}")
        if kind == "b":
            return str(value).upper()
        if kind == "n":
            return _number(value, self._format(cell["style_id"]))
        text = _ESCAPED_CONTROL.sub(lambda found: chr(int(found[1], 16)), value)
        return table.trimmed(text.replace("\r\n", "\n"))

    def _format(self, style: int) -> str:
        if style not in self._formats:
            cell = ReadOnlyCell(self._sheet, 1, 1, None, style_id=style)
            self._formats[style] = cell.number_format or "General"
        return self._formats[style]


def _without_empty_end(xml: bytes) -> bytes:
    """A sheet that was formatted to its end has a million empty rows, which take ten seconds to parse."""
    last_value = max(map(xml.rfind, (b"</v>", b"</is>", b"</f>", b"<f ")))
    row_end, rows_end = xml.find(b"</row>", last_value), xml.rfind(b"</sheetData>")
    if 0 < last_value < row_end < rows_end:
        return xml[:row_end] + b"</row>" + xml[rows_end:]
    return xml


def _faulty(text: str, fault: str) -> TypedCell:
    cell = TypedCell(text)
    cell.fault = fault
    return cell


def _number(value: float, form: str) -> TypedCell:
    """As it is shown, where that is the number itself: 007 or 1.10."""
    text = f"{value:.{_DIGITS}g}"
    if abs(value) >= 10**_DIGITS:
        return _faulty(text, f"a spreadsheet keeps only {_DIGITS} digits of a number; {_AS_TEXT}")
    if "%" in form:
        return _faulty(text, "it is a percentage, which may be meant as 50 or as 0.5; write a plain number")
    is_plain = form.lower() in ("general", "@")
    if zeros := _ZEROS.fullmatch(form):
        width, decimals = len(form) + (value < 0), len(zeros[2] or "")
        shown = f"{value:0{width}.{decimals}f}"
        if is_plain := float(shown) == float(text):
            text = shown
    cell = TypedCell(text)
    cell.is_number = True
    if not is_plain:
        # Where the point groups thousands, 192.168.100.200 becomes such a number.
        cell.fault_as_text = f"it is a number that the format {form[:40]!r} shows otherwise; {_AS_TEXT}"
    return cell
