"""Rows from an .xlsx workbook."""

import datetime
import io
import struct
import zipfile

import openpyxl
import pytest

from bootstrapper._control.runs import workbook
from tests.control.rows.reading import job_with, read, refusal

JOB = job_with(
    "name: {type: string, identity: true}, port: {type: string, default: ''}, "
    "mtu: {type: number, default: 1500}, up: {type: boolean, default: true}"
)
SHEET = "xl/worksheets/sheet1.xml"


def book_of(*rows):
    book = openpyxl.Workbook()
    book.active.title = "Edge"
    for row in rows:
        book.active.append(row)
    return book


def saved(book, *changes):
    """`changes` are pairs of old and new XML, for what openpyxl does not write."""
    book.save(written := io.BytesIO())
    archive, changed = zipfile.ZipFile(written), io.BytesIO()
    members = {name: archive.read(name).decode() for name in archive.namelist()}
    for old, new in changes:
        [name] = [name for name in (SHEET, "xl/workbook.xml") if old in members[name]]
        members[name] = members[name].replace(old, new)
    with zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as copy:
        for name, text in members.items():
            copy.writestr(name, text)
    return changed.getvalue()


def with_cell(value, form="General", heading="port"):
    book = book_of(["name", heading], ["e1", value])
    book.active["B2"].number_format = form
    return book


def test_a_sheet_gives_what_its_csv_gives(notices):
    book = book_of(
        ["Routers of Bern"],
        [],
        ["Name", "Port", "MTU", "Up"],
        [" e1 ", 65000.0, 9000.0, False],
        ["#e9", 1],
        ["e2", "1/2", 1.125],
    )
    book.active.merge_cells("A1:D1")
    book.active.row_dimensions[6].hidden = True
    csv = "Name,Port,MTU,Up\ne1,65000,9000,FALSE\ne2,1/2,1.125,\n"
    assert read(JOB, saved(book, ('ref="A1:D6"', 'ref="A1"'))) == read(JOB, csv)
    assert "hidden or filtered rows are read too: 6" in notices.text
    assert "skipped as a title or a comment: row 5" in notices.text


@pytest.mark.parametrize(
    ("value", "form", "text"),
    [
        (7, "000", "007"),
        (1.1, "0.00", "1.10"),
        (0.1 + 0.2, "General", "0.3"),
        (123456789012, "@", "123456789012"),
    ],
)
def test_a_number_is_the_text_that_it_shows(value, form, text):
    assert read(JOB, saved(with_cell(value, form)))["e1"]["port"] == text


def test_a_number_input_takes_the_number_whatever_its_format():
    assert read(JOB, saved(with_cell(9000, "#,##0", "mtu")))["e1"]["mtu"] == 9000


@pytest.mark.parametrize(
    ("value", "form", "cause"),
    [
        (datetime.date(2026, 1, 2), "d-mmm", "a date"),
        (datetime.timedelta(hours=65000, minutes=10), "[h]:mm:ss", "a date or a time"),
        (192168100200, "#,##0", "shows otherwise"),
        (1234567890123456789, "General", "15 digits"),
        (0.5, "0%", "percentage"),
        ("#REF!", "General", "spreadsheet's error"),
        ("=1+1", "General", "no stored result"),
    ],
)
def test_a_cell_in_doubt_is_refused_unless_it_is_ignored(value, form, cause):
    reason = refusal(JOB, saved(with_cell(value, form)))
    assert "sheet 'Edge', cell B2: input 'port': " in reason
    assert cause in reason
    assert list(read(JOB, saved(with_cell(value, form, "other")), ignore_extra=True)) == ["e1"]


