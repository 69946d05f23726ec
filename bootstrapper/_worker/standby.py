"""The wait of a local worker that `_control/launchers/host/standby.py` has started ahead of its launch."""

import os
import select
import socket
import sys
from collections.abc import Iterator
from importlib import import_module

_LONGEST_PATH = 4096


def warm_up() -> None:
    """Loads what most jobs need, for as long as the launch has not come."""
    for _ in _preparations():
        if select.select([sys.stdout], [], [], 0)[0]:
            return


def _preparations() -> Iterator[object]:
    from bootstrapper._worker.transports.base import import_transport

    yield import_module("bootstrapper._worker.exchanges.http")
    yield import_module("bootstrapper._worker.sessions.command_line.session")
    yield import_transport("ssh")


def await_launch() -> None:
    """Takes the console, the job's folder, and the lock that shows this process to be alive."""
    with socket.socket(fileno=os.dup(sys.stdout.fileno())) as line:
        directory, files, _, _ = socket.recv_fds(line, _LONGEST_PATH, maxfds=2)
    if not files:
        sys.exit(0)
    console = files[0]
    os.dup2(console, sys.stdout.fileno())
    os.dup2(console, sys.stderr.fileno())
    os.close(console)
    os.chdir(directory)
