import os
import socket
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

import pytest

from bootstrapper._shared.errors import Kind, LoginRefused
from bootstrapper._worker.transports import ssh, tcp
from bootstrapper._worker.transports.base import HostKey
from tests.lab.logins import kill_logins
from tests.lab.machine import sockets
from tests.lab.waiting import wait_until
from tests.worker.transports.calls import endpoint, failure, fingerprint_of, read_until, soon


@pytest.fixture
def listener(machine):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        listening.settimeout(30)
        yield listening


@pytest.fixture
def link(sshd, user, listener):
    """Both ends of a connection through the jump host."""
    near = tcp.dial(endpoint(listener.getsockname()[1], jump=endpoint(sshd.port, user)), soon())
    with near, listener.accept()[0] as far:
        near.settimeout(30)
        far.settimeout(30)
        yield near, far


def read_all(connection):
    with connection.makefile("rb") as stream:
        return stream.read()


def test_ssh_goes_through_two_jump_hosts_that_each_show_their_key(machine, user):
    # Each may reach only the next, and the second asks for its password in a challenge.
    last = machine.sshd()
    second = machine.sshd(f"PermitOpen 127.0.0.1:{last.port}", "KbdInteractiveAuthentication yes")
    first = machine.sshd(f"PermitOpen 127.0.0.1:{second.port}")
    seen = []
    jump = endpoint(
        first.port, user, password=None, private_key=machine.key.read_text(), host_key_seen=seen.append
    )
    jump = endpoint(second.port, user, jump=jump, host_key_seen=seen.append)
    with closing(ssh.connect(endpoint(last.port, user, jump=jump), soon())) as shell:
        shell.write(b"id -un\n", soon())
        read_until(shell, user.name.encode())
        assert all(sockets("established", server.port) for server in (first, second, last))
    assert seen == [fingerprint_of(machine.host_key)] * 2
    wait_until(lambda: not any(sockets("established", server.port) for server in (first, second, last)))


def test_a_half_closed_socket_still_gets_its_reply_whole(link):
    (near, far), data = link, os.urandom(3_000_000)

    def reverse():
        far.sendall(read_all(far)[::-1])
        far.close()

    with ThreadPoolExecutor() as pool:
        pool.submit(reverse)
        near.sendall(data)
        near.shutdown(socket.SHUT_WR)
        assert read_all(near) == data[::-1]


def test_closing_delivers_the_last_bytes_and_ends_the_session(link, sshd):
    near, far = link
    near.sendall(b"logout")
    near.close()
    assert read_all(far) == b"logout"
    wait_until(lambda: not sockets("established", sshd.port))
    wait_until(lambda: "jump" not in {thread.name for thread in threading.enumerate()})


def test_closing_ends_the_session_though_the_appliance_has_stopped_reading(link, sshd):
    near, _ = link
    near.settimeout(0.3)
    with suppress(TimeoutError):
        while True:
            near.sendall(bytes(65536))
    near.close()
    wait_until(lambda: not sockets("established", sshd.port))


def test_the_socket_carries_tls(link, tmp_path):
    (near, far), pem = link, tmp_path / "both.pem"
    request = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=appliance -keyout - -out -"
    pem.write_bytes(subprocess.run(request.split(), capture_output=True, check=True).stdout)
    server = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    server.load_cert_chain(pem)
    client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    client.load_verify_locations(pem)
    with ThreadPoolExecutor() as pool:
        accepted = pool.submit(server.wrap_socket, far, server_side=True)
        with client.wrap_socket(near, server_hostname="appliance") as ours, accepted.result() as theirs:
            ours.sendall(b"hello")
            assert theirs.recv(5) == b"hello"


def test_a_jump_host_that_dies_closes_the_socket(link, machine, user):
    near, _ = link
    kill_logins(machine, user.name)
    assert near.recv(1) == b""


def test_what_goes_wrong_at_the_jump_host_names_it(machine, sshd, user, listener):
    port, jump = listener.getsockname()[1], endpoint(sshd.port, user)
    closed = machine.sshd("AllowTcpForwarding no")
    for kind, changes in [
        (Kind.LOGIN_REFUSED, {"password": "wrong"}),
        (Kind.HOST_KEY_MISMATCH, {"host_key": HostKey(fingerprint_of(machine.key))}),
        (Kind.UNREACHABLE, {"port": closed.port}),
    ]:
        faulty = replace(jump, **changes)
        error = failure(kind, ssh.logged_in, endpoint(port, user, jump=faulty), soon())
        assert error.reason.startswith(f"jump host 127.0.0.1:{faulty.port}")
        assert not isinstance(error, LoginRefused)


def test_an_appliance_or_a_jump_host_that_is_not_up_yet_is_waited_for(sshd, user):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for to, by in [(port, sshd.port), (sshd.port, port)]:
            error = failure(
                Kind.UNREACHABLE, tcp.dial, endpoint(to, jump=endpoint(by, user)), soon(), passing=True
            )
            assert f"cannot connect to 127.0.0.1:{port}" in error.reason
    wait_until(lambda: not sockets("established", sshd.port))
