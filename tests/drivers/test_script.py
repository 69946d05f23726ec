"""The script driver, with real programs, and with real ansible-core against real OpenSSH."""

import json
import os
import signal
from pathlib import Path

import pytest

from bootstrapper._shared.paths import shipped
from bootstrapper._shared.protocol.checkpoint import apply_events
from bootstrapper._shared.protocol.order import Checkpoint
from tests.lab import parts
from tests.lab.command import is_running
from tests.lab.machine import Machine
from tests.lab.network import isolated_network
from tests.lab.waiting import wait_until

PASSWORD = "correct horse 4711"
HEAD = """
version: 1
inputs:
  site_name: {type: string, default: "a b; $(id)"}
  vlans: {type: list, items: number, default: [1, 2]}
secrets:
  admin: env:ADMIN
  key: {from: "env:KEY", type: text}
appliances:
  box: {driver: script, host: 192.0.2.1, username: netops, password: "{{ secrets.admin }}",
        private_key: "{{ secrets.key }}"}
steps:
"""
PLAYBOOK = """
- hosts: all
  gather_facts: false
  tasks:
    - raw: echo {{ bootstrapper_action }} {{ inputs.greeting | quote }} > greeting
"""


@pytest.fixture
def job(direct):
    direct.secrets |= {"admin": PASSWORD, "key": "first line of the key\nsecond line of the key"}
    return lambda *steps, **given: direct(HEAD, *steps, **given)


def script(text, **keys):
    step = {"run": {"command": "./do", "files": {"do": f"#!/bin/sh\n{text}"}}, **keys}
    return f"- {json.dumps(step)}\n"


def stubborn(folder):
    """It and its child ignore SIGTERM."""
    return f"trap '' TERM; sleep 600 & echo $$ $! $PWD > {folder}/new; mv {folder}/new {folder}/ids; wait"


def assert_all_is_gone(folder):
    parent, child, work = (folder / "ids").read_text().split()
    wait_until(lambda: not (is_running(parent) or is_running(child) or Path(work).parent.exists()))


def test_a_program_gets_the_run_in_its_environment_and_none_of_the_launchers(job, tmp_path, monkeypatch):
    for name in ("OS_PASSWORD", "AWS_SECRET_ACCESS_KEY", "VAULT_TOKEN"):
        monkeypatch.setenv(name, "the launcher's")
    text = (
        f'env > {tmp_path}/env; cp -p "$BOOTSTRAPPER_PRIVATE_KEY_FILE" {tmp_path}/key; stat -c %a . do; env'
    )
    done = job(script(text, actions=["DELETE"], expect="\\A700\n700"), action="DELETE").succeeded()
    seen = dict(line.split("=", 1) for line in (tmp_path / "env").read_text().splitlines())
    assert "the launcher's" not in seen.values()
    assert json.loads(seen["BOOTSTRAPPER_INPUTS"]) == {"site_name": "a b; $(id)", "vlans": [1, 2]}
    names = ("ACTION", "INPUT_SITE_NAME", "INPUT_VLANS", "HOST", "USERNAME", "PASSWORD")
    expected = ["DELETE", "a b; $(id)", "[1, 2]", "192.0.2.1", "netops", PASSWORD]
    assert [seen[f"BOOTSTRAPPER_{name}"] for name in names] == expected
    assert (tmp_path / "key").read_text().endswith("second line of the key\n")
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600
    assert not Path(seen["PWD"]).parent.exists()
    assert "BOOTSTRAPPER_PASSWORD=[redacted]" in done.log


def test_a_value_is_one_argument_and_output_can_be_captured_without_a_host(direct):
    done = direct(
        """
        version: 1
        inputs: {name: {type: string}}
        appliances: {here: {driver: script}}
        steps:
          - run: [printf, '{"got": "%s"}', "{{ inputs.name }}"]
            capture: {got: "{{ reply.json.got }}"}
        outputs: {got: "{{ captured.got }}"}
        """,
        inputs={"name": "a b; $(id)"},
    )
    assert done.succeeded().json["outputs"] == {"got": "a b; $(id)"}


def test_the_jobs_files_are_in_the_folder_and_a_rerun_follows_those_that_it_names(direct, tmp_path):
    (tmp_path / "parts").mkdir()
    script = f"\ufeff#!/bin/sh\r\ncat parts/a.bin >> {tmp_path}/seen\r\nfind . -type f | sort\r\n"
    files = {"do.sh": script.encode(), "parts/a.bin": b"\xff\r\n", "parts/b.bin": b"", "undeclared": b""}
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    text = """
        version: 1
        files: [do.sh, parts/*]
        appliances: {here: {driver: script}}
        steps: [{run: ./do.sh, capture: {all: "{{ reply.text }}"}}]
        outputs: {all: "{{ captured.all }}"}
    """
    done = direct(text).succeeded()
    assert done.json["outputs"]["all"].split() == ["./do.sh", "./parts/a.bin", "./parts/b.bin"]
    memory = apply_events(Checkpoint(), done.events)
    for changed in ("parts/b.bin", "parts/a.bin"):
        (tmp_path / changed).write_text(changed)
        direct(text, memory=memory).succeeded()
    assert (tmp_path / "seen").read_bytes() == b"\xff\r\nparts/a.bin"


