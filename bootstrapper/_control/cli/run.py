"""`bootstrapper run`."""

import hashlib
from dataclasses import replace as changed
from functools import partial
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from bootstrapper._control.cli import foreground, request_ids, terminal
from bootstrapper._control.cli.earlier_rows import previous_rows, rows_of
from bootstrapper._control.cli.fleets import Table, fleet_options, make_fleet_request
from bootstrapper._control.cli.history import History
from bootstrapper._control.cli.job_folder import check_paths, folder_of
from bootstrapper._control.cli.launcher_options import launcher_options, place_from
from bootstrapper._control.cli.options import (
    action_option,
    drivers_option,
    inputs_option,
    job_argument,
    json_option,
    keep_option,
    previous_option,
    save_partial_option,
)
from bootstrapper._control.cli.request import JobSource, Request, make_request, parse_assignments
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import CONTROL, to_action
from bootstrapper._shared.paths import home
from bootstrapper._shared.protocol.attempt import new_run_id
from bootstrapper._shared.protocol.result import SUCCESS


@click.command(
    epilog="""\b
Examples:
  bootstrapper run edge.yaml -i address=192.0.2.1
  bootstrapper run edge.yaml -i address=192.0.2.1 --check
  bootstrapper run edge.yaml -i address=192.0.2.1 --on qemu --json
  bootstrapper run edge.yaml -i address=192.0.2.1 --action delete
  bootstrapper run edge.yaml --each routers.csv --parallel 50 --max-failures 3

\b
Exit codes: 0 success, 1 the job failed, 2 an invalid job or call, 3 timed out."""
)
@job_argument
@inputs_option
@action_option
@click.option("--check", is_flag=True, help="Show what would change on the appliance, and change nothing.")
@fleet_options
@previous_option
@click.option(
    "--request-id", metavar="ID", help="A request that is running or has succeeded is not run again."
)
# For a watch: the member's id stands for the job's identity.
@click.option("--member", default="", hidden=True)
@save_partial_option
@launcher_options
@keep_option
@drivers_option
@json_option
def run(
    job: Path,
    assignments: tuple[str, ...],
    action: str,
    check: bool,
    each: Path | None,
    parallel: int | None,
    max_failures: int | None,
    previous: str | None,
    request_id: str | None,
    member: str,
    save_partial: bool,
    keep_worker: bool,
    driver_folders: tuple[Path, ...],
    as_json: bool,
    **placing: Any,
) -> int:
    """Launch a worker that does JOB, and reap it."""
    if request_id is not None and (not request_id or CONTROL.search(request_id) or check):
        raise Mistake("--check takes no request id" if check else "a request id is one line of text")
    if each is None and (parallel or max_failures is not None):
        raise Mistake("--parallel and --max-failures are for '--each FILE'")
    source, given, wanted = (
        JobSource.read(job, driver_folders),
        parse_assignments(assignments),
        to_action(action),
    )
    table = Table.read(each, source) if each else None

    place, ledger = place_from(folder_of(job), **placing), Ledger(home())
    if member and previous and not ledger.starting_with(previous):  # It has been pruned.
        previous = None
    history = History(ledger, place.settings["directory"], place.launcher == "local", member, is_check=check)

    def request_from(history: History) -> Request:
        if table:
            made = make_fleet_request(source, table, given, wanted, history, parallel, max_failures)
        else:
            made = make_request(source, given, wanted, history)
        check_paths(source.job, made.work, folder_of(job), Path.cwd(), is_local=history.resolves)
        return changed(made, work=replace(made.work, dry_run=check, save_partial=save_partial))

    run_id = hashlib.sha256(request_id.encode()).hexdigest()[:12] if request_id else new_run_id()
    with foreground.lock_run(ledger, run_id) as waited:
        if request_id and (attempts := ledger.attempts(run_id)):
            last = attempts[-1]
            # A watch tries an event again with whatever has been corrected since.
            if not member or last.attempt.action is not wanted:
                request_ids.check_same(request_id, last, source, table, given, wanted)
            if waited or last.result().status == SUCCESS:
                terminal.progress(f"run {run_id} has served this request; this is its result")
                return foreground.conclude(last.result(), as_json)
            history = changed(history, attempted=rows_of(attempts))
        else:
            history = changed(history, previous=previous_rows(ledger, previous, is_fleet=bool(table)))
        make = partial(request_from, history)
        result = foreground.attempt(ledger, make, place, run_id, request_id=request_id, keep=keep_worker)
    return foreground.conclude(result, as_json)
