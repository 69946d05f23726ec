"""cisco_ios and its VLAN example on fake-switches, someone else's simulator, which keeps state."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.lab import parts
from tests.lab.network import isolated_network

pytestmark = pytest.mark.vm

JOB = (parts.CHECKOUT / "templates/jobs/cisco-ios-vlans.yaml").read_text()
SECRETS = {"admin": "b8Lq-login-4Tz", "enable": "x2Wd-higher-9Km"}
STAFF, GUESTS, VOICE = {"id": 10, "name": "staff"}, {"id": 20, "name": "guests"}, {"id": 30, "name": "voice"}


@pytest.fixture(scope="module")
def state():
    """Asks the simulator's own objects, by a path that the product never takes."""
    command = [parts.tool("fake-switches", "python"), Path(__file__).with_name("serve_switch.py")]
    with (
        isolated_network(),
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server,
    ):

        def ask():
            print(file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        print(*SECRETS.values(), file=server.stdin)
        try:
            yield ask
        finally:
            server.kill()


@pytest.fixture
def run(direct, state):
    direct.secrets |= SECRETS

    def run(vlans, *, transport="ssh", **options):
        inputs = {"address": "127.0.0.1", "transport": transport, "port": state()[transport], "vlans": vlans}
        return direct(JOB, inputs=inputs, **options)

    return run


@pytest.mark.parametrize("transport", ["ssh", "telnet"])
def test_an_update_removes_the_vlan_that_has_left_the_list(run, state, transport):
    created = run([STAFF, GUESTS], transport=transport).succeeded()
    assert state()["running"] == state()["saved"] == {"10": "staff", "20": "guests"}
    assert not any(secret in created.log for secret in SECRETS.values())

    run([STAFF, VOICE], transport=transport, action="UPDATE").succeeded()
    assert state()["running"] == state()["saved"] == {"10": "staff", "30": "voice"}

    run([STAFF, VOICE], transport=transport, action="DELETE").succeeded()
    assert state()["running"] == state()["saved"] == {}


def test_without_an_archive_a_rejected_line_is_undone_by_the_inverse_and_nothing_is_saved(run, state):
    before = state()["saved"]
    failed = run([STAFF, {"id": 5000, "name": "never"}, VOICE])
    running, saved = state()["running"], state()["saved"]
    assert '`vlan 5000` was rejected: "Command rejected: Bad VLAN list' in failed.failed("rejected")
    assert failed.json["steps"][0]["note"] == "undone, and read back"
    assert (running, saved) == ({}, before)


@pytest.mark.parametrize("name", ["admin", "enable"])
def test_a_wrong_password_changes_nothing(run, direct, state, name):
    direct.secrets[name] = "not-the-password"
    run([STAFF]).failed("login_refused")
    assert state()["running"] == {}
