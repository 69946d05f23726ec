"""Files of rows, as spreadsheets and people save them."""

import json

import pytest

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.rows import check_rows, read_rows
from bootstrapper._shared.job.yaml_loader import decode

JOB = load_job("""
version: 1
inputs:
  address: {type: string, identity: true}
  host_name: string
  mtu: {type: number, default: 1500}
appliances: {box: {driver: frr, host: x}}
steps: [{run: x}]
""")
CLEAN = "address,host_name,mtu\n192.0.2.1,Zürich,9000\n192.0.2.2,007,\n"
WANTED = [
    {"address": "192.0.2.1", "host_name": "Zürich", "mtu": 9000},
    {"address": "192.0.2.2", "host_name": "007", "mtu": 1500},
]


def inputs_of(data, suffix=".csv"):
    text = decode(data if isinstance(data, bytes) else data.encode())
    return [row.inputs for row in check_rows(JOB, read_rows(text, JOB, suffix), {})]


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", " , ").rstrip(),
        CLEAN.replace("\n", ",,\n,,,\n\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Routers, by address;;\nAddress\n;;\n" + CLEAN.replace(",", ";"),
        "".join(f",{line}\n" for line in CLEAN.splitlines()),
        CLEAN.replace("address,host_name,mtu", '"ADDRESS","Host Name","Mtu"'),
        CLEAN.replace("192.0.2.2", "# not yet,x,1\naddress,host_name,mtu\n192.0.2.2"),
    ],
)
def test_csv_gives_the_same_however_it_was_saved(data):
    assert inputs_of(data) == WANTED


@pytest.mark.parametrize("suffix", [".json", ".yaml", ""])
def test_json_and_yaml_give_the_same(suffix):
    text = """[{"address": "192.0.2.1", "host_name": "Z\\u00fcrich", "MTU": 9000},
     {"address": "192.0.2.2", "host_name": "007", "mtu": null}]"""
    assert inputs_of(text, suffix) == WANTED


def test_json_may_escape_any_character():
    rows = [{"address": "192.0.2.1", "host_name": "𠮷田 \\ud83d\\ude42", "mtu": 9000}]
    assert inputs_of(json.dumps(rows, indent="\t"), ".json") == rows


def test_a_comment_in_json_is_named():
    with pytest.raises(Mistake, match="line 2: JSON has no comments"):
        inputs_of('[\n  // the routers\n  {"address": "192.0.2.1"}\n]', ".json")


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (CLEAN.replace("mtu", "mut"), "line 1: unknown input 'mut'; did you mean 'mtu'"),
        (CLEAN.replace("mtu", "Address"), "line 1: input 'address' is given twice"),
        (CLEAN.replace("9000", "9,000"), "line 2: cell 4 stands under no heading"),
        (CLEAN.replace("9000", "big"), "line 2: row 1: input 'mtu': expected a number"),
        (CLEAN.replace("007", ""), "line 3: row 2: input 'host_name' is missing"),
        (CLEAN.replace("007", '"a\nb"'), "line 3: row 2: input 'host_name': it holds a line break"),
        (CLEAN.replace("007", '"007'), "line 3: not valid CSV"),
        (CLEAN.replace("192.0.2.2", "192.0.2.1"), "line 3: row 2 names 192.0.2.1, as an earlier row does"),
        (CLEAN.partition("\n")[2], "no line names the job's inputs"),
        (CLEAN.encode("cp1252"), "line 2: the text is not valid UTF-8"),
        ("\n,,\n", "empty"),
        (f"```csv\n{CLEAN}```\n", "line 1: this line is a Markdown fence"),
    ],
)
def test_a_fault_is_named_with_its_line(data, words):
    with pytest.raises(Mistake) as caught:
        inputs_of(data)
    assert words in str(caught.value)


def test_a_value_under_an_empty_key_is_named():
    with pytest.raises(Mistake, match="row 1 has a value whose key is empty"):
        inputs_of('[{"address": "a", "host_name": "b", "": "c"}]', ".json")
