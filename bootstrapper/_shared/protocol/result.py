"""Works out an attempt's result from its events alone."""

from datetime import datetime, timezone
from typing import Any

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from bootstrapper._shared.errors import Kind
from bootstrapper._shared.protocol import events
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.events import Event, Finding, Finished, RowEnded, Status, StepEnded

SUCCESS, FAILURE, IN_PROGRESS = "SUCCESS", "FAILURE", "IN_PROGRESS"


class StepResult(Struct, frozen=True, omit_defaults=True):
    name: str
    appliance: str
    status: Status
    seconds: float | None = None
    note: str = ""
    applied: list[str] = []
    diff: list[str] = []
    finding: Finding | None = None


class Backup(Struct, frozen=True):
    appliance: str
    file: str
    attempt: int


class Result(Struct, frozen=True):
    run: str | None
    status: str
    action: str | None
    error: str | None
    reason: str
    outputs: dict[str, Any] = {}
    steps: list[StepResult] = []
    job: str | None = None
    attempt: int | None = None
    started: str | None = None
    host_keys: dict[str, str] = {}
    # None where a driver cannot tell. After a check: whether a run would change anything.
    changed: bool | None = None
    check: bool | UnsetType = UNSET
    # After a check: how many steps have each finding.
    would_fail: int | UnsetType = UNSET
    unchecked: int | UnsetType = UNSET
    rows: "list[Result] | UnsetType" = UNSET
    # Of a row.
    row: int | UnsetType = UNSET
    name: str | UnsetType = UNSET
    # Of a watch's run: the watch's name, and the member's id.
    watch: str | UnsetType = UNSET
    member: str | UnsetType = UNSET
    # Why each output that could not be given exactly is null.
    withheld: dict[str, str] | UnsetType = UNSET
    # With `--backup`: those of every attempt, the oldest first.
    backups: list[Backup] | UnsetType = UNSET


def result_of(attempt: Attempt, reported: list[Event], earlier: Result | None = None) -> Result:
    """`earlier` is the result of the attempt before, with its backups and the rows that this one skips."""
    grouped = events.by_row(reported)
    ending = reported[-1] if reported and isinstance(reported[-1], Finished) else None
    result = _in_attempt(attempt, outcome_of(grouped.get(0, []), ending))
    result = _with_backups(result, attempt, reported, earlier)
    if not attempt.rows:
        return _with_findings(result)
    earlier_rows = earlier.rows if earlier else None
    before = {row.name: row for row in earlier_rows or ()}
    rows = []
    for number, row in enumerate(attempt.rows, 1):
        own = grouped.get(number, [])
        if row.kept and row.name in before:
            found = before[row.name]
        else:
            found = _in_attempt(attempt, outcome_of(own, _row_ending(own, ending)))
        found = _with_backups(found, attempt, own, before.get(row.name))
        rows.append(_with_findings(replace(found, row=number, name=row.name)))
    taken = [result.changed for result, row in zip(rows, attempt.rows, strict=True) if not row.kept]
    return _with_findings(replace(result, rows=rows, changed=any_changed(taken)))


def outcome_of(reported: list[Event], ending: Finished | RowEnded | None) -> Result:
    """The part of a result that one row's events give. It names no run, job or action."""
    host_keys = {
        event.address: event.fingerprint for event in reported if isinstance(event, events.HostKeySeen)
    }
    if ending is None:
        return Result(
            None, IN_PROGRESS, None, None, "", {}, _steps(reported, Status.RUNNING), host_keys=host_keys
        )
    outputs, withheld = (ending.outputs, ending.withheld) if ending.outputs else _outputs_so_far(reported)
    return Result(
        run=None,
        status=FAILURE if ending.error else SUCCESS,
        action=None,
        error=ending.error,
        reason=ending.reason,
        outputs=outputs,
        steps=_steps(reported, Status.OUTCOME_UNKNOWN),
        host_keys=host_keys,
        changed=ending.changed,
        withheld=withheld or UNSET,
    )


def any_changed(answers: list[bool | None]) -> bool | None:
    if True in answers:
        return True
    return None if None in answers else False


def _in_attempt(attempt: Attempt, outcome: Result) -> Result:
    return replace(
        outcome,
        run=attempt.run,
        action=attempt.action.value,
        job=attempt.job,
        attempt=attempt.number,
        started=datetime.fromtimestamp(attempt.started, timezone.utc).isoformat(timespec="seconds"),
        check=attempt.check or UNSET,
    )


def _with_backups(result: Result, attempt: Attempt, reported: list[Event], earlier: Result | None) -> Result:
    if not attempt.backup:
        return result
    backups = list(earlier.backups) if earlier and earlier.backups else []
    for event in events.unpacked(reported):
        if isinstance(event, events.BackedUp):
            backups.append(Backup(event.appliance, event.file, attempt.number))
    return replace(result, backups=backups)


def _row_ending(reported: list[Event], run_ending: Finished | None) -> RowEnded | None:
    if reported and isinstance(reported[-1], RowEnded):
        return reported[-1]
    if run_ending is None:
        return None
    if reported:
        return RowEnded(run_ending.error or Kind.WORKER_LOST.value, run_ending.reason)
    return RowEnded(Kind.CANCELLED.value, "the run ended before this row was started", changed=False)


def _with_findings(result: Result) -> Result:
    """Sums up a dry run. Its reason names the first step that would fail."""
    if not result.check:
        return result
    found = [(each, step) for each in result.rows or [result] for step in each.steps]
    failing = [(each, step) for each, step in found if step.finding is Finding.WOULD_FAIL]
    unchecked = sum(step.finding is Finding.UNCHECKED for _, step in found)
    reason = result.reason
    if failing and result.status == SUCCESS:
        each, step = failing[0]
        row = f"row {each.row} ({each.name}): " if result.rows else ""
        reason = events.one_sentence(f"{row}{step.appliance}, step '{step.name}' would fail: {step.note}")
    return replace(result, reason=reason, would_fail=len(failing), unchecked=unchecked)


def _outputs_so_far(reported: list[Event]) -> tuple[dict[str, Any], dict[str, str]]:
    """Those of a worker that did not live to give its result, and why any of them are withheld."""
    outputs: dict[str, Any] = {}
    withheld: dict[str, str] = {}
    for event in reported:
        if isinstance(event, StepEnded):
            outputs |= event.outputs
            withheld |= {name: event.withheld.get(name, "") for name in event.outputs}
    return outputs, {name: why for name, why in withheld.items() if why}


def _steps(reported: list[Event], unconfirmed: Status) -> list[StepResult]:
    planned = next((event.steps for event in reported if isinstance(event, events.Planned)), [])
    # By index and key, since the items of a `for_each` share an index.
    seen: dict[int, dict[str, StepResult]] = {}
    for event in reported:
        if isinstance(event, events.StepStarted | StepEnded):
            step = event.step
            result = StepResult(step.name, step.appliance, unconfirmed)
            if isinstance(event, StepEnded):
                ended = (event.status, event.seconds, event.note, event.applied, event.diff, event.finding)
                result = StepResult(step.name, step.appliance, *ended)
            seen.setdefault(step.index, {})[step.key] = result
    for step in planned:
        seen.setdefault(step.index, {"": StepResult(step.name, step.appliance, Status.NOT_RUN)})
    return [result for step in planned for result in seen[step.index].values()]
