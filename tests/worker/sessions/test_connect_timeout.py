"""`connect_timeout`. Each job has an hour, so a limit that does not hold gives another reason, or none."""

import json
import socket
import threading
import time
from contextlib import ExitStack

import pytest

LIMIT = "no login within its 'connect_timeout' of 0.4 s: "
STEPS = {"http": {"request": "/"}, "netconf": {"get": {}}, "haproxy": {"list_members": "web"}}


def job(port, driver="frr", **keys):
    box = {"driver": driver, "host": "127.0.0.1", "port": port, "username": "me", "connect_timeout": "400ms"}
    head = {"version": 1, "timeout": "1h", "secrets": {"login": "env:LOGIN"} if "jump_host" in keys else {}}
    return json.dumps(head | {"appliances": {"box": box | keys}, "steps": [STEPS.get(driver, {"run": "x"})]})


@pytest.fixture
def ports():
    """The kernel drops a SYN for a port whose queue is full."""
    with ExitStack() as stack:
        closed, silent, full = (stack.enter_context(socket.socket()) for _ in range(3))
        for each in (closed, silent, full):
            each.bind(("127.0.0.1", 0))
        silent.listen()
        full.listen(0)
        stack.enter_context(socket.create_connection(full.getsockname()))
        yield {name: each.getsockname()[1] for name, each in zip(KINDS, (closed, silent, full), strict=True)}


KINDS = ("closed", "silent", "dropping")


@pytest.mark.parametrize(
    ("kind", "keys", "cause"),
    [
        ("closed", {}, "connection refused"),
        ("dropping", {}, "timed out"),
        ("silent", {}, "the handshake was not answered in time"),
        ("silent", {"transport": "telnet"}, ""),
        ("silent", {"transport": "console"}, ""),
        ("silent", {"driver": "netconf"}, "not answered"),
        ("silent", {"driver": "haproxy"}, ""),
        ("silent", {"driver": "http"}, "no TLS session"),
        ("closed", {"driver": "http", "transport": "http"}, "connection refused"),
        pytest.param("silent", {"driver": "netmiko:linux"}, "not answered", marks=pytest.mark.vm),
    ],
)
def test_it_ends_the_wait_with_the_last_cause(direct, ports, kind, keys, cause):
    reason = direct(job(ports[kind], **keys)).failed("unreachable")
    assert LIMIT in reason
    assert cause in reason


def test_it_holds_for_a_program_that_says_nothing(direct):
    assert LIMIT in direct(job(1, transport="command", command=["sleep", "1000"])).failed("unreachable")


def test_it_holds_for_a_jump_host(direct, ports):
    direct.secrets["login"] = "unused"
    reason = direct(job(22, jump_host=f"127.0.0.1:{ports['silent']}")).failed("unreachable")
    assert f"{LIMIT}jump host" in reason


@pytest.mark.in_process
def test_it_holds_for_a_name_server_that_never_answers(cli, monkeypatch):
    ended, resolve = threading.Event(), socket.getaddrinfo

    def never(host, *arguments, **options):
        if host != "edge1.invalid":
            return resolve(host, *arguments, **options)
        ended.wait()
        return []

    monkeypatch.setattr(socket, "getaddrinfo", never)
    (cli.folder / "image").touch()
    try:
        done = cli.run(job(22, host="edge1.invalid"), options=["--on", "qemu", "--image", "image"])
    finally:
        ended.set()
    assert f"{LIMIT}cannot connect to edge1.invalid:22: its name was not resolved" in done.failed(
        "unreachable"
    )


def test_a_delete_does_not_come_back_to_an_appliance_that_has_used_it_up(direct, fake, ports):
    box = {"driver": "frr", "transport": "telnet", "host": "127.0.0.1"}
    boxes = {
        "dead": box | {"port": ports["closed"], "connect_timeout": 0.4},
        "live": box | {"port": fake.port},
    }
    steps = [{"run": f"leave {name}", "appliance": name, "actions": "DELETE"} for name in boxes]
    done = direct(json.dumps({"version": 1, "appliances": boxes, "steps": steps}), action="DELETE")
    assert LIMIT in done.failed("unreachable")
    assert fake.commands == ["leave live"]


@pytest.mark.in_process
def test_it_limits_no_later_login_and_a_rerun_with_another_repeats_nothing(cli, fake):
    def restart(line):
        fake.greet = lambda line: time.sleep(2.2)
        raise EOFError

    fake.on("restart", restart)
    fake.on("last", "% Unknown command: last")
    start = fake.job('connect_timeout: "{{ inputs.wait }}"', head='inputs: {wait: {default: ""}}')
    done = cli.run(start, "- {run: restart, reconnect: true}\n- run: last\n", options=["-i", "wait=2s"])
    done.failed("rejected")
    fake.greet, fake.handlers = lambda line: None, {}
    cli("rerun", done.json["run"], "-i", "wait=").succeeded()
    assert fake.commands == ["restart", "last", "last"]


def test_it_must_be_a_duration(direct):
    assert "connect_timeout: expected a duration" in direct(job(1, connect_timeout="soon")).json["reason"]
