"""The commands for the worker image."""

from pathlib import Path

import click

from bootstrapper._cli import terminal
from bootstrapper._paths import default_image, home


@click.group()
def image() -> None:
    """Build the disk image that a worker VM boots."""


@image.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to put it; by default where '--on qemu' looks.",
)
def build(output: Path | None) -> None:
    """Build the worker image, with this release of bootstrapper in it, and print its path."""
    from bootstrapper._image.build import build_image

    if output is None:
        home().mkdir(mode=0o700, parents=True, exist_ok=True)
    target = (output or default_image()).absolute()
    build_image(target, terminal.progress)
    terminal.say(str(target))
