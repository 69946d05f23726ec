"""The commands for writing a job."""

from pathlib import Path

import click

from bootstrapper._control.cli import request, terminal
from bootstrapper._control.cli.options import drivers_option, inputs_option, job_argument, json_option
from bootstrapper._shared.protocol.result import SUCCESS, Result


@click.command()
@job_argument
@inputs_option
@drivers_option
@json_option
def validate(
    job: Path, assignments: tuple[str, ...], driver_folders: tuple[Path, ...], as_json: bool
) -> None:
    """Check JOB, and the inputs if any are given. It contacts nothing, and reads no secret."""
    source = request.JobSource.read(job, driver_folders)
    request.validate(source, request.parse_assignments(assignments))
    if as_json:
        terminal.say_json(Result(None, SUCCESS, None, None, "", job=str(source.job.name)))
    else:
        terminal.say(f"{job} is valid")


@click.command()
def schema() -> None:
    """Print the JSON Schema of a job file, for an editor."""
    from bootstrapper._shared.preflight.json_schema import job_schema

    terminal.say_json(job_schema())
