"""An interactive shell over SSH, on paramiko."""

import io
import logging
import socket
from contextlib import ExitStack
from threading import Timer

import paramiko

from bootstrapper._deadline import Deadline
from bootstrapper._errors import Failure, Kind, Passing
from bootstrapper._job.target import fingerprint
from bootstrapper._transport import tcp
from bootstrapper._transport.contract import KEEPALIVE_SECONDS, ConnectionLost, Endpoint, LoginRefused

_HANDSHAKE_SECONDS = 30
_TELNET_COMMAND = 255
_RSA_NAMES = ["ssh-rsa", "rsa-sha2-256", "rsa-sha2-512"]

# Without a handler, paramiko's thread prints a traceback for every connection that is cut.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


class Shell:
    authenticated = True

    def __init__(self, session: paramiko.Transport, channel: paramiko.Channel) -> None:
        self._session = session
        self._channel = channel

    def read(self, timeout: float) -> bytes:
        self._channel.settimeout(timeout)
        try:
            data = self._channel.recv(65536)
        except TimeoutError:
            return b""
        except (OSError, EOFError):
            raise ConnectionLost from None
        if not data:
            raise ConnectionLost
        return data

    def write(self, data: bytes, deadline: Deadline) -> None:
        self._channel.settimeout(max(deadline.remaining, 1))
        try:
            self._channel.sendall(data)
        except (OSError, EOFError, paramiko.SSHException):
            raise ConnectionLost from None

    def close(self) -> None:
        self._session.close()


def connect(endpoint: Endpoint, deadline: Deadline) -> Shell:
    key = _private_key(endpoint.private_key) if endpoint.private_key else None
    session = _trusted_session(endpoint, deadline)
    # Some of paramiko's waits take no timeout, but all of them end when the session closes.
    watchdog = Timer(deadline.within(2 * _HANDSHAKE_SECONDS).remaining, session.close)
    watchdog.start()
    with ExitStack() as on_failure:
        on_failure.callback(session.close)
        try:
            _log_in(session, endpoint, key)
            channel = session.open_session()
            channel.get_pty("vt100", width=510, height=510)
            channel.invoke_shell()
        except (paramiko.SSHException, OSError, EOFError) as error:
            raise _cut(endpoint, error) from None
        finally:
            watchdog.cancel()
        on_failure.pop_all()
    session.set_keepalive(KEEPALIVE_SECONDS)
    return Shell(session, channel)


def _trusted_session(endpoint: Endpoint, deadline: Deadline) -> paramiko.Transport:
    """An appliance has a host key of each type, and the expected one may not be its first choice."""
    declined: list[str] = []
    shown: list[str] = []
    while session := _handshake(endpoint, deadline, declined):
        key = session.get_remote_server_key()
        shown.append(fingerprint(key.asbytes()))
        if endpoint.host_key in (None, shown[-1]):
            endpoint.host_key_seen(shown[-1])
            return session
        declined += _RSA_NAMES if key.get_name() in _RSA_NAMES else [key.get_name()]
        session.close()
    raise Failure(
        Kind.HOST_KEY_MISMATCH, f"its host key is {shown[0]}, not {endpoint.host_key}; no password was sent"
    )


def _handshake(endpoint: Endpoint, deadline: Deadline, declined: list[str]) -> paramiko.Transport | None:
    """None when the appliance has no type of host key beyond those declined."""
    connection = tcp.dial(endpoint, deadline)
    timeout = max(deadline.within(_HANDSHAKE_SECONDS).remaining, 0.05)
    session = paramiko.Transport(connection, disabled_algorithms={"keys": declined})
    session.banner_timeout = session.handshake_timeout = timeout
    session.auth_timeout = 4 * _HANDSHAKE_SECONDS
    with ExitStack() as on_failure:
        on_failure.callback(connection.close)
        on_failure.callback(session.close)
        try:
            _refuse_telnet(connection)
            session.start_client(timeout=timeout)
            session.get_remote_server_key()  # start_client returns quietly when its time is up
        except paramiko.ssh_exception.IncompatiblePeer as error:
            if declined:
                return None
            raise Failure(Kind.INCOMPATIBLE, f"no SSH algorithm in common: {error}") from None
        except (paramiko.SSHException, OSError, EOFError) as error:
            raise _cut(endpoint, error) from None
        on_failure.pop_all()
    return session


def _refuse_telnet(connection: socket.socket) -> None:
    """A telnet server speaks first, at once. An SSH server may wait for us, so this cannot wait long."""
    connection.settimeout(0.1)
    try:
        first = connection.recv(512, socket.MSG_PEEK)
    except TimeoutError:
        return
    if not first.startswith(b"SSH-") and _TELNET_COMMAND in first:
        raise Failure(Kind.INCOMPATIBLE, "this port speaks telnet, not SSH; set 'transport: telnet'")


def _cut(endpoint: Endpoint, error: Exception) -> Passing:
    cause = str(error) or "the connection was closed"
    return Passing(Kind.UNREACHABLE, f"no SSH session with {tcp.address(endpoint)}: {cause}")


def _private_key(text: str) -> paramiko.PKey:
    for kind in (paramiko.Ed25519Key, paramiko.ECDSAKey, paramiko.RSAKey):
        try:
            return kind.from_private_key(io.StringIO(text))
        except paramiko.PasswordRequiredException:
            raise Failure(Kind.INVALID_JOB, "private_key has a passphrase; store it without one") from None
        except Exception:  # paramiko's parsers raise many kinds for a key of another type
            continue
    raise Failure(Kind.INVALID_JOB, "private_key is not an Ed25519, ECDSA or RSA key as ssh-keygen writes it")


def _log_in(session: paramiko.Transport, endpoint: Endpoint, key: paramiko.PKey | None) -> None:
    username = endpoint.username or ""
    try:
        if key:
            try:
                session.auth_publickey(username, key)
            except paramiko.AuthenticationException:
                if endpoint.password is None:
                    raise
        if not session.is_authenticated():
            _send_password(session, endpoint)
    except paramiko.BadAuthenticationType as error:
        methods = ", ".join(error.allowed_types)
        raise Failure(Kind.LOGIN_REFUSED, f"it takes only these ways to log in: {methods}") from None
    except paramiko.AuthenticationException:
        pass
    if not session.is_authenticated():
        # A hang-up after a password may be a refusal as well, and must count towards the few tries.
        what = "key" if endpoint.password is None and key else "password"
        raise LoginRefused(f"it refused the {what} of user '{username}'")


def _send_password(session: paramiko.Transport, endpoint: Endpoint) -> None:
    username = endpoint.username or ""
    try:
        # paramiko's own fallback would give the password to whatever question came first.
        session.auth_password(username, endpoint.password or "", fallback=False)
    except paramiko.BadAuthenticationType as error:
        if "keyboard-interactive" not in error.allowed_types:
            raise
        _answer_challenges(session, username, endpoint)


def _answer_challenges(session: paramiko.Transport, username: str, endpoint: Endpoint) -> None:
    failures: list[Failure] = []

    def answer(title: str, instructions: str, questions: list[tuple[str, bool]]) -> list[str]:
        try:
            return [endpoint.challenge(f"{instructions}\n{question}") for question, _ in questions]
        except Failure as failure:  # This is paramiko's thread, which would lose it.
            failures.append(failure)
            raise

    try:
        session.auth_interactive(username, answer)
    finally:
        if failures:
            raise failures[0]
