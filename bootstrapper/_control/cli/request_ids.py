"""A request id names one request."""

from collections.abc import Mapping

from msgspec import json

from bootstrapper._control.cli import fingerprint_key
from bootstrapper._control.cli.fleets import Table
from bootstrapper._control.cli.request import JobSource
from bootstrapper._control.ledger.event_log import LedgerEventLog
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.inputs import convert_inputs, is_unchanged
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol import fingerprints


def fingerprint(secret_inputs: list[dict[str, str]], run: str) -> str:
    """Of each row's, since they are not stored."""
    if not (given := list(filter(None, secret_inputs))):
        return ""
    return fingerprints.of_secret(json.encode(given, order="sorted"), fingerprint_key.key_for(run))


def check_same(
    request_id: str,
    last: LedgerEventLog,
    source: JobSource,
    table: Table | None,
    given: Mapping[str, str],
    action: Action,
) -> None:
    if other := _difference(last, source, table, given, action):
        raise Mistake(
            f"request id {request_id!r} was used for {other}, in run {last.attempt.run}; "
            "give another id, or correct that run with 'bootstrapper rerun'"
        )


def _difference(
    last: LedgerEventLog, source: JobSource, table: Table | None, given: Mapping[str, str], action: Action
) -> str | None:
    attempt, job = last.attempt, source.job
    if action is not attempt.action:
        return attempt.action
    if job != JobSource.stored(attempt.job, last.work()).job or bool(table) != bool(attempt.rows):
        return "another job"
    public = [convert_inputs(job, {**given, **row}) for row in (table.rows if table else [{}])]
    secret = [{name: row.pop(name) for name in list(row) if job.inputs[name].secret} for row in public]
    if not is_unchanged(public, [row.inputs for row in last.stored_rows().values()]):
        return "other inputs"
    new, old = fingerprint(secret, attempt.run), attempt.secret_inputs
    return "other secret inputs" if fingerprints.are_comparable(new, old) and new != old else None
