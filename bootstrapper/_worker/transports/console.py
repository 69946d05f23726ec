"""A serial line behind a console server, whose port speaks telnet or raw TCP."""

import re
import socket
from contextlib import suppress

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind, Passing
from bootstrapper._worker.transports import tcp
from bootstrapper._worker.transports.base import Endpoint
from bootstrapper._worker.transports.output_tail import OutputTail
from bootstrapper._worker.transports.telnet import Telnet

# What comes within this many bytes may be the server's. All that follows is the appliance's.
_GREETING_BYTES = 512
_NEGOTIATION = re.compile(rb"\xff[\xfb-\xfe]")
_IN_USE = re.compile(r"(?i)\b(port|device|line|connection)\b.{0,40}\b(in use|busy|being used)")


class Console(Telnet):
    # Telnet's way to keep a link alive would put bytes on the line of a raw port.
    _sends_nops = False

    def __init__(self, connection: socket.socket) -> None:
        super().__init__(connection)
        # Not until the server does: on a raw port, 0xFF is line noise, and an answer would be typed.
        self._negotiates = False
        self._pending = b""
        self._greeting = b""
        self._has_replied = False
        self._output = OutputTail()

    def _receive(self, deadline: Deadline) -> bytes:
        received = b""
        with suppress(OSError):
            received = self._connection.recv(65536)
        if not received:
            raise self._hung_up()
        data = self._pending + received
        self._pending = b""
        if not (self._negotiates or self._has_replied) and len(self._greeting) < _GREETING_BYTES:
            self._greeting = (self._greeting + received)[:_GREETING_BYTES]
            if self._greeting.startswith((b"SSH-2.", b"SSH-1.")):
                raise Failure(Kind.INCOMPATIBLE, "this port speaks SSH; set 'transport: ssh'")
            if _NEGOTIATION.search(self._greeting):
                self._negotiates = True
            elif data.endswith(b"\xff"):
                data, self._pending = data[:-1], data[-1:]
        if self._negotiates:
            data, answers = self._negotiator.feed(data)
            with suppress(ConnectionLost):
                self._send(answers, deadline)
        self._output.add(data)
        return data

    def write(self, data: bytes, deadline: Deadline) -> None:
        self._has_replied = self._output.count > 0
        # A console server passes on the LF or NUL that telnet puts after CR, which would be a second key.
        data = data.replace(b"\n", b"\r")
        if self._negotiates:
            data = data.replace(b"\xff", b"\xff\xff")
        try:
            self._send(data, deadline)
        except ConnectionLost:
            # Reading finds the reason that the server gave before it hung up.
            limit = Deadline.after(1)
            while limit.remaining and self.read(0):
                pass
            raise self._hung_up() from None

    def _hung_up(self) -> Failure:
        reason = "the console server closed the connection"
        if self._output.count > _GREETING_BYTES:
            return ConnectionLost(reason)
        if _IN_USE.search(str(self._output)):
            return Passing(Kind.BUSY, self._output.after("someone else has the console"))
        return ConnectionLost(self._output.after(reason))


def connect(endpoint: Endpoint, deadline: Deadline) -> Console:
    connection = tcp.dial(endpoint, deadline)
    tcp.keep_alive(connection)
    return Console(connection)
