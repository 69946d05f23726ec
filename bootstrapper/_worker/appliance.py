"""One appliance of the job, connected on first use."""

from collections.abc import Mapping

from msgspec.structs import replace

from bootstrapper._deadline import Deadline
from bootstrapper._driver.connect import Connector
from bootstrapper._driver.operations import Operation, prepare
from bootstrapper._driver.session import Session
from bootstrapper._driver.spec import Driver
from bootstrapper._driver.transcript import Transcript
from bootstrapper._errors import Failure, Kind
from bootstrapper._job import model
from bootstrapper._job.target import Target, render_target
from bootstrapper._job.templates import Scope
from bootstrapper._run.events import HostKeySeen
from bootstrapper._worker.reporter import Reporter
from bootstrapper._worker.secrets import Secrets


class Appliance:
    def __init__(
        self,
        name: str,
        written: model.Appliance,
        driver: Driver,
        scope: Scope,
        secrets: Secrets,
        reporter: Reporter,
        host_keys: Mapping[str, str],
    ) -> None:
        self.name = name
        self.transcript = Transcript()
        self.was_sent_a_step = False
        self._written = written
        self._driver = driver
        self._scope = scope
        self._secrets = secrets
        self._reporter = reporter
        self._recorded_keys = host_keys
        self._reported: set[str] = set()
        self._host_key: str | None = None
        self._session: Session | None = None
        self._used_fallback = False

    def prepare(self, call: model.Call, scope: Scope) -> Operation:
        return prepare(call, scope, self._driver, self._driver.transport(self._target().transport))

    def session(self, deadline: Deadline) -> Session:
        if self._session is None:
            target = self._target()
            factory = [] if target.factory_password is None else [target.factory_password]
            self._session = self._connect(
                target, self._secrets.others_for(target.password) + factory, deadline
            )
        return self._session

    def disconnect(self) -> None:
        if self._session:
            self._session.close()
            self._session = None

    def move(self, reconnect: model.Reconnect) -> None:
        """It is the same appliance at its new address, so it must show the same host key."""
        self.disconnect()
        host, port = reconnect.host or self._written.host, reconnect.port or self._written.port
        self._written = replace(self._written, host=host, port=port)

    def prove_password(self, pending: Mapping[str, str], deadline: Deadline) -> None:
        """A run may not end with a new password unproved, or with the factory's still in force."""
        if not self._used_fallback and not (pending and self._target().password in pending.values()):
            return
        self.disconnect()
        try:
            self._connect(replace(self._target(), private_key=None), [], deadline).close()
        except Failure as failure:
            if failure.kind is Kind.LOGIN_REFUSED:
                failure.reason = "the steps are done, but none of them put the job's 'password' in force"
            raise failure.within(self.name) from None

    def _target(self) -> Target:
        return render_target(self._written, self._scope)

    def _connect(self, target: Target, fallbacks: list[str], deadline: Deadline) -> Session:
        port = target.port or self._driver.port(self._driver.transport(target.transport))
        address = f"{target.host}:{port}"

        def seen(fingerprint: str) -> None:
            self._host_key = fingerprint
            if address not in self._reported:
                self._reporter.report(HostKeySeen(address, fingerprint))
                self._reported.add(address)

        connector = Connector(
            self._driver,
            target,
            fallbacks,
            target.host_key or self._host_key or self._recorded_keys.get(address),
            seen,
            self.transcript,
            lambda text: self._reporter.note(f"{self.name}: {text}"),
        )
        session = connector.connect(deadline)
        self._used_fallback = connector.used_fallback
        return session
