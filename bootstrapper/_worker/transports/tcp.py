"""Opens the connection under a transport: TCP, or a unix socket."""

import logging
import socket
from functools import partial

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.rendering.target import is_socket_path
from bootstrapper._worker.transports.base import KEEPALIVE_SECONDS, Endpoint, on_failure

log = logging.getLogger(__name__)

_CONNECT_SECONDS = 10
_SHORTEST_SECONDS = 0.05
_UNACKNOWLEDGED_MILLISECONDS = 60_000


class _QuickAckSocket(socket.socket):
    """Acknowledges what has come before it waits for more.

    A server may hold a small packet back until its last is acknowledged, which Linux would delay by 40 ms.
    """

    def recv(self, size: int, flags: int = 0) -> bytes:
        if hasattr(socket, "TCP_QUICKACK"):
            self.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
        return super().recv(size, flags)


def dial(endpoint: Endpoint, deadline: Deadline) -> socket.socket:
    """Through a jump host this is a local socket, which has no TCP options and no peer's address."""
    if endpoint.jump:  # Imported only then, since it needs paramiko.
        from bootstrapper._worker.transports.jump import tunnel

        return tunnel(endpoint.jump, endpoint, deadline, dial)
    log.debug("connecting to %s", endpoint.address)
    try:
        if is_socket_path(endpoint.host):
            return _dial_path(endpoint.host, _timeout(deadline))
        connection = _dial_host(endpoint, deadline)
    except OSError as error:
        # An unknown name passes too: a new appliance may not be in the DNS yet.
        cause = (error.strerror or str(error)).lower()
        raise Passing(Kind.UNREACHABLE, f"cannot connect to {endpoint.address}: {cause}") from None
    tune(connection)
    return connection


def tune(connection: socket.socket) -> None:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, _UNACKNOWLEDGED_MILLISECONDS)


def _timeout(deadline: Deadline, shares: int = 1) -> float:
    return max(min(deadline.remaining / shares, _CONNECT_SECONDS), _SHORTEST_SECONDS)


def _dial_host(endpoint: Endpoint, deadline: Deadline) -> socket.socket:
    """socket.create_connection has no limit on the lookup, and gives each address the whole timeout."""
    look_up = partial(socket.getaddrinfo, endpoint.host, endpoint.port, type=socket.SOCK_STREAM)
    try:
        found = Deadline.after(max(deadline.remaining, _SHORTEST_SECONDS)).call(look_up)
    except TimeoutError:
        raise TimeoutError("its name was not resolved in time") from None
    while True:
        family, kind, protocol, _, address = found.pop(0)
        try:
            connection = _QuickAckSocket(family, kind, protocol)
            with on_failure(connection.close):
                connection.settimeout(_timeout(deadline, shares=len(found) + 1))
                connection.connect(address)
        except OSError:
            if not found:
                raise
        else:
            connection.settimeout(_timeout(deadline))
            return connection


def _dial_path(path: str, timeout: float) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(timeout)
    with on_failure(connection.close):
        try:
            connection.connect(path)
        except PermissionError:
            raise Failure(Kind.UNREACHABLE, f"the worker's user may not connect to {path}") from None
    return connection


def keep_alive(connection: socket.socket) -> None:
    if connection.family != socket.AF_UNIX and hasattr(socket, "TCP_KEEPIDLE"):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
            connection.setsockopt(socket.IPPROTO_TCP, option, KEEPALIVE_SECONDS)
