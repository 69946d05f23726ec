"""A run outlasts streams that cannot be written, and a wall clock that is set."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from tests.lab import parts
from tests.lab.command import PROGRAM, is_running
from tests.lab.waiting import wait_until

JOB = """
    version: 1
    timeout: {timeout}
    appliances: {{here: {{driver: script}}}}
    steps:
      - run: {{command: [sh, -c, "cd {folder}; touch begun; until [ -e go ]; do sleep 0.1; done"]}}
"""


def write_job(cli, timeout="10m"):
    return cli.write(JOB.format(timeout=timeout, folder=cli.folder))


@pytest.mark.vm
@pytest.mark.parametrize("streams", ["2>&-", "<&- >&- 2>&-", ">/dev/full 2>/dev/full", ">&$CLOSED 2>&1"])
def test_a_run_ends_well_whatever_has_become_of_its_streams(cli, streams):
    (cli.folder / "go").touch()
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w"):
        done = subprocess.run(
            ["bash", "-c", f'exec "$@" {streams}', "bash", PROGRAM, "run", write_job(cli), "--json"],
            cwd=cli.folder,
            env=cli.environment | {"CLOSED": str(writer), "PYTHONUNBUFFERED": ""},
            pass_fds=[writer],
            capture_output=True,
            timeout=60,
        )
    assert done.returncode == 0
    assert (b'"SUCCESS"' in done.stdout) == (streams == "2>&-")
    assert [run["status"] for run in cli("list", "--json").json] == ["SUCCESS"]
    assert not cli.workers()


@pytest.fixture
def set_clock(cli):
    """Moves the wall clock of the commands. Their worker keeps the true one."""
    libraries = list(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
    if not libraries:
        parts.missing("needs libfaketime: apt-get install libfaketime")
    file = cli.folder / "offset"

    def set_to(offset):
        file.with_suffix(".new").write_text(offset)
        file.with_suffix(".new").replace(file)

    set_to("+0")
    cli.environment |= {"LD_PRELOAD": str(libraries[0]), "FAKETIME_TIMESTAMP_FILE": str(file)}
    cli.environment |= {"FAKETIME_NO_CACHE": "1", "FAKETIME_DONT_FAKE_MONOTONIC": "1"}
    cli.environment["FAKETIME_FORCE_MONOTONIC_FIX"] = "0"
    return set_to


def test_a_healthy_run_outlasts_a_clock_that_jumps_ahead(cli, set_clock):
    set_clock("-1h")
    run = cli.start("run", write_job(cli), "--json")
    wait_until((cli.folder / "begun").exists)
    set_clock("+1h")
    cli("reap").succeeded()
    assert is_running(cli.worker_pid())
    (cli.folder / "go").touch()
    cli.finish(run).succeeded()


@pytest.mark.vm
def test_a_stuck_worker_gets_no_more_time_from_a_clock_that_jumps_back(cli, set_clock):
    run = cli.start("run", write_job(cli, "8s"), "--json")
    wait_until((cli.folder / "begun").exists)
    os.kill(worker := cli.worker_pid(), signal.SIGSTOP)
    set_clock("-1h")
    cli.finish(run).failed("timeout", 3)
    assert not is_running(worker)
