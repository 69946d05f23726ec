"""One try at reaching an appliance, with one password: all that a kind of driver needs to open a session."""

import socket
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, Protocol

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Completed
from bootstrapper._shared.drivers.catalog import Driver
from bootstrapper._shared.errors import Failure, Kind, LoginRefused, Mistake, Passing
from bootstrapper._shared.job.agent import ONLY_LOCAL
from bootstrapper._shared.job.binding import Model, bind
from bootstrapper._shared.job.files import JobFile
from bootstrapper._shared.job.model import KNOWN_HOSTS
from bootstrapper._shared.preflight.lock_keys import Location, last_of, location_of
from bootstrapper._shared.protocol.events import HostKeySeen
from bootstrapper._shared.protocol.order import KnownHost
from bootstrapper._shared.rendering.target import FIRST_SEEN, Login, Target
from bootstrapper._worker.sessions.session_log import SessionLog
from bootstrapper._worker.transports import tcp
from bootstrapper._worker.transports.base import (
    Endpoint,
    HostKey,
    SharedLogin,
    TakeSeat,
    Transport,
    open_transport,
)
from bootstrapper._worker.transports.program import run_program
from bootstrapper._worker.transports.upload_file import UploadFile

if TYPE_CHECKING:
    from bootstrapper._shared.drivers.http.messages import Outgoing, Response
    from bootstrapper._worker.transports.ssh_session import SshTransport


@dataclass
class HostKeys:
    """The fingerprints that are known, by host and port. The first one seen is the only one taken later."""

    known: dict[str, str] = field(default_factory=dict)
    report: Callable[[HostKeySeen], None] = lambda event: None
    has_ledger: bool = False
    # An appliance that has moved is the same appliance, so it must show the same key.
    own: str | None = None
    # What stands for an address that is a secret.
    alias: Location | None = None
    # From the operator's known_hosts, as in Work.
    known_hosts: Mapping[str, KnownHost] = field(default_factory=dict)
    revoked: Collection[str] = ()
    _own_entry: KnownHost | None = None
    _reported: set[str] = field(default_factory=set)
    _resolved: dict[Location, list[str]] = field(default_factory=dict)

    def addresses_of(self, location: Location, limit: Deadline | None = None) -> list[str]:
        if self.has_ledger and location.is_name and not self._resolved.get(location):
            with suppress(TimeoutError):
                self._resolved[location] = limit.call(location.resolved) if limit else location.resolved()
        return [location.address, *self._resolved.get(location, ())]

    def entry_for(self, location: Location, *, is_own: bool = True) -> KnownHost | None:
        """An appliance that has moved keeps the entry of its first address."""
        entry = self.known_hosts.get(f"{location.host}:{location.port}")
        if not is_own:
            return entry
        self._own_entry = self._own_entry or entry
        return self._own_entry

    def guard(self, location: Location, pinned: str | None, *, hop: int = 0) -> HostKey:
        """`hop` is the number of a jump host, and 0 for the appliance itself."""
        is_own = not hop
        entry = self.entry_for(location, is_own=is_own) if pinned == KNOWN_HOSTS else None
        if self.alias:
            which = "the jump host" if hop == 1 else f"jump host {hop}"
            location = self.alias if is_own else Location(f"{which} of {self.alias.host}")
        pinned = None if pinned == FIRST_SEEN else pinned
        expected = pinned or (self.own if is_own else None) or self.known.get(location.endpoint)

        def seen(fingerprint: str) -> None:
            if is_own:
                self.own = fingerprint
            self.known[location.endpoint] = fingerprint
            if location.endpoint not in self._reported:
                addresses = self.addresses_of(location) if self.has_ledger else []
                self.report(HostKeySeen(location.endpoint, fingerprint, addresses, is_first=expected is None))
                self._reported.add(location.endpoint)

        recorded_at = location.address if self.has_ledger and not pinned else None
        return HostKey(expected, seen, recorded_at, entry, self.revoked)


@dataclass(frozen=True)
class ApplianceContext:
    """What stays the same for all the logins to an appliance."""

    driver: Driver
    session_log: SessionLog = field(default_factory=SessionLog)
    host_keys: HostKeys = field(default_factory=HostKeys)
    # Tells the operator, at once.
    notify: Callable[[str], None] = lambda text: None
    # Adds a secret, such as a session's token, to those that are redacted.
    add_secret: Callable[[str], None] = lambda secret: None
    redact: Callable[[str], str] = lambda text: text
    action: str = "CREATE"
    inputs: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, JobFile] = field(default_factory=dict)
    # By the private key whose file each lies beside.
    certificates: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The socket of the operator's ssh-agent, if this worker can reach one.
    agent: str | None = None
    # By the server's id.
    consoles: Mapping[str, TakeSeat] = field(default_factory=dict)
    # What one session leaves for the next, by kind of driver.
    cache: dict[str, Any] = field(default_factory=dict)

    @property
    def reads_back(self) -> bool:
        return NETWORK.get().reads_back


