"""A fake: a telnet or HTTP server at every loopback address, whose replies may be large or endless."""

import re
import resource
import socketserver
import subprocess
import threading
from contextlib import suppress

import psutil

from tests.lab.command import PROGRAM
from tests.lab.serving import Serving

ENDLESS = {
    "lines": b"an entry in a log that never ends".ljust(78, b".") + b"\r\n",
    "short": b"ab\r\n",
    "unbroken": b"x",
    "wide": "\N{GRINNING FACE}".encode() + b"." * 200 + b"\r\n",
}
LARGE_LINES = 100_000
NEGOTIATION = re.compile(rb"\xff[\xfb-\xfe].|\xff\xfa.*?\xff\xf0|\xff\xf1", re.DOTALL)


def address(number):
    return f"127.1.{number // 250}.{number % 250 + 1}"


class Flood(Serving, socketserver.ThreadingTCPServer):
    """Start it inside `isolated_network()`. `kinds` says, by address, what `show log` or a GET brings."""

    daemon_threads = True
    request_queue_size = 1000

    def __init__(self, kinds, protocol="telnet"):
        super().__init__(("0.0.0.0", 0), None)
        self.port = self.server_address[1]
        self.kinds, self.protocol = kinds, protocol

    def finish_request(self, connection, _):
        kind = self.kinds[connection.getsockname()[0]]
        with suppress(OSError), connection.makefile("rb") as typed:
            getattr(self, f"_{self.protocol}")(connection, typed, kind)

    def _telnet(self, connection, typed, kind):
        if kind == "banner":
            self._reply(connection, "lines")
        connection.sendall(b"fake# ")
        for line in typed:
            command = NEGOTIATION.sub(b"", line).strip()
            connection.sendall(command + b"\r\n")
            if command == b"show version":
                connection.sendall(b"FRRouting 8.4.4 (fake)\r\n")
            elif command == b"show log":
                self._reply(connection, kind)
            connection.sendall(b"fake# ")

    def _http(self, connection, typed, kind):
        while typed.readline().strip():
            pass
        connection.sendall(b"HTTP/1.0 200 OK\r\n\r\n")
        self._reply(connection, kind)

    def _reply(self, connection, kind):
        if kind in ENDLESS:
            block = ENDLESS[kind] * (2**16 // len(ENDLESS[kind]))
            while True:
                connection.sendall(block)
        if kind == "large":
            connection.sendall(ENDLESS["lines"] * LARGE_LINES)
        connection.sendall(b"the end\r\n")


def run_watched(cli, *arguments, limits=(), program=(PROGRAM,)):
    """The outcome, and the most megabytes that the command and its worker held together."""

    def restrict():
        for which, value in dict(limits).items():
            resource.setrlimit(which, (value, value))

    process = subprocess.Popen(
        [*program, *map(str, arguments)],
        cwd=cli.folder,
        env=cli.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=restrict,
    )
    cli._started.append(process)
    sizes, ended = [0], threading.Event()

    def watch():
        while not ended.wait(0.05):
            with suppress(psutil.Error):
                command = psutil.Process(process.pid)
                sizes.append(sum(each.memory_info().rss for each in (command, *command.children())))

    threading.Thread(target=watch, daemon=True).start()
    try:
        return cli.finish(process), max(sizes) / 1e6
    finally:
        ended.set()
