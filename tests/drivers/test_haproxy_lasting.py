"""The haproxy driver on each kind of socket, and its pool over reloads and restarts."""

import os
import subprocess
import threading

import pytest

from bootstrapper._shared.errors import Kind
from bootstrapper._shared.paths import shipped
from bootstrapper._shared.preflight.lock_keys import Location
from bootstrapper._shared.rendering.target import to_host
from bootstrapper._worker.sessions import handle
from tests.lab import haproxy_fixtures
from tests.lab.haproxy import get, traffic
from tests.lab.haproxy_fixtures import CHECK, do, member, refusal, served
from tests.lab.machine import Machine
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.vm

haproxy, web, background = haproxy_fixtures.haproxy, haproxy_fixtures.web, haproxy_fixtures.background

A, B = member("a", "127.0.0.2"), member("b", "127.0.0.3")
JOB = """
version: 1
timeout: 60s
inputs:
  host: {type: string, default: 127.0.0.1}
  config: {type: string, default: ""}
  jump: {type: string, default: ""}
secrets: {word: "env:WORD"}
appliances:
  balancer:
    driver: haproxy
    host: "{{ inputs.host }}"
    jump_host: "{{ inputs.jump }}"
    options: {config: "{{ inputs.config }}"}
steps:
"""
JOIN = "- add_member: {backend: web, name: a, address: 127.0.0.2, port: 80}\n"


@pytest.fixture
def direct(direct):
    direct.secrets["word"] = "open-sesame"
    return direct


def with_file(haproxy, socket="socket"):
    return {"host": str(getattr(haproxy, socket)), "options": {"config": str(haproxy.config)}}


@pytest.mark.parametrize("name", ["Admin.sock", "number.sock", "string.sock", "master.sock", "master's port"])
def test_each_kind_of_socket_works(haproxy, web, name):
    web("127.0.0.2"), web("127.0.0.3")
    at = {"port": haproxy.ports["master"]} if "port" in name else {"host": str(haproxy.sockets / name)}
    assert [do("add_member", at=at, **A, settings=CHECK).changed for _ in range(2)] == [True, False]
    do("set_members", at=at, members=[member("a", "127.0.0.3")])
    assert served(haproxy) == {"127.0.0.3"}
    assert "Can't find backend" in refusal("list_members", at=at, backend="wbe")
    do("remove_member", at=at, name="a")
    assert haproxy.pool() == {}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("driver: linux, username: u, host: /run/a.sock", "cannot use a unix socket"),
        ("driver: haproxy, host: /run/../a.sock", "without '..'"),
        ("driver: haproxy, host: run/a.sock", "expected a name or an address"),
        ("driver: haproxy, host: 127.0.0.1, jump_host: {host: /run/a.sock}", "expected a name or an address"),
    ],
)
def test_a_path_that_cannot_work_is_refused_before_the_launch(direct, keys, words):
    job = f"version: 1\nappliances: {{a: {{{keys}}}}}\nsteps: [list_members: web]"
    assert words in direct(job).failed("invalid_job", 2)


def test_a_path_keeps_its_case_and_is_known_through_a_link_too(tmp_path):
    (tmp_path / "link").symlink_to("/run/Real")
    assert Location(to_host("//run/./Real/A.sock"), 9999).address == "/run/Real/A.sock"
    assert Location(f"{tmp_path}/link/A.sock", 1).resolved() == ["/run/Real/A.sock"]
    behind = Location(f"{tmp_path}/link/A.sock", 1, Location("Bastion", 22))
    assert (behind.address, behind.resolved()) == (f"{tmp_path}/link/A.sock via bastion", [])


def test_a_socket_and_a_file_on_a_jump_host_take_one_login(haproxy, web):
    web("127.0.0.2")
    with Machine() as machine:
        user, sshd = machine.user(), machine.sshd()
        # Only the jump host has this path.
        config = f"/home/{user.name}/haproxy.cfg"
        file = user.home / "haproxy.cfg"
        file.write_bytes(haproxy.config.read_bytes())
        (user.home / "admin.sock").symlink_to(haproxy.socket)
        jump = {"host": "127.0.0.1", "port": sshd.port, "username": user.name, "password": user.password}
        at = {"host": f"/home/{user.name}/admin.sock", "jump_host": jump, "options": {"config": config}}
        assert "only root or its owner" in refusal("add_member", at=at, **A)
        assert haproxy.pool() == {}
        os.chown(file, user.home.stat().st_uid, user.home.stat().st_gid)
        do("add_member", at=at, **A, settings=CHECK)
        assert sshd.log.count("Accepted password") == 2
        assert file.read_text().endswith("    server a 127.0.0.2:80 check inter 50ms\n\n")
    assert get(haproxy.url) == "127.0.0.2"


