"""A job file, format version 1. Templates in it are still text."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta, field
from msgspec.structs import asdict, replace

from bootstrapper._shared.job.binding import Model
from bootstrapper._shared.job.values import Action, Duration, as_list

FORMAT = 1
ENSURE = "ensure"
KNOWN_HOSTS = "known_hosts"


def doc(text: str) -> Meta:
    return Meta(description=text)


class Shape(Model, frozen=True, kw_only=True):
    """The type of an input, or of a member of a list or map."""

    shorthand = "type"

    type: Literal["string", "text", "number", "boolean", "list", "map", "any"] = "string"
    items: Annotated[Any, doc("The type of every member, or for a map the type of each key.")] = None
    default: Annotated[Any, doc("Without a default, the value is required.")] = None
    description: str = ""


class Input(Shape, frozen=True, kw_only=True):
    """A value that is given for each run."""

    identity: Annotated[bool, doc("This input names the thing that is configured.")] = False
    secret: Annotated[bool, doc("Never stored, and redacted wherever it appears.")] = False
    required: Annotated[bool, doc("With false and no default, it is undefined unless it is given.")] = True

    @property
    def must_be_given(self) -> bool:
        return self.required and self.default is None


class Recipe(Model, frozen=True, kw_only=True):
    """How a secret is made."""

    shorthand = "enabled"

    enabled: bool = True
    length: Annotated[int, Meta(ge=8, le=1024)] = 24
    symbols: Annotated[str, doc("true, false, or the symbols that may be used.")] = "false"


class Secret(Model, frozen=True, kw_only=True):
    """A reference: env:NAME, file:PATH, vault:PATH#KEY, barbican:NAME, aws:NAME or prompt:TEXT."""

    shorthand = "from"

    reference: str = field(name="from")
    type: Annotated[Literal["string", "text"], doc("Only text may span lines in a command.")] = "string"
    generate: Annotated[Recipe | None, doc("Make and store the secret if it is missing.")] = None
    rotate: Annotated[bool, doc("Make a new value, and promote it after a fresh login with it.")] = False
    captured: Annotated[bool, doc("The capture of this name goes to the store, and nowhere else.")] = False


def is_known_hosts(host_key: object) -> bool:
    return isinstance(host_key, str) and host_key.strip().lower() == KNOWN_HOSTS


class ApplianceEntry(Model, frozen=True, kw_only=True):
    """How to reach an appliance and log in. Every value but the driver may be a template."""

    driver: str
    host: str | None = None
    transport: Annotated[str | None, doc("The driver has a default.")] = None
    port: str | None = None
    username: str | None = None
    password: str | None = None
    private_key: Annotated[str | None, doc("The key itself, from a secret.")] = None
    passphrase: Annotated[str | None, doc("For an encrypted `private_key`, from a secret.")] = None
    certificate: Annotated[str | None, doc("The line of the key's -cert.pub file.")] = None
    ssh_agent: Annotated[str | None, doc("true offers the keys in your agent, on a local worker.")] = None
    token: Annotated[str | None, doc("A bearer token for an API, from a secret.")] = None
    enable_password: str | None = None
    factory_password: Annotated[str | None, doc("Tried when `password` is refused.")] = None
    host_key: Annotated[str | None, doc("A fingerprint, a public key, known_hosts or first_seen.")] = None
    connect_timeout: Annotated[str | None, doc("How long to wait for the first login, such as 30s.")] = None
    ca_cert: Annotated[str | None, doc("The certificates, in PEM, of the authorities to trust.")] = None
    legacy_ssh: Annotated[str | None, doc("true allows SHA-1 and other algorithms of old devices.")] = None
    legacy_tls: Annotated[str | None, doc("true allows old TLS versions and suites.")] = None
    jump_host: Annotated[Any, doc("user@host:port, a map, or a list of these, the nearest first.")] = None
    command: Annotated[Any, doc("For the command transport: a program and its arguments.")] = None
    server: Annotated[str | None, doc("For nova_console: a server's id, or {{ inputs.NAME }}.")] = None
    options: Annotated[dict[str, Any], doc("Settings of the driver's own.")] = {}

    @property
    def hops(self) -> list[Any]:
        """The jump hosts as they are written, the nearest first."""
        return list(as_list(self.jump_host)) if self.jump_host else []

    def values_of(self, key: str) -> list[Any]:
        """The appliance's own, and then each jump host's."""
        return [getattr(self, key), *(hop.get(key) if isinstance(hop, dict) else None for hop in self.hops)]


class Call(Model, frozen=True, kw_only=True):
    """One operation of the appliance's driver, and what its reply must show."""

    rest = "operations"

    operations: dict[str, Any]
    expect: Annotated[tuple[str, ...], doc("A regular expression, or an expression on `reply`.")] = ()
    textfsm: Annotated[str | None, doc("One of the job's `files`: the template for `reply.table`.")] = None

    @property
    def operation(self) -> str:
        return next(iter(self.operations))

    @property
    def arguments(self) -> Any:
        return self.operations[self.operation]

    @property
    def conditions(self) -> tuple[str, ...]:
        """All that is asked of the reply."""
        return self.expect


