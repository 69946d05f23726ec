"""`--inputs FILE`."""

import io
import sys
from pathlib import Path

import pytest

from bootstrapper._control.runs.input_sources import InputSources
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.inputs import convert_inputs
from tests.control.rows.reading import job_with, listing, read, refusal, write

JOB = job_with(
    "note: {type: string, default: ''}, mtu: {type: number, default: 1}, ports: {type: list, default: []}"
)
WITH_SECRET = job_with("mtu: {type: number, default: 1}, key: {type: string, secret: true}")


def inputs_of(text, job=JOB, **options):
    return convert_inputs(job, InputSources(file=write(text, "inputs"), **options).read_inputs(job))


@pytest.mark.parametrize(
    "text",
    [
        "---\nnote: 1.10\nmtu:\nports:\n  - {shut: false, vlan: '10'}\n",
        '{\n\t"note": 1.10, "mtu": null, "ports": [{"shut": false, "vlan": "10"}]}'.encode("utf-16"),
    ],
)
def test_yaml_and_json_give_the_same(text):
    assert inputs_of(text) == {"note": "1.10", "mtu": 1, "ports": [{"shut": False, "vlan": "10"}]}


def test_a_row_wins_over_an_option_which_wins_over_the_file(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"note: file\nmtu: big\nports: [1]")))
    rows = read(JOB, [{"note": "a"}, {"note": "b", "mtu": 3}], file=Path("-"), values={"mtu": "2"})
    assert [list(row.values()) for row in rows.values()] == [["a", 2, [1]], ["b", 3, [1]]]


def test_a_roles_defaults_are_read_with_ignore_extra(notices):
    text = "note: !unsafe '{{ x }}'\nmut: 9\nother: '{{ a | b }}'\nkey: !vault |\n  $ANSIBLE_VAULT;1.1\n"
    assert inputs_of(text, ignore_extra=True) == {"note": "{{ x }}", "mtu": 1, "ports": []}
    assert "'mut' (did you mean 'mtu'?), 'other', 'key'" in notices.text


def test_a_template_in_the_file_counts_only_for_a_row_that_needs_it():
    file = write("mtu: 9\nnote: '{{ ansible_host }}'\n", "defaults.yml")
    hosts = listing({"a": {"note": "own"}, "b": {}})
    assert read(JOB, hosts, file=file, limit="a") == {"a": {"note": "own", "mtu": 9, "ports": []}}
    assert refusal(JOB, hosts, file=file).startswith("defaults.yml:2: input 'note': it holds a template")


def test_braces_in_json_are_text():
    assert inputs_of('{"note": "{{ x }}"}')["note"] == "{{ x }}"


def test_the_encoding_is_that_of_the_rows_if_there_are_any():
    assert inputs_of("note: Zürich".encode("cp1252"), encoding="cp1252")["note"] == "Zürich"
    rows = read(JOB, b"mtu\n9\n", file=write("note: Zürich", "inputs"), encoding="cp1252")
    assert rows["9"]["note"] == "Zürich"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("key: hunter2\nmtu: big\n", "inputs:2: input 'mtu': expected a number"),
        ('{"key": "hunter2 \\" mtu",\n\n "mtu"\n: "big"}', "inputs:3: input 'mtu': expected a number"),
        ("key: x\nkye: hunter2\n", "inputs:2: unknown input 'kye'; did you mean 'key'? --ignore-extra"),
        ("mtu: 1\nkey: *hunter2\n", "inputs:2: this alias has no finished anchor"),
        ("mtu: 1\nkey: !hunter2\n", "inputs:2: YAML tags are not supported"),
        ('mtu: 1\nkey: "hunter2\n', "not valid YAML"),
        ("key: [hunter2]", "inputs:1: input 'key': expected text"),
        ("key: '{{ hunter2 }}'", "inputs:1: input 'key': it holds a template"),
        ("key: !vault hunter2", "inputs:1: input 'key': it is encrypted"),
        ("key=hunter2", "inputs:1: expected a map"),
        ("{key:hunter2}", "inputs:1: a key needs ': '"),
        ("- key: hunter2", "goes to --each"),
        ("$ANSIBLE_VAULT;1.1;AES256\n61\n", "ansible-vault view"),
    ],
)
def test_a_fault_is_named_and_no_secret_is(text, words):
    with pytest.raises(Mistake) as caught:
        inputs_of(text, WITH_SECRET)
    assert words in str(caught.value)
    assert "hunter2" not in str(caught.value)
