"""`bootstrapper reap`: the sweep that needs no launcher and no Heat to be alive."""

from collections.abc import Iterator
from contextlib import suppress

import click

from bootstrapper._control.cli import terminal
from bootstrapper._control.cli.config import chosen_cloud
from bootstrapper._control.cli.launcher_options import cloud_option
from bootstrapper._control.cli.options import json_option
from bootstrapper._control.launchers.ec2 import instances
from bootstrapper._control.launchers.openstack import servers
from bootstrapper._control.launchers.openstack.handover import BarbicanHandover
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs.reaper import sweep
from bootstrapper._control.runs.registry import LAUNCHERS, aws_client, openstack_client
from bootstrapper._shared.errors import Failure, Mistake
from bootstrapper._shared.paths import home


@click.command()
@click.option(
    "--on",
    "launcher",
    type=click.Choice(LAUNCHERS),
    help="Only the workers there. With openstack or ec2, also the expired ones that others launched.",
)
@cloud_option
@click.option("--all-projects", is_flag=True, help="With openstack, as an administrator: in every project.")
@click.option("--dry-run", is_flag=True, help="Name the workers, and leave them.")
@json_option
def reap(launcher: str | None, cloud: str | None, all_projects: bool, dry_run: bool, as_json: bool) -> int:
    """Remove abandoned or expired workers, and close their runs."""
    if (cloud or all_projects) and launcher != "openstack":
        raise Mistake("--cloud and --all-projects are for '--on openstack'")
    outcomes = [sweep(Ledger(home()), (launcher,) if launcher else LAUNCHERS, dry_run=dry_run)]
    if launcher == "openstack":
        outcomes.append(_sweep_cloud(cloud, all_projects, dry_run))
    if launcher == "ec2":
        outcomes.append(_sweep_ec2(dry_run))
    reaped, code = [], 0
    for worker, failure in (outcome for each in outcomes for outcome in each):
        if failure:
            terminal.progress(f"error: {worker}: {failure}")
            code = 1
        elif worker not in reaped:
            reaped.append(worker)
            if not as_json:
                terminal.say(f"{'would reap' if dry_run else 'reaped'} {worker}")
    if as_json:
        terminal.say_json(reaped)
    elif not reaped and not code:
        terminal.progress("there is nothing to reap")
    return code


def _sweep_cloud(name: str | None, all_projects: bool, dry_run: bool) -> Iterator[tuple[str, Failure | None]]:
    cloud = openstack_client(chosen_cloud(name))
    for server in [each for each in servers.workers(cloud, all_projects=all_projects) if each.is_expired]:
        try:
            if not dry_run:
                servers.delete(cloud, server)
                with suppress(Failure):  # It may be another user's, and it expires in any case.
                    BarbicanHandover(cloud, server.name).delete()
            yield server.name, None
        except Failure as failure:  # One that is locked must not keep the others alive.
            yield server.name, failure


def _sweep_ec2(dry_run: bool) -> Iterator[tuple[str, Failure | None]]:
    account = aws_client(None, None)
    for instance in [each for each in instances.workers(account) if each.is_expired and not each.is_going]:
        try:
            if not dry_run:
                instances.terminate(account, instance.id)
            yield instance.worker, None
        except Failure as failure:  # One that is protected must not keep the others alive.
            yield instance.worker, failure
