"""Whatever a file holds, the loaders give a result or a Mistake, and never another exception."""

import copy
import csv
import io
import json
from collections import Counter

import yaml

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.rows import check_rows, read_rows
from bootstrapper._shared.job.yaml_loader import decode
from bootstrapper._shared.paths import shipped
from bootstrapper._shared.preflight.check import check_job
from tests.shared.properties.chance import for_cases, jumble

EXAMPLES = [file.read_text() for file in sorted((shipped("templates") / "jobs").glob("*.yaml"))]
TREES = [yaml.load(text, yaml.CBaseLoader) for text in EXAMPLES]
ENCODINGS = ["utf-8", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"]
SYNTAX = [
    *"{}[]:,-#&*!|>'\"%@`?\\\t\r\n \0\x1a\x85\xa0\ufeff\u2028é",
    *(
        "{{",
        "}}",
        "{%",
        ": ",
        "- ",
        "---\n",
        "<<: ",
        "&a ",
        "*a",
        "!!str ",
        "\n  ",
        '"\\ud800"',
        '"\\U00110000"',
    ),
    *("%YAML 9.9\n", "%TAG ! %ff\n", "!%ff ", "? "),
]
VALUES = [
    *(
        "",
        " ",
        "0",
        "-1",
        "1e999",
        "nan",
        "9" * 5000,
        "²",
        "٣",
        "true",
        "null",
        "1s",
        "1e9h",
        "(",
        "a{99999999999}",
    ),
    *(
        "{{",
        "{{ x }}",
        "{{ inputs }}",
        "{{ secrets.x.y }}",
        "{{ 1 / 0 }}",
        "{{ a | b }}",
        "{% for %}",
        "a\nb",
        "\0",
    ),
    *("file:", "vault:#", "env:{{ inputs.a }}", "list", "map", "text", "../..", "x" * 300),
    *(
        [],
        {},
        [[]],
        [{}],
        ["a", ["b"]],
        {"": ""},
        {"a": {"b": []}},
        {"type": "list", "items": "map", "default": "a"},
    ),
]
KEYS = [
    *(
        "type",
        "items",
        "default",
        "identity",
        "secret",
        "from",
        "generate",
        "rotate",
        "captured",
        "timeout",
        "name",
    ),
    *(
        "when",
        "for_each",
        "unless",
        "capture",
        "expect",
        "until",
        "reconnect",
        "retries",
        "actions",
        "options",
    ),
    *("jump_host", "port", "transport", "host_key", "config", "run", "outputs", "<<"),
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


def both_outcomes(count, load):
    """Cases that all fail at the first hurdle would show nothing."""
    outcomes = Counter()

    def check(chance):
        try:
            load(chance)
            outcomes["loaded"] += 1
        except Mistake as mistake:
            outcomes["refused"] += bool(str(mistake))

    for_cases(count, check)
    assert min(outcomes["loaded"], outcomes["refused"]) > count / 50, outcomes


def damaged(chance, text):
    for _ in range(chance.randint(1, 3)):
        at, other = (chance.randrange(len(text) + 1) for _ in range(2))
        put = chance.choice([jumble(chance, SYNTAX, 2), text[other : other + 30], ""])
        text = text[:at] + put + text[at + chance.choice([0, 0, 1, 20]) :]
    data = text.encode(chance.choice(ENCODINGS))
    return data if chance.random() < 0.9 else data[: chance.randrange(len(data) + 1)] + chance.randbytes(3)


def collections_in(tree):
    if isinstance(tree, dict | list) and tree:
        yield tree
        for member in tree.values() if isinstance(tree, dict) else tree:
            yield from collections_in(member)


def test_a_damaged_file_is_a_job_or_a_mistake():
    both_outcomes(700, lambda chance: load_job(decode(damaged(chance, chance.choice(EXAMPLES)))))


def test_any_value_under_any_key_is_a_job_or_a_mistake():
    def load(chance):
        tree = copy.deepcopy(chance.choice(TREES))
        inner = chance.choice(list(collections_in(tree)))
        places = [*inner, *chance.sample(KEYS, 2)] if isinstance(inner, dict) else range(len(inner))
        inner[chance.choice(places)] = chance.choice(VALUES)
        check_job(load_job(json.dumps(tree, ensure_ascii=False)), {})

    both_outcomes(500, load)


def test_a_damaged_table_is_rows_or_a_mistake():
    def load(chance):
        rows = [
            {"name": f"r{n}", "port": "22", "up": "no", "vlans": "[1, 2]", "tags": "{a: b}"} for n in range(3)
        ]
        if chance.random() < 0.5:
            chance.choice(rows)[chance.choice(list(FLEET.inputs))] = chance.choice(VALUES)
        suffix = chance.choice([".csv", ".csv", ".json", ".yaml"])
        text = as_table(chance, rows) if suffix == ".csv" else json.dumps(rows, indent=1)
        text = decode(damaged(chance, text)) if chance.random() < 0.7 else text
        check_rows(FLEET, read_rows(text, FLEET, chance.choice([suffix, ""])), {})

    both_outcomes(800, load)


def as_table(chance, rows):
    written = io.StringIO()
    writer = csv.DictWriter(
        written,
        list(dict.fromkeys(name for row in rows for name in row)),
        delimiter=chance.choice(",;\t|"),
        quoting=chance.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=chance.choice(["\n", "\r\n"]),
    )
    writer.writeheader()
    writer.writerows(rows)
    return written.getvalue()


def test_a_table_is_read_as_it_was_written_in_any_dialect_and_encoding():
    def check(chance):
        cells = ["a", "é", "語", ",", ";", "|", "\t", '"', "'", " ", "#", "\\"]
        rows = [
            {"name": f"r{jumble(chance, cells, 5)}{n}", "note": f"<{jumble(chance, [*cells, chr(10)], 8)}>"}
            for n in range(chance.randint(1, 4))
        ]
        data = as_table(chance, rows).encode(chance.choice(ENCODINGS))
        assert read_rows(decode(data), FLEET, ".csv") == rows

    for_cases(400, check)
