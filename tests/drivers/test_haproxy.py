"""The haproxy driver, on a real HAProxy with web servers behind it."""

import http.client
import json
import shutil
import sys
import threading

import pytest

from bootstrapper._shared.drivers.catalog import brought_from, find_driver
from bootstrapper._shared.errors import Kind, Mistake
from bootstrapper._shared.paths import shipped
from bootstrapper._worker.sessions import handle
from tests.lab import haproxy_fixtures
from tests.lab.haproxy import get
from tests.lab.haproxy_fixtures import CHECK, do, member, refusal, served
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.vm

haproxy, web, background = haproxy_fixtures.haproxy, haproxy_fixtures.web, haproxy_fixtures.background

JOB = """
version: 1
timeout: 60s
inputs:
  value: {type: text, default: ""}
  port: {type: number, default: 9999}
appliances:
  balancer: {driver: haproxy, host: 127.0.0.1, port: "{{ inputs.port }}"}
steps:
"""


def test_a_member_joins_and_leaves_and_only_the_first_time_is_a_change(haproxy, web):
    web("127.0.0.2")
    assert [do("add_member", **member("a", "127.0.0.2")).changed for _ in range(2)] == [True, False]
    assert haproxy.pool() == {"a": "127.0.0.2:80"}
    assert get(haproxy.url) == "127.0.0.2"
    assert [do("remove_member", name="a").changed for _ in range(2)] == [True, False]
    assert haproxy.pool() == {}


def test_an_ipv6_address_is_the_same_in_any_spelling(haproxy, web):
    web("::1")
    assert do("add_member", **member("a", "0:0::0001")).changed
    assert get(haproxy.url) == "::1"
    assert not do("add_member", **member("a", "[::1]")).changed
    assert do("remove_member", name="a", address="0::1").changed


def test_a_member_whose_address_has_changed_keeps_its_settings_and_no_old_connection(haproxy, web):
    web("127.0.0.2"), web("::1")
    haproxy.restart("server a 127.0.0.2:80 weight 7 check inter 50ms")
    client = http.client.HTTPConnection(haproxy.host, haproxy.ports["front"], timeout=30)

    def ask():
        client.request("GET", "/")
        return client.getresponse().read().decode()

    assert [ask(), ask()] == ["127.0.0.2"] * 2
    assert do("add_member", **member("a", "::1")).changed
    assert [ask(), ask()] == ["::1"] * 2
    assert haproxy.rows()["a"]["weight"] == "7"
    do("remove_member", name="a")
    assert haproxy.pool() == {}


def test_a_late_removal_spares_a_newer_member_of_the_same_name(haproxy, direct):
    do("add_member", **member("a", "127.0.0.3"))
    done = direct(JOB, "- remove_member: {backend: web, name: a, address: 127.0.0.2}").succeeded()
    assert "a is at another address now" in done.out
    assert haproxy.pool() == {"a": "127.0.0.3:80"}


def test_a_member_that_is_leaving_gets_no_new_request_and_finishes_those_it_has(haproxy, web, background):
    leaving, _ = web("127.0.0.2"), web("127.0.0.3")
    do("add_member", **member("a", "127.0.0.2"))
    slow = background(get, haproxy.url + "slow")
    assert leaving.holding.wait(30)
    do("add_member", **member("b", "127.0.0.3"))
    removal = background(do, "remove_member", name="a")
    wait_until(lambda: haproxy.pool()["a"] == "DRAIN")
    assert {get(haproxy.url) for _ in range(4)} == {"127.0.0.3"}
    assert not removal.done()
    leaving.release.set()
    assert slow.result() == "127.0.0.2"
    assert removal.result().changed
    assert haproxy.pool() == {"b": "127.0.0.3:80"}


def test_a_session_is_cut_only_when_it_outlasts_the_drain(haproxy, web, background, direct):
    leaving = web("127.0.0.2")
    do("add_member", **member("a", "127.0.0.2"))
    slow = background(get, haproxy.url + "slow")
    assert leaving.holding.wait(30)
    out_of_time = direct(JOB, "- {remove_member: {backend: web, name: a}, timeout: 1s}")
    assert out_of_time.json["error"] == "timeout"
    assert not slow.done()
    done = direct(JOB, "- remove_member: {backend: web, name: a, drain: 50ms}").succeeded()
    assert "cut the sessions that outlasted the drain: 1" in done.out
    assert slow.exception(30)
    assert haproxy.pool() == {}


