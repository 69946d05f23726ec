"""One appliance of the job: connected on first use, with whichever of its passwords is in force."""

from collections.abc import Collection

from msgspec.structs import replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.render import checked, prepare
from bootstrapper._shared.drivers.spec import CONSOLES
from bootstrapper._shared.errors import Failure, Kind, LoginRefused, Mistake, Passing
from bootstrapper._shared.job import model
from bootstrapper._shared.job.binding import bind
from bootstrapper._shared.preflight.check import check_target
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._shared.rendering.target import Target, render_target, written_keys
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import OperationContext, Session
from bootstrapper._worker.sessions.connect import connect
from bootstrapper._worker.sessions.link import NETWORK, ApplianceContext, LoginAttempt
from bootstrapper._worker.steps.address import ApplianceAddress
from bootstrapper._worker.steps.secret_uses import can_log_in, login_keys, with_secret
from bootstrapper._worker.steps.secrets import Secrets
from bootstrapper._worker.steps.unsaved import Unsaved


class ApplianceConnection:
    def __init__(
        self,
        name: str,
        written: model.Appliance,
        setting: ApplianceContext,
        scope: Scope,
        secrets: Secrets,
        address: ApplianceAddress,
        *,
        look_only: bool,
    ) -> None:
        self.name = name
        self.setting = setting
        self.unsaved = Unsaved(setting)
        # A step that is not a mere read has been sent.
        self.was_changed = False
        self.has_changed_password = False
        # It has been sent the new value of a rotated secret.
        self.has_new_secret = False
        self.address = address
        self._look_only = look_only
        # Where the step in hand says that the appliance will be, until it has been found there.
        self.destination: model.Reconnect | None = None
        self._written = self.as_written = written
        # Where it is instead, if a step that an earlier attempt has sent took effect.
        self._perhaps: model.Appliance | None = None
        self._scope = scope
        self._secrets = secrets
        self._session: Session | None = None
        # The password that this run has set and proved.
        self._password: str | None = None
        self._used_fallback = False
        self._has_left_factory = False

    @property
    def is_connected(self) -> bool:
        return self._session is not None

    @property
    def keys(self) -> list[object]:
        """As the job has written them."""
        return list(written_keys(self._written).values())

    def prepare(self, call: model.Call, scope: Scope) -> Operation:
        driver = self.setting.driver
        return prepare(call, scope, driver, driver.spec.transport(self._scope.value(self._written.transport)))

    def implied_by(self, operation: Operation) -> object:
        """What the driver's code sends with an operation, beyond its arguments."""
        implied = getattr(operation, "implied", None)
        if implied is None:
            return None
        link = LoginAttempt(self.setting, target := self._target(self.as_written), target.password)
        return implied(handle.ApplianceHandle(link, Deadline.after(0)))

    def session(self, deadline: Deadline) -> Session:
        if self._perhaps:
            self._written, self._perhaps = self._found_at([self._written, self._perhaps], deadline), None
        if self._session is None:
            self._connect(self._written, deadline)
        return self._session or self.session(deadline)

    def reconnect(self, deadline: Deadline, *, moved: bool = True) -> Session:
        self.hang_up()
        written = self._moved() if moved else self._written
        self._connect(written, deadline)
        if moved:
            self._written, self.destination = written, None
        return self.session(deadline)

    def hang_up(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def has_moved(self, reconnect: model.Reconnect, *, surely: bool) -> None:
        """For a step that an earlier attempt has sent. It must show the same key at the new address."""
        self.address.leave(self._written, self._target(self._written))
        self.destination = reconnect
        moved, self.destination = self._moved(), None
        self._written, self._perhaps = (moved, None) if surely else (self._written, moved)

    def prove(self, username: str | None, password: str, deadline: Deadline) -> None:
        target = self._target(self._written)
        own = username in (None, target.username)
        try:
            self._log_in_with(username, password, deadline)
        except Failure as failure:
            # It takes no passwords this way, or wants another at once. That says nothing against this one.
            undecided = failure.kind is Kind.LOGIN_REFUSED and not isinstance(failure, LoginRefused)
            relied_on = (own and not target.private_key) or self.has_new_secret
            if relied_on or not undecided:
                raise
        if own:
            self._use_password(password)

    def prove_login(self, username: str | None, password: str, deadline: Deadline) -> None:
        """For a password that no step of this run is known to have set."""
        self.hang_up()
        if not self._log_in_with(username, password, deadline).used_password:
            reason = "it asks for no password, which proves none; use 'set_password', or give no 'password'"
            raise Failure(Kind.LOGIN_REFUSED, reason)

    def prove_secret(self, names: Collection[str], value: str, deadline: Deadline) -> None:
        """Log in with this value alone, wherever the appliance's keys have the secret."""
        keys = login_keys(self._written, names)
        target = self._target(self._written, with_secret(self._scope, names, value))
        if "password" in keys and target.password and target.password != self._password:
            self.prove_login(None, target.password, deadline)
            self._use_password(target.password)
        if keys - {"password"}:
            self.hang_up()
            # An enable password is asked for only once the session is made ready for work.
            self._open([target], self._passwords(self._written), deadline, proving="token" in keys).close()

    def prove_password(self, deadline: Deadline) -> None:
        """A run may not end with the factory's password in force, or another that the job does not give."""
        if not self._used_fallback:
            return
        password = self._scope.value(self._written.password)
        if password == self._password:
            return
        self.hang_up()
        try:
            self.prove(None, password, deadline)
        except Failure as failure:
            if failure.kind is Kind.LOGIN_REFUSED:
                failure.reason = "the steps are done, but none of them put the job's 'password' in force"
            raise failure.within(self.name) from None

    def _log_in_with(self, username: str | None, password: str, deadline: Deadline) -> LoginAttempt:
        self.setting.add_secret(password)
        targets = [
            replace(each, username=username or each.username, private_key=None, token=None)
            for each in self._targets(self._written)
        ]
        if self.setting.driver.spec.transport(targets[0].transport) in CONSOLES:
            self.hang_up()
        session = self._open(targets, [password], deadline, proving=True)
        session.close()
        return session.link

    def _use_password(self, password: str) -> None:
        self._password, self._used_fallback = password, False
        if self._session:
            link = self._session.link
            link.password, link.target = password, replace(link.target, password=password)

    def _found_at(self, places: list[model.Appliance], deadline: Deadline) -> model.Appliance:
        def look() -> model.Appliance:
            for place in places:
                if NETWORK.get().is_up(LoginAttempt(self.setting, self._target(place), None)):
                    return place
            raise Passing(Kind.UNREACHABLE, "it answers neither at its old address nor at its new one")

        return deadline.retry(look)

    def _moved(self) -> model.Appliance:
        if self.destination is None:
            return self._written
        host, port = self.destination.host or self._written.host, self.destination.port or self._written.port
        return replace(self._written, host=host, port=port)

    def _target(self, written: model.Appliance, scope: Scope | None = None) -> Target:
        target = render_target(written, scope or self._scope)
        check_target(target, self.setting.driver)
        return target

    def _targets(self, written: model.Appliance) -> list[Target]:
        """More than one if a rotation may have changed a token, an enable password or a jump host's."""
        names = [name for name in self._secrets.values if login_keys(written, [name]) - {"password"}]
        return self._possible_targets(written, names, new_first=self.has_new_secret)

    def _passwords(self, written: model.Appliance) -> list[str | None]:
        """Those that may be in force, with the one that is meant to be first."""
        names = [name for name in self._secrets.values if "password" in login_keys(written, [name])]
        targets = self._possible_targets(written, names, new_first=True)
        passwords = [target.password for target in targets]
        return [self._password, *passwords] if self._password else passwords

    def _possible_targets(
        self, written: model.Appliance, names: list[str], *, new_first: bool
    ) -> list[Target]:
        if not can_log_in(self.setting.driver):
            return [self._target(written)]
        possible = self._secrets.possible_values(names, new_first=new_first)
        return [self._target(written, self._scope.with_names(secrets=values)) for values in possible]

    def _open(
        self, targets: list[Target], passwords: list[str | None], deadline: Deadline, *, proving: bool = False
    ) -> Session:
        target, *others = targets
        fallbacks = [password for password in passwords[1:] if password is not None]
        try:
            return connect(
                self.setting, replace(target, password=passwords[0]), fallbacks, deadline, proving=proving
            )
        except Failure as failure:
            if failure.kind is not Kind.LOGIN_REFUSED or not others:
                raise
        return self._open(others, passwords, deadline, proving=proving)

    def _connect(self, written: model.Appliance, deadline: Deadline) -> None:
        targets = self._targets(written)
        if self._look_only:  # The factory's password leads to a forced change.
            targets = [replace(each, factory_password=None) for each in targets]
        self.address.approach(written, targets[0])
        passwords = [*self._passwords(written), targets[0].factory_password]
        try:
            self._session = self._open(targets, passwords, deadline)
        except LoginRefused as refusal:
            if self._look_only and written.factory_password is not None:
                refusal.reason += "; a check does not try 'factory_password', which may force a change"
            raise
        self.address.arrive(written, targets[0])
        link = self._session.link
        target = link.target
        self.has_changed_password |= link.changed_password
        self._used_fallback = link.password_in_force != target.password and target.password is not None
        if target.password and target.factory_password is not None and not self._has_left_factory:
            # A console that asks for no password may have none yet.
            at_factory = self._used_fallback and link.password == target.factory_password
            if at_factory or not (link.used_password or self._password):
                self._leave_factory(self._session, target.password, deadline)

    def _leave_factory(self, session: Session, password: str, deadline: Deadline) -> None:
        """An appliance that demands no change gets one all the same, if its driver knows how."""
        driver = self.setting.driver
        try:
            kind = driver.operations["set_password"]
            operation = checked(bind({"password": password}, kind), driver, session.link.transport)
        except (KeyError, Mistake):
            return
        self._has_left_factory = True
        try:
            handle.perform(session, operation, OperationContext(deadline, self))
        except Failure as failure:
            self._has_left_factory = False
            self.hang_up()
            raise failure.within("replacing the factory's password") from None
        self._has_left_factory, self.has_changed_password = self._session is None, True
        self.setting.notify("replaced the factory's password")
