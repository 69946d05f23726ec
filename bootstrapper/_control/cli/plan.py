"""`bootstrapper plan`."""

from pathlib import Path

import click

from bootstrapper._control.cli import terminal
from bootstrapper._control.cli.earlier_rows import previous_rows
from bootstrapper._control.cli.fleets import Table, each_option, make_fleet_request
from bootstrapper._control.cli.history import History
from bootstrapper._control.cli.job_folder import folder_of
from bootstrapper._control.cli.options import (
    action_option,
    drivers_option,
    inputs_option,
    job_argument,
    json_option,
    previous_option,
)
from bootstrapper._control.cli.request import JobSource, make_request, parse_assignments
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._shared.job.values import to_action
from bootstrapper._shared.job.yaml_loader import in_file
from bootstrapper._shared.paths import home
from bootstrapper._shared.preflight.plan import PlannedStep, plan_of


@click.command(epilog="\b\nExample:\n  bootstrapper plan edge.yaml -i address=192.0.2.1 --action delete")
@job_argument
@inputs_option
@action_option
@each_option
@previous_option
@drivers_option
@json_option
def plan(
    job: Path,
    assignments: tuple[str, ...],
    action: str,
    each: Path | None,
    previous: str | None,
    driver_folders: tuple[Path, ...],
    as_json: bool,
) -> None:
    """Print what JOB would send, with its secrets masked. It contacts nothing, and reads no secret."""
    source, wanted = JobSource.read(job, driver_folders), to_action(action)
    masked = {name: "secret" for name, declared in source.job.inputs.items() if declared.secret}
    given = masked | parse_assignments(assignments)
    ledger = Ledger.if_there_is_one(home())
    history = History(
        ledger, str(folder_of(job)), previous=previous_rows(ledger, previous, is_fleet=bool(each))
    )
    if each:
        work = make_fleet_request(source, Table.read(each, source), given, wanted, history, None, None).work
    else:
        work = make_request(source, given, wanted, history).work
    with in_file(source.name):
        plans = [(row, plan_of(source.job, work.of(row))) for row in work.fleet.rows] if work.fleet else []
        steps = [] if work.fleet else plan_of(source.job, work)
    if as_json:
        fleet = {"rows": [{"row": row.number, "name": row.name, "steps": own} for row, own in plans]}
        terminal.say_json(
            {"job": str(source.job.name), "action": wanted, "steps": steps} | (fleet if each else {})
        )
        return
    terminal.say(f"{wanted} of {source.job.name}")
    for row, own in plans:
        terminal.say(f"\nrow {row.number}: {row.name}")
        _show(own)
    if not each:
        _show(steps)


def _show(steps: list[PlannedStep]) -> None:
    if not steps:
        terminal.say("no step has this action")
    for step in steps:
        terminal.say(
            f"{step.appliance}: {step.name}" + (f" ({step.note})" if step.note else ""), status="title"
        )
        if step.lines:
            terminal.say("\n".join(f"    {line}" for line in step.lines))
