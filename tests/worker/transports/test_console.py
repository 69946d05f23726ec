import socket
from contextlib import closing

import pytest

from bootstrapper._shared.errors import Kind
from bootstrapper._worker.transports import console
from bootstrapper._worker.transports.base import open_transport
from tests.lab import parts
from tests.worker.transports.calls import endpoint, failure, read_until, soon

over_each = pytest.mark.parametrize("protocol", ["telnet", "raw"])


def log_in(line, user):
    assert not line.authenticated
    soon().retry(lambda: wake(line))
    for key, then in [(user.name, b"Password:"), (user.password, b"$ ")]:
        line.write(f"{key}\n".encode(), soon())
        assert user.password.encode() not in read_until(line, then)


def wake(line):
    line.write(b"\n", soon())
    read_until(line, b"login: ")


def keys_that_arrive(line, user, keys, count):
    line.write(f"stty raw; echo RE''ADY; head -c {count} > keys; stty sane; echo DO''NE\n".encode(), soon())
    read_until(line, b"READY")
    line.write(keys, soon())
    read_until(line, b"DONE")
    return (user.home / "keys").read_bytes()


@over_each
def test_a_console_logs_in_and_carries_every_byte_with_one_cr_for_enter(machine, user, protocol):
    port = machine.console_server(machine.serial_line(), protocol)
    with closing(open_transport("console", endpoint(port), soon())) as line:
        log_in(line, user)
        assert keys_that_arrive(line, user, b"a\n\xff\nb", 5) == b"a\r\xff\rb"
        line.write(b"printf '<\\377\\373\\001>'\n", soon())
        read_until(line, b"<\xff\xfb\x01>")


def test_a_console_command_does_the_same(machine, user):
    socat = parts.program("socat", "apt-get install socat")
    with closing(
        open_transport("command", endpoint(command=(socat, "-", f"{machine.serial_line()},rawer")), soon())
    ) as line:
        log_in(line, user)
        assert keys_that_arrive(line, user, b"a\n\xff\nb", 5) == b"a\r\xff\rb"


@over_each
def test_a_port_that_someone_else_has_is_busy_until_they_leave(machine, sshd, user, protocol):
    port = machine.console_server(machine.serial_line(), protocol)

    def visit(jump=None):
        with closing(console.connect(endpoint(port, jump=jump), soon())) as line:
            wake(line)

    with closing(console.connect(endpoint(port), soon())) as first:
        wake(first)
        assert "Port already in use" in failure(Kind.BUSY, visit, passing=True).reason
    soon().retry(lambda: visit(endpoint(sshd.port, user)))


def test_a_server_whose_device_is_missing_is_quoted(machine):
    port = machine.console_server(machine.folder / "unplugged", "telnet")
    with closing(console.connect(endpoint(port), soon())) as line:
        assert "Device open failure" in failure(Kind.UNREACHABLE, wake, line, passing=True).reason


def test_an_ssh_port_is_named(sshd):
    with closing(console.connect(endpoint(sshd.port), soon())) as line:
        assert "transport: ssh" in failure(Kind.INCOMPATIBLE, wake, line).reason


def test_a_negotiation_that_is_split_is_recognised():
    near, far = socket.socketpair()
    with far, closing(console.Console(near)) as line:
        said = b""
        for byte in b"hi\xff\xfb\x01!":
            far.sendall(bytes([byte]))
            said += line.read(0)
        assert (said, far.recv(9)) == (b"hi!", b"\xff\xfd\x01")
