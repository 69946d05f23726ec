"""Starts a run, or the next attempt at one."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from bootstrapper._control.ledger.event_log import LedgerEventLog
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.ledger.state_file import SETTING, StateFile
from bootstrapper._control.runs import request_ids
from bootstrapper._control.runs.earlier_rows import EarlierRow, previous_rows, rows_of
from bootstrapper._control.runs.history import History
from bootstrapper._control.runs.input_sources import InputSources, Table
from bootstrapper._control.runs.job_files import check_unchanged
from bootstrapper._control.runs.job_folder import check_paths, folder_of, refuse_secret_files
from bootstrapper._control.runs.limited_runs import LIMIT_SETTING, read_table_again
from bootstrapper._control.runs.registry import LauncherChoice
from bootstrapper._control.runs.request import JobSource, Request, RunOptions, build_request
from bootstrapper._control.runs.supervisor import Observe, lock_run, supervise
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.agent import asks_for_agent
from bootstrapper._shared.job.given_row import GivenRow
from bootstrapper._shared.job.inputs import convert_given, defaults_of, is_unchanged
from bootstrapper._shared.job.model import ImpliedStep, Job
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.attempt import Attempt, new_run_id, run_id_for
from bootstrapper._shared.protocol.result import SUCCESS, Result
from bootstrapper._shared.rendering.render import scope_of

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Corrections:
    """What a rerun is to do otherwise than the attempt before it."""

    given: InputSources
    job: Path | None
    driver_folders: tuple[Path, ...]
    from_start: bool
    # "repeat" or "skip", for the steps that were sent but never confirmed.
    unknown: str | None
    parallel: int | None
    max_failures: int | None
    save_partial: bool
    keep_worker: bool
    backup: Path | None


def first_attempt(
    ledger: Ledger,
    options: RunOptions,
    launcher: LauncherChoice,
    observe: Observe,
    *,
    previous: str | None = None,
    request_id: str | None = None,
    member: str = "",
    naming: tuple[str, ...] = (),
) -> Result:
    """A request id that has been used gives that run's result, or goes on with it if it has failed."""
    if member and previous and not ledger.starting_with(previous):  # It has been pruned.
        previous = None
    if options.table and options.table.limit:
        launcher = replace(launcher, settings=launcher.settings | {LIMIT_SETTING: options.table.limit})
    history = _history(ledger, launcher, member, naming, options.dry_run)
    run_id = run_id_for(request_id) if request_id else new_run_id()
    with lock_run(ledger, run_id) as waited:
        if request_id and (attempts := ledger.attempts(run_id)):
            last = attempts[-1]
            # A watch tries an event again with whatever has been corrected since.
            if not member or last.attempt.action is not options.action:
                request_ids.check_same(request_id, last, options)
            result = last.result()
            if waited or result.status == SUCCESS:
                log.info("run %s has served this request; this is its result", run_id)
                return result
            history = replace(history, attempted=rows_of(attempts))
            options = replace(options, backup=options.backup or _backup_folder(last.attempt))
        else:
            history = replace(history, previous=previous_rows(ledger, previous, is_fleet=bool(options.table)))
        build = partial(_build, options, history, launcher, Path.cwd())
        return supervise(ledger, build, launcher, run_id, observe, request_id, options.backup)


def next_attempt(ledger: Ledger, prefix: str, corrections: Corrections, observe: Observe) -> Result:
    run_id = ledger.find(prefix).attempt.run
    with lock_run(ledger, run_id) as waited:
        last = ledger.find(run_id)
        attempt, result = last.attempt, last.result()
        has_new_code = bool(corrections.job or corrections.driver_folders)
        has_news = has_new_code or corrections.from_start or not corrections.given.is_empty
        if (waited or result.status == SUCCESS) and not has_news:
            log.info("run %s has its result; --from-start would take every step again", run_id)
            return result
        from_start = corrections.from_start or attempt.check
        old_folder = Path(attempt.settings["directory"])
        folder = folder_of(corrections.job) if corrections.job else old_folder
        launcher = LauncherChoice(attempt.launcher, attempt.settings | {"directory": str(folder)})
        rows = rows_of(ledger.attempts(run_id))
        subject = next(iter(rows.values())).subject
        choice = "from_start" if from_start else corrections.unknown
        # Once every row has succeeded, a corrected job or driver is meant for them all.
        all_rows = from_start or (has_new_code and result.status == SUCCESS)
        history = _history(ledger, launcher, subject.member, tuple(subject.naming), attempt.check)
        history = replace(history, attempted=rows, choice=choice, all_rows=all_rows)
        options = _corrected(last, rows, corrections, for_all_rows=from_start or result.status == SUCCESS)
        build = partial(_build, options, history, launcher, old_folder)
        return supervise(ledger, build, launcher, run_id, observe, backup=options.backup)


def _backup_folder(attempt: Attempt) -> Path | None:
    """A later attempt keeps it, since it may be the first to reach an appliance."""
    return Path(attempt.backup) if attempt.backup else None


