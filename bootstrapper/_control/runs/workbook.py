"""Opens an .xlsx workbook, and reads the rows of the sheet whose headings name the job's inputs."""

import io
import logging
import re
import shutil
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from typing import Any

import openpyxl

from bootstrapper._control.runs.sheet import SheetReader
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job import netbox, table
from bootstrapper._shared.job.given_row import GivenRow
from bootstrapper._shared.job.headings import Extras, plain_name
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.rows import MAX_ROWS, too_many_rows

log = logging.getLogger(__name__)

MAX_UNPACKED = 128 * 2**20
# For titles, comments and repeated headings.
_OTHER_LINES = 1000
_VALUE = re.compile(rb"<v>[^<]|<is>")
_SAVE = "save it as .xlsx or CSV"


def workbook_rows(
    data: bytes, job: Job, skipped: Callable[[int], None], extras: Extras, *, is_limited: bool
) -> list[GivenRow]:
    """Unless rows are to be left out, the reading stops once there are too many."""
    most = None if is_limited else MAX_ROWS + _OTHER_LINES
    with _library_errors():
        book, is_calculated = _open(data, most)
        sheet = _choose_sheet([SheetReader(each, is_calculated) for each in book.worksheets], job)
        lines = list(islice(sheet.lines(), most))
    if len(lines) == most:
        raise too_many_rows().within(sheet.place)
    lines = sheet.with_merged_cells(lines)
    header = table.find_header(lines, table.known_headings(job))
    assert header
    if hidden := [str(line) for line in sheet.hidden_rows if line > header.line]:
        more = f" and {len(hidden) - 20} more" if len(hidden) > 20 else ""
        log.info("%s: hidden or filtered rows are read too: %s%s", sheet.place, ", ".join(hidden[:20]), more)
    return table.TableReader(job, header, extras, has_commas=False).rows(lines, skipped)


@contextmanager
def _library_errors() -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            # openpyxl warns of each feature that it would lose in saving.
            warnings.simplefilter("ignore")
            yield
    except Mistake:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file. Theirs quote cells.
        reason = f"the workbook is damaged ({type(error).__name__})"
        raise Mistake(f"{reason}; open it in a spreadsheet, and {_SAVE}") from None


def _open(data: bytes, most_lines: int | None) -> tuple[Any, bool]:
    """The workbook, and whether a spreadsheet has calculated its formulas."""
    if not data.startswith(b"PK"):
        if "EncryptedPackage".encode("utf-16-le") in data:
            raise Mistake("the workbook is encrypted; save a copy without a password")
        raise Mistake(f"this is an .xls workbook, or another file of an older Office; {_SAVE}")
    archive = zipfile.ZipFile(io.BytesIO(data))
    names = archive.namelist()
    if "content.xml" in names:
        raise Mistake(f"this is an OpenDocument file, such as .ods; {_SAVE}")
    if "xl/workbook.xml" not in names:
        raise Mistake(f"this ZIP archive is no .xlsx workbook; {_SAVE}")
    unpacked = _unpacked(archive)
    archive = zipfile.ZipFile(unpacked)
    sheets = [name for name in names if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)]
    # openpyxl reads all the workbook's text before its first row, which is slow.
    if most_lines and sheets and all(_has_more_rows(archive.read(name), most_lines) for name in sheets):
        raise too_many_rows()
    is_calculated = b'fullCalcOnLoad="1"' not in archive.read("xl/workbook.xml")
    return openpyxl.load_workbook(unpacked, read_only=True, data_only=True, keep_links=False), is_calculated


def _has_more_rows(xml: bytes, most: int) -> bool:
    return sum(1 for row in xml.split(b"</row>", 2 * most) if _VALUE.search(row)) > most


def _unpacked(archive: zipfile.ZipFile) -> io.BytesIO:
    """A copy without compression. Only when it is read in pieces is a member held to its declared size."""
    members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_UNPACKED:
        raise Mistake(f"the workbook unpacks to more than the limit of {MAX_UNPACKED >> 20} MiB")
    unpacked = io.BytesIO()
    with zipfile.ZipFile(unpacked, "w") as copy:
        for member in members:
            if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise Mistake(f"the workbook is packed as no spreadsheet packs it; {_SAVE}")
            with archive.open(member) as source, copy.open(member.filename, "w") as target:
                shutil.copyfileobj(source, target)
    return unpacked


def _choose_sheet(sheets: list[SheetReader], job: Job) -> SheetReader:
    """The one that gives every required input that any gives. A hidden one counts only if no other does."""
    given = {sheet: inputs for sheet in sheets if (inputs := _inputs_given(sheet, job))}
    if not given:
        reason = f"no sheet names the job's inputs as headings: {', '.join(job.inputs)}"
        raise Mistake(f"{reason}; the workbook has {_titles(sheets)}")
    candidates = [sheet for sheet in given if sheet.is_visible] or list(given)
    required = {name for sheet in candidates for name in given[sheet] if job.inputs[name].must_be_given}
    whole = [sheet for sheet in candidates if required <= given[sheet]]
    if len(whole) != 1:
        reason = f"the sheets {_titles(whole or candidates)} each have headings that name the job's inputs"
        raise Mistake(f"{reason}; hide all but one, or put their rows on one sheet")
    if others := [sheet for sheet in given if sheet is not whole[0]]:
        log.info("%s is read, and not %s", whole[0].place, _titles(others))
    return whole[0]


def _inputs_given(sheet: SheetReader, job: Job) -> set[str]:
    header = table.find_header(list(islice(sheet.lines(), 200)), table.known_headings(job))
    if header is None:
        return set()
    headings = set(header.as_headings)
    if netbox.address_columns(header.as_headings):
        headings.add(netbox.ADDRESS)
    return {name for name in job.inputs if plain_name(name) in headings}


def _titles(sheets: list[SheetReader]) -> str:
    return ", ".join(repr(sheet.title) for sheet in sheets[:20]) or "none"
