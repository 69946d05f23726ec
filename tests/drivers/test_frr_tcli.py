"""Transactions and the confirm timer on real FRR daemons that were started with --tcli."""

import os
import signal
import socket
import subprocess
import time
from contextlib import closing, contextmanager

import pytest

from bootstrapper._shared.protocol.events import StateChanged
from bootstrapper._shared.protocol.state import apply_changes
from bootstrapper._worker.steps.appliance import ApplianceConnection
from tests.lab.frr import DAEMONS, Router
from tests.lab.network import isolated_network
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.vm

A, B = (f"ip route 10.{number}.0.0/24 blackhole" for number in (1, 2))

# As a vendor might write it, with only the usual keys.
OWN_DRIVER = r"""
version: 1
transports: {telnet: {}}
modes:
  view: {prompt: '(?P<name>\w+)>'}
  enable: {prompt: '(?P<name>\w+)#', from: view, enter: enable}
  configure: {prompt: '(?P<name>\w+)\(config.*\)#', from: enable, enter: configure HOW, leave: end}
mode: enable
errors: '^% (?!Configuration committed|Commit complete|No configuration changes)'
config:
  mode: configure
  show: show running-config
  transaction:
    required: true
    commit: {command: commit, mode: configure}
    undo: {command: discard, mode: configure}
    timer:
      commit: {command: commit confirmed <minutes>, mode: configure}
      confirm: {command: commit, mode: configure}
"""


@pytest.fixture(scope="module")
def started():
    with isolated_network(), Router(vty_address="0.0.0.0", tcli=DAEMONS) as router:
        yield router


@pytest.fixture
def router(started, cli, direct):
    direct.secrets = {"ssh": started.password, "vty": started.vty_password, "enable": started.enable_password}
    cli.environment |= direct.secrets
    started.start_frr()
    return started


def job(steps, daemon="staticd", host="127.0.0.1", driver="frr"):
    keys = "port: 2222, username: netops, password: '{{ secrets.ssh }}'"
    if daemon != "vtysh":
        keys = f"transport: telnet, port: {DAEMONS[daemon]}, "
        keys += "password: '{{ secrets.vty }}', enable_password: '{{ secrets.enable }}'"
    head = "version: 1\nsecrets: {ssh: env:ssh, vty: env:vty, enable: env:enable}"
    return f"{head}\nappliances:\n  r: {{driver: {driver}, host: {host}, {keys}}}\nsteps:\n{steps}\n"


def routes(router):
    return [line for line in router.running().splitlines() if line.startswith("ip route")]


@contextmanager
def administrator(router):
    """Another person at staticd's VTY."""
    with closing(socket.create_connection(("127.0.0.1", DAEMONS["staticd"]), 10)) as connection:

        def say(line, end=b"# "):
            connection.sendall(f"{line}\n".encode())
            reply = b""
            while not reply.endswith(end):
                reply += connection.recv(65536)
            return reply.decode(errors="replace")

        say(router.vty_password, b"> ")
        say(f"enable\n{router.enable_password}")
        yield say


def test_lines_are_previewed_committed_confirmed_and_saved(cli, router):
    text = job(f"- config: [{A}, vrf blue, {B}, exit-vrf, end]\n- save: true")
    assert f"+ {A}" in cli.run(text, options=["--check"]).succeeded().json["steps"][0]["diff"]
    assert routes(router) == []
    assert cli.run(text).succeeded().json["changed"] is True
    assert f"vrf blue\n {B}" in router.running()
    assert A in (router.folder / "frr/staticd.conf").read_text()
    assert cli.run(text).succeeded().json["changed"] is False
    assert routes(router) == [A]


@pytest.mark.parametrize(
    ("line", "confirm", "words"),
    [
        ("bogus", "true", "Unknown command"),
        ("ip route 10.1.0.0/24 192.0.2.9", "true", "Failed to commit"),
        ("ip route 10.1.0.0/24 192.0.2.9", "false", "Failed to commit"),
        ("exit", "true", "ends the transaction"),
    ],
)
def test_a_step_that_fails_leaves_nothing(direct, router, line, confirm, words):
    done = direct(job(f"- config: {{lines: [{A}, {line}, {B}], confirm: {confirm}}}"))
    assert words in done.failed("rejected")
    assert done.json["steps"][0]["note"] == "undone: no line was applied"
    assert routes(router) == []
    with administrator(router) as say:
        say("configure terminal")
        assert "ip route" not in say("show configuration candidate")


def test_lines_that_bypass_the_candidate_are_not_said_to_be_undone(direct, router):
    lines = "[ip prefix-list L seq 5 permit any, router bgp 65000, bogus]"
    step = direct(job(f"- config: {lines}", "bgpd")).json["steps"][0]
    assert (step["applied"], "in force" in step["note"]) == (["router bgp 65000"], True)
    assert ("router bgp 65000" in router.running(), "prefix-list" in router.running()) == (True, False)


def test_what_another_administrator_has_pending_stays_pending(direct, router):
    with administrator(router) as say:
        say("configure terminal")
        say(B)
        direct(job(f"- config: {A}")).succeeded()
        direct(job("- config: bogus")).failed("rejected")
        assert routes(router) == [A]
        say("update")
        say("commit")
    assert routes(router) == [A, B]


