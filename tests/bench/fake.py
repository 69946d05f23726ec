"""A fake: a telnet server with FRR's prompts, that answers at once and keeps what each address was sent.

FRR slows down as its configuration grows, and the lab's fake reads a byte at a time.
"""

import re
import socket
import socketserver
from contextlib import suppress

from tests.lab.serving import Serving

NEGOTIATION = re.compile(rb"\xff[\xfb-\xfe].|\xff\xfa.*?\xff\xf0", re.DOTALL)
LINE_BYTES = 80


class QuickFake(Serving, socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 1000

    def __init__(self):
        super().__init__(("0.0.0.0", 0), None)
        self.port = self.server_address[1]
        self.configured = {}
        self.replies = {b"show version": b"FRRouting 8.4.4 (fake)\r\n"}

    def offer_log(self, size):
        """The command that prints so many bytes, and the number on their last line."""
        count, command = size // LINE_BYTES, f"show log {size}"
        lines = (b"entry %d " % n for n in range(1, count + 1))
        self.replies[command.encode()] = b"".join(
            line.ljust(LINE_BYTES - 2, b".") + b"\r\n" for line in lines
        )
        return command, count

    def finish_request(self, connection, _):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        configured, mode = self.configured.setdefault(connection.getsockname()[0], []), b""
        with suppress(OSError), connection.makefile("rb") as typed:
            connection.sendall(b"fake# ")
            for line in typed:
                command = NEGOTIATION.sub(b"", line).strip()
                if command in (b"configure terminal", b"end"):
                    mode = b"" if command == b"end" else b"(config)"
                elif mode and command:
                    configured.append(command.decode())
                connection.sendall(b"%s\r\n%sfake%s# " % (command, self.reply(command, configured), mode))

    def reply(self, command, configured):
        return self.replies.get(command, b"")
