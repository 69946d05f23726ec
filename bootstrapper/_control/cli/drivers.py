"""The commands for those who write a driver, or choose one."""

import json
import re
import subprocess
import sys
from pathlib import Path

import click
import msgspec

from bootstrapper._control.cli import options, terminal
from bootstrapper._control.cli.driver_list import list_drivers
from bootstrapper._control.cli.driver_starter import write_starter
from bootstrapper._control.cli.progress import Progress
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs.job_folder import folder_of
from bootstrapper._control.runs.registry import LauncherChoice
from bootstrapper._control.runs.request import JobSource, RunOptions
from bootstrapper._control.runs.start import first_attempt
from bootstrapper._shared.drivers.catalog import drivers_of, folders_in
from bootstrapper._shared.drivers.verdict import CheckResult, one_driver, why_no_replay
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.job.values import Action, to_action
from bootstrapper._shared.paths import home
from bootstrapper._shared.protocol.result import FAILURE, SUCCESS

_folder_argument = click.argument(
    "folder", metavar="DIR", type=click.Path(exists=True, file_okay=False, path_type=Path)
)


@click.group()
def driver() -> None:
    """List drivers, and write, record and check your own."""


@driver.command("list")
@options.drivers_option
@options.json_option
def list_(driver_folders: tuple[Path, ...], as_json: bool) -> None:
    """Show what each driver can do, and what it has been run against."""
    drivers = list_drivers(driver_folders)
    if as_json:
        terminal.say_json(drivers)
        return
    for each in drivers:
        title = each.name
        if each.experimental and not each.error:
            title += " (experimental)"
        if each.origin != "built-in":
            title += f" ({each.origin})"
        terminal.say(f"{title}: {each.description}" if each.description else title)
        rows = {
            "transports": ", ".join(each.transports),
            "operations": ", ".join(each.operations),
            "abilities": ", ".join(each.abilities),
            "evidence": each.evidence_in_words,
            "error": each.error,
        }
        for label, text in rows.items():
            if text:
                terminal.say(f"  {label:<11} {text}", status=FAILURE if label == "error" else "")


@driver.command()
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def new(folder: Path) -> None:
    """Write a driver that works into DIR, with an example job and a transcript. It has DIR's name."""
    for file in write_starter(folder):
        terminal.say(str(file))
    spec = folder / "driver.yaml"
    terminal.progress(f"next: edit {spec}, then 'bootstrapper driver record' and 'driver check'")


@driver.command()
@_folder_argument
@options.job_argument
@options.inputs_option
@options.action_option
def record(folder: Path, job: Path, assignments: tuple[str, ...], action: str) -> int:
    """Run JOB on the real appliance, and write a transcript without its secrets into DIR/transcripts.

    A run that fails is recorded too. The exit code is 0 if the transcript passes 'driver check'.
    """
    own = one_driver(folder)
    source = JobSource.read(job, [] if own.package else [folder])
    asked = RunOptions(source, options.parse_assignments(assignments), to_action(action))
    drivers = drivers_of(source.job, source.drivers).values()
    if own.name not in (each.name for each in drivers):
        raise Mistake(f"no appliance of {job} has 'driver: {own.name}'")
    for each in drivers:
        if reason := why_no_replay(each):
            raise Mistake(reason)
    if source.files and not job.resolve().is_relative_to(folder.resolve()):
        raise Mistake(f"a transcript cannot hold a job's 'files'; move {job} and its files into {folder}")
    file = _free_name(folder / "transcripts", job.stem, asked.action)
    paths = json.dumps([str(each.absolute()) for each in (folder, file, job)])
    local = LauncherChoice("local", {"directory": str(folder_of(job)), "record": paths})
    terminal.show_result(first_attempt(Ledger(home()), asked, local, Progress), as_json=False)
    if not file.exists():
        raise Failure(Kind.WORKER_LOST, "no transcript was written")
    terminal.say(f"wrote {file}; read it before you share it, since only known secrets are taken out")
    return _report(_replay(folder, file), as_json=False)


def _free_name(folder: Path, job: str, action: Action) -> Path:
    stem = re.sub(r"[^\w.-]", "_", job if action is Action.CREATE else f"{job}-{action.lower()}")
    file, number = folder / f"{stem}.yaml", 1
    while file.exists():
        number += 1
        file = folder / f"{stem}-{number}.yaml"
    return file


@driver.command()
@_folder_argument
@options.json_option
def check(folder: Path, as_json: bool) -> int:
    """Replay the transcripts of the driver in DIR: whole, a byte at a time, and with noise.

    DIR may also hold a folder for each of several drivers. Nothing is contacted.
    """
    folders_in(folder)
    return _report(_replay(folder), as_json=as_json)


def _replay(*paths: Path) -> list[CheckResult]:
    # In a process of its own, since the control side imports no part of the worker.
    command = [sys.executable, "-P", "-m", "bootstrapper._kit", "check", *map(str, paths)]
    ended = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False)
    if ended.returncode or not ended.stdout:
        raise Failure(Kind.WORKER_LOST, f"the replay ended early, with exit code {ended.returncode}")
    return msgspec.json.Decoder(CheckResult).decode_lines(ended.stdout)


def _report(results: list[CheckResult], *, as_json: bool) -> int:
    passed = all(result.passed for result in results)
    if as_json:
        terminal.say_json(results)
    else:
        for result in results:
            if result.passed:
                terminal.say(f"passed  {result.transcript}", status=SUCCESS)
            else:
                terminal.say(f"FAILED  {result.reason}", status=FAILURE)
    return 0 if passed else 1
