"""`bootstrapper watch`: follows a scaling group."""

import signal
from collections.abc import Mapping
from contextlib import chdir, closing
from pathlib import Path

import click

from bootstrapper._control.cli import run, terminal
from bootstrapper._control.watch.autoscaling import LifecycleHooks
from bootstrapper._control.watch.config import Sources, load_watch
from bootstrapper._control.watch.heat import HeatHooks
from bootstrapper._control.watch.loop import Loop
from bootstrapper._control.watch.roster import Roster
from bootstrapper._control.watch.source import EventSource
from bootstrapper._control.watch.subprocesses import Subprocesses
from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.yaml_loader import in_file
from bootstrapper._shared.paths import home

# The options of `run` that say what to do, not where.
_NOT_FOR_WORKERS = ("input", "action", "request-id", "previous", "each", "parallel", "max-failures")


@click.command(
    epilog="""\b
Exit codes: 0 stopped by a signal, or all of the pass succeeded; 1 a part of it failed; 2 an invalid file."""
)
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--once", is_flag=True, help="Reap, try each waiting event once, reconcile, and exit.")
def watch(file: Path, once: bool) -> int:
    """Run a job whenever a member joins or leaves the scaling group that FILE names."""
    settings, job = load_watch(file)
    with in_file(file), chdir(file.parent):
        _check_workers(settings.workers)
    commands = Subprocesses(file.parent.absolute(), settings.workers)
    commands.validate(settings.job, settings.reconcile.job)
    with (
        closing(_open(settings.source)) as source,
        closing(Roster(home() / "watch" / settings.name, settings.source.group)) as roster,
    ):
        loop = Loop(settings, job.actions, source, roster, commands, terminal.progress, once=once)
        for kind in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if kind != signal.SIGHUP or signal.getsignal(kind) != signal.SIG_IGN:
                signal.signal(kind, lambda *_: loop.interrupt())
        terminal.progress(f"watching {settings.source.group}")
        return 0 if loop.run() or not once else 1


def _check_workers(workers: Mapping[str, tuple[str, ...]]) -> None:
    options = {}
    for option in run.run.params:
        key = option.opts[-1].removeprefix("--")
        if isinstance(option, click.Option) and not option.is_flag and key not in _NOT_FOR_WORKERS:
            options[key] = option
    for key, values in workers.items():
        if key not in options:
            raise unknown("key", key, options)
        if len(values) != 1 and not options[key].multiple:
            raise Mistake(f"'{key}' takes one value", key)
        try:
            for value in values:
                options[key].type.convert(str(value), None, None)
        except click.BadParameter as error:
            raise Mistake(f"{key}: {error.message}", key) from None


def _open(sources: Sources) -> EventSource:
    if sources.heat:
        return HeatHooks(sources.heat, terminal.progress)
    assert sources.autoscaling
    return LifecycleHooks(sources.autoscaling, terminal.progress)
