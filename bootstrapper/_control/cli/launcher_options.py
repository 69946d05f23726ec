"""The options that say where a worker runs."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from bootstrapper._control.launchers.ec2.kind import DEFAULT_TYPE
from bootstrapper._control.launchers.table import LAUNCHERS

F = TypeVar("F", bound=Callable[..., Any])

cloud_option = click.option(
    "--cloud", metavar="NAME", help="A cloud in clouds.yaml; by default OS_CLOUD or OS_*."
)
_ON_HELP = "Where the worker runs; local, unless configured."
_FLAVOR_HELP = f"For openstack, by default the smallest that fits; for ec2, {DEFAULT_TYPE}."
_NETWORK_HELP = "For openstack a network, for ec2 a subnet's id."
_GROUP_HELP = "The worker's: for openstack a name or id, for ec2 an id."
_OPTIONS = (
    click.option("--on", "launcher", type=click.Choice(LAUNCHERS), help=_ON_HELP),
    click.option("--image", help="The worker's image: a file for qemu, else a name or id."),
    click.option("--flavor", help=_FLAVOR_HELP),
    click.option("--network", "networks", multiple=True, help=_NETWORK_HELP),
    click.option("--security-group", "security_groups", multiple=True, metavar="GROUP", help=_GROUP_HELP),
    click.option("--bucket", metavar="NAME", help="For ec2: the S3 bucket for the handover and the signals."),
    cloud_option,
)


def launcher_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
