"""For a program that runs jobs. docs/reference/api.md is the reference.

Each function is the command of its name, and each keyword is that command's option.
"""

import logging
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs.input_sources import InputSources
from bootstrapper._control.runs.interruptions import pass_on_interruptions
from bootstrapper._control.runs.preview import Plan, PlannedRow, plan_job
from bootstrapper._control.runs.progress_log import ProgressLog
from bootstrapper._control.runs.run_call import MAX_PARALLEL, RunCall, run_job
from bootstrapper._control.runs.start import Corrections, next_attempt
from bootstrapper._control.runs.status import present_result
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.job.yaml_loader import MAX_DEPTH
from bootstrapper._shared.paths import home
from bootstrapper._shared.preflight.plan import PlannedStep
from bootstrapper._shared.protocol.result import FAILURE, IN_PROGRESS, SUCCESS, Result, StepResult

__all__ = [
    "FAILURE",
    "IN_PROGRESS",
    "SUCCESS",
    "Failure",
    "Kind",
    "Mistake",
    "Plan",
    "PlannedRow",
    "PlannedStep",
    "Result",
    "StepResult",
    "plan",
    "rerun",
    "run",
    "show",
]

_Path = str | PathLike[str]
_Inputs = Mapping[str, Any] | _Path
_Rows = Iterable[Mapping[str, Any]] | _Path

# The ledger's locks are a process's, so they would not keep two of its threads apart.
_turn = threading.Lock()


def run(
    job: _Path,
    inputs: _Inputs | None = None,
    *,
    action: str = "CREATE",
    check: bool = False,
    each: _Rows | None = None,
    limit: str | None = None,
    ignore_extra: bool = False,
    encoding: str | None = None,
    parallel: int | None = None,
    max_failures: int | None = None,
    previous: str | None = None,
    request_id: str | None = None,
    state: _Path | None = None,
    backup: _Path | None = None,
    save_partial: bool = False,
    keep_worker: bool = False,
    drivers: Sequence[_Path] = (),
    on: str | None = None,
    image: _Path | None = None,
    flavor: str | None = None,
    networks: Sequence[str] = (),
    security_groups: Sequence[str] = (),
    bucket: str | None = None,
    cloud: str | None = None,
) -> Result:
    """Launch a worker that does the job, and reap it. A job that fails is a result, and raises nothing."""
    _check_counts(parallel, max_failures)
    call = RunCall(
        job=Path(job),
        given=_sources(inputs, each, limit, ignore_extra, encoding),
        action=action,
        check=check,
        state=_path(state),
        backup=_path(backup),
        parallel=parallel,
        max_failures=max_failures,
        previous=previous,
        request_id=request_id,
        save_partial=save_partial,
        keep_worker=keep_worker,
        driver_folders=_folders(drivers),
        launcher=on,
        image=None if image is None else str(image),
        flavor=flavor,
        networks=_several(networks),
        security_groups=_several(security_groups),
        bucket=bucket,
        cloud=cloud,
    )
    with _calling():
        return run_job(call, ProgressLog)


def plan(
    job: _Path,
    inputs: _Inputs | None = None,
    *,
    action: str = "CREATE",
    each: _Rows | None = None,
    limit: str | None = None,
    ignore_extra: bool = False,
    encoding: str | None = None,
    previous: str | None = None,
    drivers: Sequence[_Path] = (),
) -> Plan:
    """What the job would send, with its secrets masked. It contacts nothing, and reads no secret."""
    given = _sources(inputs, each, limit, ignore_extra, encoding)
    with _calling():
        return plan_job(Path(job), given, action, previous, _folders(drivers))


def rerun(
    run: str | Result,
    inputs: _Inputs | None = None,
    *,
    job: _Path | None = None,
    from_start: bool = False,
    unknown: Literal["repeat", "skip"] | None = None,
    each: _Rows | None = None,
    limit: str | None = None,
    ignore_extra: bool = False,
    encoding: str | None = None,
    parallel: int | None = None,
    max_failures: int | None = None,
    backup: _Path | None = None,
    save_partial: bool = False,
    keep_worker: bool = False,
    drivers: Sequence[_Path] = (),
) -> Result:
    """Go on with a run in a new worker. Of a fleet, only the rows that failed are run."""
    _check_counts(parallel, max_failures)
    if unknown not in (None, "repeat", "skip"):
        raise Mistake("'unknown' is 'repeat' or 'skip'")
    corrections = Corrections(
        given=_sources(inputs, each, limit, ignore_extra, encoding),
        job=_path(job),
        driver_folders=_folders(drivers),
        from_start=from_start,
        unknown=unknown,
        parallel=parallel,
        max_failures=max_failures,
        save_partial=save_partial,
        keep_worker=keep_worker,
        backup=_path(backup),
    )
    with _calling(), closing(Ledger(home())) as ledger:
        return next_attempt(ledger, _id_of(run), corrections, ProgressLog)


def show(run: str | Result) -> Result:
    """The result of a run in the ledger, as it stands now."""
    with _calling(), closing(Ledger.if_there_is_one(home())) as ledger:
        return present_result(ledger, ledger.find(_id_of(run)))


@contextmanager
def _calling() -> Iterator[None]:
    """Diagnostics are left out, since only the command's own handler redacts them."""
    log = logging.getLogger("bootstrapper._control")
    with _turn, pass_on_interruptions():
        before = log.level
        log.setLevel(max(log.getEffectiveLevel(), logging.INFO))
        try:
            yield
        finally:
            log.setLevel(before)


def _sources(
    inputs: _Inputs | None, each: _Rows | None, limit: str | None, ignore_extra: bool, encoding: str | None
) -> InputSources:
    values, file = (_as_data(inputs), None) if isinstance(inputs, Mapping) else ({}, _path(inputs))
    rows = _path(each) if isinstance(each, str | PathLike | None) else list(map(_as_data, each))
    return InputSources(values, file, rows, limit, ignore_extra, encoding)


def _as_data(value: Any, depth: int = 0) -> Any:
    """A tuple is a list, and any mapping a dictionary. What is nested too deeply is refused later."""
    if depth <= MAX_DEPTH and isinstance(value, Mapping):
        return {key: _as_data(member, depth + 1) for key, member in value.items()}
    if depth <= MAX_DEPTH and isinstance(value, list | tuple):
        return [_as_data(member, depth + 1) for member in value]
    return value


def _check_counts(parallel: int | None, max_failures: int | None) -> None:
    if parallel is not None and not (isinstance(parallel, int) and 1 <= parallel <= MAX_PARALLEL):
        raise Mistake(f"'parallel' is a whole number from 1 to {MAX_PARALLEL}")
    if max_failures is not None and not (isinstance(max_failures, int) and max_failures >= 0):
        raise Mistake("'max_failures' is a whole number, 0 or more")


def _path(given: _Path | None) -> Path | None:
    return None if given is None else Path(given)


def _several(given: Any) -> tuple[Any, ...]:
    """One name is not a list of its letters."""
    return (given,) if isinstance(given, str | PathLike) else tuple(given)


def _folders(drivers: Sequence[_Path]) -> tuple[Path, ...]:
    folders = tuple(map(Path, _several(drivers)))
    for folder in folders:
        if not folder.is_dir():
            raise Mistake(f"{folder} is not a folder of drivers")
    return folders


def _id_of(run: str | Result) -> str:
    return run if isinstance(run, str) else str(run.run)
