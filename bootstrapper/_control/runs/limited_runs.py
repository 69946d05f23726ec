"""Keeps a run on some of a table's rows from harming the others."""

from collections.abc import Collection, Mapping
from typing import Any

from bootstrapper._control.runs.input_sources import Table
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.secret_refs import INPUT

# The key among an attempt's settings. Without it, a rerun would take the other rows for new ones.
LIMIT_SETTING = "limit"


def check_keeps_rows(table: Table, run: str, names: Collection[str]) -> None:
    """A rerun's rows replace those of the attempt before it."""
    for row in table.left_out:
        if row.name in names:
            raise Mistake(
                f"--limit {table.limit!r} would drop {row.name} and its result from run {run}; "
                "give a --limit that has all the run's rows, or start a new run"
            )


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
