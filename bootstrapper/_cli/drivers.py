"""The commands for those who write a driver, or choose one."""

import subprocess
import sys
from pathlib import Path

import click
import msgspec

from bootstrapper._cli import terminal
from bootstrapper._cli.options import json_option
from bootstrapper._driver.catalog import folders_in
from bootstrapper._errors import Failure, Kind
from bootstrapper._kit.verdict import Verdict
from bootstrapper._run.result import FAILURE, SUCCESS

_folder_argument = click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)


@click.group()
def driver() -> None:
    """List drivers, and write, record and check your own."""


@driver.command()
@_folder_argument
@json_option
def check(folder: Path, as_json: bool) -> int:
    """Replay the transcripts of the driver in DIR: whole, a byte at a time, and with noise.

    DIR may also hold a folder for each of several drivers. Nothing is contacted.
    """
    folders_in(folder)
    return _report(_replayed(folder), as_json=as_json)


def _replayed(folder: Path) -> list[Verdict]:
    # In a process of its own, since the control side imports no part of the worker.
    command = [sys.executable, "-P", "-m", "bootstrapper._kit", str(folder)]
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
    if ended.returncode or not ended.stdout:
        raise Failure(Kind.WORKER_LOST, f"the replay ended early, with exit code {ended.returncode}")
    return msgspec.json.Decoder(Verdict).decode_lines(ended.stdout)


def _report(verdicts: list[Verdict], *, as_json: bool) -> int:
    if as_json:
        terminal.say_json(verdicts)
    for verdict in () if as_json else verdicts:
        if verdict.passed:
            terminal.say(f"passed  {verdict.transcript}", status=SUCCESS)
        else:
            terminal.say(f"FAILED  {verdict.reason}", status=FAILURE)
    return 0 if all(verdict.passed for verdict in verdicts) else 1
