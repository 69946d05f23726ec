"""Runs a program over an SSH session that is logged in, with its two streams kept apart."""

import select
import shlex
from collections.abc import Sequence
from contextlib import suppress
from threading import Thread

import paramiko

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.output import Output
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind
from bootstrapper._worker.transports.ssh_session import SSH_ERRORS, SshTransport, watchdog

# A daemon that the program has started may hold its streams open. So after the exit code they are read
# only until they fall silent, and for a limited time.
_SILENCE_SECONDS = 1
_LINGERING_SECONDS = 10
_CHUNK = 2**16


def run(
    session: SshTransport,
    machine: str,
    command: Sequence[str],
    stdin: bytes,
    streams: tuple[Output, Output],
    deadline: Deadline,
) -> int:
    """The exit code. `machine` is how a message names the server."""
    try:
        with watchdog(session, deadline), session.open_session() as channel:
            channel.exec_command(shlex.join(command))
            # It may print before it has read everything.
            Thread(target=_send, args=(channel, stdin), name="stdin", daemon=True).start()
            _receive(channel, *streams)
            # paramiko has -1 for a channel that was closed with no exit code.
            if (status := channel.recv_exit_status()) >= 0:
                return status
    except SSH_ERRORS:
        if session.is_active():
            raise Failure(Kind.REJECTED, f"{machine} refuses to run a program") from None
    if not deadline.remaining:
        raise Failure(Kind.TIMEOUT, f"the time ran out while a program ran on {machine}")
    raise ConnectionLost(f"the connection to {machine} was lost, or the program there was killed")


def _send(channel: paramiko.Channel, data: bytes) -> None:
    with suppress(*SSH_ERRORS):  # It may end without reading, and its status then says why.
        channel.sendall(data)
        channel.shutdown_write()


def _receive(channel: paramiko.Channel, stdout: Output, stderr: Output) -> None:
    readable = select.poll()
    readable.register(channel, select.POLLIN)
    lingering = None
    while not lingering or lingering.remaining:
        if not lingering and channel.exit_status_ready():
            lingering = Deadline.after(_LINGERING_SECONDS)
        has_news = readable.poll(_SILENCE_SECONDS * 1000)
        has_ended = channel.eof_received or channel.closed
        if channel.recv_ready() or channel.recv_stderr_ready():
            stdout.add(channel.recv(_CHUNK) if channel.recv_ready() else b"")
            stderr.add(channel.recv_stderr(_CHUNK) if channel.recv_stderr_ready() else b"")
        elif has_ended or (lingering and not has_news):
            return