def _history(
    ledger: Ledger, launcher: LauncherChoice, member: str, naming: tuple[str, ...], dry_run: bool
) -> History:
    settings = launcher.settings
    return History(
        ledger, settings["directory"], launcher.is_local, member, naming, dry_run=dry_run, settings=settings
    )


def _build(options: RunOptions, history: History, launcher: LauncherChoice, other_folder: Path) -> Request:
    if isinstance(store := history.ledger.states(history.settings), StateFile) and not options.dry_run:
        store.prepare(may_be_empty=options.action is Action.CREATE)
    launcher.check_can_carry(options.source.files)
    request = build_request(options, history)
    if request.job.has_ensure and options.action is Action.DELETE and not history.member:
        _require_states(request, history)
    check_paths(request.job, request.work, Path(history.folder), other_folder, is_local=history.resolves)
    job, work = request.job, request.work
    refuse_secret_files(job, work, Path(history.folder))
    used = [job.appliances[name] for name in job.appliances_for(work.action)]
    if any(value for appliance in used for value in appliance.values_of("ssh_agent")):
        scopes = (scope_of(job, work.action, work.of(row).inputs, row.memory.previous) for row in work.rows())
        if any(asks_for_agent(used, scope.value) for scope in scopes):
            launcher.require_agent()
    return request


def _require_states(request: Request, history: History) -> None:
    """Without its state, a DELETE would succeed and leave everything there."""
    steps = request.job.steps_for(Action.DELETE)
    has_own_steps = any(not isinstance(step, ImpliedStep) and step.operation != "save" for step in steps)
    for row in request.work.rows():
        last = history.ledger.appliances.last_run(request.subjects[row.number].thing)
        # A CREATE may have failed before its first `ensure`, and after steps that the job deletes by hand.
        # A row that is deleted already must not hold up the others.
        is_known = last and (row.number if last.is_deleted else has_own_steps)
        if not (row.ownership.states or is_known):
            where = history.settings.get(SETTING, "the ledger")
            reason = f"{where} has no state of job '{request.job.name}' for this appliance and identity"
            advice = "give the inputs, and any --state, that it was created with"
            which = f"row {row.number} ({row.name}): " if row.number else ""
            raise Mistake(f"{which}{reason}, so nothing can be withdrawn; {advice}")


def _corrected(
    last: LedgerEventLog, rows: dict[str, EarlierRow], corrections: Corrections, *, for_all_rows: bool
) -> RunOptions:
    work, attempt = last.work(), last.attempt
    stored = JobSource.stored(attempt.job, work)
    if corrections.job:
        source = JobSource.read(corrections.job, [])
    else:
        check_unchanged(stored.files)
        source = stored
    source = source.with_drivers(work.drivers, corrections.driver_folders)
    still_given = partial(_still_given, source.job, defaults_of(stored.job) if corrections.job else {})
    given = corrections.given
    new_inputs = given.read_inputs(source.job)
    # The work of a fleet also has what its rows happened to share, which is no value for another row.
    common = still_given(work.inputs if attempt.common_inputs is None else attempt.common_inputs)
    table = None
    if not attempt.rows:
        if given.is_fleet or corrections.parallel or corrections.max_failures is not None:
            reason = f"run {attempt.run} is no fleet, so it takes no --each, --parallel or --max-failures"
            raise Mistake(reason)
    elif given.is_fleet:
        table = read_table_again(given, source.job, attempt)
    else:
        again = []
        for name, row in rows.items():
            # Where a value was given for all rows, a row's value is no default, even if it equals that.
            own = {key: value for key, value in row.inputs.items() if key in common}
            again.append(GivenRow(still_given(row.inputs) | own, name=name))
        table = Table(f"run {attempt.run}", again)
        from_file = {name: value for name, value in new_inputs.items() if name not in given.values}
        for inputs, row in zip(again, rows.values(), strict=True):
            # New inputs are a cure for the rows that failed, and no reason to touch the others.
            if for_all_rows or not row.succeeded:
                _require_same(source.job, inputs, from_file)
                inputs.update(new_inputs)
    return RunOptions(
        source,
        common | new_inputs,
        work.action,
        table,
        corrections.parallel or attempt.parallel,
        attempt.max_failures if corrections.max_failures is None else corrections.max_failures,
        attempt.check,
        corrections.save_partial,
        corrections.keep_worker,
        corrections.backup or _backup_folder(attempt),
    )


def _require_same(job: Job, row: GivenRow, from_file: Mapping[str, Any]) -> None:
    """A row's own value wins over `--inputs`, and the ledger does not say which values are its own."""
    shared = {name: value for name, value in from_file.items() if name in row}
    for name, value in convert_given(job, shared).items():
        if not is_unchanged(value, row[name]):
            raise Mistake(
                f"--inputs gives input '{name}' another value than {row.name} had, which may be its own; "
                "give --each too, or use -i to replace it"
            )


def _still_given(job: Job, old_defaults: Mapping[str, Any], inputs: dict[str, Any]) -> dict[str, Any]:
    """A corrected job may have dropped an input, or changed its default."""
    return {
        name: value
        for name, value in inputs.items()
        if name in job.inputs
        and (job.inputs[name].default is None or not is_unchanged(old_defaults.get(name), value))
    }
