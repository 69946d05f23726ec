"""What needs no Salt master: the checks before a launch, odd replies, and the hand-over example."""

from threading import Event

import pytest

from bootstrapper._shared.paths import shipped
from tests.lab.http_server import Certificate, Server

JOBS = shipped("templates") / "jobs"
SALT = """
version: 1
inputs: {value: {type: text, default: ""}, port: {type: number, default: 1}}
secrets: {password: "env:PASSWORD"}
appliances:
  master:
    {driver: salt, transport: http, host: 127.0.0.1, port: "{{ inputs.port }}",
     username: u, password: "{{ secrets.password }}"}
steps:
"""


@pytest.mark.parametrize("name", ["*", "web,db", "web-[12]", "../web", ""])
def test_a_name_that_salt_would_take_for_several_is_refused_before_the_launch(direct, name):
    step = '- revoke: {name: "{{ inputs.value }}", any_key: true}'
    assert "a minion's name" in direct(SALT, step, inputs={"value": name}).failed("invalid_job", 2)


def test_a_revocation_takes_a_key_or_any_key_and_not_both(direct):
    assert "not both" in direct(SALT, "- revoke: {name: web, public_key: abc, any_key: true}").failed(
        "invalid_job", 2
    )


def test_a_private_key_is_refused_and_not_quoted(direct, tmp_path):
    key = Certificate(tmp_path, "minion").key
    step = '- enrol: {name: web, public_key: "{{ inputs.value }}"}'
    reason = direct(SALT, step, inputs={"value": key}).failed("invalid_job", 2)
    assert "minion.pub" in reason
    assert key.splitlines()[1][:20] not in reason


def wheel(result, success=True):
    return 200, {"return": [{"data": {"return": result, "success": success}}]}


@pytest.mark.parametrize(
    ("ping", "error", "words"),
    [
        ((200, {"return": [{}]}), "timeout", "a sign of life"),
        (
            (400, "Client disabled: 'local'."),
            "rejected",
            "add 'local' to the master's 'netapi_enable_clients'",
        ),
        ((200, {"return": [{"web": "The minion function caused an exception"}]}), "rejected", "is alive"),
        ((200, "<html>"), "incompatible", "not salt-api's"),
    ],
)
def test_a_ping_that_was_never_sent_or_that_crashed_is_no_proof_of_death(direct, ping, error, words):
    """The master is a fake."""
    direct.secrets["password"] = "the-api-password"
    with Server() as master:
        master.routes["POST /login"] = (200, {"return": [{"token": "0123456789abcdef"}]})
        master.routes["POST /"] = lambda seen: (
            ping if seen.json[0]["fun"] == "test.ping" else wheel({"minions": {"web": "a key"}})
        )
        step = "- {revoke: {name: web, any_key: true, patience: 1ms}, timeout: 2s}"
        done = direct(SALT, step, inputs={"value": "", "port": str(master.port)})
    assert done.json["error"] == error
    assert words in done.json["reason"]
    assert {seen.json[0]["fun"] for seen in master.seen if seen.path == "/"} == {"key.print", "test.ping"}


def test_a_wait_whose_last_poll_is_cut_short_still_says_what_it_was_for(direct):
    """The master is a fake. It answers one ping, and holds the next."""
    direct.secrets["password"] = "the-api-password"
    has_answered, is_over = Event(), Event()

    def answer(seen):
        if seen.json[0]["fun"] != "test.ping":
            return wheel({"minions": {"web": "a key"}})
        if has_answered.is_set():
            is_over.wait(60)
        has_answered.set()
        return 200, {"return": [{}]}

    with Server() as master:
        master.routes = {"POST /login": (200, {"return": [{"token": "0123456789abcdef"}]}), "POST /": answer}
        step = "- {revoke: {name: web, any_key: true, patience: 1ms}, timeout: 3s}"
        done = direct(SALT, step, inputs={"value": "", "port": str(master.port)})
        is_over.set()
    assert "a sign of life from the minion 'web'; at the last try: no whole reply" in done.json["reason"]


def test_a_member_is_handed_over_to_another_server_and_taken_back(direct, tmp_path):
    """The configuration server is a fake."""
    job, certificate = (JOBS / "hand-over.yaml").read_text(), Certificate(tmp_path, "server")
    direct.secrets["token"] = "the-servers-token"
    with Server(certificate) as server:
        inputs = {"name": "web 1", "address": "10.0.0.11", "server": server.host}
        inputs |= {"server_port": str(server.port), "server_ca": certificate.pem}
        path = "/api/nodes/web%201"
        nodes = {}

        def register(request):
            nodes[path] = request.json | {"state": "configured"}
            return 201

        server.routes[f"PUT {path}"] = register
        server.routes[f"GET {path}"] = lambda _: (200, nodes[path]) if nodes else 404
        server.routes[f"DELETE {path}"] = lambda _: nodes.pop(path) and 204

        direct(job, inputs=inputs).succeeded()
        assert nodes == {path: {"address": "10.0.0.11", "role": "web", "state": "configured"}}
        assert server.seen[0].headers["Authorization"] == "Bearer the-servers-token"
        nodes[path]["state"] = "failed"
        direct(job, inputs=inputs).failed("expectation_failed")
        for _ in range(2):
            direct(job, inputs=inputs, action="DELETE").succeeded()
            assert nodes == {}
