"""The commands for writing a job."""

from pathlib import Path

import click

from bootstrapper._control.cli import options, terminal
from bootstrapper._control.runs import request
from bootstrapper._control.runs.input_sources import InputSources
from bootstrapper._shared.protocol.result import SUCCESS, Result


@click.command()
@options.job_argument
@options.input_options(with_rows=False)
@options.drivers_option
@options.json_option
def validate(job: Path, given: InputSources, driver_folders: tuple[Path, ...], as_json: bool) -> None:
    """Check JOB, and the inputs if any are given. It contacts nothing, and reads no secret."""
    source = request.JobSource.read(job, driver_folders)
    request.validate(source, given.read_inputs(source.job))
    if as_json:
        terminal.say_json(Result(None, SUCCESS, None, None, "", job=str(source.job.name)))
    else:
        terminal.say(f"{job} is valid")


@click.command()
def schema() -> None:
    """Print the JSON Schema of a job file, for an editor."""
    from bootstrapper._shared.preflight.json_schema import job_schema

    terminal.say_json(job_schema())
