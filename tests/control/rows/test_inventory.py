"""Rows from `ansible-inventory --list`."""

import io
import sys
from pathlib import Path

import pytest

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.rendering.render import scope_of
from tests.control.rows.reading import NAME_AND_ADDRESS, job_with, listing, read, refusal, write

JOB = job_with(f"{NAME_AND_ADDRESS}, note: {{type: string, default: ''}}")
ONE = listing({"e1": {"ansible_host": "192.0.2.1"}})


def pipe(monkeypatch, data):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    return Path("-")


@pytest.mark.parametrize("name", ["hosts", "hosts.json", "hosts.yml", "hosts.csv", "-"])
def test_a_host_is_a_row_whatever_the_file_is_called(name, monkeypatch):
    text = listing({"e1": {"ansible_host": "192.0.2.1", "Note": "x", "other": 1}, "e2.example": {}})
    each = pipe(monkeypatch, text.encode()) if name == "-" else write(text, name)
    assert read(JOB, each) == {
        "e1": {"name": "e1", "address": "192.0.2.1", "note": ""},
        "e2.example": {"name": "e2.example", "address": "e2.example", "note": ""},
    }


def test_rows_are_named_by_host_though_they_share_an_identity():
    job = job_with("vlan: {type: number, identity: true}")
    assert read(job, listing({"a": {"vlan": 10}, "b": {"vlan": 10}})) == {
        "a": {"vlan": 10},
        "b": {"vlan": 10},
    }


def test_types_and_spellings_are_kept():
    job = job_with("ports: list, up: boolean, release: string, mtu: {type: number, default: 1500}")
    ports = [{"shut": False, "note": None, "vlan": "10", "mtu": 9000}]
    text = listing({"a": {"ports": ports, "up": False, "release": 1.25, "mtu": None}}).replace("1.25", "1.10")
    assert read(job, text)["a"] == {"ports": ports, "up": False, "release": "1.10", "mtu": 1500}


def test_groups_and_hostvars_have_every_host_but_only_public_inputs():
    job = job_with("asn: number, key: {type: string, secret: true}, groups: map, hostvars: map")
    variables = {"a": {"asn": 1, "key": "k"}, "b": {"asn": 2, "key": "k", "ansible_password": "p"}}
    [row] = read(job, listing(variables, edge={"hosts": ["b", "a"]}), limit="a").values()
    assert row["groups"] == {"all": ["b", "a"], "edge": ["b", "a"]}
    scope = scope_of(job, "CREATE", row, {})
    assert scope.value("{{ inputs.hostvars.b }}") == {
        "inventory_hostname": "b",
        "ansible_host": "b",
        "asn": 2,
    }
    assert scope.value("{{ inputs.hostvars.a.ansible_password is defined }}") is False
    for read_as in (".ansible_password is defined", ".key | default(1)", ".get('key')"):
        with pytest.raises(Mistake, match="declare it under 'inputs'"):
            scope.value(f"{{{{ inputs.hostvars.b{read_as} }}}}")
    assert "limited to 500 hosts" in refusal(job, listing({f"e{n}": {} for n in range(501)}))


def test_ansible_host_wins_over_a_variable_called_address(notices):
    text = listing({"a": {"address": "192.0.2.1"}, "b": {"address": "Main St", "ansible_host": "192.0.2.2"}})
    assert [row["address"] for row in read(JOB, text).values()] == ["192.0.2.1", "192.0.2.2"]
    assert "variable 'address' is ignored" in notices.text


@pytest.mark.parametrize(
    ("value", "wanted"),
    [
        ("{{ ansible_host }}", "192.0.2.1"),
        ("{{inventory_hostname_short}}-{{ site }} AS{{ asn }}", "e1-bern AS65000"),
        ({"__ansible_unsafe": "{{ site }}"}, "{{ site }}"),
    ],
)
def test_a_plain_reference_is_followed(value, wanted):
    variables = {"ansible_host": "192.0.2.1", "site": "{{ city }}", "city": "bern", "asn": 65000}
    assert read(JOB, listing({"e1.example": variables | {"note": value}}))["e1.example"]["note"] == wanted


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("{{ site | default('hunter2') }}", "only Ansible can render"),
        ("{% if site %}hunter2{% endif %}", "only Ansible can render"),
        ("{{ absent }}", "only Ansible can render"),
        ("is {{ up }}", "only Ansible can render"),
        ([{"a": "{{ lookup('env', 'X') }}"}], "only Ansible can render"),
        ("{{ note }}", "refers to itself"),
        ("{{ ansible_password }}", "secret: true"),
        ({"__ansible_vault": "$ANSIBLE_VAULT;1.1;AES256\n61"}, "Ansible Vault"),
    ],
)
def test_a_value_that_only_ansible_knows_is_refused_if_it_is_used(value, cause):
    variables = {"site": "bern", "up": True, "ansible_password": "hunter2"}
    reason = refusal(JOB, listing({"e1": variables | {"note": value}}))
    assert reason.startswith("host e1: variable 'note': ")
    assert cause in reason
    assert "hunter2" not in reason
    assert list(read(JOB, listing({"e1": variables | {"unused": value}}))) == ["e1"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("# hosts\n[edge]\ne1 ansible_password=hunter2\n", "ansible-inventory -i INVENTORY --list"),
        ("e0\ne1 ansible_password=hunter2\n", "ansible-inventory -i INVENTORY --list"),
        ("[note]\ne1 ansible_password=hunter2\n", "ansible-inventory -i INVENTORY --list"),
        ("---\nall:\n  vars:\n    ansible_password: !vault hunter2\n", "without --yaml"),
        ('{"all": {"hosts": {"e1": {"ansible_password": "hunter2"}}}}', "without --yaml"),
        (listing({}, edge={"hosts": ["e1"], "vars": {"note": "hunter2"}}), "without --export"),
        (listing({}, edge={"hosts": {"e1": "hunter2"}}), "'hosts' is not as"),
        (listing({}), "has no hosts"),
        (f"[WARNING]: hunter2\n{ONE}", "rows:1: this line is no part of the inventory's JSON"),
        (f"{ONE}\n[WARNING]: hunter2\n", "2>&1"),
        ("[ERROR]: hunter2", "a message from Ansible"),
        (ONE.replace('"192.0.2.1"', "hunter2"), "rows:5: not valid JSON"),
    ],
)
def test_what_is_given_in_its_place_is_named_and_not_quoted(text, cause):
    reason = refusal(JOB, text)
    assert cause in reason
    assert "hunter2" not in reason


def test_standard_input_must_have_something(monkeypatch):
    assert refusal(JOB, pipe(monkeypatch, b"\n")).startswith("standard input: it is empty")
    assert "only one of" in refusal(JOB, Path("-"), file=Path("-"))
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    assert "nothing is piped" in refusal(JOB, Path("-"))


@pytest.mark.in_process
def test_a_secret_variable_is_sent_and_no_password_is_kept(cli, fake):
    variables = {"ansible_password": "Ign0red-pw", "key": "{{ vault_key }}", "vault_key": "Us3d-secret"}
    job = fake.job(head="inputs: {key: {type: string, secret: true}}")
    options = ["--each", write(listing({"e1": variables})), "--verbose"]
    outcome = cli.run(job, "- run: key {{ inputs.key }}", options=options).succeeded()
    assert [row["name"] for row in outcome.json["rows"]] == ["e1"]
    assert fake.commands == ["key Us3d-secret"]
    assert "Ign0red-pw" not in cli.everything_written()
    assert "Us3d-secret" not in cli.everything_written()
