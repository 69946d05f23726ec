"""A fake: a telnet server that talks like FRR, and misbehaves as a test tells it to.

It stands in for faults of real devices that real FRR does not have.
"""

import re
import socket
import socketserver
import time
from contextlib import suppress

from tests.lab.serving import Serving

VERSION = "FRRouting 8.4.4 (fake)"


class Line:
    """One connection, as a test's handlers see it."""

    def __init__(self, connection, fake):
        self.connection = connection
        self.fake = fake
        self.mode = ""
        self.received = b""

    def send(self, *pieces, pause=0.0):
        for piece in pieces:
            data = piece if isinstance(piece, bytes) else piece.replace("\n", "\r\n").encode()
            for chunk in [data[i : i + 1] for i in range(len(data))] if self.fake.bytewise else [data]:
                self.connection.sendall(chunk)
                time.sleep(0.0005 if self.fake.bytewise else 0)
            time.sleep(pause)

    def key(self):
        byte = self._byte()
        while byte == b"\xff" or self.received[-2:] in (b"\r\n", b"\r\0"):
            verb = self._byte() if byte == b"\xff" else b""
            if verb == b"\xfa":
                while self._byte() != b"\xf0":
                    pass
            elif verb >= b"\xfb":
                self._byte()
            byte = self._byte()
        return byte

    def _byte(self):
        if not (byte := self.connection.recv(1)):
            raise EOFError
        self.received += byte
        return byte

    def read(self):
        typed = b""
        while not typed.endswith(b"\r"):
            typed += self.key()
        return typed[:-1].decode()

    def ask(self, question):
        self.send(question)
        answer = self.read()
        self.send("\n")
        return answer

    def hang(self):
        while True:
            self.read()

    @property
    def prompt(self):
        return f"{self.fake.hostname}{self.mode}# "


class FakeAppliance(Serving, socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, address="127.0.0.1"):
        super().__init__((address, 0), None)
        self.address, self.port = self.server_address
        self.hostname = "fake"
        self.bytewise = False
        self.commands = []  # all but those of logging in and changing mode
        self.lines = []
        self.configuration = []
        self.handlers = {}
        self.greet = lambda line: None
        self.echo = lambda line, command: line.send(command + "\n")
        self.show_prompt = lambda line: line.send(line.prompt)

    def on(self, pattern, handler):
        """`handler` is the reply's text, or a function of the line."""
        self.handlers[pattern] = handler

    def job(self, *appliance_lines, head=""):
        """The start of a job for this appliance, up to its steps."""
        lines = [
            "driver: frr",
            "transport: telnet",
            f"host: {self.address}",
            f"port: {self.port}",
            *appliance_lines,
        ]
        return (
            f"version: 1\n{head}\nappliances:\n  box:\n" + "".join(f"    {x}\n" for x in lines) + "steps:\n"
        )

    def finish_request(self, connection, _):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        line = Line(connection, self)
        self.lines.append(line)
        with suppress(EOFError, OSError):
            self.greet(line)
            while True:
                self.show_prompt(line)
                command = line.read()
                self.echo(line, command)
                self._answer(line, command)

    def _answer(self, line, command):
        handler = next((h for pattern, h in self.handlers.items() if re.match(pattern, command)), None)
        if command not in (
            "",
            "configure terminal",
            "end",
            "terminal length 0",
            "show version",
            "show running-config",
            "do show running-config",
            "show commandtree | include exclusive",
        ):
            self.commands.append(command)
        if handler is not None:
            line.send(handler + "\n") if isinstance(handler, str) else handler(line)
        elif command in ("configure terminal", "end"):
            line.mode = "" if command == "end" else "(config)"
        elif command == "show version":
            line.send(VERSION + "\n")
        elif command == "write memory":
            line.send("Configuration saved to memory\n")
        elif command in ("show running-config", "do show running-config"):
            line.send(*(f"{each}\n" for each in self.configuration))
        elif command.startswith("hostname "):
            self.hostname = command.split()[1]
        elif line.mode and command:
            self.configuration.append(command)
