"""`bootstrapper watch`: follows a scaling group."""

import signal
from collections.abc import Mapping
from contextlib import ExitStack, chdir, closing
from pathlib import Path
from typing import Any

import click

from bootstrapper._control.cli import run, terminal
from bootstrapper._control.cli.diagnostics import log
from bootstrapper._control.cli.watch_output import WatchLogHandler, show_status
from bootstrapper._control.launchers.table import launcher_kind
from bootstrapper._control.runs.job_folder import folder_of
from bootstrapper._control.runs.launcher_choice import choose_launcher
from bootstrapper._control.runs.readiness import check_secrets
from bootstrapper._control.runs.request import JobSource, validate
from bootstrapper._control.watch.autoscaling import LifecycleHooks
from bootstrapper._control.watch.config import Sources, Watch, load_watch, split_inputs
from bootstrapper._control.watch.heat import HeatHooks
from bootstrapper._control.watch.locks import sole_watch
from bootstrapper._control.watch.loop import Loop
from bootstrapper._control.watch.roster import Roster
from bootstrapper._control.watch.source import EventSource
from bootstrapper._control.watch.status import read_status
from bootstrapper._control.watch.subprocesses import Subprocesses
from bootstrapper._shared.errors import Failure, Kind, Mistake, Passing, unknown
from bootstrapper._shared.job.yaml_loader import in_file

# The options of `run` that a watch file has under `workers`.
_FOR_WORKERS = ("on", "image", "flavor", "network", "security-group", "bucket", "cloud", "drivers")


@click.command(
    epilog="""\b
Examples:
  bootstrapper watch web.yaml
  bootstrapper watch web.yaml --status

\b
Exit codes: 0 stopped by a signal, or all of the pass succeeded, or the watch is healthy;
1 the cloud refuses it, or a part of the pass failed, or it is not healthy; 2 an invalid file or secret."""
)
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--once", is_flag=True, help="Reap, try each waiting event once, reconcile, and exit.")
@click.option("--status", is_flag=True, help="Show how the watch and each of its members are doing.")
@click.option("--json", "as_json", is_flag=True, help="Print the status, or each line of the log, as JSON.")
def watch(file: Path, once: bool, status: bool, as_json: bool) -> int:
    """Run a job whenever a member joins or leaves the scaling group that FILE names."""
    if status and once:
        raise Mistake("--status only looks, so it takes no --once")
    if status:
        return _show_status(file, as_json=as_json)
    log.handlers = [WatchLogHandler(as_json=as_json)]
    try:
        has_succeeded = _follow(file, once=once)
    except Failure as failure:
        if not as_json:
            raise
        log.error("%s", failure)
        return 2 if isinstance(failure, Mistake) else 1
    return 0 if has_succeeded or not once else 1


def _show_status(file: Path, *, as_json: bool) -> int:
    settings, _ = load_watch(file)
    status = read_status(settings)
    if as_json:
        terminal.say_json(status)
    else:
        show_status(status)
    return 0 if status.healthy else 1


def _follow(file: Path, *, once: bool) -> bool:
    settings, job = load_watch(file)
    _check_ready(file, settings)
    with ExitStack() as stack:
        source = stack.enter_context(closing(_open(settings.source)))
        stack.enter_context(sole_watch(settings.folder))
        roster = Roster(settings.folder, settings.source.group)
        commands = Subprocesses(file.parent.absolute(), settings.workers)
        loop = Loop(settings, job.actions, source, roster, commands, once=once)
        if settings.listen and not once:
            from bootstrapper._control.watch.metrics import serve_metrics

            stack.enter_context(serve_metrics(settings, *settings.listen))
        for kind in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if kind != signal.SIGHUP or signal.getsignal(kind) != signal.SIG_IGN:
                signal.signal(kind, lambda *_: loop.interrupt())
        log.info("watching %s", settings.source.group)
        return loop.run()


def _check_ready(file: Path, settings: Watch) -> None:
    """Raises for what would make every run of a job fail."""
    jobs = [(settings.job, settings.inputs)]
    if settings.reconcile.job:
        jobs.append((settings.reconcile.job, settings.reconcile.inputs))
    with chdir(file.parent):
        with in_file(file):
            where = _worker_options(settings.workers)
        driver_folders = where.pop("driver_folders")
        for name, inputs in jobs:
            source = JobSource.read(Path(name), driver_folders)
            known = validate(source, *split_inputs(inputs))
            try:
                launcher = choose_launcher(folder_of(Path(name)), **where)
                launcher.check_can_carry(source.files)
                check_secrets(source.job, known, launcher)
                launcher_kind(launcher.launcher).check(launcher.settings)
            except Failure as failure:
                if failure.kind is Kind.SECRET_UNAVAILABLE:
                    raise Mistake(f"{name}: {failure}") from None
                if not isinstance(failure, Passing):
                    raise
                log.warning("the workers' cloud cannot be checked: %s", failure)


def _worker_options(workers: Mapping[str, tuple[str, ...]]) -> dict[str, Any]:
    """By the names under which `run` gets them."""
    for key in workers:
        if key not in _FOR_WORKERS:
            raise unknown("key", key, _FOR_WORKERS)
    written = {str(key): key for key in workers}
    found: dict[str, Any] = {}
    for option in run.run.params:
        key = option.opts[-1].removeprefix("--")
        if key not in _FOR_WORKERS:
            continue
        if key in workers and len(workers[key]) != 1 and not option.multiple:
            raise Mistake(f"'{key}' takes one value", written[key])
        try:
            values = tuple(option.type.convert(str(value), None, None) for value in workers.get(key, ()))
        except click.BadParameter as error:
            raise Mistake(f"{key}: {error.message}", written[key]) from None
        found[str(option.name)] = values if option.multiple else next(iter(values), None)
    return found


def _open(sources: Sources) -> EventSource:
    if sources.heat:
        return HeatHooks(sources.heat)
    assert sources.autoscaling
    return LifecycleHooks(sources.autoscaling)
