"""Gathers the commands, and turns every failure into a message and an exit code."""

import os
import sys

import click

from bootstrapper import __version__
from bootstrapper._cli import (
    authoring,
    demo,
    granting,
    image,
    planning,
    reaping,
    records,
    rerunning,
    running,
    terminal,
)
from bootstrapper._cli.drivers import driver
from bootstrapper._cli.watching import watch
from bootstrapper._errors import Failure, Kind, Mistake


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, message="bootstrapper %(version)s")
def bootstrapper() -> None:
    """Configure virtual appliances from a short-lived worker. Try 'bootstrapper demo' first."""


@bootstrapper.command()
def worker() -> None:
    """Carry out the order on standard input. This is what user-data runs."""
    raise Mistake("'bootstrapper worker' takes no arguments")


@bootstrapper.command(epilog='\b\nExample, in ~/.bashrc:\n  eval "$(bootstrapper completion bash)"')
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that makes SHELL complete commands, options and runs."""
    from click.shell_completion import get_completion_class

    if kind := get_completion_class(shell):
        click.echo(kind(bootstrapper, {}, "bootstrapper", "_BOOTSTRAPPER_COMPLETE").source())


for command in (
    *(authoring.validate, authoring.schema, planning.plan, running.run, rerunning.rerun, rerunning.cancel),
    *(records.list_runs, records.show, records.logs, records.prune, reaping.reap, granting.grant, watch),
    *(driver, image.image, demo.demo, demo.practice),
):
    bootstrapper.add_command(command)


def invoke(arguments: list[str]) -> int:
    as_json = "--json" in arguments
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    try:
        return int(bootstrapper.main(arguments, "bootstrapper", standalone_mode=False) or 0)
    except click.ClickException as error:
        if not as_json:
            error.show()
            return 2
        return terminal.show_failure(Mistake(error.format_message()), as_json=True)
    except click.Abort:
        return terminal.show_failure(Failure(Kind.CANCELLED, "interrupted"), as_json=as_json)
    except Failure as failure:
        return terminal.show_failure(failure, as_json=as_json)
    except OSError as error:
        place = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes) else ""
        reason = f"{place}{error.strerror or error}"
        return terminal.show_failure(Failure(Kind.LAUNCH_FAILED, reason), as_json=as_json)
