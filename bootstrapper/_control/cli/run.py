"""`bootstrapper run`."""

from pathlib import Path
from typing import Any

import click

from bootstrapper._control.cli import options, terminal
from bootstrapper._control.cli.launcher_options import launcher_options
from bootstrapper._control.cli.progress import Progress
from bootstrapper._control.runs.run_call import RunCall, run_job
from bootstrapper._shared.errors import Mistake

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
# For a watch.
@click.option("--member", default="", hidden=True)
@click.option("--naming", multiple=True, hidden=True)
@options.save_partial_option
@launcher_options
@options.keep_option
@options.drivers_option
@options.json_option
def run(fail_on_change: bool, as_json: bool, **arguments: Any) -> int:
    """Launch a worker that does JOB, and reap it."""
    if fail_on_change and not arguments["check"]:
        raise Mistake("--fail-on-change goes with --check")
    result = run_job(RunCall(**arguments), Progress)
    code = terminal.conclude(result, as_json)
    has_drifted = result.changed or result.would_fail
    return _WOULD_CHANGE if fail_on_change and has_drifted and not code else code
