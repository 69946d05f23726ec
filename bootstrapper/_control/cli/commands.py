"""Gathers the commands, and turns every failure into a message and an exit code."""

import os
import sys
from contextlib import suppress
from importlib import import_module

import click

from bootstrapper import __version__
from bootstrapper._control.cli import terminal
from bootstrapper._control.cli.diagnostics import add_verbose_option, log, start_logging
from bootstrapper._shared.errors import Failure, Kind, Mistake, unknown

# Where each command is. Only the one that is called is imported.
_COMMANDS = {
    "cancel": "rerun:cancel",
    "cloud": "cloud:cloud_group",
    "demo": "demo:demo",
    "driver": "drivers:driver",
    "forget": "forget:forget",
    "grant": "grant:grant",
    "image": "image:image",
    "list": "show:list_runs",
    "logs": "show:logs",
    "plan": "plan:plan",
    "practice": "demo:practice",
    "prune": "prune:prune",
    "reap": "reap:reap",
    "rerun": "rerun:rerun",
    "run": "run:run",
    "schema": "validate:schema",
    "show": "show:show",
    "validate": "validate:validate",
    "watch": "watch:watch",
}


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted([*self.commands, *_COMMANDS])

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in self.commands:
            return self.commands[cmd_name]
        if cmd_name not in _COMMANDS:
            if ctx.resilient_parsing:
                return None
            raise unknown("command", cmd_name, self.list_commands(ctx))
        module, _, name = _COMMANDS[cmd_name].partition(":")
        command: click.Command = getattr(import_module(f"bootstrapper._control.cli.{module}"), name)
        add_verbose_option(command)
        return command


@click.group(
    cls=_LazyGroup,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="""\b
Examples:
  bootstrapper plan edge.yaml -i address=192.0.2.1   what would be sent
  bootstrapper run edge.yaml -i address=192.0.2.1    send it
  bootstrapper show 3f9c                             why it failed
  bootstrapper rerun 3f9c                            go on from there""",
)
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


def invoke(arguments: list[str]) -> int:
    as_json = "--json" in arguments
    start_logging()
    add_verbose_option(bootstrapper)
    for stream in (sys.stdout, sys.stderr):
        if reconfigure := getattr(stream, "reconfigure", None):
            reconfigure(errors="backslashreplace")
    try:
        return int(bootstrapper.main(arguments, "bootstrapper", standalone_mode=False) or 0)
    except click.ClickException as error:
        if not as_json:
            with suppress(OSError):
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
    except Exception as error:
        log.exception("the command crashed")
        reason = f"the command crashed with {type(error).__name__}; its stack is on standard error"
        return terminal.show_failure(Failure(Kind.LAUNCH_FAILED, reason), as_json=as_json)
