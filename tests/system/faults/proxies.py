"""Proxies that carry all of a run's traffic, and let a meddler see and spoil each exchange."""

import re
import select
import socket
import struct
import subprocess
import threading
from contextlib import suppress

from tests.lab import parts

ADDRESS = "127.0.0.2"
_OURS = 1
_SO_ORIGINAL_DST = 80


class Drop(Exception):
    """Hang up on both sides."""


def dial(port):
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_MARK, _OURS)
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        connection.connect(("127.0.0.1", port))
    except OSError:
        connection.close()
        raise
    return connection


class _Proxy:
    def __init__(self, target, address=ADDRESS):
        self.target = target
        self.meddle = None
        self._listener = socket.create_server((address, 0))
        self.port = self._listener.getsockname()[1]
        self._clients = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._clients.add(client)
            threading.Thread(target=self._serve, args=[client, self.meddle], daemon=True).start()

    def _serve(self, client, meddle):
        with client, suppress(OSError, Drop):
            self._carry(client, meddle)
        self._clients.discard(client)


class Link(_Proxy):
    """For SSH. An exchange starts when the worker speaks after the appliance has."""

    def _carry(self, client, meddle):
        with dial(self.target) as server:
            answered = True
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(65536)):
                    return
                if source is server:
                    client.sendall(data)
                elif answered:
                    meddle(lambda data=data: server.sendall(data))
                else:
                    server.sendall(data)
                answered = source is server


class Web(_Proxy):
    """For HTTP. The meddler gets each request and a way to deliver one, and returns the answer."""

    def _carry(self, client, meddle):
        port = self._port_for(client)

        def deliver(request):
            with dial(port) as server, server.makefile("rb") as answers:
                server.sendall(request)
                return _message(answers)

        with client.makefile("rb") as requests:
            while True:
                client.sendall(meddle(_message(requests), deliver))

    def _port_for(self, client):
        return self.target


class Signals(Web):
    """The launcher chooses its own port, so the namespace's firewall brings the worker here."""

    def __init__(self, spared_port):
        super().__init__(None, "127.0.0.1")
        rules = f"""
            add table ip faults
            add chain ip faults output {{ type nat hook output priority -100; }}
            add rule ip faults output tcp dport {spared_port} accept
            add rule ip faults output meta mark {_OURS} accept
            add rule ip faults output ip daddr 127.0.0.1 tcp dport 32768-60999 redirect to :{self.port}
        """
        nft = parts.program("nft", "apt-get install nftables")
        subprocess.run([nft, "--file", "-"], input=rules, text=True, check=True)

    def _port_for(self, client):
        return struct.unpack_from("!2xH", client.getsockopt(socket.SOL_IP, _SO_ORIGINAL_DST, 16))[0]


def _message(stream):
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        head += _more(stream.readline())
    if re.search(rb"(?i)transfer-encoding: chunked", head):
        while not head.endswith(b"\r\n0\r\n\r\n"):
            head += _more(stream.readline())
    length = re.search(rb"(?i)content-length: (\d+)", head)
    return head + stream.read(int(length[1]) if length else 0)


def _more(line):
    if not line:
        raise Drop
    return line
