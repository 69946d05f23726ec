"""Builds the Salt image for a test inside a lab, from where no mirror can be reached."""

import select
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.lab.openstack.layout import CHECKOUT, HOME

SOCKET = "builder.sock"
BUILD = "from tests.lab.images import salt_image; print(salt_image())"


@contextmanager
def serving(folder):
    """Start it before the lab's namespaces are made. It ends when its standard input closes."""
    command = [sys.executable, "-m", __name__, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, cwd=CHECKOUT, start_new_session=True) as builder:
        try:
            yield
        finally:
            builder.terminate()


def salt_image():
    """Inside the lab: the image's path, once it is up to date."""
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(HOME / SOCKET))
        with connection.makefile() as answer:
            output = answer.read()
    path = output.rstrip().rpartition("\n")[2]
    assert path.startswith("/"), f"the Salt image was not built:\n{output}"
    return Path(path)


def _serve(folder):
    with socket.create_server(f"{folder}/{SOCKET}", family=socket.AF_UNIX) as server:
        while sys.stdin not in select.select([sys.stdin, server], [], [])[0]:
            connection, _ = server.accept()
            with connection:
                subprocess.run([sys.executable, "-u", "-c", BUILD], stdout=connection, stderr=connection)


if __name__ == "__main__":
    _serve(sys.argv[1])
