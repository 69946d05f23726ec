"""Which CAs a worker is given. Its own client must then accept the server."""

import socket
import subprocess
from pathlib import Path

import certifi
import pytest

from bootstrapper._control.clouds.openstack import certificates
from bootstrapper._control.clouds.openstack.certificates import authorities
from bootstrapper._worker.exchanges import http_client
from tests.lab.authorities import Authority, https_server
from tests.lab.parts import program

ROOT, OTHER = Authority("root"), Authority("other")
MIDDLE = Authority("middle", ROOT)
STRANGERS = "".join(Authority(f"stranger {number}").pem for number in range(100))
PUBLIC = Path(certifi.where()).read_text()


@pytest.fixture(autouse=True)
def bundle(tmp_path, monkeypatch):
    """This machine trusts nothing but what a test writes."""
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    monkeypatch.setattr(certifi, "where", lambda: str(tmp_path / "absent"))
    monkeypatch.setattr(certificates, "_MOZILLA", [tmp_path / "mozilla"])

    def write(*parts):
        (tmp_path / "bundle.pem").write_text("".join(parts))
        return str(tmp_path / "bundle.pem")

    return write


@pytest.fixture
def unreachable():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        yield f"https://127.0.0.1:{closed.getsockname()[1]}"


def is_accepted(url, ca):
    return http_client.request("Keystone", "GET", url, {"ca": ca}).status == 204


@pytest.mark.parametrize(
    "source", ["named", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "certifi"]
)
def test_of_a_bundle_only_the_servers_ca_is_taken(tmp_path, monkeypatch, bundle, source):
    file = bundle(STRANGERS, ROOT.pem, OTHER.pem)
    if source == "certifi":
        monkeypatch.setattr(certifi, "where", lambda: file)
    elif source != "named":
        monkeypatch.setenv(source, file)
    with https_server(tmp_path, ROOT) as url:
        urls = [f"{url}/v3", f"{url}/v1", url.replace("https", "wss")]
        assert authorities(urls, [file] if source == "named" else [], list) == ROOT.pem


def test_a_hashed_folder_is_searched(tmp_path):
    folder = tmp_path / "certs"
    folder.mkdir()
    (folder / "root.pem").write_text(ROOT.pem)
    (folder / "other.pem").write_text(OTHER.pem)
    subprocess.run([program("openssl", "apt install openssl"), "rehash", folder], check=True)
    with https_server(tmp_path, ROOT) as url:
        assert authorities([url], [str(folder)], list) == ROOT.pem


@pytest.mark.parametrize(
    ("sent", "trusted", "needed"),
    [
        ([MIDDLE], [ROOT, MIDDLE], [ROOT]),
        ([MIDDLE, ROOT], [ROOT], [ROOT]),
        ([], [ROOT, MIDDLE], [MIDDLE, ROOT]),
        ([], [MIDDLE], [MIDDLE]),
    ],
    ids=["sent", "sent with the root", "not sent", "trusted alone"],
)
def test_an_intermediate_ca_is_taken_only_where_the_worker_needs_it(tmp_path, bundle, sent, trusted, needed):
    file = bundle(OTHER.pem, *(each.pem for each in trusted))
    with https_server(tmp_path, MIDDLE, "".join(each.pem for each in sent)) as url:
        ca = authorities([url], [file], list)
        assert ca == "".join(each.pem for each in needed)
        assert is_accepted(url, ca)


def test_each_endpoint_brings_its_own_ca(tmp_path, bundle):
    with https_server(tmp_path, ROOT) as one, https_server(tmp_path, OTHER) as other:
        ca = authorities([one, other], [bundle(STRANGERS, OTHER.pem, ROOT.pem)], list)
        assert ca == ROOT.pem + OTHER.pem
        assert is_accepted(one, ca)
        assert is_accepted(other, ca)


def test_a_ca_that_only_the_server_vouches_for_is_not_taken(tmp_path, bundle):
    with https_server(tmp_path, ROOT, ROOT.pem) as url:
        assert ROOT.pem not in authorities([url], [bundle(OTHER.pem)], list)


def test_for_an_endpoint_out_of_reach_the_private_cas_are_taken_even_from_debians_certifi(
    tmp_path, monkeypatch, bundle, unreachable
):
    (tmp_path / "mozilla").write_text(PUBLIC)
    file = bundle(ROOT.pem, PUBLIC)
    monkeypatch.setattr(certifi, "where", lambda: file)
    assert authorities([unreachable], [], list) == ROOT.pem


def test_of_too_many_private_cas_the_internal_endpoints_and_the_last_are_taken(tmp_path, bundle, unreachable):
    with https_server(tmp_path, ROOT) as internal:
        ca = authorities([unreachable], [bundle(ROOT.pem, STRANGERS, OTHER.pem)], lambda: [internal])
    assert ca.startswith(ROOT.pem + OTHER.pem)
    assert len(ca) <= 12_000
