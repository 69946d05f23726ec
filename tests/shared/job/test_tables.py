"""No line of a table vanishes or becomes a row in silence, and no number is misread."""

import pytest

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.rows import check_rows, read_rows

JOB = load_job("""
version: 1
inputs:
  name: {type: string, identity: true}
  note: {type: string, default: ""}
  mtu: {type: number, default: 1500}
  position_u: {type: string, default: ""}
appliances: {box: {driver: frr, host: x}}
steps: [{run: x}]
""")


def read(text):
    """The rows, and the lines that are reported as skipped. A slash between spaces ends a line."""
    skipped = []
    rows = read_rows(text.replace(" / ", "\n") + "\n", JOB, ".csv", skipped.append)
    return [row.inputs for row in check_rows(JOB, rows, {})], skipped


@pytest.mark.parametrize(
    ("text", "names", "skipped"),
    [
        ("name,note / e1,a / NAME, Note, / e2,b", ["e1", "e2"], []),
        ('name,note / "#4 rack",a / e2,b', ["#4 rack", "e2"], []),
        ('name,note / e1,a / "#core",', ["e1", "#core"], []),
        ("name,note / # the core / e1,a / #e2,b / # e3,c / #10.0.0.1,d", ["e1"], [4, 5, 6]),
        ('name,note / e1,a / "# east, then west", / e2,b', ["e1", "e2"], []),
        ("# name,note / e1,a", ["e1"], []),
        ("name,note,mtu / e1,a / e2 / e3,,,, /  / e4", ["e1", "e2", "e3", "e4"], []),
        (
            "name,note / e1,a / core switch, / main office router,b",
            ["e1", "core switch", "main office router"],
            [],
        ),
        ("name,note / total-1,a / Total Energies,b / e3,note", ["total-1", "Total Energies", "e3"], []),
        ("Name:,Routers / Exported,today /  / name,note / e1,a", ["e1"], [1, 2]),
        ("| name | note | / |------|:----:| / | e1 | a |", ["e1"], []),
        ("note,name / ,e1 / ,e2", ["e1", "e2"], []),
        ("Routers,2026, / name,note,mtu / e1,a", ["e1"], [1]),
        ("name; / e1; / e2;", ["e1", "e2"], []),
        ("name:note / sw1:cisco", ["sw1"], []),
        ("name / 2001:db8:: / 2001:db8::1", ["2001:db8::", "2001:db8::1"], []),
    ],
)
def test_every_row_is_read_and_a_skipped_line_that_might_be_one_is_reported(text, names, skipped):
    rows, reported = read(text)
    assert ([row["name"] for row in rows], reported) == (names, skipped)


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("name,note / e1,a / name,note,mtu / e2,b,9", 3, "differ from those on line 1"),
        ("name / e1 / name,note / e2,b", 3, "differ from those on line 1"),
        ("name,note,mtu / e1,a,9 / name,note / e2,b", 3, "differ"),
        ("name,note / e1,a / note,name / b,e2", 3, "differ"),
        ("name,note / e1,a / name,remark / e2,b", 3, "differ"),
        ("name,note / e1,a / hostname,note / e2,b", 3, "differ"),
        ("name,note / e1,a / serial,name / 7,e2", 3, "differ"),
        ("e1,a / name,note / z2,b", 1, "above the headings"),
        ("name,note / e1,a / #N/A,b", 3, "spreadsheet's error"),
        ("name,note / e1,#REF!", 2, "spreadsheet's error"),
        ("name,note / e1,1.23457E+11", 2, "rounded"),
        ("name,note / #4 rack,a / e2,b", 2, "a comment or a row"),
        ("name / e1 / #4", 3, "a comment or a row"),
        ('name,note / "# e1","a"', 2, "a comment or a row"),
        ('name,note / # see,"x / e1,a / e2,b"', 2, "a quote in this comment"),
        ("name,mtu / e1,1500 / Total,1500", 3, "a total or a note"),
        ("name,mtu / e1,1500 / ,1500", 3, "a total or a note"),
        ("name,note / e1,a / Grand total: 1,", 3, "a total or a note"),
        ("name / e1 / (1 row)", 3, "a total or a note"),
        ("name,note / e1,a / Exported by admin,", 3, "a total or a note"),
        ("name,note / e1,a /  / Printed on May 5, 2026", 4, "a total or a note"),
        ("name,note / e1,a / , / Confidential,", 4, "a total or a note"),
        ("name,note / e1,a / Source:,NetBox", 3, "a total or a note"),
        ("name,note / e1,a / e2;b", 3, "separator"),
        ("name,mtu,note / e1,1,500,", 2, "one number or two cells"),
        ("name  note / e1  a", 1, "the separator here is spaces"),
        ("name~note / e1~a", 1, "the separator here is '~'"),
        ("sw1:cisco:up", 1, "separator ':'"),
    ],
)
def test_a_doubtful_line_is_named(text, line, cause):
    with pytest.raises(Mistake) as caught:
        read(text)
    assert (caught.value.line, cause in caught.value.reason) == (line, True), caught.value


@pytest.mark.parametrize("heading", ["Position (U)", "position-u", "Position [U]*", "Posítion U:"])
def test_only_the_letters_and_digits_of_a_heading_count(heading):
    assert read(f"Name,{heading} / e1,4")[0][0]["position_u"] == "4"


@pytest.mark.parametrize(
    ("separator", "cell", "printed"),
    [
        *(
            (";", cell, "1500")
            for cell in ("1 500", "1\xa0500", "1\u202f500", "1'500", "1500,00", "1.500,00")
        ),
        *((",", cell, "1500") for cell in ("1500.0", "1,500.00", "1.50E+03")),
        *((separator, cell, "1500.5") for separator in ",;" for cell in ("1.500,5", "1,500.5", "1 500,5")),
        (";", "1.000.000.000", "1000000000"),
        (";", "1,5", "1.5"),
        (";", "1.5", "1.5"),
        (";", "0.500", "0.5"),
        (";", "\u22123,25", "-3.25"),
        (",", "1.500", "1.5"),
    ],
)
def test_a_number_is_read_as_it_was_meant(separator, cell, printed):
    lines = (["name", "mtu", "note"], ["e1", f'"{cell}"', "1.500"])
    [row], _ = read(" / ".join(map(separator.join, lines)))
    assert (str(row["mtu"]), row["note"]) == (printed, "1.500")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("name;mtu / e1;1.500", "write 1500 or 1.5"),
        ("name;mtu / e1;1,500", "write 1500 or 1.5"),
        ("name\tmtu / e1\t1.234", "write 1234 or 1.2340"),
        ('name,mtu / e1,"9,000"', "write 9000 or 9"),
        ("name;mtu / e1;1.500.5", "expected a number"),
        ("name;mtu / e1;15 00", "expected a number"),
        ("name;mtu / e1;192.168.100.200", "expected a number"),
    ],
)
def test_a_number_that_is_in_doubt_is_refused(text, advice):
    with pytest.raises(Mistake, match=f"line 2: row 1: input 'mtu': .*{advice}"):
        read(text)


def test_a_fault_in_json_rows_has_its_line():
    text = '[\n\t{"name": "{", "note": "a"},\n\n\t{"name": "e2",\n\t"mtu": "big"}\n]'
    with pytest.raises(Mistake, match="line 4: row 2"):
        check_rows(JOB, read_rows(text, JOB, ".json"), {})
    with pytest.raises(Mistake, match="line 5: duplicate key 'name'"):
        read_rows(text.replace("mtu", "name"), JOB, ".json")
