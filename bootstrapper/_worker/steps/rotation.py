"""Rotates a secret so that the value in force is always in the store.

The new value is staged in the store beside the old one before a step first sends it. Until then, a skipped
step can still cancel the rotation. After the last step, logins must prove the new value; only then is it
promoted, and the old one dropped.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from bootstrapper._shared.drivers.catalog import drivers_of
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.model import Job, Step
from bootstrapper._shared.protocol.events import Status
from bootstrapper._shared.protocol.order import Work
from bootstrapper._shared.rendering.render import Scope, scope_of
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.run_context import RunContext
from bootstrapper._worker.steps.secret_uses import SecretUse, SecretUses, login_keys, rotated_secrets
from bootstrapper._worker.steps.templates import names_read, reads_secret


def find_uses(job: Job, work: Work, scope: Scope) -> Iterator[tuple[str, SecretUses]]:
    """Each reference that the work would rotate, with its uses."""
    if work.dry_run:
        return
    rotated = rotated_secrets(job, work.action)
    for reference in dict.fromkeys(work.references[name] for name in rotated):
        drivers = drivers_of(job, work.drivers)
        aliases = [str(name) for name in job.secrets if work.references[name] == reference]
        names = [name for name in aliases if name in rotated]
        yield reference, SecretUses(job, drivers, work.action, names, aliases, scope)


def obstacles_in_rows(job: Job, work: Work) -> dict[str, str]:
    """By reference: why a row cannot take a new value, which the rows that share it must know in time."""
    if not rotated_secrets(job, work.action):
        return {}
    obstacles = {}
    made_up = dict.fromkeys(job.secrets, "1234")
    for row in work.rows():
        row_work = work.of(row)
        scope = scope_of(job, work.action, row_work.inputs, row.memory.previous, secrets=made_up)
        for reference, uses in find_uses(job, row_work, scope):
            if obstacle := uses.obstacle():
                obstacles[reference] = f"for {row.name}, {obstacle}"
    return obstacles


@dataclass
class Rotation:
    """The rotation of one secret in one row. The runner calls its public methods in the order below."""

    uses: SecretUses
    run: RunContext
    appliances: Mapping[str, ApplianceConnection]
    unless_passes: Callable[[Step, Scope], bool]

    def __post_init__(self) -> None:
        self._secrets = self.run.secrets
        self._name = self.uses.names[0]
        self._new = self._secrets.new_value(self._name)
        self._is_cancelled = False
        self._has_looked_ahead = False
        # The uses in the current step, by item, and the item whose turn it is.
        self._items: dict[int, SecretUse] = {}
        self._item = 0
        # The current step's `for_each` was rendered with the new value, which a cancellation cannot undo.
        self._items_have_new_value = False

    def begin(self) -> None:
        self._cancel_if_blocked()
        if self._is_cancelled:
            return
        if self._new.from_earlier_run:
            self._require_provable()
        if all(use.is_certain or use.skipped for use in self.uses.all):
            self._secrets.stage(self._name)
            self._cancel_if_blocked()

    def before_step(self, step: Step, scope: Scope) -> None:
        index = self.uses.index_of(step)
        if not self._is_cancelled:
            self.uses.by_step[index] = self.uses.find_in(step, scope)
            if self.uses.by_step[index] or self._new.obstacle:
                self._cancel_if_blocked()
            if reads_secret([step.arguments, step.for_each, step.expect, step.until], self.uses.names):
                self._look_ahead(step)
        self._items = {use.item: use for use in self.uses.by_step[index]}
        self._item = 0
        self._items_have_new_value = not self._is_cancelled and reads_secret(step.for_each, self.uses.names)

    def before_sending(self) -> None:
        use = self._items.get(self._item)
        if use is None or (self._is_cancelled and not self._items_have_new_value):
            return
        if not self._secrets.stage(self._name):
            reason = f"the rotation of secret '{self._name}' has just been called off, so this was not sent"
            raise Failure(Kind.REJECTED, f"{reason}: {self._new.obstacle}")
        self._mark_sent(use)

    def after_item(self, status: Status, note: str, key: str) -> None:
        use = self._items.get(self._item)
        self._item += 1
        if use is None or self._is_cancelled:
            return
        checkpoint, appliance = self.run.checkpoint, self.appliances[use.appliance]
        was_sent_earlier = status is Status.DONE or key in checkpoint.done or key in checkpoint.unknown
        if use.is_sent:
            if "token" in login_keys(appliance.as_written, self.uses.aliases):
                appliance.hang_up()  # Its session would go on sending the old one.
        elif self._new.from_earlier_run and was_sent_earlier:
            self._mark_sent(use)
        elif not use.skipped:
            use.skipped = f"was passed over ({note})"
            self._cancel_if_blocked()

    def finish(self) -> None:
        """Returns only if the value that the store will hold is the one in force."""
        self._cancel_if_blocked()
        if self._is_cancelled:
            self._require_a_step()
            return
        self._require_provable()
        try:
            self._prove(self._new.value, self._new.old_value)
        except Failure as failure:
            if failure.kind is not Kind.LOGIN_REFUSED:
                raise
            if not self._was_never_sent():
                reason = f"the new value of secret '{self._name}' is not in force, so both stay in the store"
                raise Failure(failure.kind, f"{reason}: {failure}") from None
            self._cancel("no step has sent it, and the stored value logs in")

    def _mark_sent(self, use: SecretUse) -> None:
        use.is_sent, use.skipped = True, ""
        self.appliances[use.appliance].has_new_secret = True

    def _cancel_if_blocked(self) -> None:
        if self._is_cancelled or self._new.is_stored:
            return
        obstacle = self._new.obstacle or self.uses.obstacle()
        if obstacle and self._secrets.cancel_rotation(self._name, obstacle):
            self._cancel(obstacle)

    def _cancel(self, why: str) -> None:
        self._is_cancelled = True
        self._secrets.use_old_value(self.uses.names, why)
        for name in self.uses.logins:
            if name not in self.uses.provable_logins:
                self.appliances[name].hang_up()  # Its session holds the new value.

    def _look_ahead(self, step: Step) -> None:
        """Try the later steps' `unless` now. Once one step has had the new value, it is too late."""
        if self._has_looked_ahead or self._is_cancelled or self._new.is_stored:
            return
        self._has_looked_ahead = True
        due = [use for use in self.uses.all if not use.skipped]
        if due and due[0].step is step and not reads_secret(step.for_each, self.uses.names):
            del due[0]
        for use in due:
            if not (unless := use.step.unless):
                continue
            templates = [unless.arguments, unless.expect, self.appliances[use.appliance].templates]
            if names_read("captured", templates):
                continue
            with suppress(Failure):  # An earlier step may have to clear the way to it.
                if self.unless_passes(use.step, use.scope):
                    use.skipped = "has an 'unless' that passes"
        self._cancel_if_blocked()

    def _require_a_step(self) -> None:
        """A job that could never rotate its login would succeed for ever, with the same password."""
        logins = [self.run.job.appliances[name] for name in self.uses.logins]
        if logins and not self.uses.all and all(each.factory_password is None for each in logins):
            reason = f"the steps are done, but none puts a new value of secret '{self._name}' in force"
            raise Failure(Kind.LOGIN_REFUSED, f"{reason}; add a 'set_password', or leave out 'rotate'")

    def _require_provable(self) -> None:
        if why := self.uses.why_unprovable():
            reason = f"secret '{self._name}' is half rotated, so both values stay in the store: {why}"
            advice = "no login can tell which is in force; run the job so that every step sends it"
            raise Failure(Kind.OUTCOME_UNKNOWN, f"{reason}, and {advice}")

    def _prove(self, value: str, other: str) -> None:
        """Fail unless `value` logs in everywhere. Where no step has set it, `other` must be refused too."""
        receivers = {use.appliance for use in self.uses.all if use.is_sent}
        effects = {use.effect for use in self.uses.all if use.is_sent}
        # The appliances' own logins, and then the account of each `set_password` that was not sent.
        accounts: list[tuple[str, SecretUse | None]] = [(name, None) for name in self.uses.provable_logins]
        for use in self.uses.all:
            if use.username is not None and use.effect not in effects:
                accounts.append((use.appliance, use))
        for name, account in accounts:
            try:
                self._log_in(name, account, value)
                is_set = account is None and self.uses.shares_account(name, receivers)
                if not is_set and self._can_log_in(name, account, other):
                    reason = "it lets in either value, and no step has set one there"
                    raise Failure(Kind.LOGIN_REFUSED, reason)
            except Failure as failure:
                raise failure.within(name) from None

    def _log_in(self, name: str, account: SecretUse | None, value: str) -> None:
        appliance = self.appliances[name]
        if account is None:
            appliance.prove_secret(self.uses.aliases, value, self.run.deadline)
            return
        operation = appliance.prepare(account.step, self.uses.scope_with(account, value))
        appliance.prove_login(account.username, getattr(operation, "password", value), self.run.deadline)

    def _can_log_in(self, name: str, account: SecretUse | None, value: str) -> bool:
        try:
            self._log_in(name, account, value)
        except Failure as failure:
            if failure.kind is not Kind.LOGIN_REFUSED:
                raise
            return False
        return True

    def _was_never_sent(self) -> bool:
        """An earlier run has stored the new value, and may never have come to use it."""
        if self._secrets.may_be_in_other_rows(self._name) or any(use.is_sent for use in self.uses.all):
            return False
        try:
            self._prove(self._new.old_value, self._new.value)
        except Failure:
            return False
        return True
