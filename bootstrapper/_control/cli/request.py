"""From a job file and the command's options to work that has passed every check."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from bootstrapper._control.cli.history import History, Recall
from bootstrapper._control.cli.job_folder import check_paths, folder_of
from bootstrapper._control.ledger.subject import Subject
from bootstrapper._shared.drivers.catalog import brought_from
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job import secret_refs
from bootstrapper._shared.job.inputs import convert_inputs
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.values import CONTROL, Action
from bootstrapper._shared.job.yaml_loader import in_file, read_text
from bootstrapper._shared.preflight.check import check_job
from bootstrapper._shared.preflight.dry_render import DryRenderer
from bootstrapper._shared.protocol.order import Checkpoint, Row, Work


@dataclass(frozen=True)
class JobSource:
    """A job as it was written, and the drivers that travel with it."""

    name: str
    text: str
    job: Job
    drivers: dict[str, str]

    @classmethod
    def read(cls, file: Path, driver_folders: Iterable[Path], *, stores_inputs: bool = False) -> "JobSource":
        text = read_text(file)
        with in_file(str(file)):
            job = load_job(text, stores_inputs=stores_inputs)
        job = replace(job, name=job.name or CONTROL.sub("?", file.stem))
        drivers = brought_from(driver_folders, (appliance.driver for appliance in job.appliances.values()))
        return cls(str(file), text, job, drivers)

    @classmethod
    def stored(cls, name: str, work: Work) -> "JobSource":
        with in_file(name):
            return cls(name, work.job, replace(load_job(work.job), name=name), work.drivers)

    def with_drivers(self, stored: dict[str, str], folders: tuple[Path, ...]) -> "JobSource":
        """Those of an earlier attempt, unless `folders` have them anew."""
        names = [appliance.driver for appliance in self.job.appliances.values()]
        fresh = brought_from(folders, names) if folders else {}
        kept = {key: text for key, text in stored.items() if key.partition("/")[0] not in fresh}
        return JobSource(self.name, self.text, self.job, self.drivers | kept | fresh)


@dataclass(frozen=True)
class Request:
    job: Job
    work: Work
    secret_inputs: dict[str, str]
    # The addresses that are known before the launch.
    appliances: list[str] = field(default_factory=list)
    # All of a fleet's rows. The work has those that are to be done.
    rows: list[Row] = field(default_factory=list)
    row_inputs: dict[int, dict[str, str]] = field(default_factory=dict)
    # By the row's number.
    subjects: dict[int, Subject] = field(default_factory=dict)


def parse_assignments(assignments: Iterable[str]) -> dict[str, str]:
    given: dict[str, str] = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise Mistake("a value is given as NAME=VALUE")
        if name in given:
            raise Mistake(f"{name!r} is given twice")
        given[name] = value
    return given


def make_request(
    source: JobSource, given: Mapping[str, Any], action: Action, past: History | Checkpoint
) -> Request:
    """A run that has no ledger is given its memory."""
    job = source.job
    with in_file(source.name):
        drivers = check_job(job, source.drivers)
        inputs = convert_inputs(job, given)
        secret = {name: inputs.pop(name) for name in list(inputs) if job.inputs[name].secret}
        work = Work(source.text, action, inputs, secret_refs.resolve(job, inputs), source.drivers)
    if isinstance(past, Checkpoint):
        request = Request(job, replace(work, memory=past), secret)
    else:
        recall = Recall(past, job, drivers, action)
        memory, subject = recall.row("", inputs, work.references)
        recall.check_rotations()
        work = replace(work, memory=memory, leftovers=recall.leftovers())
        request = Request(job, work, secret, sorted(recall.locks), subjects={0: subject})
    with in_file(source.name):
        DryRenderer(job, drivers, action).run(inputs, request.work.memory.previous)
    return request


def validate(source: JobSource, given: Mapping[str, Any]) -> None:
    """For every action. With no inputs given, those that are required are taken on trust."""
    job = source.job
    with in_file(source.name):
        drivers = check_job(job, source.drivers)
        declared = {name: each for name, each in job.inputs.items() if given or each.default is not None}
        inputs = convert_inputs(replace(job, inputs=declared), given)
        public = {name: value for name, value in inputs.items() if not job.inputs[name].secret}
        for action in Action:
            DryRenderer(job, drivers, action).run(public, {})
    work = Work(source.text, Action.CREATE, public)
    check_paths(job, work, folder_of(Path(source.name)), Path.cwd(), is_local=True)
