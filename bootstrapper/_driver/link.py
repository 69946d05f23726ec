"""One try at reaching an appliance, with one password: all that a kind of driver needs to open a session."""

import socket
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, Protocol

from bootstrapper._deadline import Deadline
from bootstrapper._driver.catalog import Driver
from bootstrapper._driver.transcript import Transcript
from bootstrapper._errors import Failure, Kind, Passing
from bootstrapper._job.binding import Model, bind
from bootstrapper._job.target import FIRST_SEEN, JumpTarget, Target
from bootstrapper._transport import tcp
from bootstrapper._transport.contract import Endpoint, Transport, open_transport

if TYPE_CHECKING:
    from bootstrapper._driver.http.messages import Outgoing, Response


@dataclass
class HostKeys:
    """The fingerprints that are known, by address. The first one seen is the only one taken later."""

    known: dict[str, str] = field(default_factory=dict)
    report: Callable[[str, str], None] = lambda address, fingerprint: None
    # An appliance that has moved is the same appliance, so it must show the same key.
    own: str | None = None
    _reported: set[str] = field(default_factory=set)

    def seen(self, address: str, fingerprint: str) -> None:
        self.known[address] = fingerprint
        if address not in self._reported:
            self.report(address, fingerprint)
            self._reported.add(address)


@dataclass(frozen=True)
class Setting:
    """What stays the same for all the logins to an appliance."""

    driver: Driver
    transcript: Transcript = field(default_factory=Transcript)
    host_keys: HostKeys = field(default_factory=HostKeys)
    # Tells the operator, at once.
    tell: Callable[[str], None] = lambda text: None
    # Adds a secret, such as a session's token, to those that are redacted.
    conceal: Callable[[str], None] = lambda secret: None
    action: str = "CREATE"
    inputs: Mapping[str, Any] = field(default_factory=dict)
    # What one session leaves for the next, by kind of driver.
    learned: dict[str, Any] = field(default_factory=dict)

    @property
    def reads_back(self) -> bool:
        return WIRE.get().reads_back


@dataclass
class Link:
    setting: Setting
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

    @property
    def is_fallback(self) -> bool:
        return self.password != self.target.password and self.target.password is not None

    @property
    def password_in_force(self) -> str | None:
        return self.target.password if self.changed_password else self.password

    @property
    def transport(self) -> str:
        return self.setting.driver.spec.transport(self.target.transport)

    @property
    def port(self) -> int:
        return self.target.port or self.setting.driver.spec.port(self.transport) or 0

    @property
    def options(self) -> Model:
        return bind(self.target.options, self.setting.driver.options)

    def endpoint(self, challenge: Callable[[str], str] | None = None) -> Endpoint:
        target, keys = self.target, self.setting.host_keys
        address = f"{target.host}:{self.port}"

        def seen(fingerprint: str) -> None:
            keys.own = fingerprint
            keys.seen(address, fingerprint)

        pinned = None if target.host_key == FIRST_SEEN else target.host_key
        return Endpoint(
            host=target.host or "",
            port=self.port,
            username=target.username,
            password=self.password_in_force,
            private_key=target.private_key,
            host_key=pinned or keys.own or keys.known.get(address),
            host_key_seen=seen,
            challenge=challenge or _only_password(self.password_in_force),
            legacy_ssh=target.legacy_ssh,
            jump=self._jump(target.jump_host) if target.jump_host else None,
            command=target.command,
        )

    def open(self, endpoint: Endpoint, deadline: Deadline) -> Transport:
        return WIRE.get().open(self, endpoint, deadline)

    def dial(self, deadline: Deadline) -> socket.socket:
        return WIRE.get().dial(self, deadline)

    def upload(
        self,
        endpoint: Endpoint,
        protocol: Literal["sftp", "scp"],
        path: str,
        data: bytes,
        mode: int,
        deadline: Deadline,
    ) -> None:
        WIRE.get().upload(endpoint, Upload(protocol, path, data, mode), deadline)

    def wait_until_down(self, deadline: Deadline) -> bool:
        """False if the port has taken connections all the while."""

        def look() -> None:
            if WIRE.get().is_up(self):
                raise Passing(Kind.TIMEOUT, "it is still up")

        try:
            deadline.retry(look, longest_pause=0.5)
        except Passing:
            return False
        return True

    def _jump(self, jump: JumpTarget) -> Endpoint:
        keys, address = self.setting.host_keys, f"{jump.host}:{jump.port}"
        pinned = None if jump.host_key == FIRST_SEEN else jump.host_key
        return Endpoint(
            host=jump.host,
            port=jump.port,
            username=jump.username or self.target.username,
            password=jump.password,
            private_key=jump.private_key or (None if jump.password else self.target.private_key),
            host_key=pinned or keys.known.get(address),
            host_key_seen=lambda fingerprint: keys.seen(address, fingerprint),
            challenge=_only_password(jump.password),
            legacy_ssh=jump.legacy_ssh,
        )


@dataclass(frozen=True)
class Upload:
    protocol: Literal["sftp", "scp"]
    path: str
    data: bytes = field(repr=False)
    mode: int


class HttpWire(Protocol):
    def connect(self, deadline: Deadline) -> None: ...

    def exchange(self, request: "Outgoing", deadline: Deadline) -> "Response": ...

    def close(self) -> None: ...


class Wire:
    """A link's way to the network. The vendor's kit puts a recorder or a transcript in its place."""

    # False for a transcript that leaves out the readings by which lines and saves are checked.
    reads_back = True

    def open(self, link: Link, endpoint: Endpoint, deadline: Deadline) -> Transport:
        return open_transport(link.transport, endpoint, deadline)

    def dial(self, link: Link, deadline: Deadline) -> socket.socket:
        return tcp.dial(link.endpoint(), deadline)

    def upload(self, endpoint: Endpoint, file: Upload, deadline: Deadline) -> None:
        from bootstrapper._transport.upload import upload

        upload(endpoint, file.protocol, file.path, file.data, file.mode, deadline)

    def http(self, link: Link) -> HttpWire:
        from bootstrapper._driver.http import wire

        return wire.Wire(link)

    def is_up(self, link: Link) -> bool:
        try:
            tcp.dial(link.endpoint(), Deadline.after(2)).close()
        except Passing:
            return False
        return True


WIRE: ContextVar[Wire] = ContextVar("wire", default=Wire())  # noqa: B039 (it has no state)


def _only_password(password: str | None) -> Callable[[str], str]:
    def answer(text: str) -> str:
        question = text.strip().rpartition("\n")[2]
        if "password" not in question.lower() or "new" in question.lower().split() or password is None:
            raise Failure(Kind.UNEXPECTED_PROMPT, f'it asked "{question}", and no answer is declared')
        return password

    return answer
