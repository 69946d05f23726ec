"""`bootstrapper rerun` and `bootstrapper cancel`."""

from dataclasses import replace as changed
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from bootstrapper._control.cli import foreground, terminal
from bootstrapper._control.cli.earlier_rows import rows_of
from bootstrapper._control.cli.fleets import Table, fleet_options, make_fleet_request
from bootstrapper._control.cli.history import History
from bootstrapper._control.cli.job_folder import check_paths, folder_of
from bootstrapper._control.cli.launcher_options import LauncherChoice, cloud_option
from bootstrapper._control.cli.options import (
    drivers_option,
    inputs_option,
    json_option,
    keep_option,
    run_argument,
    save_partial_option,
)
from bootstrapper._control.cli.request import JobSource, Request, make_request, parse_assignments
from bootstrapper._control.ledger.event_log import LedgerEventLog
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.job.inputs import defaults_of, is_unchanged
from bootstrapper._shared.paths import home
from bootstrapper._shared.protocol import checkpoint
from bootstrapper._shared.protocol.events import failed
from bootstrapper._shared.protocol.order import Checkpoint
from bootstrapper._shared.protocol.result import SUCCESS, Result
from bootstrapper._shared.protocol.signals import Receipt


@click.command(
    epilog="""\b
Examples:
  bootstrapper rerun 3f9c
  bootstrapper rerun 3f9c --job corrected.yaml -i mtu=1400
  bootstrapper rerun edge-stack/bootstrap"""
)
@run_argument
@inputs_option
@click.option("--job", type=click.Path(path_type=Path), metavar="FILE", help="A corrected job file.")
@click.option("--from-start", is_flag=True, help="Take every step again, not just those that are not done.")
@click.option(
    "--unknown",
    type=click.Choice(["repeat", "skip"]),
    help="What to do with a step that was sent but never confirmed.",
)
@fleet_options
@save_partial_option
@keep_option
@drivers_option
@cloud_option
@json_option
def rerun(
    run: str, from_start: bool, unknown: str | None, cloud: str | None, as_json: bool, **changes: Any
) -> int:
    """Go on with RUN in a new worker. It has the stored job and inputs, and fresh secrets.

    Of a fleet, only the rows that failed are run. RUN may be a Heat resource, as STACK/RESOURCE.
    """
    if "/" in run:
        from bootstrapper._control.cli import stacks

        if any(changes.values()):
            raise Mistake(
                "a Heat resource's job and inputs are its stack's; change them by updating the stack"
            )
        return stacks.rerun(run, cloud, from_start=from_start, unknown=unknown, as_json=as_json)
    ledger = Ledger(home())
    run = ledger.find(run).attempt.run
    with foreground.lock_run(ledger, run) as waited:
        last = ledger.find(run)
        has_news = from_start or any(changes[key] for key in ("assignments", "job", "each", "driver_folders"))
        if (waited or last.result().status == SUCCESS) and not has_news:
            terminal.progress(f"run {run} has its result; --from-start would take every step again")
            return foreground.conclude(last.result(), as_json)
        return foreground.conclude(
            _again(ledger, last, from_start or last.attempt.check, unknown, **changes), as_json
        )


def _again(
    ledger: Ledger,
    last: LedgerEventLog,
    from_start: bool,
    unknown: str | None,
    *,
    assignments: tuple[str, ...],
    job: Path | None,
    each: Path | None,
    parallel: int | None,
    max_failures: int | None,
    save_partial: bool,
    keep_worker: bool,
    driver_folders: tuple[Path, ...],
) -> Result:
    def adjust(known: Checkpoint) -> Checkpoint:
        return checkpoint.from_start(known) if from_start else checkpoint.decided(known, unknown)

    work, attempt, given = last.work(), last.attempt, parse_assignments(assignments)
    stored = JobSource.stored(attempt.job, work)
    source = (JobSource.read(job, []) if job else stored).with_drivers(work.drivers, driver_folders)
    defaults = defaults_of(stored.job) if job else {}

    def still_given(inputs: dict[str, Any]) -> dict[str, Any]:
        """A corrected job may have dropped an input, or changed its default."""
        declared = source.job.inputs
        return {
            name: value
            for name, value in inputs.items()
            if name in declared
            and (not is_unchanged(defaults.get(name), value) or declared[name].default is None)
        }

    # Once every row has succeeded, a corrected job or driver is meant for them all.
    succeeded = last.result().status == SUCCESS
    all_rows = from_start or bool((job or driver_folders) and succeeded)
    before = Path(attempt.settings["directory"])
    place = LauncherChoice(
        attempt.launcher, attempt.settings | {"directory": str(folder_of(job) if job else before)}
    )
    rows = rows_of(ledger.attempts(attempt.run))
    history = History(
        ledger,
        place.settings["directory"],
        place.launcher == "local",
        member=next(iter(rows.values())).subject.member,
        attempted=rows,
        adjust=adjust,
        all_rows=all_rows,
        is_check=attempt.check,
    )
    common, table = still_given(work.inputs) | given, None
    if not attempt.rows and (each or parallel or max_failures is not None):
        raise Mistake(f"run {attempt.run} is no fleet, so it takes no --each, --parallel or --max-failures")
    if each:
        table = Table.read(each, source)
    elif attempt.rows:
        # New inputs are a cure for the rows that failed, and no reason to touch the others.
        cured = {name for name, row in rows.items() if succeeded or from_start or not row.succeeded}
        stored_rows = [
            still_given(row.inputs) | (given if name in cured else {}) for name, row in rows.items()
        ]
        table = Table(f"run {attempt.run}", stored_rows, list(rows))

    def make() -> Request:
        if table:
            most = attempt.max_failures if max_failures is None else max_failures
            made = make_fleet_request(
                source, table, common, work.action, history, parallel or attempt.parallel, most
            )
        else:
            made = make_request(source, common, work.action, history)
        if job:
            check_paths(source.job, made.work, folder_of(job), before, is_local=history.resolves)
        return changed(made, work=replace(made.work, dry_run=attempt.check, save_partial=save_partial))

    return foreground.attempt(ledger, make, place, attempt.run, keep=keep_worker)


@click.command()
@run_argument
@cloud_option
@json_option
def cancel(run: str, cloud: str | None, as_json: bool) -> None:
    """Stop RUN, and remove its worker, even one that was kept. RUN may be STACK/RESOURCE."""
    if "/" in run:
        from bootstrapper._control.cli import stacks

        terminal.show_result(stacks.cancel(run, cloud), as_json=as_json)
        return
    ledger = Ledger(home())
    record = ledger.find(run)
    if record.append(failed(Failure(Kind.CANCELLED, "the operator cancelled the run"))) is Receipt.CLOSED:
        terminal.progress(f"run {record.attempt.run} had ended already")
    # A launcher that is suspended would hold the run for ever, so this does not wait for its turn.
    foreground.evict(ledger, record.attempt.run)
    terminal.show_result(record.result(), as_json=as_json)
