"""Gets from a socket to an SSH session whose host key is checked and whose user is accepted."""

import logging
import socket
from dataclasses import replace

import paramiko

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, LoginRefused, Passing
from bootstrapper._shared.protocol.order import KnownHost
from bootstrapper._shared.rendering.target import fingerprint
from bootstrapper._worker.transports.base import KEEPALIVE_SECONDS, Dial, Endpoint, on_failure
from bootstrapper._worker.transports.ssh_login import SshLogin
from bootstrapper._worker.transports.ssh_session import SHA1_RSA, SHA2_RSA, SSH_ERRORS, SshTransport, watchdog

log = logging.getLogger(__name__)

_HANDSHAKE_SECONDS = 30
LOGIN_SECONDS = 60
_TELNET_COMMAND = 255
_RSA_NAMES = [SHA1_RSA, *SHA2_RSA]

# Without a handler, paramiko's thread prints a traceback for every connection that is cut.
logging.getLogger("paramiko").addHandler(logging.NullHandler())


def log_in(endpoint: Endpoint, deadline: Deadline, dial: Dial) -> SshTransport:
    """It may take several connections, each of which `dial` opens. The caller closes the last."""
    login = SshLogin(endpoint, deadline)
    while True:
        session = _trusted_session(endpoint, deadline, dial)
        shown = fingerprint(session.shown_key.asbytes())
        endpoint = replace(endpoint, host_key=replace(endpoint.host_key, expected=shown))
        limit = deadline.within(LOGIN_SECONDS)
        with on_failure(session.close), watchdog(session, limit):
            try:
                if login.authenticate(session):
                    session.set_keepalive(KEEPALIVE_SECONDS)
                    return session
            except (*SSH_ERRORS, LoginRefused) as error:
                if not limit.remaining:
                    raise no_session(endpoint, TimeoutError("the login was not answered in time")) from None
                raise error if isinstance(error, LoginRefused) else no_session(endpoint, error) from None
        session.close()


def _trusted_session(endpoint: Endpoint, deadline: Deadline, dial: Dial) -> SshTransport:
    """An appliance has a host key of each type, and the expected one may not be its first choice."""
    if known := endpoint.host_key.known:
        return _known_session(endpoint, known, deadline, dial)
    declined: list[str] = []
    shown: list[str] = []
    while True:
        session = _handshake(dial(endpoint, deadline), endpoint, deadline, declined, shown)
        key = session.shown_key
        shown.append(fingerprint(key.asbytes()))
        if endpoint.host_key.expected in (None, shown[-1]):
            endpoint.host_key.seen(shown[-1])
            return session
        declined += _RSA_NAMES if key.get_name() in _RSA_NAMES else [key.get_name()]
        session.close()


def _known_session(endpoint: Endpoint, known: KnownHost, deadline: Deadline, dial: Dial) -> SshTransport:
    """The types that are known are asked for first, so there is no other to try after a mismatch."""
    from bootstrapper._worker.transports.ssh_known_hosts import check_known_host

    session = _handshake(dial(endpoint, deadline), endpoint, deadline, [], [])
    with on_failure(session.close):
        check_known_host(session.shown_key, known, endpoint.host_key.revoked, legacy=endpoint.legacy_ssh)
        endpoint.host_key.seen(fingerprint(session.shown_key.asbytes()))
    return session


def _handshake(
    connection: socket.socket, endpoint: Endpoint, deadline: Deadline, declined: list[str], shown: list[str]
) -> SshTransport:
    limit = deadline.within(_HANDSHAKE_SECONDS)
    timeout = max(limit.remaining, 0.05)
    session = SshTransport(connection, endpoint.legacy_ssh, declined)
    session.known_host = endpoint.host_key.known
    session.banner_timeout = session.handshake_timeout = timeout
    session.auth_timeout = 4 * _HANDSHAKE_SECONDS
    with on_failure(connection.close), on_failure(session.close):
        try:
            _refuse_telnet(connection)
            session.start_client(timeout=timeout)
            session.shown_key = session.get_remote_server_key()  # start_client is quiet when its time is up
        except paramiko.ssh_exception.IncompatiblePeer as error:
            if declined:  # The appliance has no other type of host key.
                raise endpoint.host_key.mismatch("host key", shown[0]) from None
            lack = str(error).partition("(")[2].removesuffix(")") or str(error)
            advice = "" if endpoint.legacy_ssh else "; for an old device, set 'legacy_ssh: true'"
            raise Failure(Kind.INCOMPATIBLE, f"no SSH algorithm in common ({lack}){advice}") from None
        except SSH_ERRORS as error:
            # Dropbear 2022.83 offers an RSA key that it does not have, and hangs up when that is chosen.
            if declined and "dropbear" in session.remote_version and session.host_key_type in _RSA_NAMES:
                raise endpoint.host_key.mismatch("host key", shown[0]) from None
            if not limit.remaining:
                raise no_session(endpoint, TimeoutError("the handshake was not answered in time")) from None
            raise no_session(endpoint, error) from None
    log.debug("the server is %s, with a key of type %s", session.remote_version, session.host_key_type)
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


def no_session(endpoint: Endpoint, error: Exception) -> Passing:
    cause = str(error) or "the connection was closed"
    return Passing(Kind.UNREACHABLE, f"no SSH session with {endpoint.address}: {cause}")
