"""`plan`, from its arguments to what would be sent. The command and the API share it."""

from collections.abc import Iterable
from contextlib import closing
from pathlib import Path

from msgspec import UNSET, Struct, UnsetType

from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs.earlier_rows import previous_rows
from bootstrapper._control.runs.history import History
from bootstrapper._control.runs.input_sources import InputSources
from bootstrapper._control.runs.job_folder import folder_of
from bootstrapper._control.runs.request import JobSource, RunOptions, build_request
from bootstrapper._shared.job.values import to_action
from bootstrapper._shared.job.yaml_loader import in_file
from bootstrapper._shared.paths import home
from bootstrapper._shared.preflight.plan import PlannedStep, plan_of


class PlannedRow(Struct, frozen=True):
    row: int
    name: str
    steps: list[PlannedStep]


class Plan(Struct, frozen=True):
    job: str
    action: str
    # A fleet has none of its own.
    steps: list[PlannedStep]
    rows: list[PlannedRow] | UnsetType = UNSET


def plan_job(
    job: Path, given: InputSources, action: str, previous: str | None, driver_folders: Iterable[Path]
) -> Plan:
    source, wanted = JobSource.read(job, driver_folders), to_action(action)
    masked = {name: "secret" for name, declared in source.job.inputs.items() if declared.secret}
    options = RunOptions(source, masked | given.read_inputs(source.job), wanted, given.read_table(source.job))
    with closing(Ledger.if_there_is_one(home())) as ledger:
        earlier = previous_rows(ledger, previous, is_fleet=given.is_fleet)
        work = build_request(options, History(ledger, str(folder_of(job)), previous=earlier)).work
    with in_file(source.name):
        rows = [PlannedRow(row.number, row.name, plan_of(source.job, work.of(row))) for row in work.rows()]
    if given.is_fleet:
        return Plan(str(source.job.name), wanted.value, [], rows)
    return Plan(str(source.job.name), wanted.value, rows[0].steps)
