"""Lets OpenSSH's own programs log in where the worker has, for a tool such as Ansible.

The worker makes each connection and hands it to `ssh`, so that jump hosts work as they do for the worker.
"""

import shlex
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import OpenSsh
from bootstrapper._shared.drivers.workspace import Workspace
from bootstrapper._shared.errors import Failure
from bootstrapper._worker.transports import tcp
from bootstrapper._worker.transports.base import Endpoint
from bootstrapper._worker.transports.ssh_session import OLD_CIPHERS, OLD_EXCHANGES, SshTransport

_ALIAS = "appliance"
_PASSWORD = "BOOTSTRAPPER_PASSWORD"
_ASKPASS = f'#!/bin/sh\nprintf "%s\\n" "${_PASSWORD}"\n'
_PASS_CONNECTION = """\
import socket, sys
worker = socket.socket(socket.AF_UNIX)
worker.connect(sys.argv[1])
message, descriptors, _, _ = socket.recv_fds(worker, 1000, 1)
if not descriptors:
    sys.exit(message.decode())
socket.send_fds(socket.socket(fileno=1), [b"0"], descriptors)
"""
_LEGACY = {
    "KexAlgorithms": "+" + ",".join(OLD_EXCHANGES),
    "HostKeyAlgorithms": "+ssh-rsa",
    "PubkeyAcceptedAlgorithms": "+ssh-rsa",
    "Ciphers": "+" + ",".join(OLD_CIPHERS),
}


@contextmanager
def open_ssh(
    endpoint: Endpoint, session: SshTransport, space: Workspace, deadline: Deadline
) -> Iterator[OpenSsh]:
    """The endpoint's key must be unlocked. Only the host key that `session` has checked is trusted."""
    key = session.shown_key
    address = str(space.folder / "dial")
    proxy = [sys.executable, "-I", "-S", str(space.write("proxy.py", _PASS_CONNECTION)), address]
    options = {
        "ProxyCommand": shlex.join(proxy).replace("%", "%%"),
        "ProxyUseFdpass": "yes",
        "User": f'"{endpoint.username}"',
        "HostKeyAlias": _ALIAS,
        "UserKnownHostsFile": _path(
            space.write("known_hosts", f"{_ALIAS} {key.get_name()} {key.get_base64()}\n")
        ),
        "GlobalKnownHostsFile": "/dev/null",
        "StrictHostKeyChecking": "yes",
        "UpdateHostKeys": "no",
        "ServerAliveInterval": "15",
        "LogLevel": "ERROR",
        **_credentials(endpoint, space),
        **(_LEGACY if endpoint.legacy_ssh else {}),
    }
    # On the command line, and first, because `ssh` takes the first value that it is given.
    arguments = ["-F", "/dev/null", *(f"-o{name}={value}" for name, value in options.items())]
    variables = {"SSH_ASKPASS": str(space.write("askpass", _ASKPASS)), "SSH_ASKPASS_REQUIRE": "force"}
    # `ssh` runs its ProxyCommand by this.
    variables |= {"SHELL": "/bin/sh", _PASSWORD: endpoint.password or ""}
    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        Thread(target=_serve, args=(listener, endpoint, deadline), name="openssh", daemon=True).start()
        try:
            yield OpenSsh(arguments, variables)
        finally:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)


def _credentials(endpoint: Endpoint, space: Workspace) -> dict[str, str]:
    methods = ["publickey"] if endpoint.private_key or endpoint.agent else []
    methods += [] if endpoint.password is None else ["password", "keyboard-interactive"]
    options = {
        "PreferredAuthentications": ",".join(methods) or "none",
        "PasswordAuthentication": "yes",
        "KbdInteractiveAuthentication": "yes",
        "NumberOfPasswordPrompts": "1",
        "IdentityAgent": _path(endpoint.agent or "none"),
        "IdentityFile": "none",
    }
    if endpoint.private_key:
        options["IdentityFile"] = _path(space.write_key(endpoint.private_key, endpoint.certificate))
    return options


def _path(file: object) -> str:
    return f'"{file}"'.replace("%", "%%")


def _serve(listener: socket.socket, endpoint: Endpoint, deadline: Deadline) -> None:
    while True:
        try:
            asking, _ = listener.accept()
        except OSError:
            return
        with asking, suppress(OSError):
            try:
                with tcp.dial(endpoint, deadline) as connection:
                    socket.send_fds(asking, [b"0"], [connection.fileno()])
            except Failure as failure:
                asking.sendall(failure.reason.encode())