class Reconnect(Model, frozen=True, kw_only=True):
    """The step cuts the connection."""

    shorthand = "enabled"

    enabled: bool = True
    host: Annotated[str | None, doc("The address at which the appliance comes back.")] = None
    port: str | None = None

    def applied_to(self, entry: ApplianceEntry) -> ApplianceEntry:
        return replace(entry, host=self.host or entry.host, port=self.port or entry.port)


class Step(Call, frozen=True, kw_only=True):
    """One operation of the appliance's driver, with the keys that every step may have."""

    name: str | None = None
    appliance: Annotated[str | None, doc("Optional when the job has one appliance.")] = None
    actions: tuple[Action, ...] = (Action.CREATE, Action.UPDATE)
    when: Annotated[str | None, doc("Skip the step unless this is true.")] = None
    for_each: Annotated[Any, doc("A list; the step runs once for each `item`.")] = None
    capture: Annotated[dict[str, str], doc("Values to take from the reply, by name.")] = {}
    until: Annotated[tuple[str, ...], doc("Repeat the step until its reply shows this.")] = ()
    unless: Annotated[Call | None, doc("A read-only step that skips this one when it passes.")] = None
    reconnect: Reconnect | None = None
    timeout: Duration | None = None
    retries: Annotated[int, Meta(ge=0, le=1000)] = 0

    @property
    def conditions(self) -> tuple[str, ...]:
        return (*self.expect, *self.until, *self.capture.values())

    @property
    def calls(self) -> list[Call]:
        return [self, self.unless] if self.unless else [self]

    @property
    def is_ensure(self) -> bool:
        return self.operation == ENSURE


class ImpliedStep(Step, frozen=True, kw_only=True):
    """A step that the author has not written for this action: a withdrawal, or the save that follows one."""

    @classmethod
    def withdrawal(cls, appliance: str, *actions: Action) -> "ImpliedStep":
        return cls(operations={ENSURE: ""}, name="withdraw", appliance=appliance, actions=actions)


class Job(Model, frozen=True, kw_only=True):
    """A bootstrapper job."""

    version: Annotated[int, doc("The version of this file format.")]
    appliances: dict[str, ApplianceEntry]
    steps: tuple[Step, ...]
    name: str | None = None
    description: str = ""
    timeout: Annotated[Duration, doc("For the whole run, launch included.")] = 600.0
    inputs: dict[str, Input] = {}
    secrets: dict[str, Secret] = {}
    files: Annotated[tuple[str, ...], doc("The files that the job may read, from its folder.")] = ()
    outputs: dict[str, Any] = {}
    on_failure: Annotated[
        Literal["undo", "keep"],
        doc("What becomes of the `ensure` steps that are done when a later step fails."),
    ] = "undo"

    @property
    def actions(self) -> set[Action]:
        """The actions that have steps."""
        return {action for action in Action if self.steps_for(action)}

    @property
    def has_ensure(self) -> bool:
        return any(step.is_ensure for step in self.steps)

    @property
    def has_servers(self) -> bool:
        return any(appliance.server for appliance in self.appliances.values())

    def split_inputs(self, inputs: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The inputs that are public, and those that are secret."""
        secret = {name: value for name, value in inputs.items() if self.inputs[name].secret}
        return {name: value for name, value in inputs.items() if name not in secret}, secret

    def appliance_of(self, step: Step) -> str:
        return step.appliance or next(iter(self.appliances))

    def appliances_for(self, action: Action) -> list[str]:
        return list(dict.fromkeys(map(self.appliance_of, self.steps_for(action))))

    def steps_for(self, action: Action) -> list[Step]:
        """With those that `ensure` implies. A DELETE withdraws where the job's first `ensure` stands."""
        steps: list[Step] = []
        declaring: set[str] = set()
        for step in self.steps:
            if step.is_ensure and action is Action.DELETE:
                steps += [] if declaring else self._withdrawals()
            elif action in step.actions:
                steps.append(step)
            elif step.operation == "save" and self.appliance_of(step) in declaring:
                steps.append(replace(ImpliedStep(**asdict(step)), actions=(action,)))
            if step.is_ensure and action in (Action.UPDATE, Action.DELETE):
                declaring.add(self.appliance_of(step))
        return steps

    def with_withdrawals(self, appliances: Iterable[str], action: Action) -> "Job":
        """`appliances` have a state. One whose `ensure` steps have all left the job gets a withdrawal."""
        if action not in (Action.CREATE, Action.UPDATE, Action.DELETE):
            return self
        steps = list(self.steps)
        covered = {self.appliance_of(step) for step in self.steps_for(action) if step.is_ensure}
        for name in sorted(self.appliances.keys() & set(appliances) - covered):
            own = [at for at, step in enumerate(steps) if self.appliance_of(step) == name]
            saves = [at for at in own if steps[at].operation == "save"]
            # It must not take back what the steps that have replaced `ensure` do.
            at = max(saves, default=len(steps)) if action is Action.DELETE else min(own, default=len(steps))
            steps.insert(at, ImpliedStep.withdrawal(name, action))
        return replace(self, steps=tuple(steps))

    def _withdrawals(self) -> list[ImpliedStep]:
        names = dict.fromkeys(self.appliance_of(step) for step in self.steps if step.is_ensure)
        return [ImpliedStep.withdrawal(name, Action.DELETE) for name in reversed(names)]
