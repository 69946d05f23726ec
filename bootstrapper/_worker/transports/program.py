"""Runs a program on the machine that has an appliance's unix socket or loopback address."""

import subprocess
from collections.abc import Sequence
from ipaddress import ip_address

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Completed
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.rendering.target import is_socket_path
from bootstrapper._worker.transports import tcp
from bootstrapper._worker.transports.base import Endpoint

# The worker's own environment may hold secrets.
_ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}


def run_program(endpoint: Endpoint, command: Sequence[str], stdin: bytes, deadline: Deadline) -> Completed:
    if not _is_on_same_machine(endpoint):
        advice = "give that machine as the 'jump_host', and a socket's path or 127.0.0.1 as the 'host'"
        raise Mistake(f"the worker cannot reach the files of the machine at {endpoint.host}; {advice}")
    if endpoint.jump:  # Imported only then, since it needs paramiko.
        from bootstrapper._worker.transports.jump import run

        return run(endpoint.jump, command, stdin, deadline, tcp.dial)
    try:
        done = subprocess.run(
            command, input=stdin, capture_output=True, env=_ENVIRONMENT, timeout=deadline.remaining
        )
    except subprocess.TimeoutExpired:
        raise Failure(Kind.TIMEOUT, f"the time ran out while `{command[0]}` ran") from None
    except OSError as error:
        raise Failure(Kind.REJECTED, f"cannot run `{command[0]}`: {error.strerror}") from None
    return Completed(done.returncode, done.stdout, done.stderr)


def _is_on_same_machine(endpoint: Endpoint) -> bool:
    """Whether the appliance is on the machine from which the connection to it is made."""
    host = endpoint.host.lower()
    if is_socket_path(host) or host == "localhost":
        return True
    if endpoint.jump and host == endpoint.jump.host.lower():
        return True
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return False
