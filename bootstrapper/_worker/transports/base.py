"""What a transport is given, and what it offers."""

import socket
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib import import_module
from selectors import EVENT_READ, PollSelector
from types import ModuleType
from typing import TYPE_CHECKING, Any, Protocol

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, LoginRefused, Mistake
from bootstrapper._shared.job.model import KNOWN_HOSTS
from bootstrapper._shared.protocol.events import changed_host_key
from bootstrapper._shared.protocol.order import KnownHost
from bootstrapper._shared.rendering.target import is_socket_path

if TYPE_CHECKING:
    from bootstrapper._worker.transports.ssh_session import SshTransport

# A silent link gets a packet this often, so that an appliance which has rebooted resets it.
KEEPALIVE_SECONDS = 5

_importing = threading.Lock()


@dataclass(frozen=True)
class HostKey:
    # The fingerprint that the appliance must show, KNOWN_HOSTS, or None to take the first.
    expected: str | None = None
    # Told the fingerprint before any credential is sent.
    seen: Callable[[str], None] = lambda fingerprint: None
    # The address under which the ledger has it, unless the job has pinned it.
    recorded_at: str | None = None
    # For KNOWN_HOSTS. Without it, no key is taken.
    known: KnownHost | None = None
    revoked: Collection[str] = ()

    def mismatch(self, what: str, shown: str) -> Failure:
        if self.expected == KNOWN_HOSTS:
            return not_looked_up()
        return changed_host_key(what, shown, str(self.expected), self.recorded_at)


def not_looked_up() -> Mistake:
    reason = f"'host_key: {KNOWN_HOSTS}' has not been looked up for it"
    return Mistake(f"{reason}: a stack cannot do that, and no secret or capture can ask for it; pin the key")


@dataclass
class SharedLogin:
    """One login to a jump host, for all the connections of a driver that makes many."""

    session: "SshTransport | None" = None

    def close(self) -> None:
        if self.session:
            self.session.close()


@dataclass(frozen=True)
class Endpoint:
    host: str
    port: int
    username: str | None
    password: str | None = field(repr=False)
    private_key: str | None = field(repr=False)
    host_key: HostKey
    # Answers a question that is asked inside the protocol's own login.
    challenge: Callable[[str], str]
    # Whether SHA-1 and other algorithms of old devices may be used.
    legacy_ssh: bool = False
    passphrase: str | None = field(default=None, repr=False)
    certificate: str | None = None
    # The socket of an ssh-agent whose keys are to be offered.
    agent: str | None = None
    # Where a shell may yet ask for the password, this takes the refusal of a login that has not checked it.
    defer_refusal: Callable[[LoginRefused], None] | None = None
    # The SSH server through which the connection is made. It may have a jump host of its own.
    jump: "Endpoint | None" = None
    # For the `command` transport, which has no address: the program and its arguments.
    command: tuple[str, ...] = ()
    # For a jump host. Without it, each connection is a login of its own.
    shared_login: SharedLogin | None = None

    @property
    def address(self) -> str:
        if is_socket_path(self.host):
            return self.host
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{host}:{self.port}"


# Opens the socket under a transport.
Dial = Callable[[Endpoint, Deadline], socket.socket]


class Transport(Protocol):
    # Whether the protocol has logged in already, or the appliance will ask in the dialog.
    authenticated: bool

    def read(self, timeout: float) -> bytes:
        """Some bytes, or none if the time passes. Raises ConnectionLost."""

    def write(self, data: bytes, deadline: Deadline) -> None:
        """Send all of `data`, in which a newline stands for the Enter key. Raises ConnectionLost."""

    def close(self) -> None: ...


# Begins a session at a console whose line is held already.
TakeSeat = Callable[[Deadline], Transport]


def open_transport(name: str, endpoint: Endpoint, deadline: Deadline) -> Transport:
    transport: Transport = import_transport(name).connect(endpoint, deadline)
    return transport


def import_transport(name: str) -> ModuleType:
    """Only when it is asked for, since paramiko alone takes seconds in an emulated VM."""
    if name == "ssh":
        _import_paramiko()
    return import_module(f"bootstrapper._worker.transports.{name}")


@contextmanager
def on_failure(close: Callable[[], object]) -> Iterator[None]:
    """Closes a connection if setting it up fails."""
    try:
        yield
    except BaseException:
        close()
        raise


def ready(file: Any, seconds: float, events: int = EVENT_READ) -> int:
    """Those of `events` that have come, or 0 if the time passes first."""
    # Not select.select, which refuses descriptors above 1,023, as a large fleet has.
    with PollSelector() as selector:
        selector.register(file, events)
        return sum(found for _, found in selector.select(seconds))


def _import_paramiko() -> None:
    """Without invoke, which is optional, serves only ssh_config files, and is two fifths of the time."""
    with _importing:
        if "paramiko" in sys.modules or "invoke" in sys.modules:
            return
        sys.modules["invoke"] = None  # type: ignore[assignment]
        try:
            import_module("paramiko")
        finally:
            del sys.modules["invoke"]
