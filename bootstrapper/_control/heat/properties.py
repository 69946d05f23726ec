"""What a template asks of the resource, checked for its shape."""

from collections.abc import Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from bootstrapper._control.heat.networks import read_networks
from bootstrapper._control.launchers.openstack.placement import ServerPlacement
from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job import secret_refs
from bootstrapper._shared.job.agent import ONLY_LOCAL, asks_for_agent
from bootstrapper._shared.job.inline_drivers import carried_drivers
from bootstrapper._shared.job.inline_files import carried_files
from bootstrapper._shared.job.inputs import convert_inputs, is_unchanged
from bootstrapper._shared.job.known_hosts import refuse_known_hosts
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.model import Input, Job
from bootstrapper._shared.job.rows import DEFAULT_PARALLEL, check_rows, listed_rows, read_rows
from bootstrapper._shared.job.unquoted import spellings
from bootstrapper._shared.job.values import Action, to_action
from bootstrapper._shared.job.yaml_loader import in_file

# Heat's own limit for a whole template. It bounds the time that the engine spends on a job.
MAX_JOB = 512 * 1024

# The engine reads each row's secrets, and stores its events. A ResourceGroup spreads a larger fleet.
MAX_ROWS = 200

_GENERATION = "generation"


class RowDefinition(Struct, frozen=True):
    name: str
    inputs: dict[str, Any]
    references: dict[str, str]
    identity: dict[str, Any]
    generation: str = ""


class Definition(Struct, frozen=True):
    """What is configured, and how. A change to any of it but `actions` and `generation` is an UPDATE."""

    job: str
    inputs: dict[str, Any]
    references: dict[str, str]
    rerun: str
    identity: dict[str, Any]
    actions: list[Action]
    drivers: dict[str, str] = {}
    rows: list[RowDefinition] | None = None
    # In format 1, every member of a list or map that had no declared type was stored as text.
    format: int = 1
    generation: str = ""
    files: dict[str, str] = {}

    def by_row(self) -> dict[str, "Definition"]:
        """Without `each`, there is one row, whose name is empty."""
        if self.rows is None:
            return {"": self}
        return {
            row.name: replace(
                self,
                inputs=row.inputs,
                references=row.references,
                identity=row.identity,
                generation=row.generation or self.generation,
                rows=None,
            )
            for row in self.rows
        }

    def is_another_generation_than(self, other: "Definition") -> bool:
        return bool(self.generation and other.generation) and self.generation != other.generation

    def differs_from(self, other: "Definition") -> bool:
        if other.format > 1 and self.inputs != other.inputs:
            return True
        if not is_unchanged(self.inputs, other.inputs):
            return True
        rest = replace(self, inputs=other.inputs, identity=other.identity, format=other.format)
        return replace(rest, actions=other.actions, generation=other.generation) != other

    def names_another_thing_than(self, other: "Definition") -> bool:
        """An input that has only now been marked as an identity names the same thing as before."""
        before = {name: other.inputs.get(name, value) for name, value in self.identity.items()}
        return before != self.identity and spellings(before) != spellings(self.identity)


class Settings(Struct, frozen=True):
    """How workers are launched. A change applies to later workers, and runs nothing."""

    placement: ServerPlacement
    timeout: float | None
    continue_on_delete_failure: bool
    parallel: int = DEFAULT_PARALLEL
    max_failures: int | None = None


def read_job(text: str) -> Job:
    with in_file("job"):
        if len(text) > MAX_JOB:
            raise Mistake(f"it is larger than the limit of {MAX_JOB >> 10} KiB")
        return load_job(text, stores_inputs=True)


def check_names(job: Job, properties: Mapping[str, Any]) -> None:
    """All that can be checked before other resources have given their values."""
    if asks_for_agent(job.appliances.values()):
        raise Mistake(ONLY_LOCAL)
    refuse_known_hosts(job, properties["input_values"] or {})
    for name in properties["input_values"] or {}:
        if name not in job.inputs:
            raise unknown("input", str(name), job.inputs)
    for name in properties["secrets"] or {}:
        if name not in job.secrets:
            raise unknown("secret", str(name), job.secrets)
    for action in filter(None, properties["actions"] or []):
        to_action(action)
    carried_drivers({name: text or "to come" for name, text in (properties.get("drivers") or {}).items()})


def refuse_secret_inputs(job: Job) -> None:
    """Heat keeps every property in its database, and shows it with the resource and its events."""
    for name, declared in job.inputs.items():
        if declared.secret:
            raise Mistake(
                f"Heat would store secret input '{name}' in clear; put it in Barbican, "
                f"and declare it under the job's 'secrets', as {name}: barbican:NAME. "
                "For a hidden parameter or a RandomString, use an OS::Barbican::Secret, "
                "as templates/heat/password.yaml does"
            )


