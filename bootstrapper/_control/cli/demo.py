"""`bootstrapper demo`: the main job, against a simulation, with nothing to set up."""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path
from subprocess import PIPE, Popen

import click

from bootstrapper._control.cli import run, terminal
from bootstrapper._control.cli.options import json_option
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.paths import home, shipped
from bootstrapper._shared.preflight.lock_keys import Location

# In a process of its own, since the control side imports no SSH.
_PRACTICE = [sys.executable, "-P", "-m", "bootstrapper._practice"]


@click.command()
@json_option
@click.pass_context
def demo(context: click.Context, as_json: bool) -> int:
    """Take a simulated appliance through its first boot."""
    job = shipped("templates") / "jobs/practice.yaml"
    with _practice_appliance() as port:
        address = f"127.0.0.1:{port}"
        terminal.progress(f"A practice appliance (a simulation) is on {address}, fresh from the factory.")
        terminal.progress(f"The job is {job}\n")
        # The password is of no use once the simulation has ended, so it goes with its folder.
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            copy = Path(shutil.copy(job, folder))
            options = {"assignments": (f"port={port}",), "launcher": "local", "as_json": as_json}
            return int(context.invoke(run.run, job=copy, **options))


@click.command()
@click.option("--listen", default="127.0.0.1", show_default=True, metavar="ADDRESS")
@click.option("--port", default=2022, show_default=True, type=click.IntRange(0, 65535))
def practice(listen: str, port: int) -> None:
    """Serve the demo's simulated appliance over SSH, to try jobs on. Its factory login is admin, admin."""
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
