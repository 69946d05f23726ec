"""A connection that an SSH server makes for us, behind a socket that any library can use; or a program."""

import select
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress
from threading import Thread

import paramiko
from paramiko.common import OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Completed
from bootstrapper._shared.drivers.output import Output
from bootstrapper._shared.errors import Failure, Kind, LoginRefused, Passing
from bootstrapper._shared.rendering.target import is_socket_path
from bootstrapper._worker.transports import ssh_program
from bootstrapper._worker.transports.base import Dial, Endpoint
from bootstrapper._worker.transports.ssh_handshake import log_in
from bootstrapper._worker.transports.ssh_session import SSH_ERRORS, SshTransport, watchdog

_CONNECT_SECONDS = 10
_LONGEST_OUTPUT = 64 * 2**20
# For what was written just before the socket closed, such as a logout.
_LINGER_SECONDS = 1


def tunnel(jump: Endpoint, to: Endpoint, deadline: Deadline, dial: Dial) -> socket.socket:
    name = f"jump host {jump.address}"
    session = _session(jump, deadline, dial)
    limit = deadline.within(_CONNECT_SECONDS)
    try:
        with watchdog(session, limit):
            if is_socket_path(to.host):
                channel = session.open_unix_channel(to.host)
            else:
                channel = session.open_channel("direct-tcpip", (to.host, to.port), ("127.0.0.1", 0))
    except SSH_ERRORS as error:
        session.close()
        if getattr(error, "code", None) == OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED:
            raise Failure(Kind.UNREACHABLE, f"{name} forbids forwarding to {to.address}") from None
        cause = "" if limit.remaining else ": timed out"
        if is_socket_path(to.host) and not cause:  # OpenSSH gives one answer for all of these.
            cause = f": it is not there, user '{jump.username}' may not use it, or forwarding is forbidden"
        raise Passing(Kind.UNREACHABLE, f"{name} cannot connect to {to.address}{cause}") from None
    near, far = socket.socketpair()
    near.settimeout(max(limit.remaining, 0.05))
    _start(lambda: _relay(far, channel, channel.close if jump.shared_login else session.close))
    return near


def run(jump: Endpoint, command: Sequence[str], stdin: bytes, deadline: Deadline, dial: Dial) -> Completed:
    """Run a program on the jump host itself."""
    session = _session(jump, deadline, dial)
    stdout, stderr = Output(_LONGEST_OUTPUT), Output()
    try:
        status = ssh_program.run(
            session, f"jump host {jump.address}", command, stdin, (stdout, stderr), deadline
        )
    finally:
        if not jump.shared_login:
            session.close()
    if stdout.is_cut:
        raise Failure(Kind.INCOMPATIBLE, f"a program printed over {_LONGEST_OUTPUT >> 20} MiB")
    return Completed(status, bytes(stdout.data), bytes(stderr.data))


def _session(jump: Endpoint, deadline: Deadline, dial: Dial) -> SshTransport:
    shared = jump.shared_login
    if shared and shared.session and shared.session.is_active():
        return shared.session
    name = f"jump host {jump.address}"
    try:
        session = log_in(jump, deadline, dial)
    except LoginRefused as refusal:
        # The appliance's other passwords would not help.
        raise Failure(Kind.LOGIN_REFUSED, f"{name}: {refusal.reason}") from None
    except Failure as failure:
        if not failure.reason.startswith("jump host "):  # Otherwise a nearer one has failed.
            failure.within(name)
        raise
    if shared:
        shared.session = session
    return session


def _start(work: Callable[[], None]) -> Thread:
    thread = Thread(target=work, name="jump", daemon=True)
    thread.start()
    return thread


def _relay(far: socket.socket, channel: paramiko.Channel, close: Callable[[], None]) -> None:
    pumps = [_start(lambda: _send(far, channel)), _start(lambda: _receive(far, channel))]
    # Only a socket that is shut in both directions hangs up: one that is half closed still gets its reply.
    hang_up = select.poll()
    hang_up.register(far, select.POLLHUP)
    hang_up.poll()
    linger = Deadline.after(_LINGER_SECONDS)
    for pump in pumps:
        pump.join(linger.remaining)
    with suppress(*SSH_ERRORS):
        close()
    for pump in pumps:
        pump.join()
    far.close()


def _send(far: socket.socket, channel: paramiko.Channel) -> None:
    with suppress(*SSH_ERRORS):
        while data := far.recv(65536):
            channel.sendall(data)
    with suppress(*SSH_ERRORS):
        far.shutdown(socket.SHUT_RD)
    with suppress(*SSH_ERRORS):
        channel.shutdown_write()


def _receive(far: socket.socket, channel: paramiko.Channel) -> None:
    with suppress(*SSH_ERRORS):
        while data := channel.recv(65536):
            with suppress(OSError):
                far.sendall(data)
    with suppress(OSError):
        far.shutdown(socket.SHUT_WR)
