"""The socket that `dial` gives while it is recorded or replayed."""

import os
import socket
from typing import Any

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import ConnectionLost
from bootstrapper._worker.transports.base import Transport

_FOR_EVER = 7 * 86400


class Relay(socket.socket):
    """All that it sends and receives goes through `transport`. `real` is the recorded connection."""

    def __init__(self, transport: Transport, real: socket.socket | None = None) -> None:
        super().__init__(fileno=os.dup(real.fileno()) if real else None)
        self._transport = transport
        self._is_real = real is not None
        self._unread = b""

    def send(self, data: Any, flags: int = 0, /) -> int:
        sent = bytes(data)
        try:
            self._transport.write(sent, Deadline.after(self._timeout()))
        except ConnectionLost:
            raise BrokenPipeError("it hung up") from None
        return len(sent)

    def sendall(self, data: Any, flags: int = 0, /) -> None:
        self.send(data)

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        try:
            self._unread = self._unread or self._transport.read(self._timeout())
        except ConnectionLost:
            return b""
        if not self._unread:
            raise TimeoutError("timed out")
        data = self._unread[:size]
        if not flags & socket.MSG_PEEK:
            self._unread = self._unread[size:]
        return data

    def recv_into(self, buffer: Any, nbytes: int = 0, flags: int = 0) -> int:
        data = self.recv(nbytes or len(buffer), flags)
        buffer[: len(data)] = data
        return len(data)

    def shutdown(self, how: int, /) -> None:
        if self._is_real:
            super().shutdown(how)

    def _real_close(self) -> None:
        """What `close` comes to, once no `makefile` needs the socket."""
        self._transport.close()
        super()._real_close()  # type: ignore[misc]

    def _timeout(self) -> float:
        seconds = self.gettimeout()
        return _FOR_EVER if seconds is None else seconds


class SocketTransport:
    authenticated = False

    def __init__(self, real: socket.socket) -> None:
        self.close = real.close
        self._real = real

    def read(self, timeout: float) -> bytes:
        try:
            self._real.settimeout(timeout)
            if data := self._real.recv(2**16):
                return data
        except (TimeoutError, BlockingIOError):
            return b""
        except OSError:
            pass
        raise ConnectionLost

    def write(self, data: bytes, deadline: Deadline) -> None:
        try:
            self._real.settimeout(max(deadline.remaining, 0.05))
            self._real.sendall(data)
        except ConnectionError:
            raise ConnectionLost from None
