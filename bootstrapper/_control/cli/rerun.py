"""`bootstrapper rerun` and `bootstrapper cancel`."""

from pathlib import Path
from typing import Any

import click

from bootstrapper._control.cli import options, terminal
from bootstrapper._control.cli.launcher_options import cloud_option
from bootstrapper._control.cli.progress import Progress
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs import supervisor
from bootstrapper._control.runs.input_sources import InputSources
from bootstrapper._control.runs.start import Corrections, next_attempt
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.paths import home
from bootstrapper._shared.protocol.events import failed
from bootstrapper._shared.protocol.signals import Receipt


@click.command(
    epilog="""\b
Examples:
  bootstrapper rerun 3f9c
  bootstrapper rerun 3f9c --job corrected.yaml -i mtu=1400
  bootstrapper rerun edge-stack/bootstrap"""
)
@options.run_argument
@options.input_options()
@click.option("--job", type=click.Path(path_type=Path), metavar="FILE", help="A corrected job file.")
@click.option("--from-start", is_flag=True, help="Take every step again, not just those that are not done.")
@click.option(
    "--unknown",
    type=click.Choice(["repeat", "skip"]),
    help="What to do with a step that was sent but never confirmed.",
)
@options.backup_option
@options.parallel_option
@options.max_failures_option
@options.save_partial_option
@options.keep_option
@options.drivers_option
@cloud_option
@options.json_option
def rerun(run: str, given: InputSources, cloud: str | None, as_json: bool, **others: Any) -> int:
    """Go on with RUN in a new worker. It has the stored job and inputs, and fresh secrets.

    Of a fleet, only the rows that failed are run. RUN may be a Heat resource, as STACK/RESOURCE.
    """
    if "/" in run:
        from bootstrapper._control.cli import stacks

        from_start, unknown = others.pop("from_start"), others.pop("unknown")
        if not given.is_empty or any(others.values()):
            raise Mistake(
                "a Heat resource's job and inputs are its stack's; change them by updating the stack"
            )
        return stacks.rerun(run, cloud, from_start=from_start, unknown=unknown, as_json=as_json)
    corrections = Corrections(given, **others)
    return terminal.conclude(next_attempt(Ledger(home()), run, corrections, Progress), as_json)


@click.command()
@options.run_argument
@cloud_option
@options.json_option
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
    # A command that is suspended would hold the run for ever, so this does not wait for its turn.
    supervisor.evict(ledger, record.attempt.run)
    terminal.show_result(record.result(), as_json=as_json)
