"""The options that say where a worker runs, and what they come to."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from bootstrapper._control.cli.config import chosen_cloud, read_config
from bootstrapper._control.launchers.ec2 import placement as ec2
from bootstrapper._control.runs.registry import LAUNCHERS, LauncherChoice, aws_client, openstack_client
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import CONTROL

F = TypeVar("F", bound=Callable[..., Any])

cloud_option = click.option(
    "--cloud", metavar="NAME", help="A cloud in clouds.yaml; by default OS_CLOUD or OS_*."
)
_OPTIONS = (
    click.option(
        "--on",
        "launcher",
        type=click.Choice(LAUNCHERS),
        help="Where the worker runs; local, unless configured.",
    ),
    click.option("--image", help="The worker's image: a file for qemu, else a name or id."),
    click.option(
        "--flavor", help=f"For openstack, by default the smallest that fits; for ec2, {ec2.DEFAULT_TYPE}."
    ),
    click.option(
        "--network", "networks", multiple=True, help="For openstack a network, for ec2 a subnet's id."
    ),
    click.option("--security-group", "security_groups", multiple=True, metavar="ID", help="For ec2."),
    click.option("--bucket", metavar="NAME", help="For ec2: the S3 bucket for the handover and the signals."),
    cloud_option,
)


def launcher_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def place_from(
    folder: Path,
    launcher: str | None,
    image: str | None,
    flavor: str | None,
    networks: tuple[str, ...],
    cloud: str | None,
    security_groups: tuple[str, ...] = (),
    bucket: str | None = None,
) -> LauncherChoice:
    """An option that is not given comes from the configuration file's section for the place.

    `folder` is where the job's relative paths start.
    """
    config = read_config()
    launcher = launcher or config.on
    usual = msgspec.structs.asdict(getattr(config, launcher)) if launcher != "local" else {}
    image, flavor = image if image is not None else usual.get("image"), flavor or usual.get("flavor")
    networks, bucket = (
        networks or usual.get("network", ()),
        bucket if bucket is not None else usual.get("bucket"),
    )
    security_groups = security_groups or usual.get("security_group", ())
    return _place(folder, launcher, image, flavor, networks, chosen_cloud(cloud), security_groups, bucket)


def _place(
    folder: Path,
    launcher: str,
    image: str | None,
    flavor: str | None,
    networks: tuple[str, ...],
    cloud: str | None,
    security_groups: tuple[str, ...],
    bucket: str | None,
) -> LauncherChoice:
    settings = {"directory": str(folder)}
    for text in filter(None, (settings["directory"], image, flavor, *networks, cloud)):
        if CONTROL.search(text):
            raise Mistake(f"{text!r} holds a control character, or is not UTF-8")
    if cloud:
        settings["cloud"] = cloud
    if launcher == "ec2":
        return LauncherChoice(
            launcher, settings | _on_ec2(image, flavor, networks, security_groups, bucket).setting()
        )
    if security_groups or bucket is not None:
        raise Mistake("--security-group and --bucket are for '--on ec2'")
    if launcher == "openstack":
        from bootstrapper._control.launchers.openstack.launcher import placement_setting
        from bootstrapper._control.launchers.openstack.placement import (
            DEFAULT_IMAGE,
            ServerNetwork,
            ServerPlacement,
        )

        openstack_client(cloud).log_in()
        placement = ServerPlacement(
            image or DEFAULT_IMAGE, flavor, [ServerNetwork(name) for name in networks]
        )
        return LauncherChoice(launcher, settings | placement_setting(placement))
    if flavor or networks:
        raise Mistake("--flavor and --network are for '--on openstack' and '--on ec2'")
    if image is not None:
        if launcher == "local":
            raise Mistake("a local worker has no image; add '--on qemu', '--on openstack' or '--on ec2'")
        settings["image"] = str(Path(image).expanduser().absolute())
    return LauncherChoice(launcher, settings)


def _on_ec2(
    image: str | None,
    flavor: str | None,
    subnets: tuple[str, ...],
    groups: tuple[str, ...],
    bucket: str | None,
) -> ec2.InstancePlacement:
    if bucket is None:
        raise Mistake("'--on ec2' needs --bucket, an S3 bucket through which the worker signals")
    ec2.check_options(bucket, subnets, groups)
    account = aws_client(None, None)
    image, subnet = image or ec2.DEFAULT_IMAGE, subnets[0] if subnets else None
    # It also tries the credentials, without which a recorded run could not be reaped.
    ec2.find_image(account, image)
    return ec2.InstancePlacement(
        account.region, bucket, image, flavor or ec2.DEFAULT_TYPE, subnet, groups, ec2.profile_in_use()
    )
