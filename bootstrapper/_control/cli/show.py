"""`bootstrapper list`, `show` and `logs`."""

import time

import click

from bootstrapper._control.cli import terminal
from bootstrapper._control.cli.launcher_options import cloud_option
from bootstrapper._control.cli.options import json_option, run_argument
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs.status import ABANDONED, is_abandoned, present_result
from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.paths import home
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.event_text import format_diagnostic, format_event
from bootstrapper._shared.protocol.events import Diagnostic, Event, Status, StepEnded, by_row, unpacked

_FOLLOW_SECONDS = 0.1


@click.command("list", epilog="\b\nExamples:\n  bootstrapper list\n  bootstrapper list edge-stack")
@click.argument("stack", required=False)
@cloud_option
@json_option
def list_runs(stack: str | None, cloud: str | None, as_json: bool) -> None:
    """List the runs, newest first; or the jobs of a Heat STACK, each with its last run."""
    if stack is None:
        ledger = Ledger(home())
        results = [present_result(ledger, record) for record in ledger.runs()]
    else:
        from bootstrapper._control.cli import stacks

        results = stacks.results(stack, cloud)
    if as_json:
        terminal.say_json(results)
    elif results:
        terminal.show_table(results)
    elif stack:
        terminal.progress("the stack has no job")
    else:
        terminal.progress("there are no runs yet; try 'bootstrapper demo'")


@click.command(epilog="\b\nExamples:\n  bootstrapper show 3f9c\n  bootstrapper show edge-stack/bootstrap")
@run_argument
@click.option("--row", metavar="ROW", help="One row of a fleet, by number or name.")
@cloud_option
@json_option
def show(run: str, row: str | None, cloud: str | None, as_json: bool) -> None:
    """Show the result of RUN, its steps, and the conversation around a failure.

    RUN is the start of an id, 'last' for the newest run, or a Heat resource as STACK/RESOURCE.
    """
    if "/" in run:
        from bootstrapper._control.cli import stacks

        result, log = stacks.last_run(run, cloud)
    else:
        ledger = Ledger(home())
        record = ledger.find(run)
        result, run = present_result(ledger, record), record.attempt.run
        number = _row_number([each.name for each in record.attempt.rows], row)
        ended = [each for each in by_row(record.events()).get(number, []) if isinstance(each, StepEnded)]
        log = next((each.log for each in ended if each.status in (Status.FAILED, Status.OUTCOME_UNKNOWN)), "")
    if row is not None:
        rows = result.rows or []
        result = rows[_row_number([str(each.name) for each in rows], row) - 1]
    terminal.show_result(result, as_json=as_json, with_steps=True)
    if result.error and not as_json:
        if log:
            terminal.say("the conversation ended:")
            terminal.show_log("\n".join(log.split("\n")[-15:]))
        terminal.progress(terminal.advice(result, run))


@click.command(
    epilog="\b\nExamples:\n  bootstrapper logs 3f9c --follow\n  bootstrapper logs edge-stack/bootstrap"
)
@run_argument
@click.option("-f", "--follow", is_flag=True, help="Go on until the run has its result.")
@click.option("--row", metavar="ROW", help="One row of a fleet, by number or name.")
@cloud_option
def logs(run: str, follow: bool, row: str | None, cloud: str | None) -> None:
    """Show RUN's events and its redacted conversation. RUN may be STACK/RESOURCE."""
    if "/" in run:
        from bootstrapper._control.cli import stacks

        if row is not None:
            raise Mistake("Heat keeps the conversation of the first failed row alone, so --row cannot choose")
        stacks.logs(run, cloud, follow=follow)
        return
    ledger = Ledger(home())
    last = ledger.find(run).attempt
    name = last.row(_row_number([each.name for each in last.rows], row)).name
    for record in ledger.attempts(last.run):
        terminal.say(f"attempt {record.attempt.number}, {terminal.local_time(record.attempt.started)}")
        shown = 0
        while True:
            waiting = follow and not record.has_ended() and not is_abandoned(ledger, record)
            for at, stored in record.timed_events(shown):
                shown += 1
                for event in unpacked([stored]):
                    _show_event(record.attempt, at, event, name)
            if not waiting:
                break
            time.sleep(_FOLLOW_SECONDS)
        if is_abandoned(ledger, record):
            terminal.say(ABANDONED)


def _show_event(attempt: Attempt, at: float, event: Event, only: str) -> None:
    """`only` is the name of the row to show, or empty for all."""
    name = event.row_name if isinstance(event, Diagnostic) else attempt.row(event.row).name
    if only and name != only:
        return
    if isinstance(event, Diagnostic):
        terminal.say(format_diagnostic(event))
    if isinstance(event, StepEnded) and event.log:
        terminal.show_log(event.log)
    if text := format_event(event):
        clock = time.strftime("%H:%M:%S", time.localtime(at))
        line = f"{clock}  {name}: {text}" if name else f"{clock}  {text}"
        terminal.say(line, status=event.status if isinstance(event, StepEnded) else "")


def _row_number(names: list[str], row: str | None) -> int:
    if row is None:
        return 0
    if not names:
        raise Mistake("--row is for a run with --each")
    if row in names:
        return names.index(row) + 1
    if row.isdecimal() and len(row) < 9 and 1 <= int(row) <= len(names):
        return int(row)
    raise unknown("row", row, names)
