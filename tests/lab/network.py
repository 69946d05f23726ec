"""A network namespace with nothing but loopback, so that no test or guest has a route out."""

import ctypes
import os
import subprocess
from contextlib import contextmanager

from tests.lab import parts

CLONE_NEWNET = 0x40000000
libc = ctypes.CDLL(None, use_errno=True)


@contextmanager
def isolated_network():
    """Move this thread, and all that it starts, into a new namespace until the block ends."""
    parts.root("for a network namespace")
    ip = parts.program("ip", "apt-get install iproute2")
    outside = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    try:
        if libc.unshare(CLONE_NEWNET):
            parts.missing(f"needs a network namespace: {os.strerror(ctypes.get_errno())}")
        subprocess.run([ip, "link", "set", "lo", "up"], check=True)
        yield
    finally:
        libc.setns(outside, CLONE_NEWNET)
        os.close(outside)
