"""Prints the log: notices always, and diagnostics with --verbose."""

import logging
from typing import Any

import click

from bootstrapper._control.cli import terminal

log = logging.getLogger("bootstrapper")


class _TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        from bootstrapper._control.runs.known_secrets import redact

        text = self.format(record)
        # The worker has redacted its own records, and a notice holds no secret.
        if record.levelno != logging.INFO and not hasattr(record, "from_worker"):
            text = redact(f"control {record.relativeCreated / 1000:.3f} s: {text}")
        terminal.progress(text)


def start_logging() -> None:
    log.handlers = [_TerminalHandler()]
    log.setLevel(logging.INFO)
    # A library may have set up logging of its own, which has no redactor.
    log.propagate = False


def _be_verbose(context: click.Context, parameter: click.Parameter, wanted: Any) -> None:
    if wanted:
        log.setLevel(logging.DEBUG)


_VERBOSE = click.Option(
    ["-v", "--verbose"],
    is_flag=True,
    expose_value=False,
    callback=_be_verbose,
    help="Print the diagnostics of this command and its worker, redacted.",
)


def add_verbose_option(command: click.Command) -> None:
    if _VERBOSE not in command.params:
        command.params.append(_VERBOSE)
    for each in getattr(command, "commands", {}).values():
        add_verbose_option(each)
