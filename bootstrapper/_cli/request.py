"""From a job file and the command's options to work that has passed every check."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from bootstrapper._driver.catalog import brought_from
from bootstrapper._errors import Mistake
from bootstrapper._job import references
from bootstrapper._job.check import check_job
from bootstrapper._job.document import in_file, read_text
from bootstrapper._job.inputs import convert_inputs
from bootstrapper._job.load import load_job
from bootstrapper._job.model import Job
from bootstrapper._job.rehearsal import rehearse
from bootstrapper._job.values import CONTROL, Action
from bootstrapper._run.order import Memory, Work


@dataclass(frozen=True)
class Source:
    """A job as it was written, and the drivers that travel with it."""

    name: str
    text: str
    job: Job
    drivers: dict[str, str]

    @classmethod
    def read(cls, file: Path, driver_folders: Iterable[Path]) -> "Source":
        text = read_text(file)
        with in_file(str(file)):
            job = load_job(text)
        job = replace(job, name=job.name or CONTROL.sub("?", file.stem))
        drivers = brought_from(driver_folders, (appliance.driver for appliance in job.appliances.values()))
        return cls(str(file), text, job, drivers)

    @classmethod
    def stored(cls, name: str, work: Work) -> "Source":
        with in_file(name):
            return cls(name, work.job, replace(load_job(work.job), name=name), work.drivers)


@dataclass(frozen=True)
class Request:
    job: Job
    work: Work
    secret_inputs: dict[str, str]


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


def make_request(source: Source, given: Mapping[str, Any], action: Action, memory: Memory) -> Request:
    job = source.job
    with in_file(source.name):
        drivers = check_job(job, source.drivers)
        inputs = convert_inputs(job, given)
        secret = {name: inputs.pop(name) for name in list(inputs) if job.inputs[name].secret}
        rehearse(job, drivers, action, inputs, memory.previous)
        resolved = references.resolve(job, inputs)
    return Request(job, Work(source.text, action, inputs, resolved, source.drivers, memory), secret)


def validate(source: Source, given: Mapping[str, Any]) -> None:
    """For every action. With no inputs given, those that are required are taken on trust."""
    job = source.job
    with in_file(source.name):
        drivers = check_job(job, source.drivers)
        declared = {name: each for name, each in job.inputs.items() if given or each.default is not None}
        inputs = convert_inputs(replace(job, inputs=declared), given)
        public = {name: value for name, value in inputs.items() if not job.inputs[name].secret}
        for action in Action:
            rehearse(job, drivers, action, public, {})
