"""Decides whether a run rotates a secret, and proves the new value before it replaces the stored one."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.model import Job, Step
from bootstrapper._shared.protocol.events import Status
from bootstrapper._shared.protocol.order import Work
from bootstrapper._shared.rendering.render import Scope, scope_of, uses_in
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.secret_uses import (
    ROTATING_ACTIONS,
    SecretUse,
    SecretUses,
    can_log_in,
    login_keys,
    reads,
)
from bootstrapper._worker.steps.secrets import Secrets


def find_uses(job: Job, work: Work, scope: Scope) -> Iterator[tuple[str, SecretUses]]:
    """For each reference that the work would rotate."""
    rotated = [name for name, secret in job.secrets.items() if secret.rotate]
    if work.action not in ROTATING_ACTIONS or work.dry_run:
        return
    for reference in dict.fromkeys(work.references[name] for name in rotated):
        drivers = {name: find_driver(each.driver, work.drivers) for name, each in job.appliances.items()}
        aliases = [str(name) for name in job.secrets if work.references[name] == reference]
        names = [name for name in aliases if name in rotated]
        yield reference, SecretUses(job, drivers, work.action, names, aliases, scope)


def obstacles_in_rows(job: Job, work: Work) -> dict[str, str]:
    """By reference: why a row cannot take a new value, which the rows that share it must know in time."""
    obstacles = {}
    if not work.fleet or not any(secret.rotate for secret in job.secrets.values()):
        return {}
    stand_ins = dict.fromkeys(job.secrets, "1234")
    for row in work.fleet.rows:
        own = work.of(row)
        scope = scope_of(
            job, work.action.value, own.inputs, row.memory.previous, secrets=stand_ins, captured={}
        )
        for reference, uses in find_uses(job, own, scope):
            if obstacle := uses.obstacle():
                obstacles[reference] = f"for {row.name}, {obstacle}"
    return obstacles


@dataclass
class Rotation:
    """Of one secret, in one row. It can be called off until the new value is stored, and so may be sent."""

    uses: SecretUses
    work: Work
    secrets: Secrets
    appliances: Mapping[str, ApplianceConnection]
    # Whether a step's `unless` passes.
    is_needless: Callable[[Step, Scope], bool]

    def __post_init__(self) -> None:
        self._name = self.uses.names[0]
        self._new = self.secrets.new_value(self._name)
        self._is_off = False
        self._has_looked_ahead = False
        # Of the step in hand: the uses by item, the item whose turn it is, and whether all were rendered
        # with the new value.
        self._items: dict[int, SecretUse] = {}
        self._item = 0
        self._items_hold_new = False

    def begin(self) -> None:
        self._review()
        if self._is_off:
            return
        if self._new.was_begun:
            self._require_proof_to_be_possible()
        if all(use.is_certain or use.skipped for use in self.uses.all):
            self.secrets.store_new(self._name)
            self._review()

    def before_step(self, step: Step, scope: Scope) -> None:
        at = next(at for at, each in enumerate(self.uses.job.steps) if each is step)
        if not self._is_off:
            self.uses.by_step[at] = self.uses.of(step, scope)
            if self.uses.by_step[at] or self._new.obstacle:
                self._review()
            if reads([step.arguments, step.for_each, step.expect, step.until], self.uses.names):
                self._look_ahead(step)
        self._items, self._item = {use.item: use for use in self.uses.by_step[at]}, 0
        self._items_hold_new = not self._is_off and reads(step.for_each, self.uses.names)

    def before_sending(self) -> None:
        use = self._items.get(self._item)
        if use is None or (self._is_off and not self._items_hold_new):
            return
        if not self.secrets.store_new(self._name):
            reason = f"the rotation of secret '{self._name}' has just been called off, so this was not sent"
            raise Failure(Kind.REJECTED, f"{reason}: {self._new.obstacle}")
        self._mark_sent(use)

    def after_item(self, status: Status, note: str, key: str) -> None:
        use = self._items.get(self._item)
        self._item += 1
        if use is None or self._is_off:
            return
        memory, appliance = self.work.memory, self.appliances[use.appliance]
        if use.is_sent:
            if "token" in login_keys(appliance.as_written, self.uses.aliases):
                appliance.hang_up()  # Its session would go on sending the old one.
        elif self._new.was_begun and (status is Status.DONE or key in (*memory.done, *memory.unknown)):
            self._mark_sent(use)
        elif not use.skipped:
            use.skipped = f"was passed over ({note})"
            self._review()

    def finish(self, deadline: Deadline) -> None:
        """Returns only if the value that the store will hold is the one in force."""
        self._review()
        if self._is_off:
            self._require_a_step()
            return
        self._require_proof_to_be_possible()
        try:
            self._prove(self._new.value, self._new.replaces, deadline)
        except Failure as failure:
            if failure.kind is not Kind.LOGIN_REFUSED:
                raise
            if not self._is_unsent(deadline):
                reason = f"the new value of secret '{self._name}' is not in force, so both stay in the store"
                raise Failure(failure.kind, f"{reason}: {failure}") from None
            self._give_up("no step has sent it, and the stored value logs in")

    def _require_a_step(self) -> None:
        """A job that could never rotate its login would succeed for ever, with the same password."""
        sessions = [self.uses.job.appliances[name] for name in self.uses.sessions]
        if sessions and not self.uses.all and all(each.factory_password is None for each in sessions):
            reason = f"the steps are done, but none puts a new value of secret '{self._name}' in force"
            raise Failure(Kind.LOGIN_REFUSED, f"{reason}; add a 'set_password', or leave out 'rotate'")

    def _mark_sent(self, use: SecretUse) -> None:
        use.is_sent, use.skipped = True, ""
        self.appliances[use.appliance].has_new_secret = True

    def _review(self) -> None:
        if self._is_off or self._new.is_stored:
            return
        obstacle = self._new.obstacle or self.uses.obstacle()
        if obstacle and self.secrets.call_off(self._name, obstacle):
            self._give_up(obstacle)

    def _give_up(self, why: str) -> None:
        self._is_off = True
        self.secrets.keep_stored(self.uses.names, why)
        for name in self.uses.sessions:
            if not can_log_in(self.uses.drivers[name]):
                self.appliances[name].hang_up()  # Its session holds the new value.

    def _look_ahead(self, step: Step) -> None:
        """Once one step has had the new value, it is too late to learn that another will be passed over."""
        if self._has_looked_ahead or self._is_off or self._new.is_stored:
            return
        self._has_looked_ahead = True
        due = [use for use in self.uses.all if not use.skipped]
        if due and due[0].step is step and not reads(step.for_each, self.uses.names):
            del due[0]
        for use in due:
            if not (unless := use.step.unless):
                continue
            probe = [unless.arguments, unless.expect, self.appliances[use.appliance].keys]
            if any(each.root == "captured" for each in uses_in(probe)):
                continue
            with suppress(Failure):  # An earlier step may have to clear the way to it.
                if self.is_needless(use.step, use.scope):
                    use.skipped = "has an 'unless' that passes"
        self._review()

    def _require_proof_to_be_possible(self) -> None:
        if doubt := self._doubt():
            reason = f"secret '{self._name}' is half rotated, so both values stay in the store: {doubt}"
            advice = "no login can tell which is in force; run the job so that every step sends it"
            raise Failure(Kind.OUTCOME_UNKNOWN, f"{reason}, and {advice}")

    def _doubt(self) -> str | None:
        uses, provable = self.uses, self._provable_logins()
        for gap in uses.gaps():
            on_appliance = [use for use in uses.all if use.appliance == gap.appliance]
            # Where no other step sets it, the appliance's own login shows what this one has done.
            is_login = len(on_appliance) == 1 and gap.appliance in provable
            if gap.username is None and not is_login:
                return f"{uses.describe(gap)} {gap.skipped}"
        for name in uses.sessions:
            if name not in provable and not uses.is_among(name, uses.senders()):
                return f"no step sends it to {name}"
        return None if uses.all or provable else "no step sends it"

    def _provable_logins(self) -> list[str]:
        return [name for name in self.uses.sessions if can_log_in(self.uses.drivers[name])]

    def _prove(self, value: str, other: str, deadline: Deadline) -> None:
        """Where this run has not set `value`, a login shows it to be in force only if `other` is refused."""
        sent = [use for use in self.uses.all if use.is_sent]
        appliances, effects = {use.appliance for use in sent}, {use.effect for use in sent}
        accounts: list[tuple[str, SecretUse | None]] = [(name, None) for name in self._provable_logins()]
        for use in self.uses.all:
            if use.username is not None and use.effect not in effects:
                accounts.append((use.appliance, use))
        for name, account in accounts:
            try:
                self._log_in(name, account, value, deadline)
                is_set = account is None and self.uses.is_among(name, appliances)
                if not is_set and self._opens(name, account, other, deadline):
                    raise Failure(
                        Kind.LOGIN_REFUSED, "it lets in either value, and no step has set one there"
                    )
            except Failure as failure:
                raise failure.within(name) from None

    def _log_in(self, name: str, account: SecretUse | None, value: str, deadline: Deadline) -> None:
        appliance = self.appliances[name]
        if account is None:
            appliance.prove_secret(self.uses.aliases, value, deadline)
            return
        operation = appliance.prepare(account.step, self.uses.scope_with(account, value))
        appliance.prove_login(account.username, getattr(operation, "password", value), deadline)

    def _opens(self, name: str, account: SecretUse | None, value: str, deadline: Deadline) -> bool:
        try:
            self._log_in(name, account, value, deadline)
        except Failure as failure:
            if failure.kind is not Kind.LOGIN_REFUSED:
                raise
            return False
        return True

    def _is_unsent(self, deadline: Deadline) -> bool:
        """An earlier run has stored the new value, and may never have come to use it."""
        if self.secrets.may_be_in_other_rows(self._name) or any(use.is_sent for use in self.uses.all):
            return False
        try:
            self._prove(self._new.replaces, self._new.value, deadline)
        except Failure:
            return False
        return True


def begin_rotations(
    job: Job,
    work: Work,
    scope: Scope,
    secrets: Secrets,
    appliances: Mapping[str, ApplianceConnection],
    is_needless: Callable[[Step, Scope], bool],
) -> list[Rotation]:
    rotations = []
    for _, uses in find_uses(job, work, scope):
        if uses.names[0] in secrets.pending():
            rotations.append(Rotation(uses, work, secrets, appliances, is_needless))
            rotations[-1].begin()
    return rotations
