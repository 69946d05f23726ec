"""Builds a run's work from a job file, its inputs and its rows, with every check that needs no worker."""

import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from bootstrapper._control.ledger.subject import Subject
from bootstrapper._control.runs.history import History, HistoryReader
from bootstrapper._control.runs.input_sources import Table
from bootstrapper._control.runs.job_files import read_files
from bootstrapper._control.runs.job_folder import check_paths, folder_of, refuse_secret_files
from bootstrapper._control.runs.known_secrets import add_secret_inputs
from bootstrapper._control.runs.limited_runs import check_shared_secrets
from bootstrapper._shared.drivers.catalog import brought_from
from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job import secret_refs
from bootstrapper._shared.job.files import JobFile
from bootstrapper._shared.job.inputs import convert_given, convert_inputs
from bootstrapper._shared.job.load import load_job, with_files
from bootstrapper._shared.job.model import Job, is_known_hosts
from bootstrapper._shared.job.rows import DEFAULT_PARALLEL, CheckedRow, check_rows
from bootstrapper._shared.job.values import CONTROL, Action
from bootstrapper._shared.job.yaml_loader import in_file, read_text
from bootstrapper._shared.preflight.check import check_job
from bootstrapper._shared.preflight.dry_render import DryRenderer
from bootstrapper._shared.protocol.order import Checkpoint, Fleet, Row, Work, share_inputs
from bootstrapper._shared.rendering.render import scope_of
from bootstrapper._shared.rendering.template_text import is_template, strings_in
from bootstrapper._shared.secrets.store import SecretStore


@dataclass(frozen=True)
class JobSource:
    """A job as it was written, and the drivers and files that travel with it."""

    name: str
    text: str
    job: Job
    drivers: dict[str, str]
    files: dict[str, JobFile] = field(default_factory=dict)

    @classmethod
    def read(cls, file: Path, driver_folders: Iterable[Path], *, stores_inputs: bool = False) -> "JobSource":
        text = read_text(file)
        with in_file(file):
            job = load_job(text, stores_inputs=stores_inputs)
            files = read_files(job.files, folder_of(file))
        job = replace(with_files(job, files), name=job.name or CONTROL.sub("?", file.stem))
        drivers = brought_from(driver_folders, (appliance.driver for appliance in job.appliances.values()))
        return cls(str(file), text, job, drivers, files)

    @classmethod
    def stored(cls, name: str, work: Work) -> "JobSource":
        with in_file(name):
            job = with_files(load_job(work.job), work.files)
        return cls(name, work.job, replace(job, name=name), work.drivers, work.files)

    def with_drivers(self, stored: dict[str, str], folders: tuple[Path, ...]) -> "JobSource":
        """Those of an earlier attempt, unless `folders` have them anew."""
        names = [appliance.driver for appliance in self.job.appliances.values()]
        fresh = brought_from(folders, names) if folders else {}
        kept = {key: text for key, text in stored.items() if key.partition("/")[0] not in fresh}
        return dataclasses.replace(self, drivers=self.drivers | kept | fresh)


@dataclass(frozen=True)
class RunOptions:
    """What the operator asks for. With a table, `inputs` are those that its rows do not give."""

    source: JobSource
    inputs: Mapping[str, Any]
    action: Action
    table: Table | None = None
    parallel: int | None = None
    max_failures: int | None = None
    dry_run: bool = False
    save_partial: bool = False
    keep_worker: bool = False
    # The folder for each appliance's configuration as it was.
    backup: Path | None = None


@dataclass
class Request:
    """Work that is ready to launch, and what the ledger stores beside it."""

    job: Job
    work: Work
    keep_worker: bool
    # Those of the rows that have any, by the row's number.
    secret_inputs: dict[int, dict[str, str]] = field(default_factory=dict)
    # Also by the row's number.
    subjects: dict[int, Subject] = field(default_factory=dict)
    # The addresses to lock, of those that are known before the launch.
    appliances: list[str] = field(default_factory=list)
    # Those of them at which other members of a watch may be at the same time.
    shared: set[str] = field(default_factory=set)
    # All of a fleet's rows. The work has those that are to be done.
    fleet_rows: list[Row] = field(default_factory=list)
    common_inputs: dict[str, Any] | None = None
    # What the operator has typed for the secrets of `prompt:`.
    answers: SecretStore | None = None