@pytest.mark.parametrize("setting", ["MaxSessions 0", "ForceCommand sleep 600"])
def test_a_jump_host_need_not_run_programs(haproxy, web, setting):
    web("127.0.0.2")
    with Machine() as machine:
        user, port = machine.user(), machine.sshd(setting).port
        jump = {"host": "127.0.0.1", "port": port, "username": user.name, "password": user.password}
        assert do("add_member", at={"jump_host": jump}, **A).changed
    assert haproxy.pool() == {"a": "127.0.0.2:80"}


def test_the_groups_job_leaves_through_a_jump_host_while_its_master_is_down(haproxy, direct):
    haproxy.restart("server a 127.0.0.2:80")
    job = (shipped("templates") / "jobs/group-member.yaml").read_text().replace("timeout: 20m", "timeout: 8s")
    with Machine() as machine:
        port = machine.sshd("PermitRootLogin yes").port
        direct.secrets = {"ssh_key": machine.key.read_text(), "master_password": "not-used"}
        inputs = {"name": "a", "address": "127.0.0.2", "master": "127.0.0.9", "balancer": str(haproxy.socket)}
        inputs |= {"balancer_jump_host": f"root@127.0.0.1:{port}", "balancer_config": str(haproxy.config)}
        assert direct(job, inputs=inputs, action="DELETE").failed("unreachable").startswith("master, ")
    haproxy.restart_from_file()
    assert haproxy.pool() == {}


@pytest.mark.parametrize("event", ["reload", "restart_from_file"])
def test_members_and_their_settings_last_and_those_that_left_stay_away(haproxy, web, event):
    web("127.0.0.2"), web("::1")
    haproxy.restart("default-server check inter 50ms backup", "server old 127.0.0.9:80")
    at, members = with_file(haproxy), [A, member("v6", "::1"), member("dead", "127.0.0.8")]
    settings = {"weight": 7, "maxqueue": 3, "backup": False}
    assert [do("set_members", at=at, members=members, settings=settings).changed for _ in range(2)] == [
        True,
        False,
    ]
    getattr(haproxy, event)()
    assert haproxy.pool() == {"a": "127.0.0.2:80", "v6": "[::1]:80"}
    assert {(row["weight"], row["qlimit"], row["bck"]) for row in haproxy.rows().values()} == {
        ("7", "3", "0")
    }
    assert not do("add_member", at=at, **A, settings=settings | CHECK).changed
    do("add_member", at=at, **A, settings={"maxqueue": 5})
    do("remove_member", at=at, name="v6")
    getattr(haproxy, event)()
    assert [(name, row["qlimit"], row["weight"]) for name, row in haproxy.rows().items()] == [("a", "5", "7")]


def test_a_member_that_resolvers_keep_from_deletion_leaves_and_can_come_back(haproxy, web):
    web("127.0.0.2"), web("127.0.0.3")
    haproxy.restart("default-server resolvers dns", "resolvers dns", "nameserver none 127.0.0.1:53")
    at = with_file(haproxy)
    do("set_members", at=at, members=[A, B])
    haproxy.reload()
    assert [do("remove_member", at=at, name="a").changed for _ in range(2)] == [True, False]
    assert not do("set_members", at=at, members=[B]).changed
    assert haproxy.pool() == {"a": "MAINT", "b": "127.0.0.3:80"}
    do("add_member", at=at, **A)
    do("set_members", at=at, members=[A])
    assert served(haproxy) == {"127.0.0.2"}
    haproxy.reload()
    assert haproxy.pool() == {"a": "127.0.0.2:80"}


