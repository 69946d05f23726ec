"""Reads a table's cells and headings as a spreadsheet writes them. A cell with two meanings is refused."""

import re
import unicodedata
from collections.abc import Iterable

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.values import to_number

# #N/A, #REF!, #NAME? and #DIV/0!, with their translations.
ERROR_VALUE = re.compile(r"#(N/[A-Z]|NV|\u041d/\u0414|[¡¿]?[^\W\d_a-z]{3,}(/0)?[!?])")

# A spreadsheet shows a number of 12 digits or more so, and saves what it shows.
_ROUNDED = re.compile(r"[0-9][.,][0-9]{1,5}E\+(1[1-9]|[2-9][0-9])")
_TWO_WAYS = re.compile(r"[-+]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_ADDRESS = re.compile(r"[0-9]+(\.[12][0-9]{2}){3}")
_NUMBER = re.compile(
    r"""(?P<sign>[-+]?)
    (?P<whole>[0-9]+ | [1-9][0-9]{0,2} (?P<group>[.,\s'\u2019]) ([0-9]{3}(?P=group))* [0-9]{3})
    ((?P<point>[.,]) (?P<fraction>[0-9]+ ([eE][-+]?[0-9]+)?))?""",
    re.VERBOSE,
)


def check_cell(cell: str) -> None:
    if ERROR_VALUE.fullmatch(cell):
        raise Mistake(f"{cell} is a spreadsheet's error, not a value; correct the cell, or empty it")
    if _ROUNDED.fullmatch(cell):
        raise Mistake(f"{cell} is a long number that a spreadsheet has rounded; format the column as text")


def read_number(cell: str, *, point_is_decimal: bool) -> int | float:
    text = cell.replace("\N{MINUS SIGN}", "-")
    if _TWO_WAYS.fullmatch(text) and not (point_is_decimal and "." in text):
        grouped = re.sub("[.,]", "", text)
        decimal = text.replace(",", ".").rstrip("0").rstrip(".")
        if text[-1] != "0":
            decimal += "0"
        raise Mistake(f"{cell!r} can be read in two ways; write {grouped} or {decimal}")
    found = _NUMBER.fullmatch(text)
    if not found or _ADDRESS.fullmatch(text) or (found["point"] and found["point"] == found["group"]):
        return to_number(cell)
    digits = found["sign"] + re.sub("[^0-9]", "", found["whole"])
    return to_number(f"{digits}.{found['fraction']}" if found["point"] else digits)


def plain_name(heading: str) -> str:
    """Keep its letters and digits. Separators stay, so that a line split at the wrong one names nothing."""
    return re.sub(r"[^\w,;|]|_", "", unicodedata.normalize("NFKD", heading)).lower()


def inputs_named(headings: Iterable[str], job: Job, line: int) -> list[str]:
    """The input that each heading names; empty for a blank heading."""
    names = {plain_name(name): str(name) for name in job.inputs}
    columns: list[str] = []
    for heading in headings:
        name = names.get(plain_name(heading))
        if heading in job.inputs or not heading:
            name = str(heading)
        if name is None:
            raise Mistake(unknown("input", heading, job.inputs).reason, line=line)
        if name and name in columns:
            raise Mistake(f"input '{name}' is given twice", line=line)
        columns.append(name)
    return columns