def build_request(options: RunOptions, past: History | Checkpoint) -> Request:
    """A run that has no ledger, as in a replay, is given its checkpoint."""
    source, job, action = options.source, options.source.job, options.action
    with in_file(source.name):
        drivers = check_job(job, source.drivers)
        renderer = DryRenderer(job, drivers, action)
    work = Work(source.text, action, drivers=source.drivers, files=source.files)
    work = replace(work, dry_run=options.dry_run, save_partial=options.save_partial)
    request = Request(job, work, options.keep_worker)
    reader = HistoryReader(past, job, drivers, action) if isinstance(past, History) else None
    rows, due = [], set()
    for number, checked in _checked_rows(options).items():
        inputs, secret_inputs = job.split_inputs(checked.inputs)
        if secret_inputs:
            request.secret_inputs[number] = secret_inputs
        row, is_due = Row(number, checked.name, inputs, checked.references), True
        with _in_row(options.table, row, checked.line):
            if reader:
                checkpoint, request.subjects[number], is_due, ownership = reader.past_of(row)
                row = replace(row, ownership=ownership)
            elif isinstance(past, Checkpoint):
                checkpoint = past
            if is_due:
                due.add(number)
                with in_file(source.name):
                    renderer.run(inputs, checkpoint.previous)
        rows.append(replace(row, memory=checkpoint))
    if reader:
        reader.check_rotations()
        request.appliances = [] if options.dry_run else sorted(reader.locks)
        request.shared = reader.locks - reader.exclusive_locks
        taken_over = reader.taken_over(rows[0].inputs)
        request.work = replace(request.work, leftovers=reader.leftovers(), taken_over=taken_over)
        request.work = replace(request.work, states=reader.states())
    if options.table is None:
        [row] = rows
        request.work = request.work.of(row)
        return request
    request.common_inputs = _to_store(job, options.inputs)
    shared, request.fleet_rows = share_inputs(rows)
    rows = [row for row in request.fleet_rows if row.number in due]
    fleet = Fleet(rows, options.parallel or DEFAULT_PARALLEL, job.timeout, options.max_failures)
    request.work = replace(request.work, inputs=shared, fleet=fleet)
    return request


def _to_store(job: Job, given: Mapping[str, Any]) -> dict[str, Any]:
    converted: dict[str, Any] = {}
    for name, value in given.items():
        with suppress(Mistake):  # Then every row has a value of its own.
            converted |= convert_given(job, {name: value})
    return job.split_inputs(converted)[0]


def with_known_hosts(request: Request) -> Request:
    """For a launch. A plan needs no file of the operator's."""
    if _may_use_known_hosts(request.job):
        from bootstrapper._control.runs.known_hosts import add_keys

        request.work = add_keys(request.job, request.work, request.subjects)
    return request


def _may_use_known_hosts(job: Job) -> bool:
    written = [[appliance.host_key, appliance.jump_host] for appliance in job.appliances.values()]
    return any(is_known_hosts(text) or is_template(text) for text in strings_in(written))


def _checked_rows(options: RunOptions) -> dict[int, CheckedRow]:
    job, table = options.source.job, options.table
    add_secret_inputs(job, options.inputs)
    with in_file(options.source.name):
        if table is None:
            inputs = convert_inputs(job, options.inputs)
            return {0: CheckedRow("", inputs, secret_refs.resolve(job, inputs), None)}
        for name in options.inputs:
            if name not in job.inputs:
                raise unknown("input", name, job.inputs)
    add_secret_inputs(job, *table.rows)
    with in_file(table.name):
        rows = check_rows(job, table.rows, options.inputs)
    if options.action in (Action.CREATE, Action.UPDATE) and not options.dry_run:
        check_shared_secrets(table, job, options.inputs)
    return dict(enumerate(rows, 1))


@contextmanager
def _in_row(table: Table | None, row: Row, line: int | None) -> Iterator[None]:
    try:
        yield
    except Mistake as mistake:
        if table is None:
            raise
        with in_file(table.name):
            raise Mistake(f"row {row.number} ({row.name}): {mistake}", line=line) from None


def validate(source: JobSource, given: Mapping[str, Any], later: Collection[str] = ()) -> dict[str, Any]:
    """For every action. Returns the inputs that are known.

    Those in `later` are taken on trust. With no inputs named at all, so are those that are required.
    """
    job = source.job
    if not (given or later):
        later = [name for name, declared in job.inputs.items() if declared.default is None]
    add_secret_inputs(job, given)
    with in_file(source.name):
        drivers = check_job(job, source.drivers)
        declared = {name: each for name, each in job.inputs.items() if name not in later}
        inputs = convert_inputs(replace(job, inputs=declared), given)
        public = job.split_inputs(inputs)[0]
        for action in Action:
            DryRenderer(job, drivers, action).run(public, {})
        if _may_use_known_hosts(job):
            from bootstrapper._control.runs.known_hosts import check_appliances

            check_appliances(job, drivers, scope_of(job, Action.CREATE, public, {}))
    work = Work(source.text, Action.CREATE, public)
    folder = folder_of(Path(source.name))
    check_paths(job, work, folder, Path.cwd(), is_local=True)
    refuse_secret_files(job, work, folder)
    return public
