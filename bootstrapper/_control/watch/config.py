"""A watch file, format version 1."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, field
from msgspec.structs import replace

from bootstrapper._control.watch.source import JOIN, LEAVE, Member
from bootstrapper._shared.errors import Mistake, WrongType, unknown
from bootstrapper._shared.job import yaml_loader
from bootstrapper._shared.job.binding import Model, bind
from bootstrapper._shared.job.load import check_version, load_job
from bootstrapper._shared.job.model import Input, Job
from bootstrapper._shared.job.secret_refs import split
from bootstrapper._shared.job.unquoted import read_all
from bootstrapper._shared.job.values import CONTROL, Duration, reads, to_text
from bootstrapper._shared.paths import home
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._shared.rendering.template_text import uses_in

FORMAT = 1
_NAME_RULE = "of up to 60 letters, digits, '.', '_' and '-'"
_NAME_AND_ADDRESS = {"name": "{{ member.name }}", "address": "{{ member.address }}"}


def _to_line(value: object) -> str:
    if not (text := to_text(value)) or CONTROL.search(text):
        raise WrongType("expected one line of text", value)
    return text


Line = Annotated[str, reads(_to_line)]


def _to_endpoint(value: object) -> tuple[str, int]:
    """A port alone is on loopback."""
    text = _to_line(value).strip()
    with suppress(ValueError):
        parts = urlsplit(f"//127.0.0.1:{text}" if text.isdecimal() else f"//{text}")
        if parts.hostname and parts.port and not re.search("[@/?#]", text):
            return parts.hostname.encode("idna").decode(), parts.port
    raise WrongType("expected an address and a port, such as 127.0.0.1:9464", value)


class Heat(Model, frozen=True, kw_only=True):
    stack: Line
    resource: Line
    cloud: Line | None = None
    zaqar: Line | None = None
    poll: Duration = 10.0


class AutoScaling(Model, frozen=True, kw_only=True):
    group: Line
    queue: Line
    # A lifecycle hook's shortest timeout is 30 s.
    heartbeat: Duration = 10.0


class Sources(Model, frozen=True, kw_only=True):
    heat: Heat | None = None
    autoscaling: AutoScaling | None = None

    @property
    def group(self) -> str:
        if self.heat:
            return f"{self.heat.resource} in the stack {self.heat.stack}"
        assert self.autoscaling
        return f"the group {self.autoscaling.group}"


class Reconcile(Model, frozen=True, kw_only=True):
    every: Duration = 300.0
    job: Line | None = None
    inputs: dict[str, Any] = {}
    member: Any = field(default_factory=_NAME_AND_ADDRESS.copy)

    def inputs_for(self, members: list[Member]) -> dict[str, Any]:
        rendered = [_render(self.member, each) for each in members]
        return dict(Scope({"members": rendered}).plain(_typed(self.inputs)))


class WatchFile(Model, frozen=True, kw_only=True):
    version: int
    source: Sources
    job: Line
    name: str = ""
    inputs: dict[str, Any] = {}
    workers: dict[str, tuple[Line, ...]] = {}
    parallel: Annotated[int, Meta(ge=1, le=100)] = 4
    attempts: Annotated[int, Meta(ge=1, le=1000)] = 3
    on_failure: Literal["fail", "continue"] = "fail"
    reconcile: Reconcile = Reconcile()
    listen: Annotated[tuple[str, int], reads(_to_endpoint)] | None = None


class Watch(WatchFile, frozen=True, kw_only=True):
    """A watch file, with what is known from its job."""

    # The inputs that hold a member's name or address, which a later member may get.
    naming: tuple[str, ...] = ()

    @property
    def folder(self) -> Path:
        return home() / "watch" / self.name

    def inputs_for(self, member: Member) -> dict[str, Any]:
        return dict(_render(_typed(self.inputs), member))


def _typed(inputs: dict[str, Any]) -> dict[str, Any]:
    return inputs | {name: read_all(tree) for name, tree in inputs.items() if isinstance(tree, list | dict)}


def _render(tree: Any, member: Member) -> Any:
    return Scope({"member": msgspec.to_builtins(member)}).plain(tree)


def load_watch(file: Path) -> tuple[Watch, Job]:
    """The watch, and the job of its members."""
    with yaml_loader.in_file(file):
        tree = yaml_loader.parse(yaml_loader.read_text(file))
        check_version(tree, "watch", FORMAT)
        watch = Watch(**msgspec.structs.asdict(bind(tree, WatchFile)))
        watch = replace(watch, name=watch.name or yaml_loader.Scalar.at(file.stem, tree))
        if not re.fullmatch(r"\w[\w.@ -]{0,59}", watch.name):
            raise Mistake(f"a watch needs a 'name' {_NAME_RULE}; by default it is the file's", watch.name)
        if sum(each is not None for each in msgspec.structs.astuple(watch.source)) != 1:
            raise Mistake("'source' has one key: 'heat' or 'autoscaling'", tree["source"])
        job = _check_job(file.parent, watch.job, watch.inputs, "member")
        if not job.actions & {JOIN, LEAVE}:
            raise Mistake(f"{watch.job} has no step for {JOIN} or {LEAVE}, so it would never run", watch.job)
        _check_reconcile(file.parent, watch.reconcile)
    naming = tuple(str(name) for name, tree in watch.inputs.items() if _names_member(tree, job.inputs[name]))
    return replace(watch, naming=naming), job


def _names_member(template: Any, declared: Input) -> bool:
    """Most tags are the same for a whole group, so one counts only in an identity."""
    facts = {use.key for use in uses_in(template)}
    if facts & {"id", None}:
        return False
    return bool(facts & {"name", "address", "addresses"}) or (declared.identity and "tags" in facts)


def split_inputs(inputs: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    """The inputs that are the same for every member, and the names of the others."""
    varying = [name for name, tree in inputs.items() if any(uses_in(tree))]
    fixed = {name: tree for name, tree in inputs.items() if name not in varying}
    return dict(Scope({}).plain(_typed(fixed))), varying


def _check_reconcile(folder: Path, reconcile: Reconcile) -> None:
    _check_names(reconcile.member, "member")
    if reconcile.job:
        if JOIN not in _check_job(folder, reconcile.job, reconcile.inputs, "members").actions:
            raise Mistake(f"{reconcile.job} has no step for {JOIN}, so it would do nothing", reconcile.job)
    elif reconcile.inputs:
        raise Mistake("'reconcile' has inputs, but no 'job'", next(iter(reconcile.inputs)))


def _check_job(folder: Path, name: str, inputs: dict[str, Any], root: str) -> Job:
    if not (folder / name).exists():
        raise Mistake(f"there is no job file {folder / name}", name)
    with yaml_loader.in_file(folder / name):
        job = load_job(yaml_loader.read_text(folder / name), stores_inputs=True)
    _check_names(inputs, root)
    for key in inputs:
        if key not in job.inputs:
            raise unknown("input", key, job.inputs)
    for key, declared in job.inputs.items():
        if declared.secret:
            raise Mistake(f"the input '{key}' of {name} is secret; declare it under 'secrets' instead", name)
        if declared.must_be_given and key not in inputs:
            raise Mistake(f"{name} needs the input '{key}'; give it under 'inputs'", name)
    for key, secret in job.secrets.items():
        if split(secret.reference)[0] == "prompt":
            reason = f"the secret '{key}' of {name} is a prompt:, and a watch has nobody to ask"
            raise Mistake(f"{reason}; keep it in a store, such as file: or vault:", name)
    return job


def _check_names(tree: Any, root: str) -> None:
    for use in uses_in(tree):
        if use.root != root:
            raise use.mistake(unknown("name", use.root, [root]).reason)
        if root == "member" and use.key not in (None, *Member.__struct_fields__):
            raise use.mistake(unknown("fact", str(use.key), Member.__struct_fields__).reason)
