"""The held line, through real websockify. The test itself is the guest, at the far end of a socket."""

import socket
import subprocess
from contextlib import ExitStack, closing, suppress

import pytest

from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._worker.transports import nova_console
from bootstrapper._worker.transports.nova_console import HeldLine
from tests.lab.parts import program
from tests.lab.waiting import wait_until
from tests.worker.transports.calls import failure, read_until, soon


class Guest(ExitStack):
    def __init__(self, nova):
        super().__init__()
        self.port = self.enter_context(socket.create_server(("127.0.0.1", 0), backlog=1))
        self.port.settimeout(30)
        self.nova, self.server = nova, nova.add_server(self.port.getsockname()[1])

    def hold(self, **trust):
        return self.enter_context(closing(HeldLine(self.nova.console_url(self.server), trust)))

    def accept(self):
        far = self.enter_context(self.port.accept()[0])
        far.settimeout(30)
        return far


@pytest.fixture
def guest(nova, monkeypatch):
    monkeypatch.setattr(nova_console, "_RETRY_SECONDS", 0.05)
    with Guest(nova) as made:
        yield made


def seat_at(line):
    return soon().retry(lambda: line.take_seat(soon()))


def last_failure(line):
    """The one after which the line is not tried again."""
    with pytest.raises(Failure) as raised:
        soon().retry(lambda: read_until(line.take_seat(soon()), b"never"))
    assert not isinstance(raised.value, Passing), raised.value
    return raised.value


def test_the_line_is_opened_at_once_and_outlasts_its_url_and_its_sessions(nova, guest):
    nova.start_proxy()
    line, far = guest.hold(), guest.accept()
    nova.expire_tokens()
    for _ in range(2):
        far.sendall(b"\xff\x00login: ")
        with closing(seat_at(line)) as seat:
            assert read_until(seat, b"login: ") == b"\xff\x00login: "
            seat.write(b"a\xff\n", soon())
            assert far.recv(9) == b"a\xff\r"
            failure(Kind.BUSY, line.take_seat, soon(), passing=True)
    line.close()
    assert far.recv(9) == b""


def test_a_line_that_nobody_reads_is_drained_and_its_last_lines_are_kept(nova, guest):
    nova.start_proxy()
    line, far = guest.hold(), guest.accept()
    idle = seat_at(line)
    far.sendall(b"a line of the log\n" * 100_000 + b"login: ")
    # The proxy buffers without limit, so only this shows that all has arrived.
    wait_until(lambda: line._unread.endswith(b"login: "))
    assert "more than is kept" in failure(Kind.UNREACHABLE, idle.read, 0, passing=True).reason
    *lines, prompt = seat_at(line).read(0).split(b"\n")
    assert (set(lines), prompt) == ({b"a line of the log"}, b"login: ")
    assert len(lines) < 1000


def test_a_line_that_is_cut_is_opened_again_until_its_url_expires(nova, guest, monkeypatch):
    monkeypatch.setattr(nova_console, "_REFUSED_SECONDS", 0.1)
    nova.start_proxy()
    line, far = guest.hold(), guest.accept()
    seat = seat_at(line)
    far.sendall(b"going down")
    far.close()
    far = guest.accept()
    assert read_until(seat, b"down") == b"going down"
    assert "closed the line" in failure(Kind.UNREACHABLE, seat.read, 0, passing=True).reason
    far.sendall(b"login: ")
    with closing(seat_at(line)) as seat:
        assert read_until(seat, b"login: ") == b"login: "

    nova.expire_tokens()
    far.close()
    reason = last_failure(line).reason
    assert "URL has expired" in reason
    assert nova.tokens[0] not in reason


def test_a_console_that_someone_else_has_is_named_and_gets_one_enter(nova, guest, monkeypatch):
    monkeypatch.setattr(nova_console, "_SILENT_SECONDS", 0.01)
    nova.start_proxy()
    line = guest.hold()
    for _ in range(3):
        with closing(seat_at(line)) as seat:
            seat.write(b"\n", soon())
            assert "someone else has it" in failure(Kind.UNREACHABLE, seat.read, 0.05, passing=True).reason
    far = guest.accept()
    far.sendall(b"login: ")
    seat = seat_at(line)
    read_until(seat, b"login: ")
    seat.write(b"x", soon())
    typed = b""
    while not typed.endswith(b"x"):
        typed += far.recv(9)
    assert typed == b"\rx"


def test_a_proxy_that_is_down_is_named_and_tried_again(nova, guest):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"127.0.0.1:{proxy.getsockname()[1]}"
    nova.base_url = f"ws://{address}/"
    line = guest.hold()
    reason = failure(Kind.UNREACHABLE, line.take_seat, soon(), passing=True).reason
    assert reason == f"the worker cannot reach Nova's console proxy at {address}: connection refused"

    with socket.create_server(("127.0.0.1", int(address.rpartition(":")[2]))) as proxy:
        proxy.settimeout(30)
        for status in (b"503", b"302", b"403"):
            with proxy.accept()[0] as client, suppress(ConnectionError):
                request = client.recv(9999)
                head = b"HTTP/1.1 %s No\r\nLocation: %s\r\nContent-Length: %d\r\n\r\n"
                client.sendall(head % (status, b"ws://127.0.0.1:1/", len(request)) + request)
        assert last_failure(line).reason == f"Nova's console proxy at {address} answered 403"


def test_a_url_of_another_scheme_is_refused(nova, guest):
    nova.base_url = "http://127.0.0.1:1/"
    assert "base_url" in failure(Kind.INCOMPATIBLE, guest.hold().take_seat, soon()).reason


def test_tls_is_trusted_as_the_cloud_is(nova, guest, tmp_path):
    certificate, key = tmp_path / "proxy.pem", tmp_path / "proxy.key"
    openssl = program("openssl", "apt install openssl")
    request = [openssl, "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=proxy"]
    request += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(request, check=True, capture_output=True)
    nova.start_proxy(certificate, key)
    assert "is not trusted" in last_failure(guest.hold()).reason
    for trust in ({"ca": certificate.read_text()}, {"insecure": "true"}):
        line, far = guest.hold(**trust), guest.accept()
        far.sendall(b"x" * 10_000 + b"login: ")
        seat = seat_at(line)
        assert len(read_until(seat, b"login: ")) == 10_007
        seat.write(b"admin\n", soon())
        assert far.recv(9) == b"admin\r"
