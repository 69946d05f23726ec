"""Whatever a file holds, the loaders give a result or a Mistake, and never another exception."""

import copy
import csv
import io
import json
from collections import Counter

import yaml
from hypothesis import given
from hypothesis import strategies as st

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.rows import check_rows, read_rows
from bootstrapper._shared.job.yaml_loader import decode
from bootstrapper._shared.paths import shipped
from bootstrapper._shared.preflight.check import check_job
from tests.shared.properties.cases import cases, jumbles

EXAMPLES = [file.read_text() for file in sorted((shipped("templates") / "jobs").glob("*.yaml"))]
TREES = [yaml.load(text, yaml.CBaseLoader) for text in EXAMPLES]
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"])
SYNTAX = [
    *"{}[]:,-#&*!|>'\"%@`?\\\t\r\n \0\x1a\x85\xa0\ufeff\u2028é",
    *("{{", "}}", "{%", ": ", "- ", "---\n", "<<: ", "&a ", "*a", "!!str ", "\n  "),
    *('"\\ud800"', '"\\U00110000"', "%YAML 9.9\n", "%TAG ! %ff\n", "!%ff ", "? "),
]
VALUES = [
    *("", " ", "0", "-1", "1e999", "nan", "9" * 5000, "²", "٣", "true", "null", "1s", "1e9h"),
    *("(", "a{99999999999}", "{{", "{{ x }}", "{{ inputs }}", "{{ secrets.x.y }}", "{{ 1 / 0 }}"),
    *("{{ a | b }}", "{% for %}", "a\nb", "\0"),
    *("file:", "vault:#", "env:{{ inputs.a }}", "list", "map", "text", "../..", "x" * 300),
    *([], {}, [[]], [{}], ["a", ["b"]], {"": ""}, {"a": {"b": []}}),
    {"type": "list", "items": "map", "default": "a"},
]
KEYS = [
    *("type", "items", "default", "identity", "secret", "from", "generate", "rotate", "captured", "timeout"),
    *("name", "when", "for_each", "unless", "capture", "expect", "until", "reconnect", "retries", "actions"),
    *("options", "jump_host", "port", "transport", "host_key", "config", "run", "outputs", "<<"),
]
FLEET = load_job("""
version: 1
inputs:
  name: {type: string, identity: true}
  port: {type: number, default: 22}
  up: {type: boolean, default: true}
  vlans: {type: list, items: number, default: []}
  tags: {type: map, default: {}}
  note: {type: text, default: ""}
secrets: {admin: "file:{{ inputs.name }}"}
appliances: {box: {driver: frr, host: a}}
steps: [{run: a}]
""")


def check_both_outcomes(count, strategy, load):
    """Cases that all fail at the first hurdle would show nothing."""
    outcomes = Counter()

    @cases(count)
    @given(strategy)
    def check(case):
        try:
            load(case)
            outcomes["loaded"] += 1
        except Mistake as mistake:
            outcomes["refused"] += bool(str(mistake))

    check()
    assert min(outcomes["loaded"], outcomes["refused"]) > count / 50, outcomes


@st.composite
def damaged(draw, text):
    """The text as bytes, with pieces put in, copied and cut out."""
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.sampled_from(range(len(text) + 1)))
        other = draw(st.sampled_from(range(len(text) + 1)))
        put = draw(jumbles(SYNTAX, 2) | st.just(text[other : other + 30]))
        text = text[:at] + put + text[at + draw(st.sampled_from([0, 1, 20])) :]
    data = text.encode(draw(ENCODINGS))
    if draw(st.integers(0, 9)) == 9:
        data = data[: draw(st.integers(0, len(data)))] + draw(st.binary(max_size=3))
    return data


def collections_in(tree):
    if isinstance(tree, dict | list) and tree:
        yield tree
        for member in tree.values() if isinstance(tree, dict) else tree:
            yield from collections_in(member)


@st.composite
def jobs_with_a_stray_value(draw):
    tree = copy.deepcopy(TREES[draw(st.sampled_from(range(len(TREES))))])
    collections = list(collections_in(tree))
    inner = collections[draw(st.sampled_from(range(len(collections))))]
    if isinstance(inner, dict):
        key = draw(st.sampled_from(list(inner)) | st.sampled_from(KEYS))
    else:
        key = draw(st.sampled_from(range(len(inner))))
    inner[key] = draw(st.sampled_from(VALUES))
    return json.dumps(tree, ensure_ascii=False)


@st.composite
def tables(draw, rows):
    written = io.StringIO()
    writer = csv.DictWriter(
        written,
        list(dict.fromkeys(name for row in rows for name in row)),
        delimiter=draw(st.sampled_from(",;\t|")),
        quoting=draw(st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
        lineterminator=draw(st.sampled_from(["\n", "\r\n"])),
    )
    writer.writeheader()
    writer.writerows(rows)
    return written.getvalue()


@st.composite
def files_of_rows(draw):
    """A file's bytes, which may be damaged, and its suffix."""
    rows = [
        {"name": f"r{n}", "port": "22", "up": "no", "vlans": "[1, 2]", "tags": "{a: b}"} for n in range(3)
    ]
    if draw(st.booleans()):
        rows[draw(st.integers(0, 2))][draw(st.sampled_from(list(FLEET.inputs)))] = draw(
            st.sampled_from(VALUES)
        )
    suffix = draw(st.sampled_from([".csv", ".json", ".yaml"]))
    text = draw(tables(rows)) if suffix == ".csv" else json.dumps(rows, indent=1)
    return draw(damaged(text) | st.just(text.encode())), draw(st.sampled_from([suffix, ""]))


def test_a_damaged_file_is_a_job_or_a_mistake():
    check_both_outcomes(300, st.sampled_from(EXAMPLES).flatmap(damaged), lambda data: load_job(decode(data)))


def test_any_value_under_any_key_is_a_job_or_a_mistake():
    check_both_outcomes(300, jobs_with_a_stray_value(), lambda text: check_job(load_job(text), {}))


def test_a_damaged_table_is_rows_or_a_mistake():
    def load(file):
        data, suffix = file
        check_rows(FLEET, read_rows(decode(data), FLEET, suffix), {})

    check_both_outcomes(300, files_of_rows(), load)


CELLS = ["a", "é", "語", ",", ";", "|", "\t", '"', "'", " ", "#", "\\"]


@cases(150)
@given(st.lists(st.tuples(jumbles(CELLS, 5), jumbles([*CELLS, "\n"], 8)), min_size=1, max_size=4), st.data())
def test_a_table_is_read_as_it_was_written_in_any_dialect_and_encoding(cells, data):
    rows = [{"name": f"r{name}{n}", "note": f"<{note}>"} for n, (name, note) in enumerate(cells)]
    written = data.draw(tables(rows)).encode(data.draw(ENCODINGS))
    assert read_rows(decode(written), FLEET, ".csv") == rows
