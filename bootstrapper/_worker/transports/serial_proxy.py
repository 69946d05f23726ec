"""One WebSocket to nova-serialproxy. A failure names the proxy's host alone, since the URL is a secret."""

import socket
import ssl
import threading
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import urlsplit

from websocket import (
    ABNF,
    WebSocket,
    WebSocketBadStatusException,
    WebSocketException,
    WebSocketTimeoutException,
)

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind, Passing
from bootstrapper._worker.transports import tcp
from bootstrapper._worker.transports.base import KEEPALIVE_SECONDS, on_failure, ready
from bootstrapper._worker.transports.cloud_tls import cloud_context

_PORTS = {"ws": 80, "wss": 443}
_CONNECT_SECONDS = 10
# For the rest of a frame that has begun. The library goes on with it at the next read.
_FRAME_SECONDS = 0.1
_CLOSED = (
    "Nova's console proxy closed the line: Nova has stopped, rebooted or moved the server, "
    "or the cloud ends a session when its URL expires"
)


class Refused(ConnectionLost):
    """The proxy accepts any WebSocket, and only then checks the token and connects. It gives no reason."""

    def __init__(self) -> None:
        super().__init__(
            "Nova's console proxy refuses the line: its URL has expired, "
            "or Nova has stopped, rebooted or moved the server; a rerun gets a new URL"
        )


class ProxyConnection:
    """One thread may receive while another sends."""

    def __init__(self, connection: socket.socket, websocket: WebSocket) -> None:
        self._connection = connection
        self._websocket = websocket
        # A TLS connection cannot be used by two threads at once.
        self._lock = threading.Lock()
        # The proxy answers a ping only once it has accepted the token and reached the server.
        self.is_accepted = False
        self._next_ping = Deadline.after(0)

    def receive(self) -> bytes:
        """What the server has printed, which may be nothing. Raises ConnectionLost."""
        try:
            if not self._next_ping.remaining:  # A load balancer would close a silent connection.
                self._send(ABNF.OPCODE_PING, b"", _CONNECT_SECONDS)
                self._next_ping = Deadline.after(KEEPALIVE_SECONDS)
            if not (self._has_decrypted() or ready(self._connection, self._next_ping.remaining)):
                return b""
            with self._lock:
                self._connection.settimeout(_FRAME_SECONDS)
                opcode, data = self._websocket.recv_data(control_frame=True)
        except WebSocketTimeoutException:
            return b""
        except (OSError, ValueError, WebSocketException):
            raise self._lost() from None
        if opcode == ABNF.OPCODE_CLOSE:
            raise self._lost()
        self.is_accepted = True
        return bytes(data) if opcode in (ABNF.OPCODE_BINARY, ABNF.OPCODE_TEXT) else b""

    def send(self, data: bytes, deadline: Deadline) -> None:
        self._send(ABNF.OPCODE_BINARY, data, max(deadline.remaining, 1))

    def hang_up(self) -> None:
        """From any thread. It ends a `receive`, whose thread then calls `close`."""
        with suppress(OSError):
            socket.socket.shutdown(self._connection, socket.SHUT_RDWR)

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def _has_decrypted(self) -> bool:
        with self._lock:
            return isinstance(self._connection, ssl.SSLSocket) and self._connection.pending() > 0

    def _send(self, opcode: int, data: bytes, seconds: float) -> None:
        try:
            with self._lock:
                self._connection.settimeout(seconds)
                self._websocket.send(data, opcode)
        except (OSError, WebSocketException):
            self.hang_up()  # Nothing can follow half a frame.
            raise self._lost() from None

    def _lost(self) -> ConnectionLost:
        return ConnectionLost(_CLOSED) if self.is_accepted else Refused()


def connect(url: str, trust: Mapping[str, str]) -> ProxyConnection:
    scheme, host, port = _origin_of(url)
    proxy = f"Nova's console proxy at {urlsplit(url).netloc.rpartition('@')[2]}"
    websocket = WebSocket()
    try:
        connection = socket.create_connection((host, port), _CONNECT_SECONDS)
        with on_failure(lambda: connection.close()):
            tcp.tune(connection)
            if scheme == "wss":
                context = cloud_context(trust.get("ca"), "insecure" in trust)
                connection = context.wrap_socket(connection, server_hostname=host)
            # The proxy checks an Origin only if there is one, and behind a load balancer ours may not fit.
            options = {"subprotocols": ["binary"], "suppress_origin": True, "redirect_limit": 0}
            websocket.connect(url, socket=connection, **options)  # type: ignore[no-untyped-call]
    except ssl.SSLCertVerificationError as error:
        reason = f"the certificate of {proxy} is not trusted: {error.verify_message}"
        raise Failure(Kind.UNREACHABLE, reason) from None
    except WebSocketBadStatusException as error:
        kind = Passing if error.status_code >= 500 or error.status_code in (408, 429) else Failure
        raise kind(Kind.UNREACHABLE, f"{proxy} answered {error.status_code}") from None
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise Passing(Kind.UNREACHABLE, f"the worker cannot reach {proxy}: {cause}") from None
    except (WebSocketException, ValueError, IndexError):
        raise Passing(Kind.UNREACHABLE, f"{proxy} does not open a WebSocket") from None
    return ProxyConnection(connection, websocket)


def _origin_of(url: str) -> tuple[str, str, int]:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in _PORTS and parts.hostname:
            return parts.scheme, parts.hostname, parts.port or _PORTS[parts.scheme]
    reason = "the console's URL is not ws:// or wss://; see base_url under [serial_console] in nova.conf"
    raise Failure(Kind.INCOMPATIBLE, reason)
