"""The commands that read the ledger."""

import click
from msgspec.structs import replace

from bootstrapper._cli import terminal
from bootstrapper._cli.options import json_option
from bootstrapper._ledger.ledger import Ledger, LedgerRecord
from bootstrapper._paths import home
from bootstrapper._run.events import StepEnded
from bootstrapper._run.narration import narrate
from bootstrapper._run.result import IN_PROGRESS, Result


@click.command("list")
@json_option
def list_runs(as_json: bool) -> None:
    """List the runs, newest first."""
    ledger = Ledger(home())
    results = [_result(ledger, record) for record in ledger.runs()]
    if as_json:
        terminal.say_json(results)
        return
    terminal.say(f"{'RUN':<12}  {'STARTED':<25}  {'STATUS':<11}  {'ACTION':<7}  JOB")
    for result in results:
        remark = result.error or result.reason
        line = f"{result.run}  {result.started}  {result.status:<11}  {result.action:<7}  {result.job}"
        terminal.say(f"{line} ({remark})" if remark else line)


@click.command()
@click.argument("run")
@json_option
def show(run: str, as_json: bool) -> None:
    """Show the result and the steps of RUN. The start of its id is enough."""
    ledger = Ledger(home())
    terminal.show_result(_result(ledger, ledger.find(run)), as_json=as_json, with_steps=True)


@click.command()
@click.argument("run")
def logs(run: str) -> None:
    """Show RUN's events and its redacted conversation."""
    ledger = Ledger(home())
    for record in ledger.attempts(ledger.find(run).attempt.run):
        terminal.say(f"attempt {record.attempt.number}, {record.result().started}")
        for event in record.events():
            if isinstance(event, StepEnded) and event.log:
                terminal.say("\n".join(f"    | {line}" for line in event.log.split("\n")))
            terminal.say(f"  {narrate(event)}")


def _result(ledger: Ledger, record: LedgerRecord) -> Result:
    result = record.result()
    if result.status != IN_PROGRESS:
        return result
    with ledger.tending(record.attempt.run, wait=False) as abandoned:
        result = record.result()
    if abandoned and result.status == IN_PROGRESS:
        return replace(result, reason="its launcher is gone; 'bootstrapper reap' closes it")
    return result
