"""A connection that an SSH server makes for us, behind a socket that any library can use."""

import select
import socket
from collections.abc import Callable
from contextlib import suppress
from threading import Thread

import paramiko
from paramiko.common import OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, LoginRefused, Passing
from bootstrapper._worker.transports.base import Dial, Endpoint
from bootstrapper._worker.transports.ssh_handshake import log_in
from bootstrapper._worker.transports.ssh_session import SSH_ERRORS, watchdog

_CONNECT_SECONDS = 10
# For what was written just before the socket closed, such as a logout.
_LINGER_SECONDS = 1


def tunnel(jump: Endpoint, to: Endpoint, deadline: Deadline, dial: Dial) -> socket.socket:
    name = f"jump host {jump.address}"
    try:
        session = log_in(jump, deadline, dial)
    except LoginRefused as refusal:
        # The appliance's other passwords would not help.
        raise Failure(Kind.LOGIN_REFUSED, f"{name}: {refusal.reason}") from None
    except Failure as failure:
        raise failure.within(name) from None
    limit = deadline.within(_CONNECT_SECONDS)
    try:
        with watchdog(session, limit):
            channel = session.open_channel("direct-tcpip", (to.host, to.port), ("127.0.0.1", 0))
    except SSH_ERRORS as error:
        session.close()
        if getattr(error, "code", None) == OPEN_FAILED_ADMINISTRATIVELY_PROHIBITED:
            raise Failure(Kind.UNREACHABLE, f"{name} forbids forwarding to {to.address}") from None
        late = "" if limit.remaining else ": timed out"
        raise Passing(Kind.UNREACHABLE, f"{name} cannot connect to {to.address}{late}") from None
    near, far = socket.socketpair()
    near.settimeout(max(limit.remaining, 0.05))
    _start(lambda: _relay(far, channel, session))
    return near


def _start(work: Callable[[], None]) -> Thread:
    thread = Thread(target=work, name="jump", daemon=True)
    thread.start()
    return thread


def _relay(far: socket.socket, channel: paramiko.Channel, session: paramiko.Transport) -> None:
    pumps = [_start(lambda: _send(far, channel)), _start(lambda: _receive(far, channel))]
    # Only a socket that is shut in both directions hangs up: one that is half closed still gets its reply.
    hang_up = select.poll()
    hang_up.register(far, select.POLLHUP)
    hang_up.poll()
    linger = Deadline.after(_LINGER_SECONDS)
    for pump in pumps:
        pump.join(linger.remaining)
    session.close()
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
