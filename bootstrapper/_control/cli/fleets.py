"""From a file of rows to a fleet's work, every row of which has passed every check."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import click
from msgspec.structs import replace

from bootstrapper._control.cli import terminal
from bootstrapper._control.cli.history import History, Recall
from bootstrapper._control.cli.request import JobSource, Request
from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.inputs import is_unchanged
from bootstrapper._shared.job.rows import DEFAULT_PARALLEL, check_rows, read_rows
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.job.yaml_loader import in_file, read_text
from bootstrapper._shared.preflight.check import check_job
from bootstrapper._shared.preflight.dry_render import DryRenderer
from bootstrapper._shared.protocol.order import Fleet, Row, Work, share_inputs

F = TypeVar("F", bound=Callable[..., Any])

each_option = click.option(
    "--each",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="CSV, JSON or YAML with a row of inputs for each appliance.",
)


def fleet_options(command: F) -> F:
    parallel = click.option(
        "--parallel",
        type=click.IntRange(1, 1000),
        metavar="N",
        help=f"Rows at a time; {DEFAULT_PARALLEL} by default.",
    )
    most = click.option(
        "--max-failures", type=click.IntRange(0), metavar="N", help="Start no more rows once N have failed."
    )
    return each_option(parallel(most(command)))


@dataclass(frozen=True)
class Table:
    """Rows as they were given, and where."""

    name: str
    rows: list[dict[str, Any]]
    # Stored rows keep their names, whatever inputs are changed.
    names: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, file: Path, source: JobSource) -> "Table":
        with in_file(str(file)):
            if file.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
                raise Mistake("this is a workbook; save the sheet as CSV")
            skipped: list[int] = []
            rows = read_rows(read_text(file), source.job, file.suffix, skipped.append)
            if not rows:
                raise Mistake("the file has no rows")
        if skipped:
            lines = ", ".join(f"line {line}" for line in skipped[:20])
            more = f" and {len(skipped) - 20} more" if len(skipped) > 20 else ""
            terminal.progress(f"{file}: skipped as a title or a comment: {lines}{more}")
        return cls(str(file), rows)


def make_fleet_request(
    source: JobSource,
    table: Table,
    common: Mapping[str, Any],
    action: Action,
    history: History,
    parallel: int | None,
    max_failures: int | None,
) -> Request:
    job = source.job
    with in_file(source.name):
        drivers = check_job(job, source.drivers)
        renderer = DryRenderer(job, drivers, action)
        for name in common:
            if name not in job.inputs:
                raise unknown("input", name, job.inputs)
    with in_file(table.name):
        checked = check_rows(job, table.rows, common)
    rows, due, secrets, subjects = [], set(), {}, {}
    recall = Recall(history, job, drivers, action)
    # A row that is added must not rotate again a secret that it shares with those that are left alone.
    proved = {
        reference for row in history.attempted.values() for reference in history.adjust(row.memory).proved
    }
    for number, each in enumerate(checked, 1):
        name = table.names[number - 1] if table.names else each.name
        inputs = {key: value for key, value in each.inputs.items() if not job.inputs[key].secret}
        if secret := {key: value for key, value in each.inputs.items() if key not in inputs}:
            secrets[number] = secret
        earlier = history.attempted.get(name)
        if earlier and earlier.succeeded and not history.all_rows and is_unchanged(inputs, earlier.inputs):
            memory, subjects[number] = earlier.memory, recall.leave_alone(earlier)
        else:
            due.add(number)
            try:
                memory, subjects[number] = recall.row(name, inputs, each.references)
                with in_file(source.name):
                    renderer.run(inputs, memory.previous)
            except Mistake as mistake:
                with in_file(table.name):
                    raise Mistake(f"row {number} ({name}): {mistake}", line=each.line) from None
        memory = replace(memory, proved=sorted(proved.intersection(each.references.values())))
        rows.append(Row(number, name, inputs, each.references, memory))
    recall.check_rotations()
    shared, rows = share_inputs(rows)
    fleet = Fleet(
        [row for row in rows if row.number in due], parallel or DEFAULT_PARALLEL, job.timeout, max_failures
    )
    work = Work(source.text, action, shared, {}, source.drivers, fleet=fleet, leftovers=recall.leftovers())
    return Request(job, work, {}, sorted(recall.locks), rows, secrets, subjects)