def check_stores(job: Job, replaced: Mapping[str, Any] | None) -> None:
    for name, secret in job.secrets.items():
        store, _ = secret_refs.split(secret.reference)
        if store != "barbican" and name not in (replaced or {}):
            raise Mistake(
                f"Heat cannot read secret '{name}' from {store}:; give a Barbican one under 'secrets'"
            )


def read_definition(properties: Mapping[str, Any]) -> Definition:
    job = read_job(properties["job"])
    check_names(job, properties)
    check_stores(job, properties["secrets"])
    secrets = dict(job.secrets)
    for name, given in (properties["secrets"] or {}).items():
        secrets[name] = replace(secrets[name], reference=barbican_reference(name, given))
        secret_refs.check_secret(name, secrets[name], job)
    job, given = replace(job, secrets=secrets), properties["input_values"] or {}
    inputs: dict[str, Any] = {}
    rows, resolved = None, {}
    if properties.get("each") is not None:
        rows = _read_rows(job, properties["each"], given)
    else:
        with in_file("job"):
            inputs, _ = job.split_inputs(convert_inputs(job, given))
            resolved = secret_refs.resolve(job, inputs)
    for own in [row.inputs for row in rows] if rows else [inputs]:
        refuse_known_hosts(job, own)
    named = properties["actions"]
    wanted = job.actions if named is None else set(map(to_action, named))
    return Definition(
        job=str(properties["job"]),
        inputs=inputs,
        references=resolved,
        rerun=str(properties["rerun"] or ""),
        identity=_identity(job, inputs),
        actions=[action for action in Action if action in wanted],
        drivers=carried_drivers(properties.get("drivers")),
        rows=rows,
        format=2,
        generation=str(properties.get(_GENERATION) or ""),
        files=carried_files(job, properties.get("files")),
    )


def _read_rows(job: Job, each: Any, common: Mapping[str, Any]) -> list[RowDefinition]:
    with in_file("each"):
        if isinstance(each, str) and len(each) > MAX_JOB:
            raise Mistake(f"it is larger than the limit of {MAX_JOB >> 10} KiB")
        columns = replace(job, inputs={_GENERATION: Input(default="")} | job.inputs)
        is_text = isinstance(each, str)
        rows = read_rows(each.lstrip("\ufeff"), columns) if is_text else listed_rows(each, columns)
        # A column that the job has as an input is only that.
        generations = ["" if _GENERATION in job.inputs else str(row.pop(_GENERATION, "")) for row in rows]
        if len(rows) > MAX_ROWS:
            raise Mistake(
                f"one resource takes {MAX_ROWS} rows; spread these {len(rows)} over a ResourceGroup"
            )
        secrets = [name for row in rows for name in row if job.inputs[name].secret]
        if secrets:
            raise Mistake(
                f"input '{secrets[0]}' is secret, so a row cannot give it; use a secret's reference"
            )
        checked = check_rows(job, rows, common)
        # An update runs only some rows, and a new value would lock the operator out of the others.
        for name, secret in job.secrets.items():
            if secret.rotate and len({row.references[name] for row in checked}) < len(checked):
                raise Mistake(f"rows cannot share rotated secret '{name}'; put an input in its reference")
        return [
            RowDefinition(
                row.name,
                job.split_inputs(row.inputs)[0],
                row.references,
                _identity(job, row.inputs),
                generation,
            )
            for row, generation in zip(checked, generations, strict=True)
        ]


def _identity(job: Job, inputs: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in inputs.items() if job.inputs[name].identity}


def read_placement(properties: Mapping[str, Any]) -> ServerPlacement:
    return ServerPlacement(
        properties["image"],
        properties["flavor"] or None,
        read_networks(properties["networks"] or []),
        list(properties["security_groups"] or []),
        properties["availability_zone"] or None,
        properties["config_drive"],
    )


def read_settings(properties: Mapping[str, Any]) -> Settings:
    return Settings(
        read_placement(properties),
        properties["timeout"],
        properties["on_delete_failure"] == "continue",
        properties["parallel"],
        properties["max_failures"],
    )


def barbican_reference(name: str, given: object) -> str:
    if isinstance(given, str) and (secret_id := secret_refs.barbican_id(given)):
        return f"barbican:{secret_id}"
    if isinstance(given, str) and given.startswith("barbican:"):
        return given
    # The text is not quoted, because it may be the secret itself.
    raise Mistake(f"secret '{name}' must be a Barbican secret's href or id, or barbican:NAME")
