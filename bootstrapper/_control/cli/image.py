"""The commands for the worker image."""

from pathlib import Path

import click

from bootstrapper._control.cli import terminal
from bootstrapper._control.cli.launcher_options import cloud_option
from bootstrapper._control.clouds.openstack import openstack_client
from bootstrapper._control.image.build import build_image
from bootstrapper._control.image.upload import upload_image
from bootstrapper._control.launchers.openstack.images import DEFAULT_IMAGE
from bootstrapper._control.runs.config import chosen_cloud
from bootstrapper._shared.paths import default_image, home

_FILE = click.Path(dir_okay=False, path_type=Path)
_WITH_HELP = "Add a Python package, such as a driver's: a requirement, a wheel or a folder."
_APT_HELP = "Add a Debian package with its dependencies, such as openssh-client."
_VISIBILITIES = ("private", "shared", "community", "public")
_VISIBILITY_HELP = "Who may boot it; by default the same as for the image that it replaces."


@click.group()
def image() -> None:
    """Build and upload the disk image that a worker VM boots."""


@image.command()
@click.option("-o", "--output", type=_FILE, help="Where to put it; by default where '--on qemu' looks.")
@click.option("--with", "packages", multiple=True, metavar="PACKAGE", help=_WITH_HELP)
@click.option("--apt", "debian_packages", multiple=True, metavar="PACKAGE", help=_APT_HELP)
def build(output: Path | None, packages: tuple[str, ...], debian_packages: tuple[str, ...]) -> None:
    """Build the worker image, with this release of bootstrapper in it, and print its path."""
    if output is None:
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
    target = (output or default_image()).absolute()
    build_image(target, terminal.progress, packages, debian_packages)
    terminal.say(str(target))


@image.command()
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--name", default=DEFAULT_IMAGE, show_default=True, help="The image's name in Glance.")
@click.option("--visibility", type=click.Choice(_VISIBILITIES), help=_VISIBILITY_HELP)
@cloud_option
def upload(file: Path | None, name: str, visibility: str | None, cloud: str | None) -> None:
    """Upload FILE, by default the image that was built last, to Glance, and print its id."""
    client = openstack_client(chosen_cloud(cloud))
    terminal.say(upload_image(client, file or default_image(), name, terminal.progress, visibility))
