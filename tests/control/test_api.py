"""`bootstrapper.api` against a real FRR. docs/reference/api.md's script and test run in tests/docs."""

import inspect
import logging
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest

from bootstrapper import api
from bootstrapper._control.cli.commands import bootstrapper
from tests.lab.command import restore_signals
from tests.lab.waiting import wait_until

JOB = """version: 1
name: routes
inputs: {via: {identity: true}, prefixes: {type: list, default: []}, tag: {type: number, default: 7}}
secrets: {login: env:ROUTER_PASSWORD}
appliances:
  router: {driver: frr, host: 127.0.0.1, port: 2222, username: netops, password: "{{ secrets.login }}"}
steps:
  - name: routes
    ensure: |
      {% for prefix in inputs.prefixes %}
      ip route {{ prefix }} {{ inputs.via }} tag {{ inputs.tag }}
      {% endfor %}
outputs: {tag: "{{ inputs.tag }}"}
"""
INPUTS = {"via": "blackhole", "prefixes": ["10.1.0.0/16"]}


@pytest.fixture
def job(cli, monkeypatch):
    """After `router`, so that the password is in the environment."""
    for name, value in cli.environment.items():
        monkeypatch.setenv(name, value)
    # A command that an earlier test ran in this process has set up the logger for a terminal.
    monkeypatch.setattr(logging.getLogger("bootstrapper"), "handlers", [])
    monkeypatch.setattr(logging.getLogger("bootstrapper"), "propagate", True)
    path = cli.folder / "job.yaml"
    path.write_text(JOB)
    return path


def as_json(value):
    return msgspec.json.decode(msgspec.json.encode(value))


def open_files():
    """Those of earlier tests may close at any time, so a count would not do."""
    names = set()
    for link in list(Path("/proc/self/fd").iterdir()):
        with suppress(FileNotFoundError):
            names.add(link.readlink())
    return names


def test_a_program_and_the_command_share_one_life_of_a_job(router, job, cli, capfd, caplog):
    caplog.set_level(logging.DEBUG, logger="bootstrapper")
    given = ("-i", "via=blackhole", "-i", "prefixes=[10.1.0.0/16]", "--json")
    assert as_json(api.plan(job, INPUTS)) == cli("plan", job, *given).json
    before = open_files()

    failed = api.run(job, inputs=INPUTS | {"tag": -1})
    assert (failed.status, failed.error) == (api.FAILURE, api.Kind.REJECTED)
    result = api.rerun("last", {"tag": 9})
    assert (result.run, result.attempt, result.outputs) == (failed.run, 2, {"tag": 9})
    assert "ip route 10.1.0.0/16 blackhole tag 9" in router.running()
    assert api.show(failed) == result
    assert as_json(result) == cli("show", "last", "--json").json

    assert open_files() - before == set()
    assert capfd.readouterr() == ("", "")
    assert f"run {result.run}: router: routes: done" in caplog.text
    assert {record.levelname for record in caplog.records} == {"INFO"}
    cli("run", job, *given, "--action", "delete", "--previous", "last").succeeded()
    assert "ip route" not in router.running()


def test_rows_come_from_a_program_and_threads_take_turns(router, job):
    rows = [{"via": via, "prefixes": (f"10.{n}.0.0/16",)} for n, via in enumerate(["blackhole", "reject"])]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda row: api.run(job, {"tag": 5}, each=iter([row])), rows))
    assert [(row.name, row.status) for each in results for row in each.rows] == [
        ("blackhole", api.SUCCESS),
        ("reject", api.SUCCESS),
    ]
    assert "ip route 10.0.0.0/16 blackhole tag 5\nip route 10.1.0.0/16 reject tag 5" in router.running()


def test_ctrl_c_reaps_the_worker_and_then_stops_the_program(job, cli):
    job.write_text(JOB.replace("2222", "1"))
    script = f"from bootstrapper import api; api.run('job.yaml', {INPUTS}); print('went on')"
    program = subprocess.Popen(
        [sys.executable, "-c", script],
        cwd=cli.folder,
        env=cli.environment | {"ROUTER_PASSWORD": "unused-password"},
        preexec_fn=restore_signals,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    wait_until(cli.workers)
    program.send_signal(signal.SIGINT)
    out, err = program.communicate()
    assert (out, err.splitlines()[-1], cli.workers()) == ("", "KeyboardInterrupt", [])
    assert api.show("last").error == "cancelled"


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"inputs": {"vai": "x"}}, "did you mean 'via'"),
        ({"inputs": {"via": object()}}, "input 'via': expected text"),
        ({"inputs": "missing.yaml"}, "missing.yaml: cannot read"),
        ({"inputs": INPUTS, "action": "remove"}, "unknown action"),
        ({"inputs": INPUTS, "on": "azure"}, "unknown place"),
        ({"inputs": INPUTS, "drivers": "missing"}, "missing is not a folder"),
        ({"each": [INPUTS], "parallel": 0}, "from 1 to 1000"),
        ({"each": [INPUTS], "max_failures": -1}, "0 or more"),
        ({"each": []}, "no rows"),
        ({"each": [INPUTS, {"via": "a\nb"}]}, "row 2: .*line break"),
    ],
)
def test_an_invalid_call_raises_and_launches_nothing(job, options, reason):
    with pytest.raises(api.Mistake, match=reason):
        api.run(job, **options)
    with pytest.raises(api.Mistake, match="there are no runs yet"):
        api.show("last")


@pytest.mark.parametrize("name", ["run", "plan", "rerun"])
def test_a_function_has_each_option_of_its_command(name):
    parameters = bootstrapper.get_command(None, name).params
    options = {
        each.opts[-1].lstrip("-").replace("-", "_") for each in parameters if not getattr(each, "hidden", 0)
    }
    plural = {"input": "inputs", "network": "networks", "security_group": "security_groups"}
    of_a_terminal = {"json", "verbose", "fail_on_change", "cloud" if name == "rerun" else ""}
    expected = {plural.get(each, each) for each in options - of_a_terminal}
    assert set(inspect.signature(getattr(api, name)).parameters) == expected
