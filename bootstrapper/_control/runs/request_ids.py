"""A request id names one request."""

from collections.abc import Iterable

from msgspec import json

from bootstrapper._control.ledger.event_log import LedgerEventLog
from bootstrapper._control.runs import fingerprint_key
from bootstrapper._control.runs.request import JobSource, RunOptions
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.inputs import convert_inputs, is_unchanged
from bootstrapper._shared.protocol import fingerprints


def fingerprint(secret_inputs: Iterable[dict[str, str]], run: str) -> str:
    """Stands for the secret inputs of all rows, since those are not stored."""
    given = [own for own in secret_inputs if own]
    if not given:
        return ""
    return fingerprints.of_secret(json.encode(given, order="sorted"), fingerprint_key.key_for(run))


def check_same(request_id: str, last: LedgerEventLog, options: RunOptions) -> None:
    if other := _difference(last, options):
        raise Mistake(
            f"request id {request_id!r} was used for {other}, in run {last.attempt.run}; "
            "give another id, or correct that run with 'bootstrapper rerun'"
        )


def _difference(last: LedgerEventLog, options: RunOptions) -> str | None:
    attempt, job, table = last.attempt, options.source.job, options.table
    if options.action is not attempt.action:
        return attempt.action
    stored = JobSource.stored(attempt.job, last.work())
    if job != stored.job or bool(table) != bool(attempt.rows):
        return "another job"
    for name, file in stored.files.items():
        if file.sha256 != options.source.files[name].sha256:
            return f"another '{name}'"
    given = table.rows if table else [{}]
    rows = [job.split_inputs(convert_inputs(job, {**options.inputs, **row})) for row in given]
    if not is_unchanged([public for public, _ in rows], [row.inputs for row in last.stored_rows().values()]):
        return "other inputs"
    new, old = fingerprint([secret for _, secret in rows], attempt.run), attempt.secret_inputs
    return "other secret inputs" if fingerprints.are_comparable(new, old) and new != old else None
