"""One appliance of the job: connected on first use, with whichever of its passwords is in force."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager

from msgspec.structs import replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.drivers.render import checked, prepare
from bootstrapper._shared.drivers.spec import CONSOLES
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind, LoginRefused, Mistake, Passing
from bootstrapper._shared.job import model
from bootstrapper._shared.job.binding import bind
from bootstrapper._shared.job.unquoted import meanings
from bootstrapper._shared.preflight.check import check_target
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._shared.rendering.target import Target, render_target, written_keys
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import ANSWERED, OperationContext, Session
from bootstrapper._worker.sessions.connect import FirstLogin, connect
from bootstrapper._worker.sessions.link import NETWORK, ApplianceContext, HostKeys, LoginAttempt
from bootstrapper._worker.steps.address import ApplianceAddress
from bootstrapper._worker.steps.run_context import RunContext
from bootstrapper._worker.steps.secret_uses import can_log_in, login_keys, with_secret
from bootstrapper._worker.steps.unsaved import Unsaved


class NoAnswer(Exception):
    """The appliance has outlasted the patience that was set. Nothing has been sent to it."""


class ApplianceConnection:
    def __init__(self, name: str, run: RunContext) -> None:
        self.name = name
        self._run = run
        # The job's entry for it, and that entry with the address to which steps have moved it.
        self.as_written = self._entry = run.job.appliances[name]
        self.driver = find_driver(self._entry.driver, run.work.drivers)
        self.spec = self.driver.spec
        run.redactor.recognise(self.spec.secrets)
        host_keys = HostKeys(
            dict(run.checkpoint.host_keys),
            run.reporter.report,
            has_ledger=run.work.leftovers is not None,
            known_hosts=run.work.known_hosts,
            revoked=run.work.revoked_keys,
        )
        self.context = ApplianceContext(
            self.driver,
            host_keys=host_keys,
            notify=lambda text: run.reporter.note(f"{name}: {text}"),
            add_secret=run.redactor.add_secret,
            redact=run.redactor.publish,
            action=run.work.action.value,
            inputs=meanings(run.work.inputs),
            files=run.work.files,
            certificates=run.secrets.certificates,
            agent=run.secrets.stores.handover.agent,
            consoles=run.secrets.stores.consoles,
        )
        self.address = ApplianceAddress(name, self.driver, self.context.host_keys, run)
        self.unsaved = Unsaved(self.context)
        # A step that is not a mere read has been sent.
        self.was_changed = False
        self.has_changed_password = False
        # It has been sent the new value of a rotated secret.
        self.has_new_secret = False
        # Where the current step says that the appliance will be, until it has been found there.
        self.destination: model.Reconnect | None = None
        # Where it is instead, if an unconfirmed step of an earlier attempt has moved it.
        self._other_entry: model.ApplianceEntry | None = None
        self._session: Session | None = None
        # The password that this run has set and proved.
        self._password: str | None = None
        self._used_fallback = False
        self._has_left_factory = False
        self._patience = 0.0
        self._needs_backup = run.work.backup
        self._first_login = FirstLogin()

    @property
    def is_connected(self) -> bool:
        return self._session is not None

    @property
    def has_restarted(self) -> bool:
        """A part of it has, behind the open session, and what that has lost is yet to be repeated."""
        return self._session is not None and self._session.link.has_restarted

    @property
    def templates(self) -> list[object]:
        """The values of its keys, as the job has written them."""
        return list(written_keys(self._entry).values())

    def addresses(self) -> list[str]:
        """Before a login. There are none yet if they need a capture."""
        try:
            return self.address.of(self._entry, self._target(self._entry))
        except Failure:
            return []

    def prepare(self, call: model.Call, scope: Scope) -> Operation:
        transport = self.spec.transport(self._run.scope.value(self._entry.transport))
        return prepare(call, scope, self.driver, transport)

    def implied_by(self, operation: Operation) -> object:
        """What the driver's code sends with an operation, beyond its arguments."""
        implied = getattr(operation, "implied", None)
        if implied is None:
            return None
        target = self._target(self.as_written)
        link = LoginAttempt(self.context, target, target.password)
        return implied(handle.ApplianceHandle(link, Deadline.after(0)))

    @contextmanager
    def impatient(self, seconds: float) -> Iterator[None]:
        """Within the block, the first login raises NoAnswer after `seconds`, unless that is 0."""
        self._patience = 0.0 if self.is_connected else seconds
        try:
            yield
        finally:
            self._patience = 0.0

    def session(self, deadline: Deadline) -> Session:
        """The open session, or else a new one."""
        if self._patience:
            limit = deadline.within(self._patience)
            self._patience = 0.0
            try:
                return self.session(limit)
            except Passing:
                raise NoAnswer from None
        if self._other_entry:
            self._entry = self._first_that_answers([self._entry, self._other_entry], deadline)
            self._other_entry = None
        while self._session is None:  # Replacing the factory's password may end the first session.
            self._connect(self._entry, deadline)
        return self._session

    def reconnect(self, deadline: Deadline, *, moved: bool = True) -> Session:
        self.hang_up()
        entry = self.destination.applied_to(self._entry) if moved and self.destination else self._entry
        self._connect(entry, deadline)
        if moved:
            self._entry, self.destination = entry, None
        return self.session(deadline)

    def try_login(self, deadline: Deadline) -> None:
        self._another_session(deadline).close()

    def try_login_before_save(self, deadline: Deadline) -> None:
        """Gives the open session up if it sees another configuration, since it would save what it sees."""
        with closing(self._another_session(deadline)) as fresh:
            if not (self._session and self._session.has_parts):
                return
            context = OperationContext(deadline, self)
            try:
                is_blind = self._session.snapshot(context) != fresh.snapshot(context)
            except Failure as failure:
                is_blind = failure.kind not in ANSWERED
        if is_blind and not self.has_restarted:
            self.drop_session()

    def _another_session(self, deadline: Deadline) -> Session:
        targets = self._targets(self._entry)
        return self._open(targets, [*self._passwords(self._entry), targets[0].factory_password], deadline)

    def hang_up(self) -> None:
        session, self._session = self._session, None
        if session:
            session.close()

    def drop_session(self) -> None:
        """Hang up after a failure that may mean a restart, so that what is unsaved is checked."""
        self.hang_up()
        self.unsaved.connection_lost = True

    def follow_move(self, reconnect: model.Reconnect, *, is_certain: bool) -> None:
        """An earlier attempt has sent a step that gives the appliance a new address."""
        self.address.leave(self._entry, self._target(self._entry))
        self._other_entry = reconnect.applied_to(self._entry)
        if is_certain:
            self._entry, self._other_entry = self._other_entry, None

    def prove(self, username: str | None, password: str, deadline: Deadline) -> None:
        """Log in with a password that has just been set."""
        target = self._target(self._entry)
        own = username in (None, target.username)
        try:
            self._log_in_with(username, password, deadline)
        except Failure as failure:
            # It takes no passwords this way, or wants another at once. That says nothing against this one.
            undecided = failure.kind is Kind.LOGIN_REFUSED and not isinstance(failure, LoginRefused)
            relied_on = (own and not target.has_key) or self.has_new_secret
            if relied_on or not undecided:
                raise
        if own:
            self._use_password(password)

    def prove_login(self, username: str | None, password: str, deadline: Deadline) -> None:
        """Log in with a password that no step of this run is known to have set."""
        self.hang_up()
        if not self._log_in_with(username, password, deadline).used_password:
            reason = "it asks for no password, which proves none; use 'set_password', or give no 'password'"
            raise Failure(Kind.LOGIN_REFUSED, reason)

    def prove_secret(self, names: Collection[str], value: str, deadline: Deadline) -> None:
        """Log in with this value alone, wherever the appliance's keys have the secret."""
        keys = login_keys(self._entry, names)
        target = self._target(self._entry, with_secret(self._run.scope, names, value))
        if "password" in keys and target.password and target.password != self._password:
            self.prove_login(None, target.password, deadline)
            self._use_password(target.password)
        if keys - {"password"}:
            self.hang_up()
            # An enable password is asked for only once the session is made ready for work.
            self._open([target], self._passwords(self._entry), deadline, proving="token" in keys).close()

    def prove_job_password(self, deadline: Deadline) -> None:
        """A run may not end with the factory's password in force, or another that the job does not give."""
        if not self._used_fallback:
            return
        password = self._run.scope.value(self._entry.password)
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
        self.context.add_secret(password)
        targets = [
            replace(each, username=username or each.username, private_key=None, ssh_agent=False, token=None)
            for each in self._targets(self._entry)
        ]
        if self.spec.transport(targets[0].transport) in CONSOLES:
            self.hang_up()
        session = self._open(targets, [password], deadline, proving=True)
        session.close()
        return session.link

    def _use_password(self, password: str) -> None:
        self._password, self._used_fallback = password, False
        if self._session:
            link = self._session.link
            link.password = password
            link.target = replace(link.target, password=password)

    def _first_that_answers(
        self, entries: list[model.ApplianceEntry], deadline: Deadline
    ) -> model.ApplianceEntry:
        def find() -> model.ApplianceEntry:
            for entry in entries:
                if NETWORK.get().is_up(LoginAttempt(self.context, self._target(entry), None)):
                    return entry
            raise Passing(Kind.UNREACHABLE, "it answers neither at its old address nor at its new one")

        with self._first_login.limit(self._target(entries[0]), deadline) as limit:
            return limit.retry(find)

    def _target(self, entry: model.ApplianceEntry, scope: Scope | None = None) -> Target:
        target = render_target(entry, scope or self._run.scope)
        check_target(target, self.driver)
        return target

    def _targets(self, entry: model.ApplianceEntry) -> list[Target]:
        """More than one if a rotation may have changed a token, an enable password or a jump host's."""
        names = [name for name in self._run.secrets.values if login_keys(entry, [name]) - {"password"}]
        return self._possible_targets(entry, names, new_first=self.has_new_secret)

    def _passwords(self, entry: model.ApplianceEntry) -> list[str | None]:
        """Those that may be in force, with the one that is meant to be first."""
        names = [name for name in self._run.secrets.values if "password" in login_keys(entry, [name])]
        targets = self._possible_targets(entry, names, new_first=True)
        passwords = [target.password for target in targets]
        return [self._password, *passwords] if self._password else passwords

    def _possible_targets(
        self, entry: model.ApplianceEntry, names: list[str], new_first: bool
    ) -> list[Target]:
        if not can_log_in(self.driver):
            return [self._target(entry)]
        possible = self._run.secrets.possible_values(names, new_first=new_first)
        return [self._target(entry, self._run.scope.with_names(secrets=values)) for values in possible]

    def _open(
        self, targets: list[Target], passwords: list[str | None], deadline: Deadline, *, proving: bool = False
    ) -> Session:
        """Log in as the first of `targets` that the appliance does not refuse."""
        target = replace(targets[0], password=passwords[0])
        fallbacks = [password for password in passwords[1:] if password is not None]
        try:
            with self._first_login.limit(target, deadline) as limit:
                session = connect(self.context, target, fallbacks, limit, proving=proving)
        except Failure as failure:
            if failure.kind is not Kind.LOGIN_REFUSED or len(targets) == 1:
                raise
            return self._open(targets[1:], passwords, deadline, proving=proving)
        self._first_login.is_made = True
        return session

    def _connect(self, entry: model.ApplianceEntry, deadline: Deadline) -> None:
        targets = self._targets(entry)
        if self._run.work.dry_run:  # The factory's password leads to a forced change.
            targets = [replace(each, factory_password=None) for each in targets]
        self.address.lock(entry, targets[0])
        passwords = [*self._passwords(entry), targets[0].factory_password]
        try:
            self._session = self._open(targets, passwords, deadline)
        except LoginRefused as refusal:
            if self._run.work.dry_run and entry.factory_password is not None:
                refusal.reason += "; a check does not try 'factory_password', which may force a change"
            raise
        self.address.record(entry, targets[0])
        link = self._session.link
        target = link.target
        self.has_changed_password |= link.changed_password
        if self._needs_backup:
            self._back_up(self._session)
        self._used_fallback = link.password_in_force != target.password and target.password is not None
        if target.password and target.factory_password is not None and not self._has_left_factory:
            # A console that asks for no password may have none yet.
            at_factory = self._used_fallback and link.password == target.factory_password
            if at_factory or not (link.used_password or self._password):
                self._replace_factory_password(self._session, target.password, deadline)

    def _back_up(self, session: Session) -> None:
        """No step gets a session until this has succeeded."""
        from bootstrapper._worker.steps.backup import take_backup

        try:
            take_backup(self.name, session, self, self._run)
        except BaseException:
            self.hang_up()
            raise
        self._needs_backup = False

    def _replace_factory_password(self, session: Session, password: str, deadline: Deadline) -> None:
        """An appliance that demands no change gets one all the same, if its driver knows how."""
        try:
            kind = self.driver.operations["set_password"]
            operation = checked(bind({"password": password}, kind), self.driver, session.link.transport)
        except (KeyError, Mistake):
            return
        self._has_left_factory = True
        try:
            handle.perform(session, operation, OperationContext(deadline, self))
        except Failure as failure:
            self.hang_up()
            # FortiOS logs out a user whose password has changed. The next login shows whether it has.
            if session.needs_save or not isinstance(failure, ConnectionLost):
                self._has_left_factory = False
                raise failure.within("replacing the factory's password") from None
        self._has_left_factory = self._session is None
        self.has_changed_password = True
        self.context.notify("replaced the factory's password")
