"""Finds where a job uses a secret, and which of those uses a run skips. It sends nothing."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bootstrapper._shared.drivers.catalog import Driver
from bootstrapper._shared.drivers.render import prepare
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.model import ApplianceEntry, Job, Step
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._shared.rendering.target import written_keys
from bootstrapper._shared.rendering.template_text import as_expression, strings_in, uses_in
from bootstrapper._worker.steps.templates import names_read, reads_secret, when_is_false

_ROTATING_ACTIONS = frozenset({Action.CREATE, Action.UPDATE})


def rotated_secrets(job: Job, action: Action) -> list[str]:
    """The names of the secrets to which a run of this action gives a new value."""
    return [name for name, secret in job.secrets.items() if secret.rotate and action in _ROTATING_ACTIONS]


def login_keys(appliance: ApplianceEntry, names: Collection[str]) -> set[str]:
    """The keys of an appliance, such as `password`, that are made from these secrets."""
    keys = {key for key, written in written_keys(appliance).items() if reads_secret(written, names)}
    return keys - {"factory_password"}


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
    # Its index in the step's `for_each`.
    item: int = 0
    # Uses with the same effect set the same thing. None if it cannot be told yet.
    effect: Any = None
    # For `set_password`, whose effect a login can show.
    username: str | None = None
    # For any other operation, the words of its arguments.
    words: frozenset[str] = frozenset()
    # Why the run skips it; empty if it does not.
    skipped: str = ""
    # No `unless`, and no `when` that is yet to be evaluated, can still skip it.
    is_certain: bool = False
    is_sent: bool = False


@dataclass
class SecretUses:
    """All the uses of one secret in a job, and whether they can put a new value in force everywhere."""

    job: Job
    drivers: Mapping[str, Driver]
    action: Action
    # The names under which the steps get the new value, and all that have its reference.
    names: list[str]
    aliases: list[str]
    scope: Scope

    def __post_init__(self) -> None:
        # The appliances whose login is made from the secret, and those of them where a login can test it.
        self.logins = [name for name, each in self.job.appliances.items() if login_keys(each, self.aliases)]
        self.provable_logins = [name for name in self.logins if can_log_in(self.drivers[name])]
        # By the step's index in the job.
        self.by_step = {index: self.find_in(step) for index, step in enumerate(self.job.steps)}

    @property
    def all(self) -> list[SecretUse]:
        return [use for uses in self.by_step.values() for use in uses]

    def find_in(self, step: Step, current: Scope | None = None) -> list[SecretUse]:
        """`current` is the scope of a step whose turn has come, which has the captures and secrets."""
        name = self.job.appliance_of(step)
        scope = current or self.scope
        if _ROTATING_ACTIONS.isdisjoint(step.actions):
            return []
        if not (self._is_read_by(step) or self._is_handed_to_programs(name)):
            return []
        skipped = "" if self.action in step.actions else f"is not for {self.action}"
        scopes = None
        with suppress(Mistake):
            if current or not self._is_known_only_in_run(step.for_each):
                scopes = scope.each(step.for_each)
        if scopes is None:
            return [SecretUse(step, name, scope, skipped=skipped)]
        if not scopes:
            return [SecretUse(step, name, scope, skipped=skipped or "has an empty 'for_each'")]
        uses = [SecretUse(step, name, each, item, skipped=skipped) for item, each in enumerate(scopes)]
        return [use for use in uses if self._analyse(use, is_current=current is not None)]

    def gaps(self) -> list[SecretUse]:
        """The uses that are skipped, and that no other step makes up for."""
        taken = [use for use in self.all if not use.skipped]
        effects = {use.effect for use in taken} - {None}
        skipped = [use for use in self.all if use.skipped and use.effect not in effects]
        return [use for use in skipped if not self._has_counterpart(use, taken)]

    def receivers(self) -> set[str]:
        """The appliances to which a step that is not skipped sends the secret."""
        return {use.appliance for use in self.all if not use.skipped and self._is_read_by(use.step)}

    def obstacle(self) -> str | None:
        """Why this run cannot put a new value in force everywhere."""
        if gaps := self.gaps():
            return self._why_skipped(gaps[0])
        receivers = self.receivers()
        if not receivers:
            return "no step sends it"
        used = self.job.appliances_for(self.action)
        for name in self.logins:
            can_prove = name in used and name in self.provable_logins
            if not (can_prove or self.shares_account(name, receivers)):
                return f"{name} logs in with it, and no step sends it there"
        return None

    def why_unprovable(self) -> str | None:
        """Why logins could not show that the new value is in force everywhere."""
        for gap in self.gaps():
            on_appliance = [use for use in self.all if use.appliance == gap.appliance]
            # Where no other step sets it, the appliance's own login shows what this one has done.
            is_login = len(on_appliance) == 1 and gap.appliance in self.provable_logins
            if gap.username is None and not is_login:
                return self._why_skipped(gap)
        for name in self.logins:
            if name not in self.provable_logins and not self.shares_account(name, self.receivers()):
                return f"no step sends it to {name}"
        return None if self.all or self.provable_logins else "no step sends it"

    def shares_account(self, name: str, appliances: Collection[str]) -> bool:
        """Whether `name` is one of `appliances`, or the same account by another driver."""
        return any(name == other or self._is_same_account(name, other) for other in appliances)

    def scope_with(self, use: SecretUse, value: str) -> Scope:
        scope = with_secret(use.scope, self.names, value)
        if reads_secret(use.step.for_each, self.names):
            return scope.each(use.step.for_each)[use.item]
        return scope

    def index_of(self, step: Step) -> int:
        return next(index for index, each in enumerate(self.job.steps) if each is step)

    def _why_skipped(self, use: SecretUse) -> str:
        if use.step.name:
            return f"step '{use.step.name}' {use.skipped}"
        return f"step {self.index_of(use.step) + 1} ({use.step.operation}) {use.skipped}"

    def _analyse(self, use: SecretUse, *, is_current: bool) -> bool:
        """Fill in what can be told of a use. False if it cannot put the secret in force."""
        step = use.step
        when = step.when and as_expression(step.when)
        with suppress(Mistake):
            if is_current or not self._is_known_only_in_run(when):
                if when_is_false(step, use.scope):
                    use.skipped = use.skipped or "has a 'when' that is false"
                use.is_certain = step.unless is None
        if not is_current and names_read("captured", step.arguments):
            return True
        with suppress(Mistake):
            # The arguments depend on the secret if they differ for two made-up values of it.
            first = self.scope_with(use, "1234")
            second = self.scope_with(use, "56789")
            arguments = first.value(step.arguments)
            if self._is_read_by(step) and arguments == second.value(step.arguments):
                # `secrets[item]`, or one item of several, may well be meant for another secret.
                if names_read("secrets", step.arguments).isdisjoint(self.names):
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
        place, other_place = one.host or one.server, other.host or other.server
        return bool(place) and self._are_equal([place, one.username], [other_place, other.username])

    def _are_equal(self, first: Any, second: Any) -> bool:
        try:
            return str(self.scope.value(first)) == str(self.scope.value(second))
        except Mistake:
            return bool(first == second)

    def _is_read_by(self, step: Step) -> bool:
        return reads_secret([step.arguments, step.for_each], self.names)

    def _is_handed_to_programs(self, name: str) -> bool:
        """With no login, every operation gets the appliance's credentials, and may do anything with them."""
        return not can_log_in(self.drivers[name]) and bool(login_keys(self.job.appliances[name], self.names))

    def _is_known_only_in_run(self, tree: Any) -> bool:
        return any(use.root == "captured" or self.scope.is_secret(use) for use in uses_in(tree))
