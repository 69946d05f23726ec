"""Checks a job's shape. Nothing here renders a template, loads a driver or reads what the job names."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import astuple, replace

from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job import inputs, passwords, secret_refs, servers, values, yaml_loader
from bootstrapper._shared.job.binding import Model, bind, keys_of, under
from bootstrapper._shared.job.file_patterns import parts_of
from bootstrapper._shared.job.file_texts import FileTexts, variables_of
from bootstrapper._shared.job.files import JobFile
from bootstrapper._shared.job.model import FORMAT, Call, Job, Step


def load_job(text: str, *, stores_inputs: bool = False) -> Job:
    """`stores_inputs` is for Heat and a watch, which keep what they are given, and take no secret input."""
    tree = yaml_loader.parse(text)
    check_version(tree, "job", FORMAT)
    _migrate(tree)
    job = bind(tree, Job)
    for section in ("appliances", "steps"):
        if not getattr(job, section):
            raise Mistake(f"a job needs at least one entry in '{section}'", tree[section])
    _check_names([*job.inputs, *job.secrets])
    _check_labels([job.name, *job.appliances, *job.outputs, *(step.name for step in job.steps)])
    inputs.check_declarations(job)
    for pattern in job.files:
        parts_of(pattern)
    for name, secret in job.secrets.items():
        with under(name):
            secret_refs.check_secret(name, secret, job)
    for appliance in job.appliances.values():
        for key, value in passwords.credentials_of(appliance):
            if "{" not in value:
                raise stored_credential(key, value)
    for step, written in zip(job.steps, values.as_list(tree["steps"]), strict=True):
        with under("step", written):
            _check_step(step, job)
    _check_step_names(job)
    passwords.refuse_inclusions(job)
    job = passwords.with_secret_inputs(job, except_factory=stores_inputs)
    for name, appliance in job.appliances.items():
        with under(name):
            servers.check_server(appliance, job)
    return job


def with_files(job: Job, files: Mapping[str, JobFile]) -> Job:
    """The job with its files' names in place of its patterns.

    Each of its texts is given the files, as it has its line, so whatever reads a template can follow it.
    """
    if files:
        _give_files(job, FileTexts(files, variables_of(job)))
    return replace(job, files=tuple(files))


def _give_files(tree: object, files: FileTexts) -> None:
    if isinstance(tree, yaml_loader.Scalar):
        tree.files = files
    elif isinstance(tree, Model):
        _give_files(astuple(tree), files)
    elif isinstance(tree, dict):
        _give_files(list(tree.items()), files)
    elif isinstance(tree, list | tuple):
        for member in tree:
            _give_files(member, files)


def stored_credential(key: str, at: object) -> Mistake:
    return Mistake(f"'{key}' would be stored with the job; declare it under 'secrets', and use that", at)


def check_version(tree: object, what: str, newest: int) -> None:
    """Comes before all else, because a newer file may have keys that this release calls unknown."""
    if not isinstance(tree, dict):
        raise Mistake(f"a {what} is a map of keys, starting with 'version: {newest}'", tree)
    if "version" in tree:
        with under("version"):
            version = values.to_integer(tree["version"])
        if not 1 <= version <= newest:
            reason = f"this release reads {what} files of version {newest}, not {version}"
            advice = "; upgrade bootstrapper" if version > newest else ""
            raise Mistake(reason + advice, tree["version"])


def _migrate(tree: Any) -> None:
    """A step in a stored job may have an `options` key, which could only be empty."""
    for step in values.as_list(tree.get("steps")):
        if isinstance(step, dict) and len(step) > 1 and step.get("options") in ({}, ""):
            del step["options"]


def _check_names(names: Iterable[str]) -> None:
    for name in names:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,99}", name):
            reason = f"{name[:80]!r} cannot be named in a template; use letters, digits and '_'"
            raise Mistake(reason, name)


def _check_labels(labels: Iterable[str | None]) -> None:
    for label in labels:
        if label is not None and (values.CONTROL.search(label) or not 0 < len(label) <= 200):
            raise Mistake("a name is one line of 1 to 200 characters", label)


def _check_step(step: Step, job: Job) -> None:
    _check_call(step)
    if step.unless:
        _check_call(step.unless)
    _check_names(step.capture)
    if not step.actions:
        raise Mistake("'actions' is empty, so the step would never run")
    if step.appliance is None and len(job.appliances) > 1:
        raise Mistake(f"the step must name its appliance: {', '.join(job.appliances)}")
    if step.appliance is not None and step.appliance not in job.appliances:
        raise unknown("appliance", step.appliance, job.appliances)
    servers.check_stays_at_console(step, job)
    if step.is_ensure:
        _check_ensure(step, job)


def _check_ensure(step: Step, job: Job) -> None:
    if not job.name:
        raise Mistake("a job with 'ensure' needs a 'name', by which later runs find what it has declared")
    if set(step.actions) == {values.Action.DELETE}:
        raise Mistake("a DELETE withdraws what 'ensure' has declared; to send other lines then, use 'config'")
    if step.reconnect and step.reconnect.enabled:
        raise Mistake("'ensure' reads back, so it cannot 'reconnect'; send the line that cuts by 'config'")


def _check_call(call: Call) -> None:
    if not call.operations:
        raise Mistake("the step has no operation, such as 'run' or 'config'")
    if len(call.operations) > 1:
        from difflib import get_close_matches

        common = keys_of(type(call))
        for key in call.operations:
            if get_close_matches(key[:80].lower(), common, cutoff=0.7):
                raise unknown("key", key, common)
        first, second, *_ = call.operations
        reason = f"{first[:80]!r} and {second[:80]!r} are not common keys, and a step has one operation"
        raise Mistake(reason, second)


def _check_step_names(job: Job) -> None:
    seen: set[tuple[str, str, str]] = set()
    for step in job.steps:
        if step.name is not None:
            keys = {(step.name, job.appliance_of(step), action) for action in step.actions}
            if seen & keys:
                raise Mistake(f"duplicate step name {step.name!r}; a rerun tells steps by name", step.name)
            seen |= keys
