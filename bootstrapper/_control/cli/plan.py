"""`bootstrapper plan`."""

from pathlib import Path

import click

from bootstrapper._control.cli import options, terminal
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs.earlier_rows import previous_rows
from bootstrapper._control.runs.history import History
from bootstrapper._control.runs.input_sources import InputSources
from bootstrapper._control.runs.job_folder import folder_of
from bootstrapper._control.runs.request import JobSource, RunOptions, build_request
from bootstrapper._shared.job.values import to_action
from bootstrapper._shared.job.yaml_loader import in_file
from bootstrapper._shared.paths import home
from bootstrapper._shared.preflight.plan import PlannedStep, plan_of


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
    source, wanted = JobSource.read(job, driver_folders), to_action(action)
    masked = {name: "secret" for name, declared in source.job.inputs.items() if declared.secret}
    inputs = masked | given.read_inputs(source.job)
    ledger = Ledger.if_there_is_one(home())
    history = History(
        ledger, str(folder_of(job)), previous=previous_rows(ledger, previous, is_fleet=given.is_fleet)
    )
    table = given.read_table(source.job)
    work = build_request(RunOptions(source, inputs, wanted, table), history).work
    with in_file(source.name):
        plans = [(row, plan_of(source.job, work.of(row))) for row in work.rows()]
    if as_json:
        rows = [{"row": row.number, "name": row.name, "steps": steps} for row, steps in plans]
        body = {"steps": [], "rows": rows} if table else {"steps": rows[0]["steps"]}
        terminal.say_json({"job": str(source.job.name), "action": wanted, **body})
        return
    terminal.say(f"{wanted} of {source.job.name}")
    for row, steps in plans:
        if table:
            terminal.say(f"\nrow {row.number}: {row.name}")
        _show(steps)


def _show(steps: list[PlannedStep]) -> None:
    if not steps:
        terminal.say("no step has this action")
    for step in steps:
        title = f"{step.appliance}: {step.name}"
        terminal.say(f"{title} ({step.note})" if step.note else title, status="title")
        if step.lines:
            terminal.say("\n".join(f"    {line}" for line in step.lines))
