"""`bootstrapper demo`: the life of a job on a simulation, with nothing to set up."""

import os
import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import chdir, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from subprocess import PIPE, Popen

import click

from bootstrapper._control.cli import terminal
from bootstrapper._control.cli.options import json_option
from bootstrapper._control.cli.progress import Progress
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs.launcher_choice import choose_launcher
from bootstrapper._control.runs.request import JobSource, RunOptions
from bootstrapper._control.runs.start import first_attempt
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.paths import home, shipped
from bootstrapper._shared.preflight.lock_keys import Location
from bootstrapper._shared.protocol.result import SUCCESS, Result

# In a process of its own, since the control side imports no SSH.
_PRACTICE = [sys.executable, "-P", "-m", "bootstrapper._practice"]


@dataclass(frozen=True)
class DemoRun:
    title: str
    action: Action
    inputs: Mapping[str, str] = field(default_factory=dict)
    job: str = "practice.yaml"
    is_check: bool = False


_VLANS = {"vlans": "[{id: 10, name: servers}, {id: 30, name: cameras}]"}
_RUNS = (
    DemoRun("Create: the appliance gets a password, and the lines that the job declares.", Action.CREATE),
    DemoRun("Change: VLAN 30 takes the place of VLAN 20 in the job's input.", Action.UPDATE, _VLANS),
    DemoRun(
        "Drift: someone else renames VLAN 10.",
        Action.CREATE,
        {"line": "vlan 10 name oops"},
        job="practice-by-hand.yaml",
    ),
    DemoRun("Check: --check finds the drift, and changes nothing.", Action.UPDATE, _VLANS, is_check=True),
    DemoRun("Mend: an update sends only the difference.", Action.UPDATE, _VLANS),
    DemoRun("Delete: the job has no steps for this. What it has added is withdrawn.", Action.DELETE, _VLANS),
)


@click.command()
@json_option
def demo(as_json: bool) -> int:
    """Configure a simulated appliance, change it, find a drift, and delete."""
    jobs = shipped("templates") / "jobs"
    results = []
    # The password is of no use once the simulation has ended, so it goes with its folder.
    with _practice_appliance() as port, tempfile.TemporaryDirectory() as folder, chdir(folder):
        address = f"127.0.0.1:{port}"
        terminal.progress(f"A practice appliance (a simulation) is on {address}, fresh from the factory.")
        terminal.progress(f"The job is {jobs / _RUNS[0].job}")
        for number, run in enumerate(_RUNS, 1):
            terminal.progress(f"\n{number}. {run.title}", status="title")
            result = _perform(run, Path(shutil.copy(jobs / run.job, folder)), port)
            if result.status != SUCCESS:
                return terminal.conclude(result, as_json)
            if not as_json:
                _show(result)
            results.append(result)
    if as_json:
        terminal.say_json(results[0])
    return 0


def _perform(run: DemoRun, job: Path, port: int) -> Result:
    inputs = {"port": str(port), **run.inputs}
    options = RunOptions(JobSource.read(job, ()), inputs, run.action, dry_run=run.is_check)
    launcher = choose_launcher(job.parent, "local", image=None, flavor=None, networks=(), cloud=None)
    return first_attempt(Ledger(home()), options, launcher, Progress)


def _show(result: Result) -> None:
    """As `run` does, and with the lines that have changed."""
    terminal.conclude(result, as_json=False)
    changes = [change for step in result.steps for change in step.diff]
    if changes and not result.check:
        terminal.say("the lines that changed:")
        for change in changes:
            terminal.say(f"      {change}", status=change[:1])


@click.command()
@click.option("--listen", default="127.0.0.1", show_default=True, metavar="ADDRESS")
@click.option("--port", default=2022, show_default=True, type=click.IntRange(0, 65535))
def practice(listen: str, port: int) -> None:
    """Serve the demo's simulated appliance over SSH, to try jobs on. Its factory login is admin, admin."""
    # What the ledger knows of an appliance that has the port already must stay.
    try:
        socket.create_server((listen, port)).close()
    except OSError as error:
        raise Failure(Kind.LAUNCH_FAILED, f"cannot listen on {listen}:{port}: {error.strerror}") from None
    _forget(listen, port)
    os.execv(_PRACTICE[0], [*_PRACTICE, listen, str(port)])


@contextmanager
def _practice_appliance() -> Iterator[int]:
    command = [*_PRACTICE, "127.0.0.1", "0", "--until-input-ends"]
    with Popen(command, stdin=PIPE, stdout=PIPE, start_new_session=True) as child:
        assert child.stdout
        port = child.stdout.readline().rpartition(b":")[2].strip()
        if not port.isdigit():
            raise Failure(Kind.LAUNCH_FAILED, "the practice appliance did not start")
        _forget("127.0.0.1", int(port))
        yield int(port)


def _forget(host: str, port: int) -> None:
    """Each simulation is a new appliance, with a key of its own."""
    ledger = Ledger.if_there_is_one(home())
    with ledger.transaction():
        ledger.appliances.forget([Location(host, port).address])