def test_the_rest_of_the_file_keeps_its_bytes_mode_owner_and_link(haproxy, tmp_path):
    haproxy.restart("\tserver b 127.0.0.3:80   # B", "", "# Next", "backend next", "server a 127.0.0.9:80")
    real = tmp_path / "real file.cfg"
    before = haproxy.config.read_bytes().replace(b"# B", b"# caf\xe9 \xc3\xa0") + b"\n\n"
    real.write_bytes(before)
    real.chmod(0o640)
    os.chown(real, 123, 456)
    haproxy.config.unlink()
    haproxy.config.symlink_to(real)
    at = with_file(haproxy)
    do("add_member", at=at, **A)
    assert real.read_bytes() == before.replace(b"\xa0\n", b"\xa0\n    server a 127.0.0.2:80\n")
    do("remove_member", at=at, name="a")
    assert real.read_bytes() == before
    do("add_member", at=at, **B, settings={"weight": 2})
    assert real.read_bytes() == before.replace(b":80   #", b":80 weight 2 #")
    assert (real.stat().st_mode & 0o777, real.stat().st_uid, real.stat().st_gid) == (0o640, 123, 456)
    assert {each.name for each in tmp_path.iterdir()} == {"haproxy.cfg", "haproxy.log", real.name}


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("use-server b if FALSE", "HAProxy would not start from it"),
        ("server-template s 2 127.0.0.9:80", "has `server-template`"),
        (".if defined(X)\nserver c 127.0.0.9:80\n.endif", "has `.if`"),
        ("backend web", "must have one backend 'web'"),
    ],
)
def test_a_file_that_an_edit_could_break_is_left_alone(haproxy, lines, words):
    haproxy.restart("server b 127.0.0.3:80")
    before = haproxy.config.read_text() + lines + "\n"
    haproxy.config.write_text(before)
    assert words in refusal("remove_member", at=with_file(haproxy), name="b")
    assert (haproxy.config.read_text(), haproxy.pool()) == (before, {"b": "127.0.0.3:80"})


def test_a_file_that_is_out_of_reach_is_refused(haproxy, direct):
    subprocess.run(["ip", "address", "add", "192.0.2.1/32", "dev", "lo"], check=True)
    haproxy.stop()
    haproxy.host = "192.0.2.1"
    haproxy.start()
    inputs = {"host": haproxy.host, "config": str(haproxy.config)}
    assert "give that machine as the 'jump_host'" in direct(JOB, JOIN, inputs=inputs).failed("invalid_job")
    inputs = {"host": str(haproxy.socket), "config": f"{haproxy.config}; true"}
    assert "cannot read it" in direct(JOB, JOIN, inputs=inputs).failed("rejected")
    assert haproxy.pool() == {}


def test_a_secret_is_refused_as_a_setting(haproxy, direct):
    step = JOIN.replace("}", ", settings: {agent-send: '{{ secrets.word }}'}}")
    assert "a secret cannot stand here" in direct(JOB, step).failed("invalid_job", 2)


def test_a_write_that_is_cut_off_changes_nothing_and_leaves_no_lock(haproxy, monkeypatch):
    before, run = haproxy.config.read_bytes(), subprocess.run
    with monkeypatch.context() as patch:
        patch.setattr(subprocess, "run", lambda *given, input, **rest: run(*given, input=input[:200], **rest))
        assert "did not arrive whole" in refusal("add_member", at=with_file(haproxy), **A)
    assert (haproxy.config.read_bytes(), haproxy.pool()) == (before, {})
    assert do("add_member", at=with_file(haproxy), **A).changed


@pytest.mark.parametrize("command", ["state maint", "state drain", "weight 0"])
def test_what_an_operator_has_set_lasts_once_a_list_has_seen_it(haproxy, web, command):
    web("127.0.0.2"), web("127.0.0.3")
    at = with_file(haproxy)
    do("set_members", at=at, members=[A, B])
    haproxy.command(f"set server web/b {command}")
    do("set_members", at=at, members=[A, B])
    haproxy.reload()
    assert not do("set_members", at=at, members=[A, B]).changed
    assert "by hand" in refusal("add_member", at=at, **B)
    assert served(haproxy) == {"127.0.0.2"}
    haproxy.command("set server web/b state ready; set server web/b weight 1")
    do("set_members", at=at, members=[A, B])
    haproxy.reload()
    assert served(haproxy) == {"127.0.0.2", "127.0.0.3"}


