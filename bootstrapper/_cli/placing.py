"""The options that say where a worker runs, and what they come to."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import click

from bootstrapper._errors import Mistake
from bootstrapper._job.values import CONTROL
from bootstrapper._launcher.places import PLACES, operators_cloud

F = TypeVar("F", bound=Callable[..., Any])

cloud_option = click.option(
    "--cloud", metavar="NAME", help="A cloud in clouds.yaml; by default OS_CLOUD or OS_*."
)
_OPTIONS = (
    click.option(
        "--on", "launcher", type=click.Choice(PLACES), default="local", help="Where the worker runs."
    ),
    click.option("--image", help="The worker's image: a file for qemu, a name or id for openstack."),
    click.option("--flavor", help="For openstack; by default the smallest that fits."),
    click.option("--network", "networks", multiple=True, help="For openstack; by default Nova chooses."),
    cloud_option,
)


@dataclass(frozen=True)
class Place:
    launcher: str
    settings: dict[str, str]


def place_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def place_from(
    launcher: str, image: str | None, flavor: str | None, networks: tuple[str, ...], cloud: str | None
) -> Place:
    settings = {"directory": str(Path.cwd())}
    for text in filter(None, (settings["directory"], image, flavor, *networks, cloud)):
        if CONTROL.search(text):
            raise Mistake(f"{text!r} holds a control character, or is not UTF-8")
    if cloud := cloud or os.environ.get("OS_CLOUD"):
        settings["cloud"] = cloud
    if launcher == "openstack":
        from bootstrapper._launcher.nova import placement_setting
        from bootstrapper._openstack.placement import DEFAULT_IMAGE, Network, Placement

        operators_cloud(cloud).log_in()
        placement = Placement(image or DEFAULT_IMAGE, flavor, [Network(name) for name in networks])
        return Place(launcher, settings | placement_setting(placement))
    if flavor or networks:
        raise Mistake("--flavor and --network are for '--on openstack'")
    if image is not None:
        if launcher == "local":
            raise Mistake("a local worker has no image; add '--on qemu' or '--on openstack'")
        settings["image"] = str(Path(image).absolute())
    return Place(launcher, settings)