def test_the_lock_of_another_administrator_is_waited_for(direct, router):
    with administrator(router) as say:
        say("configure exclusive")
        direct(job(f"- {{config: {A}, timeout: 1s}}")).failed("busy")
    assert routes(router) == []


@pytest.mark.parametrize("line", [A, "ip prefix-list L seq 5 permit any"])
def test_vtysh_cannot_commit_and_that_is_no_success(direct, router, line):
    done = direct(job(f"- config: {line}", "vtysh"))
    assert "'transport: telnet'" in done.failed("rejected")
    assert line not in router.running()


def test_a_line_that_a_later_one_replaces_is_not_taken_for_uncommitted(direct):
    with isolated_network(), Router() as usual:
        direct.secrets["ssh"] = usual.password
        lines = f"[{A}, {A} 20, route-map R permit 10, route-map R deny 10]"
        direct(job(f"- config: {lines}", "vtysh")).succeeded()
        assert routes(usual) == [f"{A} 20"]


@pytest.mark.parametrize("how", ["terminal", "private", "exclusive"])
def test_a_driver_with_only_the_usual_keys_confirms_before_it_hangs_up(direct, router, how):
    direct.driver("own", OWN_DRIVER.replace("HOW", how))
    direct(job(f"- config: {A}", driver="own")).succeeded()
    assert routes(router) == [A]


@contextmanager
def from_a_neighbour(router):
    """What the block starts has 192.0.2.2, and reaches the router at 192.0.2.1."""
    with isolated_network():
        there = f"nsenter --target {router.init} --net ip"
        script = f"""
            ip link add near type veth peer name far netns {router.init}
            ip address add 192.0.2.2/24 dev near; ip link set near up
            {there} address add 192.0.2.1/24 dev far; {there} link set far up
        """
        subprocess.run(["sh", "-ec", script], check=True)
        try:
            yield
        finally:
            subprocess.run(["ip", "link", "delete", "near"], check=True)


@pytest.mark.timeout(200)
def test_a_change_that_locks_the_worker_out_is_rolled_back(cli, router):
    cut = "ip route 192.0.2.2/32 blackhole"
    wait_until(lambda: "static" in router.vtysh("show zebra client summary"))
    with from_a_neighbour(router):
        text = job(f"- config: {{lines: [{cut}], confirm: 1m}}\n- save: true", host="192.0.2.1")
        process = cli.start("run", cli.write(text), "--json")
        wait_until(lambda: routes(router) == [cut])
        done = cli.finish(process)
        assert "undoes itself within 1 min" in done.failed("unreachable")
        wait_until(lambda: routes(router) == [], timeout=70, interval=0.5)
    assert cut not in (router.folder / "frr/staticd.conf").read_text()


@pytest.mark.long
def test_a_confirmed_change_outlasts_the_timer(cli, router):
    cli.run(job(f"- config: {{lines: [{A}], confirm: 1m}}")).succeeded()
    time.sleep(65)
    assert routes(router) == [A]


@pytest.mark.long
def test_a_confirmation_that_comes_after_the_timer_is_no_success(direct, router, monkeypatch):
    def stall(*_):
        assert routes(router) == [A]
        wait_until(lambda: routes(router) == [], timeout=70, interval=0.5)

    monkeypatch.setattr(ApplianceConnection, "try_login", stall)
    done = direct(job(f"- config: {{lines: [{A}], confirm: 1m}}"))
    assert "longer 'confirm'" in done.failed("unreachable")
    assert routes(router) == []


def test_the_change_of_a_worker_that_is_killed_before_it_confirms_is_rolled_back(cli, router):
    # The fresh login is not let in, so the worker goes on trying.
    bar = "access-list NONE seq 5 deny any, line vty, access-class NONE"
    process = cli.start("run", cli.write(job(f"- config: [{bar}]", "zebra")), "--json")
    wait_until(lambda: "access-list NONE" in router.running())
    os.kill(cli.worker_pid(), signal.SIGKILL)
    assert cli.finish(process).code != 0
    wait_until(lambda: "access-list NONE" not in router.running())


def test_ensure_commits_withdraws_and_undoes(direct, router):
    def ensure(lines, action):
        return direct("name: routes\n" + job(f"- ensure: [{lines}]"), action=action)

    ensure(A, "CREATE").succeeded()
    ensure(f"{B}, bogus", "UPDATE").failed("rejected")
    assert routes(router) == [A]
    ensure(B, "UPDATE").succeeded()
    assert routes(router) == [B]
    ensure(B, "DELETE").succeeded()
    assert routes(router) == []


def test_ensure_does_not_trust_the_unconfirmed_commit_of_a_worker_that_was_cut_off(direct, router):
    text = "name: routes\n" + job(f"- {{ensure: {A}, timeout: 3s}}")
    events = direct(text).succeeded().events
    direct(text, action="DELETE").succeeded()
    direct.states = apply_changes([], [next(each for each in events if isinstance(each, StateChanged))])
    # The daemon has not noticed yet that the worker's connection is dead.
    with administrator(router) as say:
        for line in ("configure exclusive", "vrf default", "exit-vrf", "commit", A, "commit confirmed 1"):
            say(line)
        assert routes(router) == [A]
        direct(text, action="UPDATE").failed("busy")
    wait_until(lambda: routes(router) == [])
    direct(text, action="UPDATE").succeeded()
    assert routes(router) == [A]
