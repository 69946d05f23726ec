"""Reads a table's cells as a spreadsheet writes them. A cell with two meanings is refused."""

import re

from bootstrapper._shared.errors import Mistake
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


class TypedCell(str):
    """A workbook's cell that holds something other than text."""

    is_number = False
    # Why it cannot be read; or cannot be by any input but a number.
    fault = ""
    fault_as_text = ""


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
