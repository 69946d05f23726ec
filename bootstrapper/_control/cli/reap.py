"""`bootstrapper reap`: the sweep that needs no launcher and no Heat to be alive."""

from collections.abc import Iterator

import click

from bootstrapper._control.cli import terminal
from bootstrapper._control.cli.launcher_options import cloud_option
from bootstrapper._control.cli.options import json_option
from bootstrapper._control.launchers.base import ExpiredWorker
from bootstrapper._control.launchers.table import LAUNCHERS, launcher_kind, launchers_taking, takes
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs.config import chosen_cloud
from bootstrapper._control.runs.reaper import sweep
from bootstrapper._shared.errors import Failure, Mistake
from bootstrapper._shared.paths import home

_ON_HELP = "Only the workers there. With openstack or ec2, also the expired ones that others launched."


@click.command()
@click.option("--on", "launcher", type=click.Choice(LAUNCHERS), help=_ON_HELP)
@cloud_option
@click.option("--all-projects", is_flag=True, help="With openstack, as an administrator: in every project.")
@click.option("--dry-run", is_flag=True, help="Name the workers, and leave them.")
@json_option
def reap(launcher: str | None, cloud: str | None, all_projects: bool, dry_run: bool, as_json: bool) -> int:
    """Remove abandoned or expired workers, and close their runs."""
    if (cloud or all_projects) and not takes(launcher, "cloud"):
        raise Mistake(f"--cloud and --all-projects are for {launchers_taking('cloud')}")
    reaped, code = [], 0
    for worker, remove in _expired_workers(launcher, cloud, all_projects):
        try:
            if not dry_run:
                remove()
        except Failure as failure:  # One that is locked or protected must not keep the others alive.
            terminal.progress(f"error: {worker}: {failure}")
            code = 1
            continue
        if worker not in reaped:
            reaped.append(worker)
            if not as_json:
                terminal.say(f"{'would reap' if dry_run else 'reaped'} {worker}")
    if as_json:
        terminal.say_json(reaped)
    elif not reaped and not code:
        terminal.progress("there is nothing to reap")
    return code


def _expired_workers(launcher: str | None, cloud: str | None, all_projects: bool) -> Iterator[ExpiredWorker]:
    yield from sweep(Ledger(home()), [launcher] if launcher else LAUNCHERS)
    if takes(launcher, "cloud"):
        cloud = chosen_cloud(cloud)
    if launcher:
        yield from launcher_kind(launcher).sweep(cloud, all_projects)
