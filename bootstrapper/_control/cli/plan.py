"""`bootstrapper plan`."""

from pathlib import Path

import click

from bootstrapper._control.cli import options, terminal
from bootstrapper._control.runs.input_sources import InputSources
from bootstrapper._control.runs.preview import plan_job
from bootstrapper._shared.preflight.plan import PlannedStep


@click.command(epilog="\b\nExample:\n  bootstrapper plan edge.yaml -i address=192.0.2.1 --action delete")
@options.job_argument
@options.input_options()
@options.action_option
@options.previous_option
@options.drivers_option
@options.json_option
def plan(
    job: Path,
    given: InputSources,
    action: str,
    previous: str | None,
    driver_folders: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Print what JOB would send, with its secrets masked. It contacts nothing, and reads no secret."""
    planned = plan_job(job, given, action, previous, driver_folders)
    if as_json:
        terminal.say_json(planned)
        return
    terminal.say(f"{planned.action} of {planned.job}")
    for row in planned.rows or ():
        terminal.say(f"\nrow {row.row}: {row.name}")
        _show(row.steps)
    if not given.is_fleet:
        _show(planned.steps)


def _show(steps: list[PlannedStep]) -> None:
    if not steps:
        terminal.say("no step has this action")
    for step in steps:
        title = f"{step.appliance}: {step.name}"
        terminal.say(f"{title} ({step.note})" if step.note else title, status="title")
        if step.lines:
            terminal.say("\n".join(f"    {line}" for line in step.lines))
