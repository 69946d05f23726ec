"""The commands that launch a worker."""

from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from bootstrapper._cli import tending, terminal
from bootstrapper._cli.options import drivers_option, inputs_option, job_argument, json_option
from bootstrapper._cli.placing import Place, place_from, place_options
from bootstrapper._cli.request import Source, make_request, parse_assignments
from bootstrapper._errors import Mistake
from bootstrapper._job.values import CONTROL, Action, to_action
from bootstrapper._ledger.ledger import Ledger
from bootstrapper._paths import home
from bootstrapper._run.order import Memory
from bootstrapper._run.result import IN_PROGRESS, SUCCESS, Result, for_next_action


@click.command(
    epilog="""\b
Examples:
  bootstrapper run edge.yaml -i address=192.0.2.1
  bootstrapper run edge.yaml -i address=192.0.2.1 --on qemu --json
  bootstrapper run edge.yaml -i address=192.0.2.1 --action delete --previous 3f9c

\b
Exit codes: 0 success, 1 the job failed, 2 an invalid job or call, 3 timed out."""
)
@job_argument
@inputs_option
@place_options
@click.option("--action", default="CREATE", metavar="ACTION", help=f"{', '.join(Action)}; CREATE by default.")
@click.option(
    "--request-id", metavar="ID", help="A request that is running or has succeeded is not run again."
)
@click.option("--previous", metavar="RUN", help="The run that gives `previous`, captures and host keys.")
@drivers_option
@json_option
def run(
    job: Path,
    assignments: tuple[str, ...],
    action: str,
    request_id: str | None,
    previous: str | None,
    driver_folders: tuple[Path, ...],
    as_json: bool,
    **placing: Any,
) -> int:
    """Launch a worker that does JOB, and reap it."""
    if request_id is not None and (not request_id or CONTROL.search(request_id)):
        raise Mistake("a request id is one line of text")
    source = Source.read(job, driver_folders)
    memory = _after(previous) if previous is not None else Memory()
    request = make_request(source, parse_assignments(assignments), to_action(action), memory)
    place = place_from(**placing)
    return conclude(tending.run(Ledger(home()), request, place, request_id), as_json)


def _after(previous: str) -> Memory:
    record = Ledger(home()).find(previous)
    status = record.result().status
    if status == IN_PROGRESS:
        raise Mistake(f"run {record.attempt.run} has not ended; wait for it, or try 'bootstrapper reap'")
    return for_next_action(record.memory(), record.work().inputs, status == SUCCESS)


@click.command()
@click.argument("run_id", metavar="RUN")
@inputs_option
@click.option("--from-start", is_flag=True, help="Take every step again, not just those that are not done.")
@click.option(
    "--unknown",
    type=click.Choice(["repeat", "skip"]),
    help="What to do with a step that was sent but never confirmed.",
)
@json_option
def rerun(
    run_id: str, assignments: tuple[str, ...], from_start: bool, unknown: str | None, as_json: bool
) -> int:
    """Go on with RUN in a new worker. It has the stored job and inputs, and fresh secrets."""
    ledger = Ledger(home())
    run_id = ledger.find(run_id).attempt.run
    with tending.turn_at(ledger, run_id) as waited:
        last = ledger.find(run_id)
        if waited or (last.result().status == SUCCESS and not (from_start or assignments)):
            terminal.progress(f"run {run_id} has its result; --from-start would take every step again")
            return conclude(last.result(), as_json)
        work, memory = last.work(), last.memory()
        if from_start:
            memory = replace(memory, done=[], unknown=[])
        elif unknown:
            memory = replace(
                memory, done=memory.done + (memory.unknown if unknown == "skip" else []), unknown=[]
            )
        given = work.inputs | parse_assignments(assignments)
        request = make_request(Source.stored(last.attempt.job, work), given, work.action, memory)
        place = Place(last.attempt.launcher, last.attempt.settings)
        return conclude(tending.attempt(ledger, request, place, run_id, last.attempt.number + 1), as_json)


def conclude(result: Result, as_json: bool) -> int:
    terminal.show_result(result, as_json=as_json)
    if result.status != SUCCESS and not as_json:
        terminal.progress(f"next: 'bootstrapper logs {result.run}', then 'bootstrapper rerun {result.run}'")
    return terminal.exit_code(result)