def test_a_member_with_a_check_gets_no_request_until_it_serves(haproxy, web, background):
    web("127.0.0.2")
    do("add_member", **member("a", "127.0.0.2"))
    settings = {"check": True, "inter": "50ms", "backup": False}
    joining = background(do, "add_member", **member("b", "127.0.0.3"), settings=settings)

    def has_failed_a_check():
        assert get(haproxy.url) == "127.0.0.2"
        return haproxy.pool().get("b") == "DOWN"

    wait_until(has_failed_a_check, interval=0)
    assert not joining.done()
    web("127.0.0.3")
    assert joining.result().changed
    assert {get(haproxy.url) for _ in range(4)} == {"127.0.0.2", "127.0.0.3"}


def test_a_check_of_the_old_address_says_nothing_about_the_new_one(haproxy, web, background):
    web("127.0.0.2")
    do("add_member", **member("a", "127.0.0.2"), settings={"check": True, "inter": "200ms"})
    moving = background(do, "add_member", **member("a", "127.0.0.3"))
    wait_until(lambda: "DOWN" in haproxy.pool().values())
    assert not moving.done()
    assert served(haproxy) == {"127.0.0.2"}
    web("127.0.0.3")
    assert moving.result().changed
    assert get(haproxy.url) == "127.0.0.3"


def test_set_members_previews_and_mends_every_kind_of_difference(haproxy):
    haproxy.restart(
        "server right 127.0.0.2:80",
        "server moved 127.0.0.3:81",
        "server stray 127.0.0.5:80",
    )
    wanted = {
        "right": "127.0.0.2",
        "moved": "127.0.0.3",
        "new": "::1",
    }
    members, before = [member(*each) for each in wanted.items()], haproxy.pool()
    assert do("set_members", handle.preview, members=members) == [
        "- stray 127.0.0.5:80 ready",
        "- moved 127.0.0.3:81 ready",
        "+ moved 127.0.0.3:80 ready",
        "+ new [::1]:80 ready",
    ]
    assert haproxy.pool() == before
    assert [do("set_members", members=members).changed for _ in range(2)] == [True, False]
    assert haproxy.pool() == {name: f"{address}:80" for name, address in wanted.items()} | {"new": "[::1]:80"}
    assert do("set_members", handle.preview, members=members) == []
    assert do("set_members", members=[], allow_empty=True).changed
    assert haproxy.pool() == {}


def test_the_example_mends_the_pool_after_a_restart_though_a_member_is_dead(haproxy, web, cli):
    web("127.0.0.2")
    do("add_member", **member("a", "127.0.0.2"))
    haproxy.restart()
    assert haproxy.pool() == {}
    members = json.dumps([member("a", "127.0.0.2"), member("dead", "127.0.0.3")])
    job = shipped("templates") / "jobs/haproxy-pool.yaml"
    done = cli("run", job, "-i", "balancer=127.0.0.1", "-i", f"members={members}", "--json").succeeded()
    assert done.json["outputs"] == {"down": ["dead"]}
    assert haproxy.pool() == {"a": "127.0.0.2:80", "dead": "DOWN"}
    assert {get(haproxy.url) for _ in range(4)} == {"127.0.0.2"}


def test_a_restart_in_the_middle_of_a_step_is_mended(haproxy, web, background, direct):
    settings = "settings: {check: true, inter: 50ms}"
    step = f"- add_member: {{backend: web, name: a, address: 127.0.0.2, port: 80, {settings}}}"
    joining = background(direct, JOB, step)
    wait_until(lambda: haproxy.pool() == {"a": "DOWN"})
    haproxy.restart()
    web("127.0.0.2")
    joining.result().succeeded()
    assert haproxy.pool() == {"a": "127.0.0.2:80"}


def test_twenty_members_that_join_at_once_all_arrive_and_all_leave(haproxy, background):
    members, together = [member(f"m{n}", f"127.0.1.{n + 1}") for n in range(20)], threading.Barrier(20)

    def at_once(operation, arguments):
        together.wait(30)
        return do(operation, **arguments).changed

    assert all(each.result() for each in [background(at_once, "add_member", each) for each in members])
    assert haproxy.pool() == {each["name"]: f"{each['address']}:80" for each in members}
    assert all(each.result() for each in [background(at_once, "remove_member", each) for each in members])
    assert haproxy.pool() == {}


def test_runs_that_add_or_remove_the_same_member_at_once_all_succeed(haproxy, web, background):
    web("127.0.0.2")

    def at_once(operation, **arguments):
        runs = [background(do, operation, **arguments) for _ in range(16)]
        return [each.result().changed for each in runs]

    for _ in range(5):
        assert True in at_once("add_member", **member("a", "127.0.0.2"), settings=CHECK)
        assert haproxy.pool() == {"a": "127.0.0.2:80"}
        assert True in at_once("remove_member", name="a")
        assert haproxy.pool() == {}


