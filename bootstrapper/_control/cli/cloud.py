"""`bootstrapper cloud check`: whether an OpenStack has what a worker needs."""

from typing import Any

import click

from bootstrapper._control.cli import terminal
from bootstrapper._control.cli.launcher_options import cloud_option
from bootstrapper._control.cli.options import json_option
from bootstrapper._control.clouds.openstack import openstack_client
from bootstrapper._control.launchers.openstack.kind import OpenStack
from bootstrapper._control.launchers.openstack.launcher import placement_in
from bootstrapper._control.launchers.openstack.requirements import Use, check_requirements
from bootstrapper._control.runs.config import chosen_cloud, read_config
from bootstrapper._shared.protocol.result import FAILURE

_FOR_HELP = "Only what Bootstrapper::Job needs, or only what 'run --on openstack' does."


@click.group("cloud")
def cloud_group() -> None:
    """Prepare an OpenStack cloud for workers."""


@cloud_group.command()
@click.option("--for", "use", type=click.Choice(["heat", "run"]), help=_FOR_HELP)
@click.option("--image", help="The worker's image, by name or id.")
@click.option("--flavor", help="The worker's flavor; by default the smallest that fits.")
@click.option("--network", multiple=True, help="A network for the worker; by default Nova's choice.")
@click.option("--security-group", multiple=True, metavar="GROUP", help="A security group for the worker.")
@cloud_option
@json_option
def check(use: Use | None, cloud: str | None, as_json: bool, **given: Any) -> int:
    """Say what the cloud lacks for a first launch: image, flavor, network, Barbican, roles and Heat.

    It starts no server. It makes a secret, a credential and a small stack, and deletes them again.
    """
    cloud = chosen_cloud(cloud)
    options = read_config().section("openstack") | {key: value for key, value in given.items() if value}
    options["cloud"] = cloud
    placement = placement_in(OpenStack(**options).settings())
    checked = []
    for each in check_requirements(openstack_client(cloud), placement, [use] if use else ["heat", "run"]):
        checked.append(each)
        if not as_json:
            status = FAILURE if each.status == "missing" else ""
            terminal.say(f"{each.status:8} {each.name:11} {each.detail}", status=status)
    if as_json:
        terminal.say_json(checked)
    return int(any(each.status != "ok" for each in checked))
