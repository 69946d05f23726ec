"""Works out an attempt's result from its events alone."""

from datetime import UTC, datetime
from typing import Any

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from bootstrapper._shared.errors import Kind
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.events import (
    Event,
    Finding,
    Finished,
    HostKeySeen,
    Planned,
    RowEnded,
    Status,
    StepEnded,
    StepStarted,
    by_row,
    one_sentence,
)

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
    # Why each output that could not be given exactly is null.
    withheld: dict[str, str] | UnsetType = UNSET


def result_of(attempt: Attempt, events: list[Event], earlier: Result | None = None) -> Result:
    """`earlier` is the result of the attempt before, which has the rows that this one leaves alone."""
    grouped = by_row(events)
    ending = next((event for event in events[-1:] if isinstance(event, Finished)), None)
    result = _result(attempt, grouped.get(0, []), ending)
    if not attempt.rows:
        return _with_findings(result)
    before = {row.name: row for row in (earlier and earlier.rows) or ()}
    rows = []
    for number, row in enumerate(attempt.rows, 1):
        own = grouped.get(number, [])
        ended = next((event for event in own[-1:] if isinstance(event, RowEnded)), None)
        found = before.get(row.name) if row.kept else None
        found = found or _result(attempt, own, ended or (ending and _cut_short(ending, started=bool(own))))
        rows.append(_with_findings(replace(found, row=number, name=row.name)))
    taken = [result.changed for result, row in zip(rows, attempt.rows, strict=True) if not row.kept]
    return _with_findings(replace(result, rows=rows, changed=any_changed(taken)))


def _with_findings(result: Result) -> Result:
    """Sums up a check. Its reason names the first step that would fail."""
    if not result.check:
        return result
    found = [(each, step) for each in result.rows or [result] for step in each.steps]
    failing = [(each, step) for each, step in found if step.finding is Finding.WOULD_FAIL]
    unchecked = sum(step.finding is Finding.UNCHECKED for _, step in found)
    reason = result.reason
    if failing and result.status == SUCCESS:
        each, step = failing[0]
        row = f"row {each.row} ({each.name}): " if result.rows else ""
        reason = one_sentence(f"{row}{step.appliance}, step '{step.name}' would fail: {step.note}")
    return replace(result, reason=reason, would_fail=len(failing), unchecked=unchecked)


def any_changed(answers: list[bool | None]) -> bool | None:
    return True if True in answers else None if None in answers else False


def _cut_short(ending: Finished, *, started: bool) -> RowEnded:
    if started:
        return RowEnded(ending.error or Kind.WORKER_LOST.value, ending.reason)
    return RowEnded(Kind.CANCELLED.value, "the run ended before this row was started", changed=False)


def _result(attempt: Attempt, events: list[Event], ending: Finished | RowEnded | None) -> Result:
    return Result(
        run=attempt.run,
        status=IN_PROGRESS if ending is None else FAILURE if ending.error else SUCCESS,
        action=attempt.action.value,
        error=ending.error if ending else None,
        reason=ending.reason if ending else "",
        outputs=(ending.outputs or _outputs_so_far(events)) if ending else {},
        steps=_steps(events, Status.OUTCOME_UNKNOWN if ending else Status.RUNNING),
        job=attempt.job,
        attempt=attempt.number,
        started=datetime.fromtimestamp(attempt.started, UTC).isoformat(timespec="seconds"),
        host_keys={event.address: event.fingerprint for event in events if isinstance(event, HostKeySeen)},
        changed=ending.changed if ending else None,
        check=attempt.check or UNSET,
        withheld=(ending and _withheld(events, ending)) or UNSET,
    )


def _outputs_so_far(events: list[Event]) -> dict[str, Any]:
    """For a run whose worker did not live to give its result."""
    ended = (event for event in events if isinstance(event, StepEnded))
    return {name: value for event in ended for name, value in event.outputs.items()}


def _withheld(events: list[Event], ending: Finished | RowEnded) -> dict[str, str]:
    if ending.outputs:
        return ending.withheld
    ended = (event for event in events if isinstance(event, StepEnded))
    last = {name: event.withheld.get(name) for event in ended for name in event.outputs}
    return {name: why for name, why in last.items() if why}


def _steps(events: list[Event], unconfirmed: Status) -> list[StepResult]:
    planned = next((event.steps for event in events if isinstance(event, Planned)), [])
    seen: dict[int, dict[str, StepResult]] = {}
    for event in events:
        if isinstance(event, StepStarted | StepEnded):
            step = event.step
            result = StepResult(step.name, step.appliance, unconfirmed)
            if isinstance(event, StepEnded):
                ended = (event.status, event.seconds, event.note, event.applied, event.diff, event.finding)
                result = StepResult(step.name, step.appliance, *ended)
            seen.setdefault(step.index, {})[step.key] = result
    return [
        result
        for step in planned
        for result in seen.get(
            step.index, {"": StepResult(step.name, step.appliance, Status.NOT_RUN)}
        ).values()
    ]