def test_save_writes_what_is_running_or_names_the_option(haproxy, direct):
    haproxy.restart("server old 127.0.0.9:80")
    do("add_member", **B, settings={"maxqueue": 3})
    do("remove_member", name="old")
    assert "options: {config: " in direct(JOB, "- save: true").failed("invalid_job")
    at = with_file(haproxy)
    assert do("save", handle.preview, at=at) == [
        "- the file's line for web/old",
        "+ the file's line for web/b",
    ]
    assert [do("save", at=at).changed for _ in range(2)] == [True, False]
    haproxy.restart_from_file()
    assert [(name, row["qlimit"]) for name, row in haproxy.rows().items()] == [("b", "3")]


def test_without_the_file_a_step_says_so_and_a_rerun_looks_for_its_member(haproxy, cli):
    job = JOB.replace('secrets: {word: "env:WORD"}', "")
    first = cli.run(
        job, JOIN, "- {list_members: web, expect: '\"b\"'}", options=["-i", f"host={haproxy.socket}"]
    )
    assert "lasts only until HAProxy reloads" in first.json["steps"][0]["note"]
    haproxy.restart("server b 127.0.0.3:80")
    cli("rerun", first.json["run"], "--json").succeeded()
    assert haproxy.pool() == {"a": "127.0.0.2:80", "b": "127.0.0.3:80"}


@pytest.mark.parametrize("socket", ["socket", "master_socket"])
def test_a_leave_waits_for_a_request_in_the_worker_from_before_a_reload(haproxy, web, background, socket):
    leaving, at = web("127.0.0.2"), with_file(haproxy, socket)
    do("add_member", at=at, **A)
    slow = background(get, haproxy.url + "slow")
    assert leaving.holding.wait(30)
    haproxy.reload()
    assert "from before a reload" in refusal("remove_member", Kind.TIMEOUT, at=at, name="a", seconds=2)
    leaving.release.set()
    assert slow.result() == "127.0.0.2"
    assert do("remove_member", at=at, name="a").note == ""


def test_a_reload_that_has_read_the_file_just_before_the_write_loses_nothing(haproxy, background, tmp_path):
    # HAProxy waits at this line until the pipe has been written to.
    pipe, plain = tmp_path / "pipe", haproxy.config.read_text()
    os.mkfifo(pipe)
    haproxy.config.write_text(f"{plain}frontend last\nbind 127.0.0.1:9970\nacl slow src -f {pipe}\n")
    haproxy.begin_reload()
    with pipe.open("w"):
        (tmp_path / "plain").write_text(plain)
        (tmp_path / "plain").replace(haproxy.config)
        joining = background(do, "add_member", at=with_file(haproxy), **A)
        wait_until(lambda: haproxy.pool() == {"a": "127.0.0.2:80"})
        with pytest.raises(TimeoutError):
            joining.result(1)
    assert joining.result().changed
    assert "last" in haproxy.command("show stat")
    assert haproxy.pool() == {"a": "127.0.0.2:80"}


@pytest.mark.parametrize("socket", ["socket", pytest.param("master_socket", marks=pytest.mark.long)])
def test_no_request_is_lost_while_members_join_and_leave_at_once_amid_reloads(
    haproxy, web, background, socket
):
    haproxy.restart("default-server check inter 200ms")
    at, stop = with_file(haproxy, socket), threading.Event()
    web("127.0.0.2")
    do("add_member", at=at, **A)

    def reload():
        while not stop.wait(0.7):
            haproxy.reload()

    def come_and_go(number):
        name = f"m{number}"
        for turn in range(2, 6):
            server = web(address := f"127.0.{turn}.{number}")
            assert do("add_member", at=at, **member(name, address), settings={"weight": number}).changed
            wait_until(lambda server=server: server.requests)
            assert do("remove_member", at=at, name=name).changed
            left[server] = len(server.requests)
        web(address := f"127.0.1.{number}")
        do("add_member", at=at, **member(name, address))

    # How many requests each member had had when its leave ended.
    left = {}
    with traffic(haproxy.url) as failed:
        reloading = background(reload)
        try:
            for each in [background(come_and_go, number) for number in range(1, 9)]:
                each.result()
        finally:
            stop.set()
        reloading.result()
    wanted = {"a": "127.0.0.2:80"} | {f"m{number}": f"127.0.1.{number}:80" for number in range(1, 9)}
    assert (failed, haproxy.pool()) == ([], wanted)
    assert [len(server.requests) for server in left] == list(left.values())
    haproxy.restart_from_file()
    assert haproxy.pool() == wanted