def test_a_formula_gives_its_stored_result():
    book, empty = with_cell("=1+1"), "<v></v>"
    assert read(JOB, saved(book, (empty, "<v>2</v>")))["e1"]["port"] == "2"
    assert read(JOB, saved(book, ('r="B2"', 'r="B2" t="str"')))["e1"]["port"] == ""
    assert read(JOB, saved(book, (empty, "<v>0</v>"), (' fullCalcOnLoad="1"', "")))["e1"]["port"] == "0"
    assert "no stored result" in refusal(JOB, saved(book, (empty, "<v>0</v>")))


def test_a_merged_cell_holds_down_its_column_and_not_across():
    book = book_of(["name", "port", "mtu"], ["e1", "a", 9000], ["e2", "b"], ["e3", "c"])
    book.active.merge_cells("C2:C3")
    assert [row["mtu"] for row in read(JOB, saved(book)).values()] == [9000, 9000, 1500]
    book.active.merge_cells("A4:C4")
    assert "cell B4: input 'port': it is merged" in refusal(JOB, saved(book))


def test_the_sheet_is_chosen_by_its_headings():
    book = book_of(["name"], ["e1"])
    book.create_sheet("Notes", 0).append(["Ask Ada"])
    assert list(read(JOB, saved(book))) == ["e1"]
    core = book.create_sheet("Core")
    core.append(["name", "mtu"])
    assert "the sheets 'Edge', 'Core' each have headings" in refusal(JOB, saved(book))
    core.sheet_state = "hidden"
    assert list(read(JOB, saved(book))) == ["e1"]
    assert "no sheet names the job's inputs" in refusal(job_with("site: string"), saved(book))


@pytest.mark.parametrize(
    ("row", "words"),
    [
        (["e2", "big"], "sheet 'Edge', cell B3: input 'mtu': expected a number"),
        ([None, 1, "x"], "sheet 'Edge', cell C3: it stands under no heading"),
        (["e1"], "sheet 'Edge', row 3 names e1, as an earlier row does"),
        (["Total", 1], "sheet 'Edge', row 3: this line looks like a total"),
    ],
)
def test_a_fault_is_named_by_sheet_and_row(row, words):
    assert words in refusal(JOB, saved(book_of(["name", "mtu"], ["e1", 1], row)))


def test_a_note_beside_the_table_can_be_ignored():
    assert list(read(JOB, saved(book_of(["name"], ["e1", None, "ask Ada"])), ignore_extra=True)) == ["e1"]


def test_empty_rows_do_not_count():
    book = book_of(["name"], ["e1"])
    book.active["A1048576"].number_format = "@"
    assert list(read(JOB, saved(book))) == ["e1"]


def test_too_many_rows_stop_the_reading_unless_a_limit_chooses(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_ROWS", 0)
    book = book_of(["name"], *([f"e{n}"] for n in range(1001)))
    assert "there are more than the limit" in refusal(JOB, saved(book))
    book.create_sheet("Notes")
    data = saved(book)
    assert "sheet 'Edge': there are more than the limit" in refusal(JOB, data)
    assert list(read(JOB, data, limit="e1000")) == ["e1000"]


def test_a_workbook_is_not_unpacked_past_the_limit_whatever_it_declares(monkeypatch):
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 2**20)
    data = saved(book_of(["name"], ["e1"]), ("</sheetData>", " " * 2**21 + "</sheetData>"))
    assert "unpacks to more than the limit of 1 MiB" in refusal(JOB, data)
    size = zipfile.ZipFile(io.BytesIO(data)).getinfo(SHEET).file_size
    assert "damaged" in refusal(JOB, data.replace(struct.pack("<I", size), struct.pack("<I", 100)))


def test_other_files_of_spreadsheets_are_named():
    old = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
    assert ".xls workbook" in refusal(JOB, old)
    assert "encrypted" in refusal(JOB, old + "EncryptedPackage".encode("utf-16-le"))
    with zipfile.ZipFile(written := io.BytesIO(), "w") as archive:
        archive.writestr("content.xml", "")
    assert ".ods" in refusal(JOB, written.getvalue())
    assert "damaged" in refusal(JOB, saved(book_of(["name"]))[:-100])
