"""The local worker that the command starts before it has read the job. Here the job comes through a pipe."""

import os
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from tests.lab.command import is_running
from tests.lab.waiting import wait_until

JOB = """
version: 1
appliances: {box: {driver: script}}
steps: [{run: [sh, -c, 'true']}]
"""


def child_of(process):
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            is_child = f"\nPPid:\t{process.pid}\n" in (folder / "status").read_text()
            if is_child and b"--standby" in (folder / "cmdline").read_bytes():
                return int(folder.name)
    return None


@pytest.fixture
def waiting(cli):
    """The command, and the id of its worker."""
    os.mkfifo(cli.folder / "job")
    command = cli.start("run", "job", "--json")
    return command, wait_until(lambda: child_of(command))


def test_it_becomes_the_runs_worker(cli, fake, waiting):
    command, pid = waiting
    seen = []
    fake.on("look", lambda *_: seen.append((cli.worker_pid(), Path(f"/proc/{pid}/fd/2").resolve().name)))
    (cli.folder / "job").write_text(fake.job() + "- run: look\n")
    cli.finish(command).succeeded()
    assert seen == [(pid, "console")]
    assert not is_running(pid)


def test_one_that_has_died_is_replaced(cli, waiting):
    command, pid = waiting
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not is_running(pid))
    (cli.folder / "job").write_text(JOB)
    cli.finish(command).succeeded()


def test_it_ends_when_the_job_is_refused(cli, waiting):
    command, pid = waiting
    (cli.folder / "job").write_text("version: 0")
    assert cli.finish(command).code == 2
    assert not is_running(pid)


def test_it_ends_when_the_command_is_killed(waiting):
    command, pid = waiting
    command.kill()
    assert wait_until(lambda: not is_running(pid))
