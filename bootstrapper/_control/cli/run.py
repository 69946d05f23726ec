"""`bootstrapper run`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from bootstrapper._control.cli import options, terminal
from bootstrapper._control.cli.launcher_options import choose_launcher, launcher_options
from bootstrapper._control.cli.progress import Progress
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.ledger.state_file import SETTING
from bootstrapper._control.runs.input_sources import InputSources
from bootstrapper._control.runs.job_folder import folder_of
from bootstrapper._control.runs.request import JobSource, RunOptions
from bootstrapper._control.runs.start import first_attempt
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import CONTROL, to_action
from bootstrapper._shared.paths import home

_WOULD_CHANGE = 4


@click.command(
    epilog="""\b
Examples:
  bootstrapper run edge.yaml -i address=192.0.2.1
  bootstrapper run edge.yaml -i address=192.0.2.1 --check
  bootstrapper run edge.yaml -i address=192.0.2.1 --on qemu --json
  bootstrapper run edge.yaml -i address=192.0.2.1 --action delete
  bootstrapper run edge.yaml --each routers.csv --parallel 50 --max-failures 3

\b
Exit codes: 0 success, 1 the job failed, 2 an invalid job or call, 3 timed out,
4 with --fail-on-change: a run would change something."""
)
@options.job_argument
@options.input_options()
@options.action_option
@click.option("--check", is_flag=True, help="Show what would change on the appliance, and change nothing.")
@click.option(
    "--fail-on-change", is_flag=True, help="With --check: exit with 4 if anything would change, or fail."
)
@click.option(
    "--state",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="Keep the state of 'ensure' here, and not in the ledger.",
)
@options.backup_option
@options.parallel_option
@options.max_failures_option
@options.previous_option
@click.option(
    "--request-id", metavar="ID", help="A request that is running or has succeeded is not run again."
)
# For a watch: the member's id stands for the job's identity, and these inputs hold its name or address.
@click.option("--member", default="", hidden=True)
@click.option("--naming", multiple=True, hidden=True)
@options.save_partial_option
@launcher_options
@options.keep_option
@options.drivers_option
@options.json_option
def run(
    job: Path,
    given: InputSources,
    action: str,
    check: bool,
    fail_on_change: bool,
    state: Path | None,
    backup: Path | None,
    parallel: int | None,
    max_failures: int | None,
    previous: str | None,
    request_id: str | None,
    member: str,
    naming: tuple[str, ...],
    save_partial: bool,
    keep_worker: bool,
    driver_folders: tuple[Path, ...],
    as_json: bool,
    **where: Any,
) -> int:
    """Launch a worker that does JOB, and reap it."""
    if fail_on_change and not check:
        raise Mistake("--fail-on-change goes with --check")
    if request_id is not None and check:
        raise Mistake("--check takes no request id")
    if request_id is not None and (not request_id or CONTROL.search(request_id)):
        raise Mistake("a request id is one line of text")
    if not given.is_fleet and (parallel or max_failures is not None):
        raise Mistake("--parallel and --max-failures are for '--each FILE'")
    source = JobSource.read(job, driver_folders)
    inputs, wanted = given.read_inputs(source.job), to_action(action)
    table = given.read_table(source.job)
    asked = RunOptions(
        source, inputs, wanted, table, parallel, max_failures, check, save_partial, keep_worker, backup
    )
    launcher = choose_launcher(folder_of(job), **where)
    if state:
        launcher = replace(launcher, settings=launcher.settings | {SETTING: str(state.absolute())})
    origin: dict[str, Any] = {
        "previous": previous,
        "request_id": request_id,
        "member": member,
        "naming": naming,
    }
    result = first_attempt(Ledger(home()), asked, launcher, Progress, **origin)
    code = terminal.conclude(result, as_json)
    has_drifted = result.changed or result.would_fail
    return _WOULD_CHANGE if fail_on_change and has_drifted and not code else code
