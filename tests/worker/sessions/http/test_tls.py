from types import SimpleNamespace

import pytest

from tests.lab.http_server import Certificate, Server
from tests.lab.machine import Machine
from tests.lab.network import isolated_network

GET = "- request: /"
USER = {"username": "ops", "password": "s3cret-word"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    authority = Certificate(folder, "authority")
    return SimpleNamespace(
        authority=authority,
        good=Certificate(folder, "good", issuer=authority),
        misnamed=Certificate(folder, "misnamed", issuer=authority, address="192.0.2.1"),
        expired=Certificate(folder, "expired", issuer=authority, days=-1),
        factory=Certificate(folder, "factory", address="192.0.2.1", days=-1),
    )


@pytest.fixture
def server(made):
    with Server(made.good) as started:
        started.routes["GET /"] = 200
        yield started


def test_an_authority_is_given_as_text_or_as_a_path(run, made):
    for given in (
        "# Société\n" + made.factory.pem + made.authority.pem,
        str(made.authority.file),
        made.good.pem,
    ):
        assert run(GET, ca_cert=given).succeeded().json["host_keys"] == {}


@pytest.mark.parametrize(
    ("shown", "trusted", "advice"),
    [
        ("good", None, "host_key: first_seen"),
        ("factory", "authority", "check 'ca_cert'"),
        ("misnamed", "authority", "set 'host'"),
        ("expired", "authority", "has expired"),
    ],
)
def test_an_untrusted_certificate_fails_at_once_and_gets_no_password(
    run, server, made, shown, trusted, advice
):
    server.show(getattr(made, shown))
    keys = {"ca_cert": getattr(made, trusted).pem} if trusted else {}
    assert advice in run(GET, **keys, **USER).failed("host_key_mismatch")
    assert (server.seen, server.connections) == ([], 1)


def test_a_pinned_certificate_needs_no_name_or_date_and_no_other_will_do(run, server, made):
    reason = run(GET, host_key=made.factory.fingerprint, **USER).failed("host_key_mismatch")
    assert (made.good.fingerprint in reason, server.seen) == (True, [])
    server.show(made.factory)
    run(GET, host_key="sha256 Fingerprint=" + made.factory.digest.hex(":").upper()).succeeded()


def test_the_first_certificate_seen_is_recorded_and_is_the_only_one_taken(run, server, made):
    server.routes["GET /"] = lambda _: server.show(made.factory) or 200
    done = run(GET + "\n- request: {method: POST, path: /}", host_key="first_seen", **USER)
    assert made.good.fingerprint in done.failed("host_key_mismatch")
    assert done.json["host_keys"] == {f"127.0.0.1:{server.port}": made.good.fingerprint}
    assert server.lines == ["GET /"]


def test_a_bad_authority_or_transport_is_explained(run, made):
    assert "only a local worker" in run(GET, ca_cert="/no/such.pem").failed("invalid_job")
    assert "no certificate in PEM" in run(GET, ca_cert=made.good.key).failed("invalid_job")
    assert "no certificate to check" in run(GET, transport="http", host_key="first_seen").failed(
        "invalid_job", 2
    )
    with Server() as plain:
        plain.greeting = b"HTTP/1.1 400 Bad Request\r\n\r\n"
        assert "transport: http" in run(GET, on=plain, transport="https").failed("incompatible")


def test_credentials_do_not_follow_a_redirect_down_to_plain_http(run, server, made):
    server.routes["GET /"] = 307, "", {"Location": f"http://127.0.0.1:{server.port}/"}
    assert "leads away" in run(GET, ca_cert=made.authority.pem, **USER).failed("rejected")
    assert server.connections == 1


def test_requests_go_through_a_jump_host(run, direct, made):
    with isolated_network(), Machine() as machine, Server(made.good) as behind:
        behind.routes = {"GET /": 200, "POST /": 201}
        user, sshd = machine.user(), machine.sshd("LogLevel DEBUG1")
        direct.secrets["jump"] = user.password
        jump = {
            "host": "127.0.0.1",
            "port": sshd.port,
            "username": user.name,
            "password": "{{ secrets.jump }}",
        }
        steps = GET + "\n- request: {method: POST, path: /}"
        run(steps, on=behind, jump_host=jump, ca_cert=made.authority.pem).succeeded()
        assert behind.lines == ["GET /", "POST /"]
        assert sshd.log.count(f"target 127.0.0.1 port {behind.port}") == behind.connections
