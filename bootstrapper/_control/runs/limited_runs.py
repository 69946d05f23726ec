"""Keeps a run on some of a table's rows from harming the others."""

from collections.abc import Mapping
from typing import Any

from bootstrapper._control.runs.input_sources import InputSources, Table
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.secret_refs import INPUT
from bootstrapper._shared.protocol.attempt import Attempt

# The key among an attempt's settings. Without it, a rerun would take the other rows for new ones.
LIMIT_SETTING = "limit"


def read_table_again(given: InputSources, job: Job, attempt: Attempt) -> Table | None:
    """The rows of a rerun, which replace those of `attempt`. So they are chosen as those were."""
    limit = attempt.settings.get(LIMIT_SETTING)
    if given.limit not in (None, limit):
        own = "no --limit" if limit is None else f"--limit {limit!r}"
        raise Mistake(f"run {attempt.run} has {own}, and a rerun keeps that; for other rows, start a new run")
    table = given.read_table(job, default_limit=limit)
    names = {row.name for row in attempt.rows}
    for row in table.left_out if table else ():
        if row.name in names:
            reason = f"{row.name} is a row of run {attempt.run}, but --limit {limit!r} no longer chooses it"
            raise Mistake(f"{reason}; start a new run")
    return table


def check_shared_secrets(table: Table, job: Job, common: Mapping[str, Any]) -> None:
    """A secret's new value would not be that of the appliances that are left out."""
    defaults = {name: declared.default for name, declared in job.inputs.items()}

    def key(row: Mapping[str, Any], used: list[str]) -> tuple[str, ...]:
        return tuple(str(row.get(name, common.get(name, defaults[name]))) for name in used)

    for name, secret in job.secrets.items():
        if not (table.left_out and (secret.rotate or secret.captured)):
            continue
        used = INPUT.findall(secret.reference)
        chosen = {key(row, used) for row in table.rows}
        for row in table.left_out:
            if key(row, used) in chosen:
                raise Mistake(
                    f"this run would replace secret '{name}', which is also that of {row.name}, "
                    "outside --limit; run them together, or put an input in its reference"
                )