@dataclass
class LoginAttempt:
    appliance: ApplianceContext
    target: Target
    # The one that this try uses; None when the appliance was given none.
    password: str | None
    # The login is only a proof of the password, so the session need not be made ready for work.
    proving: bool = False
    # The session sets this once it has put `target.password` in force, as the appliance demanded.
    changed_password: bool = False
    # The session clears this if the appliance let it in without asking for the password.
    used_password: bool = True
    # How many passwords there are to try, this one included.
    candidates: int = 1
    # The session sets this when the appliance says that a part of it, such as a daemon, has restarted.
    has_restarted: bool = False
    # A session that sets this must close it.
    jump_login: SharedLogin | None = None
    # For the `ssh` transport of a driver.py. Its session closes it.
    ssh: "SshTransport | None" = None
    # SSH has let us in without checking the password. This stands unless the shell asks for it.
    _refusal: LoginRefused | None = None

    @property
    def is_fallback(self) -> bool:
        return self.password != self.target.password and self.target.password is not None

    @property
    def password_in_force(self) -> str | None:
        return self.target.password if self.changed_password else self.password

    @property
    def transport(self) -> str:
        return self.appliance.driver.spec.transport(self.target.transport)

    @property
    def port(self) -> int:
        return self.target.port or self.appliance.driver.spec.port(self.transport) or 0

    @property
    def options(self) -> Model:
        return bind(self.target.options, self.appliance.driver.options)

    def endpoint(self, challenge: Callable[[str], str] | None = None) -> Endpoint:
        """A caller with a dialog of its own gives `challenge`, and then calls `end_login`."""
        target, guard = self.target, self.appliance.host_keys.guard
        jump = None
        for number, hop in enumerate(target.jump_host, 1):
            place = Location(hop.host, hop.port, last_of(target.jump_host[: number - 1]))
            jump = self._endpoint(hop, hop.port, hop.password, guard(place, hop.host_key, hop=number), jump)
        if jump:
            jump = replace(jump, shared_login=self.jump_login)
        host_key = guard(location_of(target, self.appliance.driver) or Location(""), target.host_key)
        own = self._endpoint(target, self.port, self.password_in_force, host_key, jump)
        if challenge:
            own = replace(own, challenge=challenge, defer_refusal=partial(setattr, self, "_refusal"))
        return replace(own, command=target.command)

    def end_login(self, *, used_password: bool) -> None:
        self.used_password = used_password
        if self._refusal and not used_password:
            raise self._refusal

    def certificate_of(self, login: Login) -> str | None:
        return login.certificate or self.appliance.certificates.get(login.private_key or "")

    def agent_of(self, login: Login) -> str | None:
        if login.ssh_agent and not self.appliance.agent:
            raise Mistake(ONLY_LOCAL)
        return self.appliance.agent if login.ssh_agent else None

    def wait_until_down(self, deadline: Deadline, is_up: Callable[[], bool] | None = None) -> bool:
        """False if it has been up all the while. Without `is_up`, that is if its port takes connections."""
        is_up = is_up or partial(NETWORK.get().is_up, self)

        def probe() -> None:
            if is_up():
                raise Passing(Kind.TIMEOUT, "it is still up")

        try:
            deadline.retry(probe, longest_pause=0.5)
        except Passing:
            return False
        return True

    def _endpoint(
        self, login: Login, port: int, password: str | None, host_key: HostKey, jump: Endpoint | None
    ) -> Endpoint:
        return Endpoint(
            host=login.host or "",
            port=port,
            username=login.username,
            password=password,
            private_key=login.private_key,
            passphrase=login.passphrase,
            certificate=self.certificate_of(login),
            agent=self.agent_of(login),
            host_key=host_key,
            challenge=_only_password(password),
            legacy_ssh=login.legacy_ssh,
            jump=jump,
        )


@dataclass(frozen=True, kw_only=True)
class Upload(UploadFile):
    protocol: Literal["sftp", "scp"]


class HttpTransport(Protocol):
    def connect(self, deadline: Deadline) -> None: ...

    def exchange(self, request: "Outgoing", deadline: Deadline) -> "Response": ...

    def close(self) -> None: ...


class Network:
    """How a login reaches the network. The vendor's kit puts a recorder or a transcript in its place."""

    # False for a transcript that leaves out the commands by which lines and saves are checked.
    reads_back = True

    def open(self, link: LoginAttempt, endpoint: Endpoint, deadline: Deadline) -> Transport:
        if server := link.target.server:
            return link.appliance.consoles[server](deadline)
        return open_transport(link.transport, endpoint, deadline)

    def dial(self, link: LoginAttempt, deadline: Deadline) -> socket.socket:
        return tcp.dial(link.endpoint(), deadline)

    def log_in(self, link: LoginAttempt, deadline: Deadline) -> "SshTransport":
        from bootstrapper._worker.transports.ssh import logged_in

        return logged_in(link.endpoint(), deadline)

    def run_program(
        self, link: LoginAttempt, command: Sequence[str], stdin: bytes, deadline: Deadline
    ) -> Completed:
        return run_program(link.endpoint(), command, stdin, deadline)

    def upload(self, endpoint: Endpoint, file: Upload, deadline: Deadline) -> bool | None:
        from bootstrapper._worker.transports.upload import upload

        return upload(endpoint, file.protocol, file, deadline)

    def preview_upload(self, endpoint: Endpoint, file: Upload, deadline: Deadline) -> list[str] | None:
        from bootstrapper._worker.transports.upload import preview

        return preview(endpoint, file.protocol, file, deadline)

    def http(self, link: LoginAttempt, real: Callable[[LoginAttempt], HttpTransport]) -> HttpTransport:
        return real(link)

    def is_up(self, link: LoginAttempt) -> bool:
        try:
            tcp.dial(link.endpoint(), Deadline.after(2)).close()
        except Passing:
            return False
        return True


NETWORK: ContextVar[Network] = ContextVar("network", default=Network())  # noqa: B039 (it has no state)


def _only_password(password: str | None) -> Callable[[str], str]:
    def answer(text: str) -> str:
        question = text.strip().rpartition("\n")[2]
        if "password" not in question.lower() or "new" in question.lower().split() or password is None:
            raise Failure(Kind.UNEXPECTED_PROMPT, f'it asked "{question}", and no answer is declared')
        return password

    return answer