def test_an_exit_code_is_a_rejection_unless_the_step_reads_it(job):
    fails = 'echo "no use for $BOOTSTRAPPER_PASSWORD" >&2; exit 3'
    assert 'exit code 3: "no use for [redacted]"' in job(script(fails)).failed("rejected")
    job(script(fails, expect="{{ reply.status == 3 }}")).succeeded()
    assert "exit code 137" in job(script("kill -9 $$")).failed("rejected")
    done = job(script("exit 1", unless={"run": "true"}), script("true", unless={"run": "false"}))
    assert done.succeeded().statuses == ["skipped", "done"]


def test_a_flood_of_output_is_judged_whole_and_its_end_is_logged(job):
    flood = "yes 0123456789012345678901234567890123456789 | head -n 200000; printf 'the end \\377'"
    done = job(script(flood, expect=["the end", "{{ reply.text | length > 8000000 }}"])).succeeded()
    assert len(done.log) < 40_000
    assert "the end" in done.log


def test_the_whole_group_ends_at_the_deadline(job, tmp_path):
    done = job(script(stubborn(tmp_path), timeout="1s"))
    assert "the time ran out" in done.failed("timeout", 3)
    assert done.statuses == ["outcome_unknown"]
    assert_all_is_gone(tmp_path)


def test_a_child_that_is_left_behind_neither_holds_the_step_up_nor_outlives_it(job, tmp_path):
    job(script(f"sleep 600 & echo $$ $! $PWD > {tmp_path}/ids")).succeeded()
    assert_all_is_gone(tmp_path)


def test_the_group_and_the_folder_go_when_the_worker_is_killed(cli, tmp_path):
    head = "version: 1\nappliances: {here: {driver: script}}\nsteps:\n"
    running = cli.start("run", cli.write(head, script(stubborn(tmp_path))), "--json")
    wait_until((tmp_path / "ids").exists)
    os.killpg(cli.worker_pid(), signal.SIGKILL)
    assert cli.finish(running).code == 1
    assert_all_is_gone(tmp_path)


@pytest.mark.parametrize(
    ("step", "words", "code"),
    [
        ("[echo, '{{ secrets.admin }}']", "a secret cannot stand here", 2),
        ("\"{{ {'command': ['echo', secrets.admin]} }}\"", "a secret cannot stand here", 1),
        ("[echo, '{{ item }}']\n  for_each: ['{{ secrets.admin }}']", "a secret cannot stand here", 1),
        ("echo hello", "is a list", 2),
        ("{command: 'true', files: {../outside: x}}", "inside the step's folder", 2),
        ("{command: 'true', env: {A=B: x}}", "not a name", 2),
        ("{command: 'true', files: {a: x, a/b: y}}", "cannot run", 1),
        ("no-such-program", "image build --apt PACKAGE", 1),
        ("[ansible-playbook, x]", "image build --with ansible-core --apt openssh-client", 1),
    ],
)
def test_a_mistake_is_explained(job, step, words, code):
    done = job(f"- run: {step}\n")
    assert words in done.failed("invalid_job", code)


def test_the_example_runs_an_existing_playbook(direct, tmp_path, monkeypatch):
    programs = parts.tool("ansible", "ansible-playbook").parent
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    playbook = tmp_path / "site.yml"
    playbook.write_text(PLAYBOOK)
    with isolated_network(), Machine() as machine:
        user, sshd = machine.user(), machine.sshd()
        direct.secrets["admin"] = user.password
        inputs = {
            "address": "127.0.0.1",
            "port": sshd.port,
            "username": user.name,
            "host_key": Path(f"{machine.host_key}.pub").read_text().strip(),
            "playbook": str(playbook),
            "greeting": "it's {{ 6 * 7 }}",
        }
        done = direct((shipped("templates") / "jobs/ansible-playbook.yaml").read_text(), inputs=inputs)
        assert done.succeeded().json["outputs"] == {"changed": "1"}
        assert (user.home / "greeting").read_text() == "CREATE it's {{ 6 * 7 }}\n"
        assert "PLAY RECAP" in done.log


def test_an_output_over_the_limit_is_never_judged_in_part(job, tmp_path):
    flood = f"echo ran >> {tmp_path}/ran; echo ERROR; head -c 17000000 /dev/zero | tr '\\0' x; echo; echo end"
    no_error = "{{ 'ERROR' not in reply.text }}"
    for keys in ({"expect": no_error}, {"until": no_error}, {"capture": {"first": ".+"}}):
        assert "over the limit of 16 MiB" in job(script(flood, **keys)).failed("incompatible")
    assert (tmp_path / "ran").read_text() == "ran\n" * 3
    job(script("true", unless={"run": ["sh", "-c", flood], "expect": no_error})).failed("incompatible")
    job(script(flood, expect="{{ reply.status == 0 }}")).succeeded()


def test_what_a_child_writes_just_after_the_program_has_ended_is_part_of_the_reply(job):
    late = "(while kill -0 $$ 2>/dev/null; do sleep 0.1; done; echo ERROR) & echo fine"
    job(script(late, expect="{{ 'ERROR' not in reply.text }}")).failed("expectation_failed")
