"""Gets from an address and credentials to a session, waiting for an appliance that is still booting."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

from bootstrapper._deadline import Deadline
from bootstrapper._driver.dialog import Dialog
from bootstrapper._driver.login import Login
from bootstrapper._driver.session import Session
from bootstrapper._driver.spec import Driver
from bootstrapper._driver.transcript import Transcript
from bootstrapper._errors import Failure, Kind, Passing
from bootstrapper._job.target import Target
from bootstrapper._transport.contract import ConnectionLost, Endpoint, LoginRefused, open_transport

# A booting appliance may accept a connection and never speak on it. Each silent try doubles this.
_FIRST_PATIENCE_SECONDS = 15.0
_ALSO_FOR_WANT_OF_TIME = (Kind.TIMEOUT, Kind.UNREACHABLE, Kind.LOGIN_REFUSED)


@dataclass
class Connector:
    driver: Driver
    target: Target
    # Passwords that may still be in force, tried in turn when `password` is refused.
    fallbacks: list[str]
    host_key: str | None
    host_key_seen: Callable[[str], None]
    transcript: Transcript
    tell: Callable[[str], None]
    # Whether the last login needed a fallback, and left it in force.
    used_fallback: bool = False

    def connect(self, deadline: Deadline) -> Session:
        passwords = list(dict.fromkeys([self.target.password, *self.fallbacks]))
        tries = max(self.driver.login_tries, len(passwords))
        refusals, patience, told = 0, _FIRST_PATIENCE_SECONDS, ""

        def attempt() -> Session:
            nonlocal refusals, patience
            login = Login(self.driver, self.target, passwords[refusals % len(passwords)])
            limit = deadline.within(patience)
            try:
                return self._try(login, limit)
            except Failure as failure:
                if not limit.remaining and failure.kind in _ALSO_FOR_WANT_OF_TIME:
                    patience *= 2
                    # A try that the deadline has cut short says less than the one before it.
                    cause = told if told and not deadline.remaining else failure.reason
                    raise Passing(Kind.UNREACHABLE, cause) from None
                refusals = 0 if login.changed_password else refusals + isinstance(failure, LoginRefused)
                raise

        def passes(failure: Failure) -> bool:
            return isinstance(failure, Passing) or (isinstance(failure, LoginRefused) and refusals < tries)

        def tell(failure: Failure) -> None:
            nonlocal told
            if isinstance(failure, Passing) and failure.reason != told:
                self.tell(f"waiting: {failure.reason}")
                told = failure.reason

        return deadline.retry(attempt, when=passes, tell=tell)

    def _try(self, login: Login, deadline: Deadline) -> Session:
        name = self.driver.transport(self.target.transport)
        transport = open_transport(name, self._endpoint(name, login), deadline)
        dialog = Dialog(transport, self.driver, self.transcript)

        def expects_question() -> bool:
            awaits_password = not (transport.authenticated or login.gave_password or login.password is None)
            return awaits_password or (login.is_fallback and not login.changed_password)

        with ExitStack() as on_failure:
            on_failure.callback(dialog.close)
            try:
                dialog.greet(login.answer, expects_question, deadline)
            except ConnectionLost as lost:
                # Some appliances refuse a password by hanging up, and each such try counts towards a lock.
                if login.gave_password and not login.changed_password and not transport.authenticated:
                    raise LoginRefused(f"after the password, {lost.reason}") from None
                raise
            if login.changed_password:
                self.tell("changed the password, as the appliance demanded")
            self.used_fallback = login.is_fallback and not login.changed_password
            session = Session(dialog, self.driver, self.target)
            session.settle(deadline)
            on_failure.pop_all()
        return session

    def _endpoint(self, transport: str, login: Login) -> Endpoint:
        return Endpoint(
            host=self.target.host,
            port=self.target.port or self.driver.port(transport),
            username=self.target.username,
            password=login.password,
            private_key=self.target.private_key,
            host_key=self.host_key,
            host_key_seen=self._remember,
            challenge=login.challenge,
        )

    def _remember(self, fingerprint: str) -> None:
        self.host_key = fingerprint
        self.host_key_seen(fingerprint)
