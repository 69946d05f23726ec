"""A long link: a proxy that holds every piece back for a fixed time, with any number of pieces on their way.

netem is not in every kernel. Unlike it, a proxy does not delay TCP's own acknowledgements.
"""

import socket
import socketserver
import time
from contextlib import suppress
from queue import SimpleQueue
from threading import Thread

from tests.lab.serving import Serving


class DelayingProxy(Serving, socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, target_port, round_trip):
        super().__init__(("127.0.0.1", 0), None)
        self.port = self.server_address[1]
        self._target_port, self._round_trip = target_port, round_trip

    def finish_request(self, near, _):
        time.sleep(self._round_trip)  # TCP's handshake
        with socket.create_connection(("127.0.0.1", self._target_port)) as far:
            for thread in [*self._carry(near, far), *self._carry(far, near)]:
                thread.join()

    def _carry(self, source, sink):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        pieces = SimpleQueue()

        def take():
            with suppress(OSError):
                while piece := source.recv(65536):
                    pieces.put((time.monotonic() + self._round_trip / 2, piece))
            pieces.put(None)

        def give():
            with suppress(OSError):
                for due, piece in iter(pieces.get, None):
                    time.sleep(max(0, due - time.monotonic()))
                    sink.sendall(piece)
                sink.shutdown(socket.SHUT_WR)

        threads = [Thread(target=half, daemon=True) for half in (take, give)]
        for thread in threads:
            thread.start()
        return threads
