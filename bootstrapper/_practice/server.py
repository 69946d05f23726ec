"""Puts the simulation behind SSH."""

import hmac
import logging
import socket
import socketserver
from contextlib import suppress
from typing import Any

import paramiko
from paramiko.common import AUTH_FAILED, AUTH_SUCCESSFUL, OPEN_SUCCEEDED

from bootstrapper._practice.appliance import Simulator, SimulatorShell

logging.getLogger("paramiko").addHandler(logging.NullHandler())


class PracticeServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True

    def __init__(self, address: str, port: int) -> None:
        super().__init__((address, port), _ClientSession)
        self.appliance = Simulator()
        self.host_key = paramiko.ECDSAKey.generate()


class _ClientSession(socketserver.BaseRequestHandler, paramiko.ServerInterface):
    server: PracticeServer

    def check_auth_password(self, username: str, password: str) -> int:
        right = hmac.compare_digest(password.encode(), self.server.appliance.password.encode())
        return AUTH_SUCCESSFUL if right and username == self.server.appliance.username else AUTH_FAILED

    def check_channel_request(self, kind: str, chanid: int) -> int:
        return OPEN_SUCCEEDED

    def check_channel_pty_request(self, *_: Any, **__: Any) -> bool:
        return True

    def check_channel_shell_request(self, channel: paramiko.Channel) -> bool:
        return True

    def handle(self) -> None:
        self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with suppress(paramiko.SSHException, OSError, EOFError), paramiko.Transport(self.request) as ssh:
            ssh.add_server_key(self.server.host_key)
            ssh.start_server(server=self)
            if channel := ssh.accept(60):
                self._channel = channel
                SimulatorShell(self.server.appliance, self._say, self._ask).serve()

    def _say(self, text: str) -> None:
        self._channel.sendall(f"{text}\n".replace("\n", "\r\n").encode())

    def _ask(self, prompt: str, echo: bool) -> str:
        self._channel.sendall(prompt.encode())
        typed = b""
        while (key := self._channel.recv(1)) not in (b"\r", b"\n"):
            if not key:
                raise EOFError
            typed += key
            if echo:
                self._channel.sendall(key)
        self._say("")
        return typed.decode(errors="replace")
