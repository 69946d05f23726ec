"""A URL as the source of an upload, from a real HTTP server."""

import gzip
import hashlib
import os
import threading

import pytest

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Kind
from bootstrapper._worker.transports import download
from bootstrapper._worker.transports.cloud_tls import cloud_context
from bootstrapper._worker.transports.download import Download
from bootstrapper._worker.transports.upload_file import UploadFile
from bootstrapper._worker.transports.upload_transfer import Transfer
from tests.lab.http_server import HANG_UP, Certificate, Server
from tests.worker.transports.calls import failure, soon

DATA = os.urandom(300_000)


def raw(*parts):
    """An answer that is these bytes, and then the end of the connection."""

    def answer(request):
        for part in parts:
            request.handler.wfile.write(part() if callable(part) else part)
        return HANG_UP

    return answer


def cut(data):
    return raw(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(data), data[: len(data) // 2])


def without_length(data):
    return raw(b"HTTP/1.0 200 OK\r\n\r\n", data)


def fetch(url, data=DATA, deadline=None):
    source = Download(url, hashlib.sha256(data).hexdigest())
    with Transfer(UploadFile("x", source, 0o600), deadline or soon()).read() as chunks:
        return b"".join(chunks)


@pytest.fixture
def web():
    with Server() as server:
        server.url = f"http://127.0.0.1:{server.port}"
        yield server


@pytest.fixture
def secure(tmp_path, monkeypatch):
    certificate = Certificate(tmp_path, "files")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate.file))
    cloud_context.cache_clear()
    with Server(certificate) as server:
        server.url = f"https://127.0.0.1:{server.port}"
        yield server
    cloud_context.cache_clear()


def test_the_bytes_are_the_servers_however_it_frames_them(web):
    packed = gzip.compress(DATA)
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n" % len(DATA)
    web.routes["GET /fw"] = [
        (200, DATA),
        without_length(DATA),
        raw(chunked, DATA, b"\r\n0\r\n\r\n"),
        (200, b""),
        (200, packed, {"Content-Encoding": "gzip"}),
    ]
    for data in (DATA, DATA, DATA, b"", packed):
        assert fetch(f"{web.url}/fw", data) == data
    assert {seen.headers["Accept-Encoding"] for seen in web.seen} == {"identity"}
    assert "Content-Encoding" in failure(Kind.EXPECTATION_FAILED, fetch, f"{web.url}/fw").reason


def test_a_body_that_is_not_as_long_as_announced_fails(web):
    web.routes["GET /cut"] = cut(DATA)
    web.routes["GET /longer"] = (200, DATA, {"Content-Length": 1000})
    assert "was cut" in failure(Kind.UNREACHABLE, fetch, f"{web.url}/cut", passing=True).reason
    assert "the 1,000 bytes" in failure(Kind.EXPECTATION_FAILED, fetch, f"{web.url}/longer").reason


def test_a_busy_server_is_asked_again_and_a_refusal_shows_nothing_of_the_url(web, monkeypatch):
    web.routes["GET /fw"] = [503, (200, DATA)]
    assert fetch(f"{web.url}/fw") == DATA
    monkeypatch.setattr(download, "_PATIENCE_SECONDS", 0)
    web.routes |= {"GET /hidden/busy": 503, "GET /hidden/silent": HANG_UP, "GET /hidden/part": (206, DATA)}
    host = f"127.0.0.1:{web.port}"
    for name, kind, reason in [
        ("absent", Kind.REJECTED, f"{host} answered the download with 404 Not Found"),
        ("part", Kind.REJECTED, f"{host} answered the download with 206 Partial Content"),
        ("busy", Kind.UNREACHABLE, f"{host} answered the download with 503 Service Unavailable"),
        ("silent", Kind.UNREACHABLE, f"cannot download from {host}: it gave no answer in HTTP"),
    ]:
        assert failure(kind, fetch, f"http://me:hidden@{host}/hidden/{name}?key=hidden").reason == reason


def test_a_password_follows_a_redirect_only_to_its_own_server(web):
    with Server() as other:
        web.routes["GET /a"] = (301, b"", {"Location": f"{web.url}/b"})
        web.routes["GET /b"] = (307, b"", {"Location": f"http://127.0.0.1:{other.port}/c?sig=a%2Fb"})
        other.routes["GET /c"] = (200, DATA)
        assert fetch(f"http://me:p%2F@ss@127.0.0.1:{web.port}/a") == DATA
    assert [seen.basic for seen in web.seen] == [("me", "p/@ss")] * 2
    assert [(seen.basic, seen.target) for seen in other.seen] == [(None, "/c?sig=a%2Fb")]


def test_a_redirect_to_a_local_file_or_in_a_circle_is_refused(web, tmp_path):
    (tmp_path / "fw").write_bytes(DATA)
    web.routes["GET /file"] = (302, b"", {"Location": (tmp_path / "fw").as_uri()})
    web.routes["GET /circle"] = (302, b"", {"Location": "circle"})
    assert "no http or https URL" in failure(Kind.REJECTED, fetch, f"{web.url}/file").reason
    assert "more than 10 times" in failure(Kind.REJECTED, fetch, f"{web.url}/circle").reason


def test_https_leads_to_http_only_without_credentials(web, secure):
    web.routes["GET /fw"] = (200, DATA)
    secure.routes["GET /fw"] = (302, b"", {"Location": f"{web.url}/fw"})
    for url in (f"{secure.url}/fw?key=1", f"https://me:it@127.0.0.1:{secure.port}/fw"):
        assert "from https to http" in failure(Kind.REJECTED, fetch, url).reason
    assert not web.seen
    assert fetch(f"{secure.url}/fw") == DATA


def test_a_certificate_must_be_trusted_and_for_the_host(secure, tmp_path):
    secure.routes["GET /fw"] = (200, DATA)
    assert fetch(f"{secure.url}/fw") == DATA
    assert "not trusted" in failure(Kind.UNREACHABLE, fetch, f"https://localhost:{secure.port}/fw").reason
    secure.show(Certificate(tmp_path, "other"))
    assert "not trusted" in failure(Kind.UNREACHABLE, fetch, f"{secure.url}/fw").reason
    assert len(secure.seen) == 1


def test_the_proxy_of_the_environment_is_used(web, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://me:it@127.0.0.1:{web.port}")
    web.routes["GET http://files.invalid/fw"] = (200, DATA)
    assert fetch("http://files.invalid/fw") == DATA
    assert web.seen[0].headers["Proxy-Authorization"] == "Basic bWU6aXQ="


@pytest.mark.parametrize("start", [b"HTTP/1.1 200 OK\r\nSlow: ", b"HTTP/1.1 200 OK\r\n\r\n"])
def test_a_server_that_trickles_is_given_up_at_the_deadline(web, start):
    ended = threading.Event()
    web.routes["GET /fw"] = raw(start, *[lambda: b"" if ended.wait(0.02) else b"x"] * 10_000)
    failure(Kind.TIMEOUT, fetch, f"{web.url}/fw", DATA, Deadline.after(0.2))
    ended.set()
