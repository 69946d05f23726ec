"""`bootstrapper demo`: the main job, against a simulation, with nothing to set up."""

import os
import secrets
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from bootstrapper._cli import running, terminal
from bootstrapper._cli.options import json_option
from bootstrapper._errors import Failure, Kind
from bootstrapper._paths import shipped


@click.command()
@json_option
@click.pass_context
def demo(context: click.Context, as_json: bool) -> int:
    """Take a simulated, factory-fresh appliance through its first boot."""
    job = shipped("templates") / "jobs/practice.yaml"
    with _practice_appliance() as port:
        terminal.progress(
            f"A practice appliance (a simulation) is on 127.0.0.1:{port}, fresh from the factory."
        )
        terminal.progress(f"The job is {job}\n")
        os.environ["PRACTICE_PASSWORD"] = secrets.token_urlsafe(18)
        return int(context.invoke(running.run, job=job, assignments=(f"port={port}",), as_json=as_json))


@contextmanager
def _practice_appliance() -> Iterator[int]:
    """In a process of its own, since the control side imports no SSH. It ends when its input does."""
    command = [sys.executable, "-P", "-m", "bootstrapper._practice"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as child:
        if not child.stdout or not (port := child.stdout.readline().strip()).isdigit():
            raise Failure(Kind.LAUNCH_FAILED, "the practice appliance did not start")
        yield int(port)
