"""Inventories and patterns mean what they mean to the real Ansible."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.control.rows.reading import NAME_AND_ADDRESS, job_with, read, refusal, write
from tests.lab import parts

HOSTS = """
lone
[edge]
edge[1:3].bern.example
192.0.2.9 mtu=9000
[edge:vars]
mtu=1400
[core]
core1 ansible_host=192.0.2.1
2001:db8::1
[bern]
edge1.bern.example
core1
[empty]
[net:children]
edge
core
empty
[net:vars]
mtu=1300
vlans=[10, 20]
"""
JOB = job_with(
    f"{NAME_AND_ADDRESS}, mtu: {{type: number, default: 0}}, vlans: {{type: list, default: []}}, "
    "inventory_hostname_short: string, group_names: list"
)
PATTERNS = [
    *("all", "*", "net", "ungrouped", "core1", "edge,core1", "edge:core", "lone core1", "net:!edge"),
    *("!bern,net", "net:&bern", "&bern", "!net", "net:!empty", "edge*", "*.example", "e?ge", "192.0.2.*"),
    *("~edge[12]", "~(core|lone),", "~.*1$", "2001:db8::1", "core,!2001:db8::1", "2001:db8::*,lone"),
    *("edge[0]", "edge[-1]", "edge[1:2]", "net[2:]", "edge[!1].*", "@retry", "@retry,!bern"),
]


def ansible(program, *arguments):
    environment = os.environ | {"ANSIBLE_HOME": str(Path.cwd()), "LC_ALL": "C.UTF-8"}
    command = [parts.tool("ansible", program), *arguments]
    return subprocess.run(
        command, env=environment, input="", capture_output=True, text=True, check=True
    ).stdout


def test_a_listing_has_every_host_with_the_variables_of_its_groups():
    rows = read(JOB, ansible("ansible-inventory", "-i", write(HOSTS, "hosts.ini"), "--list"))
    assert [tuple(row.values()) for row in rows.values()] == [
        ("lone", "lone", 0, [], "lone", ["ungrouped"]),
        ("edge1.bern.example", "edge1.bern.example", 1400, [10, 20], "edge1", ["bern", "edge", "net"]),
        ("core1", "192.0.2.1", 1300, [10, 20], "core1", ["bern", "core", "net"]),
        ("edge2.bern.example", "edge2.bern.example", 1400, [10, 20], "edge2", ["edge", "net"]),
        ("edge3.bern.example", "edge3.bern.example", 1400, [10, 20], "edge3", ["edge", "net"]),
        ("192.0.2.9", "192.0.2.9", 9000, [10, 20], "192.0.2.9", ["edge", "net"]),
        ("2001:db8::1", "2001:db8::1", 1300, [10, 20], "2001:db8::1", ["core", "net"]),
    ]


@pytest.mark.vm
@pytest.mark.parametrize("option", ["--export", "--yaml"])
def test_another_form_of_listing_is_refused(option):
    text = ansible("ansible-inventory", "-i", write(HOSTS, "hosts.ini"), "--list", option)
    assert option in refusal(JOB, text).partition("without")[2]


@pytest.mark.vm
def test_a_yaml_source_with_tags():
    write(
        "all: {vars: {note: !unsafe '{{ x }}'}, hosts: {e1: {key: !vault '$ANSIBLE_VAULT;1.1;AES256'}}}",
        "h.yml",
    )
    text = ansible("ansible-inventory", "-i", "h.yml", "--list")
    assert read(job_with("note: string"), text) == {"e1": {"note": "{{ x }}"}}
    assert "Ansible Vault" in refusal(job_with("key: string"), text)


@pytest.mark.vm
def test_ansible_sorts_a_map_and_a_job_that_loops_over_one_is_told(notices):
    write("all: {hosts: {e1: {acl: {web: permit, rest: deny}, one: {a: [b, c]}}}}", "h.yml")
    text = ansible("ansible-inventory", "-i", "h.yml", "--list")
    assert list(read(job_with("acl: any, one: any"), text)["e1"]["acl"]) == ["rest", "web"]
    assert notices.text == ""
    read(job_with("acl: any, one: any", run="{% for k in inputs.acl.keys() %}{{ k }}{% endfor %}"), text)
    assert "sorted the keys of the maps in acl;" in notices.text


@pytest.mark.vm
def test_a_pattern_chooses_the_hosts_that_ansible_lists():
    write("core1\nedge2.bern.example\n", "retry")
    text = ansible("ansible-inventory", "-i", write(HOSTS, "hosts.ini"), "--list")
    wanted = {}
    for pattern in PATTERNS:
        listed = ansible("ansible", "all", "-i", "hosts.ini", "--list-hosts", "--limit", pattern)
        wanted[pattern] = sorted(listed.split()[2:])
    assert {pattern: sorted(read(JOB, text, limit=pattern)) for pattern in PATTERNS} == wanted
