"""Gets from an address and credentials to a session, waiting for an appliance that is still booting."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module

from bootstrapper._shared.deadline import CLOCK, Deadline
from bootstrapper._shared.drivers.spec import CONSOLES
from bootstrapper._shared.errors import Failure, Kind, LoginRefused, Passing
from bootstrapper._shared.rendering.target import Target
from bootstrapper._worker.sessions.base import Session
from bootstrapper._worker.sessions.link import ApplianceContext, LoginAttempt

log = logging.getLogger(__name__)

# A booting appliance may accept a connection and never speak on it. Each silent try doubles this.
_FIRST_TRY_SECONDS = 15.0
_HAS_LOGGED_IN = "has logged in"
_ALSO_FOR_WANT_OF_TIME = (Kind.TIMEOUT, Kind.UNREACHABLE, Kind.LOGIN_REFUSED)


def connect(
    appliance: ApplianceContext,
    target: Target,
    fallbacks: Iterable[str],
    deadline: Deadline,
    *,
    proving: bool = False,
) -> Session:
    """`fallbacks` are passwords that may still be in force, tried in turn when the target's is refused."""
    spec = appliance.driver.spec
    open_session = import_module(f"bootstrapper._worker.sessions.{spec.kind}.session").open_session
    passwords = list(dict.fromkeys([target.password, *fallbacks]))
    # An appliance that is being proved has booted, so more tries would only lock the account.
    tries = min(spec.login_tries, 2) if proving else max(spec.login_tries, len(passwords))
    # Otherwise a refusal means a wrong password, and many tries would lock the account.
    is_new = target.factory_password is not None and appliance.action == "CREATE"
    may_be_booting = is_new or appliance.cache.get(_HAS_LOGGED_IN, False)
    refusals, try_seconds, last_reason = 0, _FIRST_TRY_SECONDS, ""

    def attempt() -> Session:
        nonlocal refusals, try_seconds
        password = passwords[refusals % len(passwords)]
        link = LoginAttempt(appliance, target, password, proving, candidates=len(passwords))
        # A new connection to a console gains nothing, and misses the question that stands there.
        # An API's login may just be slow, and each one that is cut off leaves a session behind.
        is_patient = link.transport in CONSOLES or spec.kind == "http"
        limit = deadline if is_patient else deadline.within(try_seconds)
        log.debug("logging in over %s, with driver %s", link.transport, appliance.driver.name)
        try:
            session: Session = open_session(link, limit)
        except Failure as failure:
            log.debug("the login failed: %s: %s", failure.kind, failure)
            if not limit.remaining and failure.kind in _ALSO_FOR_WANT_OF_TIME:
                try_seconds *= 2
                raise _cut_short(failure, deadline) from None
            refusals += isinstance(failure, LoginRefused)
            if link.changed_password:
                refusals = 0
            raise
        if link.changed_password:
            appliance.notify("changed the password, as the appliance demanded")
        appliance.cache[_HAS_LOGGED_IN] = True
        return session

    def may_retry(failure: Failure) -> bool:
        nonlocal may_be_booting
        if isinstance(failure, Passing):
            may_be_booting = True
            return True
        most = tries
        if spec.boot_login_tries and may_be_booting and not proving:
            most = spec.boot_login_tries
        return isinstance(failure, LoginRefused) and refusals < most

    def notify(failure: Failure) -> None:
        nonlocal last_reason
        pauses = isinstance(failure, LoginRefused) and spec.login_pause and refusals % len(passwords) == 0
        if (pauses or isinstance(failure, Passing)) and failure.reason != last_reason:
            appliance.notify(f"waiting: {failure.reason}")
            last_reason = failure.reason
        if pauses:
            CLOCK.get().sleep(deadline.within(spec.login_pause).remaining)

    with _timeout_as_unreachable(deadline):
        return deadline.retry(attempt, when=may_retry, notify=notify)


def _cut_short(failure: Failure, deadline: Deadline) -> Failure:
    """The last try ends as a timeout, for which `Deadline.retry` also tells what the wait was for."""
    if deadline.remaining:
        return Passing(Kind.UNREACHABLE, failure.reason)
    return Failure(Kind.TIMEOUT, failure.reason)


@contextmanager
def _timeout_as_unreachable(deadline: Deadline) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        if failure.kind is Kind.TIMEOUT and not deadline.remaining:
            raise Passing(Kind.UNREACHABLE, failure.reason) from None
        raise


class FirstLogin:
    """An appliance's `connect_timeout`. Only the time that is spent waiting for it counts."""

    def __init__(self) -> None:
        self.is_made = False
        self._waited = 0.0
        self._given_up: Failure | None = None

    @contextmanager
    def limit(self, target: Target, deadline: Deadline) -> Iterator[Deadline]:
        """What it raises in the end is not Passing, so that nothing above waits any longer."""
        if self.is_made or not (seconds := target.connect_timeout):
            yield deadline
            return
        if self._given_up:
            raise Failure(self._given_up.kind, self._given_up.reason)
        began = CLOCK.get().monotonic()
        limit = deadline.within(seconds - self._waited)
        try:
            yield limit
        except Passing as failure:
            if limit == deadline:
                raise
            self._given_up = failure.within(f"no login within its 'connect_timeout' of {seconds:g} s")
            raise Failure(failure.kind, failure.reason) from None
        finally:
            self._waited += CLOCK.get().monotonic() - began
