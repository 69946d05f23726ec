"""Finds where a job uses a secret, and which of those uses a run passes over. It sends nothing."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from bootstrapper._shared.drivers.catalog import Driver
from bootstrapper._shared.drivers.render import prepare
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.model import Appliance, Job, Step
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.rendering.render import Scope, as_expression, strings_in, uses_in
from bootstrapper._shared.rendering.target import written_keys

ROTATING_ACTIONS = frozenset({Action.CREATE, Action.UPDATE})


def reads(tree: Any, names: Collection[str]) -> bool:
    return any(use.root == "secrets" and use.key in (None, *names) for use in uses_in(tree))


def login_keys(appliance: Appliance, names: Collection[str]) -> set[str]:
    """Those of an appliance that are made from these secrets."""
    return {key for key, written in written_keys(appliance).items() if reads(written, names)} - {
        "factory_password"
    }


def with_secret(scope: Scope, names: Collection[str], value: str) -> Scope:
    return scope.with_names(secrets=scope.names["secrets"] | dict.fromkeys(names, value))


def can_log_in(driver: Driver) -> bool:
    return driver.spec.kind != "python" or hasattr(driver.module, "connect")


@dataclass
class SecretUse:
    """A step, or an item of its `for_each`, that may put the secret in force."""

    step: Step
    appliance: str
    scope: Scope
    # Its place among the items.
    item: int = 0
    # Uses with the same effect set the same thing. None if it cannot be told yet.
    effect: Any = None
    # For `set_password`, whose effect a login can show.
    username: str | None = None
    # Those of any other operation's arguments.
    words: frozenset[str] = frozenset()
    # Why the run passes it over.
    skipped: str = ""
    is_certain: bool = False
    is_sent: bool = False


@dataclass
class SecretUses:
    job: Job
    drivers: Mapping[str, Driver]
    action: Action
    # The names under which the steps get the new value, and all that have its reference.
    names: list[str]
    aliases: list[str]
    scope: Scope
    # By the step's position in the job.
    by_step: dict[int, list[SecretUse]] = field(init=False)

    def __post_init__(self) -> None:
        self.sessions = [name for name, each in self.job.appliances.items() if login_keys(each, self.aliases)]
        self.by_step = {at: self.of(step) for at, step in enumerate(self.job.steps)}

    @property
    def all(self) -> list[SecretUse]:
        return [use for uses in self.by_step.values() for use in uses]

    def of(self, step: Step, present: Scope | None = None) -> list[SecretUse]:
        """`present` is for a step whose turn has come, and has the captures and secrets."""
        name, scope = self.job.appliance_of(step), present or self.scope
        if ROTATING_ACTIONS.isdisjoint(step.actions):
            return []
        if not (self._names_it(step) or self._is_handed_to_programs(name)):
            return []
        skipped = "" if self.action in step.actions else f"is not for {self.action}"
        scopes = None
        with suppress(Mistake):
            if present or not self._needs_run(step.for_each):
                scopes = [scope] if step.for_each is None else scope.each(step.for_each)
        if scopes is None:
            return [SecretUse(step, name, scope, skipped=skipped)]
        if not scopes:
            return [SecretUse(step, name, scope, skipped=skipped or "has an empty 'for_each'")]
        uses = [SecretUse(step, name, each, item, skipped=skipped) for item, each in enumerate(scopes)]
        return [use for use in uses if self._examine(use, has_turn=present is not None)]

    def gaps(self) -> list[SecretUse]:
        """Those that are passed over, and that no other step makes up for."""
        taken = [use for use in self.all if not use.skipped]
        effects = {use.effect for use in taken} - {None}
        return [
            use
            for use in self.all
            if use.skipped and use.effect not in effects and not self._has_counterpart(use, taken)
        ]

    def senders(self) -> set[str]:
        """The appliances to which a step that is taken sends it by name."""
        return {use.appliance for use in self.all if not use.skipped and self._names_it(use.step)}

    def obstacle(self) -> str | None:
        """Why this run cannot put a new value in force everywhere."""
        for gap in self.gaps():
            return f"{self.describe(gap)} {gap.skipped}"
        senders = self.senders()
        if not senders:
            return "no step sends it"
        busy = {self.job.appliance_of(step) for step in self.job.steps_for(self.action)}
        for name in self.sessions:
            can_prove = name in busy and can_log_in(self.drivers[name])
            if not (can_prove or self.is_among(name, senders)):
                return f"{name} logs in with it, and no step sends it there"
        return None

    def is_among(self, name: str, appliances: Collection[str]) -> bool:
        """A job may reach one account by two drivers."""
        return any(name == other or self._is_same_account(name, other) for other in appliances)

    def scope_with(self, use: SecretUse, value: str) -> Scope:
        scope = with_secret(use.scope, self.names, value)
        if reads(use.step.for_each, self.names):
            return scope.each(use.step.for_each)[use.item]
        return scope

    def describe(self, use: SecretUse) -> str:
        number = next(at for at, step in enumerate(self.job.steps, 1) if step is use.step)
        return f"step '{use.step.name}'" if use.step.name else f"step {number} ({use.step.operation})"

    def _examine(self, use: SecretUse, *, has_turn: bool) -> bool:
        """Fills in what can be told of it. False if it cannot put the secret in force."""
        step = use.step
        when = step.when and as_expression(step.when)
        with suppress(Mistake):
            if has_turn or not self._needs_run(when):
                if step.when is not None and not use.scope.condition(step.when):
                    use.skipped = use.skipped or "has a 'when' that is false"
                use.is_certain = step.unless is None
        if not has_turn and any(each.root == "captured" for each in uses_in(step.arguments)):
            return True
        with suppress(Mistake):
            first, second = (self.scope_with(use, value) for value in ("1234", "56789"))
            arguments = first.value(step.arguments)
            if self._names_it(step) and arguments == second.value(step.arguments):
                if not self._names_it_outright(step):
                    return False
                use.skipped = use.skipped or "leaves it out"
            use.effect = repr((use.appliance, step.operation, arguments))
            written, driver = self.job.appliances[use.appliance], self.drivers[use.appliance]
            operation = prepare(step, first, driver, driver.spec.transport(first.value(written.transport)))
            if step.operation == "set_password":
                username = getattr(operation, "username", None) or use.scope.value(written.username)
                use.username = str(username or "")
                use.effect = repr((use.appliance, use.username))
            else:
                use.words = frozenset(re.findall(r"[\w.-]+", " ".join(strings_in(arguments))))
            return not (operation.never_changes or driver.spec.only_reads(operation))
        return True

    def _has_counterpart(self, use: SecretUse, taken: list[SecretUse]) -> bool:
        """A command of CREATE may make the account whose password UPDATE sets."""
        return any(
            other.appliance == use.appliance
            and set(other.step.actions).isdisjoint(use.step.actions)
            and (use.username in other.words or other.username in use.words)
            for other in taken
        )

    def _is_same_account(self, first: str, second: str) -> bool:
        one, other = self.job.appliances[first], self.job.appliances[second]
        if one.port and other.port and not self._are_equal(one.port, other.port):
            return False
        return bool(one.host) and self._are_equal([one.host, one.username], [other.host, other.username])

    def _are_equal(self, first: Any, second: Any) -> bool:
        try:
            return str(self.scope.value(first)) == str(self.scope.value(second))
        except Mistake:
            return bool(first == second)

    def _names_it(self, step: Step) -> bool:
        return reads([step.arguments, step.for_each], self.names)

    def _names_it_outright(self, step: Step) -> bool:
        """Unlike `secrets[item]`, or one item of several, which may well be meant for another secret."""
        return any(use.root == "secrets" and use.key in self.names for use in uses_in(step.arguments))

    def _is_handed_to_programs(self, name: str) -> bool:
        """With no login, every operation gets the appliance's credentials, and may do anything with them."""
        return not can_log_in(self.drivers[name]) and bool(login_keys(self.job.appliances[name], self.names))

    def _needs_run(self, tree: Any) -> bool:
        return any(use.root == "captured" or self.scope.is_secret(use) for use in uses_in(tree))
