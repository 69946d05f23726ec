"""The floor: a loop that counts prompts and checks nothing. Arguments: PORT FILE THREADS IN_FLIGHT."""

import json
import os
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import paramiko

port, file, threads, in_flight = sys.argv[1:]
lines = json.loads(Path(file).read_text())


def read(channel):
    return channel.recv(65536) or sys.exit("the router hung up")


def configure(address):
    connection = socket.create_connection((address, int(port)))
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    with paramiko.Transport(connection) as transport:
        transport.connect(username="netops", password=os.environ["ROUTER_PASSWORD"])
        channel = transport.open_session()
        channel.get_pty(width=511)
        channel.invoke_shell()
        greeting = b""  # It has a # of its own.
        while not greeting.endswith(b"# "):
            greeting += read(channel)
        awaited = 0
        for line in ["configure terminal", *lines[address], "end"]:
            channel.sendall(f"{line}\n".encode())
            awaited += 1
            while awaited >= int(in_flight):
                awaited -= read(channel).count(b"#")
        while awaited > 0:
            awaited -= read(channel).count(b"#")


with ThreadPoolExecutor(int(threads)) as pool:
    list(pool.map(configure, lines))