def test_a_driver_of_several_files_travels_with_just_those_that_it_imports(tmp_path):
    folder = shutil.copytree(shipped("drivers") / "haproxy", tmp_path / "own")
    (folder / "notes.py").write_text("raise SystemExit")
    brought = brought_from([folder], ["own"])
    shutil.rmtree(folder)
    assert "own/notes.py" not in brought
    assert "add_member" in find_driver("own", brought).operations
    with pytest.raises(Mistake, match=r"own/server\.py:1: NameError"):
        find_driver("own", brought | {"own/server.py": "oops"})


def test_the_list_of_members_serves_unless_and_capture(haproxy, direct):
    haproxy.restart("server a 127.0.0.2:80")
    steps = """
      - add_member: {backend: web, name: b, address: 127.0.0.3, port: 80}
        unless: {list_members: web, expect: '"name": "a"'}
      - list_members: web
        capture: {pool: "{{ reply.json }}"}
    outputs: {pool: "{{ captured.pool }}"}
    """
    done = direct(JOB, steps, inputs={"port": "9998"}).succeeded()
    assert done.statuses == ["skipped", "done"]
    assert done.json["outputs"]["pool"] == [
        {"name": "a", "address": "127.0.0.2", "port": 80, "state": "ready", "up": True, "sessions": 0}
    ]


def test_a_check_reads_the_pool_and_changes_nothing(haproxy, cli):
    haproxy.restart("server a 127.0.0.2:80")
    steps = """
      - list_members: web
        capture: {first: "{{ reply.json[0].name }}"}
      - remove_member: {backend: web, name: "{{ captured.first }}"}
    """
    done = cli.run(JOB, steps, options=["--check"]).succeeded()
    assert done.json["steps"][1]["diff"] == ["- a 127.0.0.2:80 ready"]
    assert haproxy.pool() == {"a": "127.0.0.2:80"}


@pytest.mark.parametrize(
    "step",
    [
        "add_member: {backend: web, name: 'a%s', address: 127.0.0.2, port: 80}",
        "add_member: {backend: web, name: a, address: 'fe80::1%%%s', port: 80}",
        "add_member: {backend: web, name: a, address: 127.0.0.2, port: 80, settings: {inter: '1%s'}}",
        "remove_member: {backend: 'web%s', name: a}",
        "set_members: {backend: web, members: [{name: 'a%s', address: 127.0.0.2, port: 80}]}",
    ],
)
def test_a_value_that_is_not_one_word_is_refused_before_the_launch(haproxy, direct, step):
    for value in (";help", " backup", "\nhelp"):
        direct(JOB, "- " + step % "{{ inputs.value }}", inputs={"value": value}).failed("invalid_job", 2)


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ([member("a", "localhost")], "IPv4 or IPv6 address"),
        ([member("a", "0.0.0.0")], "IPv4 or IPv6 address"),
        ([member("a", "::1") | {"port": 0}], "a port from 1"),
        ([member("a", "::1"), member("a", "127.0.0.2")], "two members have the name 'a'"),
    ],
)
def test_members_that_cannot_work_are_refused_before_the_launch(haproxy, direct, members, words):
    step = f"- set_members: {{backend: web, members: {json.dumps(members)}}}"
    assert words in direct(JOB, step).failed("invalid_job", 2)


@pytest.mark.parametrize(
    ("port", "more", "error", "words"),
    [
        ("api", "backend: wbe", "rejected", "backend 'wbe': Can't find backend"),
        ("api", "backend: by_source", "rejected", "must use a dynamic load balancing"),
        ("api", "backend: web, settings: {chek: true}", "rejected", "unknown keyword 'chek'"),
        ("viewer", "backend: web", "rejected", "the socket needs 'level admin'"),
        ("front", "backend: web", "incompatible", "no 'stats socket' of HAProxy"),
    ],
)
def test_a_refusal_is_quoted(haproxy, direct, port, more, error, words):
    step = f"- add_member: {{name: a, address: 127.0.0.2, port: 80, {more}}}"
    assert words in direct(JOB, step, inputs={"port": str(haproxy.ports[port])}).failed(error)
    assert haproxy.pool() == {}


def test_a_table_of_sessions_that_is_cut_short_does_not_end_a_drain(haproxy, monkeypatch):
    do("add_member", **member("a", "127.0.0.2"))
    runtime = sys.modules[find_driver("haproxy", {}).module.connect.__module__]
    whole = runtime.ask

    def cut_after_the_headings(appliance, command, *more, **worker):
        reply = whole(appliance, command, *more, **worker)
        is_cut = command.startswith("show stat") and haproxy.pool() == {"a": "DRAIN"}
        return reply.partition("\n")[0] + "\n" if is_cut else reply

    monkeypatch.setattr(runtime, "ask", cut_after_the_headings)
    assert "middle of a table" in refusal("remove_member", Kind.TIMEOUT, name="a", seconds=1.5)
    assert "a" in haproxy.pool()
