"""A DELETE while one of its appliances is down. The appliances are fakes."""

import socket
import threading

import pytest

from bootstrapper._worker.steps import deletion
from tests.lab.fake_appliance import FakeAppliance

JOB = """\
version: 1
timeout: {timeout}
appliances:
  first: {{driver: frr, transport: telnet, host: 127.0.0.1, port: {first}}}
  second: {{driver: frr, transport: telnet, host: 127.0.0.1, port: {second}}}
steps:
"""


def step(appliance, text):
    return f"- {{appliance: {appliance}, actions: DELETE, {text}}}\n"


@pytest.fixture
def second():
    with FakeAppliance() as fake:
        yield fake


@pytest.mark.vm
@pytest.mark.parametrize("how", ["refuses", "is silent", "hangs in the step"])
def test_the_others_get_their_steps(direct, fake, second, how):
    fake.on("gone", lambda line: line.hang())
    with socket.socket() as down:
        down.bind(("127.0.0.1", 0))
        if how == "is silent":
            down.listen()
        port = fake.port if how == "hangs in the step" else down.getsockname()[1]
        job = JOB.format(timeout="6s", first=port, second=second.port)
        done = direct(job, step("first", "config: gone"), step("second", "run: revoke"), action="DELETE")
    assert done.json["reason"].startswith("first, ")
    assert (done.statuses[1], second.commands) == ("done", ["revoke"])


def test_it_comes_back_and_a_step_waits_for_the_capture_that_it_reads(direct, fake, second, monkeypatch):
    monkeypatch.setattr(deletion, "_PATIENCE_SECONDS", 0.5)
    is_up = threading.Event()
    fake.greet = lambda line: is_up.is_set() or line.hang()
    fake.on("drop b", "id 7")
    second.on("revoke", lambda line: is_up.set())
    done = direct(
        JOB.format(timeout="60s", first=fake.port, second=second.port),
        step("first", "run: 'drop {{ item }}', for_each: [a]"),
        step("first", "run: drop b, capture: {id: '\\d+'}"),
        step("second", "run: revoke, when: not captured.get('id')"),
        step("second", "run: 'forget {{ captured.id }}'"),
        action="DELETE",
    )
    assert done.succeeded().statuses == ["done"] * 4
    assert (fake.commands, second.commands) == (["drop a", "drop b"], ["revoke", "forget 7"])
