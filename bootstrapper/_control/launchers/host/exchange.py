"""The exchange for workers on this machine: a small HTTP server on loopback, for one attempt."""

import hmac
import logging
import secrets
import socket
import socketserver
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any

import msgspec

from bootstrapper._control.launchers.base import Accept
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import Address, Handover, Work
from bootstrapper._shared.protocol.signals import MAX_SIGNAL, Receipt

log = logging.getLogger(__name__)


class Receiver:
    """It keeps the handover in memory alone, and gives it out only until the worker's first signal."""

    def __init__(self, accept: Accept) -> None:
        self._accept = accept
        self._accept_lock = threading.Lock()
        self._server: _ReceiverServer | None = None
        self._handover = Handover()
        self.token = secrets.token_urlsafe(32)
        self._collected = False

    def open(self, attempt: Attempt, handover: Handover, work: Work) -> tuple[Address, Address, Work]:
        self._handover = handover
        try:
            self._server = server = _ReceiverServer(self)
        except OSError as error:
            raise Failure(Kind.LAUNCH_FAILED, f"cannot listen on loopback: {error.strerror}") from None
        threading.Thread(target=server.serve, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_address[1]}"
        options = {"token": self.token}
        return Address("http", f"{url}/signal", options), Address("http", f"{url}/handover", options), work

    def seal(self, attempt: Attempt) -> bytes:
        return self._handover.seal

    def acknowledge(self, attempt: Attempt, count: int) -> None:
        """Each signal has had its answer."""

    def close(self, attempt: Attempt) -> None:
        self._handover, self._collected = Handover(), True
        if server := self._server:
            self._server = None
            with suppress(OSError):
                server.socket.shutdown(socket.SHUT_RDWR)
            server.server_close()

    def give_handover(self) -> tuple[int, bytes]:
        return (410, b"") if self._collected else (200, msgspec.json.encode(self._handover))

    def take_signal(self, body: bytes) -> tuple[int, bytes]:
        with self._accept_lock:
            try:
                receipt = self._accept(body.decode(errors="replace"))
            except Failure:  # The ledger cannot be written; the worker tries again.
                return 503, b""
        if receipt is Receipt.FORGED:
            return 403, receipt.value.encode()
        self._collected = True
        return 200, receipt.value.encode()


class _ReceiverServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    block_on_close = False

    def __init__(self, receiver: Receiver) -> None:
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.receiver = receiver

    def serve(self) -> None:
        """Until the socket is closed. `serve_forever` would poll, and keep the command from exiting."""
        with suppress(OSError):
            while True:
                connection, address = self.get_request()
                try:
                    self.process_request(connection, address)
                except RuntimeError:  # No thread is to be had just now; the worker tries again.
                    connection.close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A worker that is killed in mid-request is no error of ours."""
        log.debug("a request from the worker has failed: %r", sys.exception())


class _RequestHandler(BaseHTTPRequestHandler):
    server: _ReceiverServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 60

    def do_GET(self) -> None:
        if self._is_authorized("/handover"):
            self._reply(*self.server.receiver.give_handover())
        else:
            self._reply(403, b"")

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "")
        if self._is_authorized("/signal") and length.isdecimal() and int(length) <= MAX_SIGNAL:
            self._reply(*self.server.receiver.take_signal(self.rfile.read(int(length))))
        else:
            self.close_connection = True
            self._reply(403, b"")

    def _is_authorized(self, path: str) -> bool:
        given = self.headers.get("Authorization", "").encode()
        expected = f"Bearer {self.server.receiver.token}".encode()
        return self.path == path and hmac.compare_digest(given, expected)

    def _reply(self, status: int, body: bytes) -> None:
        self.send_response_only(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
