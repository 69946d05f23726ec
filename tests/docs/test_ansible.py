"""Follows "Coming from Ansible", and asks its three real routers what they have."""

import json
import subprocess
import sys

import pytest

from tests.docs.ansible_team import ansible_team
from tests.docs.pages import BLOCKS
from tests.docs.session import Session
from tests.lab import parts
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.vm

*SETTING_UP, CHANGING = BLOCKS["ansible.md"]
BLACKHOLE = "ip route 198.51.100.0/24 blackhole"
PLAYBOOK = """
- hosts: all
  gather_facts: false
  roles: [frr]
  tasks: [template: {src: roles/frr/templates/frr.conf.j2, dest: "./{{ inventory_hostname }}.conf"}]
"""


def rendered_by_ansible(cli):
    """Each host's lines, as the real Ansible renders the role."""
    (cli.folder / "playbook.yml").write_text(PLAYBOOK)
    local = ["-e", "ansible_connection=local", "-e", f"ansible_python_interpreter={sys.executable}"]
    done = subprocess.run(
        [parts.tool("ansible-utils", "ansible-playbook"), "-i", "inventory", *local, "playbook.yml"],
        cwd=cli.folder,
        env=cli.environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return {file.stem: lines_of(file.read_text()) for file in cli.folder.glob("*.conf")}


def lines_of(configuration):
    """Without comments, and without what FRR adds to any configuration."""
    frame = ("!", "exit", "end", "frr ", "Building", "Current")
    lines = configuration.splitlines()
    return {line for line in lines if line.strip() and not line.strip().startswith(frame)}


def learned(router):
    return set(json.loads(router.vtysh("show ip route bgp json")))


def test_the_guide_takes_an_inventory_and_a_role_to_three_routers(cli):
    with ansible_team(cli) as routers, Session(cli) as session:
        before = {name: lines_of(router.running()) for name, router in routers.items()}

        assert list(session.follow("ansible.md", SETTING_UP)) == []
        wanted = rendered_by_ansible(cli)
        assert BLACKHOLE in wanted["spine1"]
        for name, router in routers.items():
            assert lines_of(router.running()) == before[name] | wanted[name]
            assert lines_of(router.saved()) == before[name] | wanted[name]
        wait_until(lambda: learned(routers["spine1"]) == {"10.0.0.11/32", "10.0.0.12/32"})
        backups = [
            lines_of(file.read_text()) for file in (cli.folder / "before").rglob("*") if file.is_file()
        ]
        assert sorted(map(sorted, backups)) == sorted(map(sorted, before.values()))

        assert list(session.follow("ansible.md", [CHANGING])) == []
        wanted["spine1"].remove(BLACKHOLE)
        for name, router in routers.items():
            assert lines_of(router.running()) == before[name] | wanted[name]

        options = ["--each", "hosts.json", "--inputs", "roles/frr/defaults/main.yml", "--action", "delete"]
        cli("run", "site.yaml", *options).succeeded()
        assert {name: lines_of(router.running()) for name, router in routers.items()} == before
        assert router.password not in cli.everything_written()
