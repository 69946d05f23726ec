"""Booting a guest, and asking it questions through its user-data."""

import re
import socket
import subprocess
from contextlib import contextmanager


def machine(image, folder, kind):
    """A QEMU with the image as the drive `root`, on no bus yet. Unlike a worker's, it survives a restart."""
    overlay = folder / "disk.qcow2"
    subprocess.run(
        ["qemu-img", "create", "-q", "-f", "qcow2", "-F", "qcow2", "-b", image, overlay], check=True
    )
    return [
        *("qemu-system-x86_64", "-nodefaults", "-machine", kind, "-accel", "tcg", "-cpu", "Nehalem,+rdrand"),
        *("-m", "256", "-display", "none", "-serial", "stdio", "-drive", f"if=none,id=root,file={overlay}"),
    ]


def _require_isolation():
    assert {name for _, name in socket.if_nameindex()} <= {"lo", "tap0"}, "boot inside isolated_network()"


@contextmanager
def running(command):
    """A guest whose console is read while it runs."""
    _require_isolation()
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **streams, text=True, errors="replace") as guest:
        try:
            yield guest
        finally:
            guest.kill()


def boot(command):
    """Return the console of a guest that ended by itself."""
    _require_isolation()
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=240)
    except subprocess.TimeoutExpired as late:
        raise AssertionError(f"the guest did not power off: {late.stdout}") from None
    console = done.stdout.decode(errors="replace").replace("\r", "")
    print(console)
    assert done.returncode == 0, done.stderr
    return console


def report(**commands):
    """User-data that prints the output of each command under its name."""
    lines = [f"echo '<{name}>'; {{ {line}; }} 2>&1; echo '</{name}>'\n" for name, line in commands.items()]
    return "".join(["#!/bin/sh\n", *lines]).encode()


def reports(console):
    return {name: text.strip() for name, text in re.findall(r"<(\w+)>\n(.*?)</\1>", console, re.DOTALL)}
