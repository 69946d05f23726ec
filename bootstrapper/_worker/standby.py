"""The wait of a local worker that `_control/launchers/host/standby.py` has started ahead of its launch."""

import os
import socket
import sys

_LONGEST_PATH = 4096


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
