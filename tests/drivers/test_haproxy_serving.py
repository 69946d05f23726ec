"""Which members get requests after a step of the haproxy driver, and with which settings."""

import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest

from bootstrapper._shared.errors import Kind
from tests.lab import haproxy_fixtures
from tests.lab.haproxy import get, traffic
from tests.lab.haproxy_fixtures import CHECK, do, member, refusal, served
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.vm

haproxy, web, background = haproxy_fixtures.haproxy, haproxy_fixtures.web, haproxy_fixtures.background

A, B, C = member("a", "127.0.0.2"), member("b", "127.0.0.3"), member("c", "127.0.0.4")


def hide_file(haproxy):
    """As for a worker on another machine."""
    haproxy.config.unlink()


@contextmanager
def agent(answer):
    """A member's agent. Gives a list with an entry for each time that it has been asked."""
    asked = []
    with socket.create_server(("127.0.0.2", 81)) as listener:

        def serve():
            while True:
                try:
                    connection, _ = listener.accept()
                except OSError:
                    return
                with connection:
                    asked.append(True)
                    connection.sendall(f"{answer}\n".encode())

        threading.Thread(target=serve, daemon=True).start()
        yield asked
        listener.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize(
    ("lines", "settings"),
    [
        (["server a 127.0.0.2:80 weight 0"], {}),
        (["server a 127.0.0.2:80 disabled"], {}),
        (["server a 127.0.0.9:1 disabled weight 0 check inter 50ms"], {}),
        (["server a 127.0.0.2:80 backup", "server b 127.0.0.3:80"], {"backup": False}),
        (["default-server weight 0 disabled init-addr none"], {}),
        ([], {"enabled": True}),
    ],
)
def test_a_member_that_is_added_gets_requests_whatever_the_file_says(haproxy, web, lines, settings):
    web("127.0.0.2"), web("127.0.0.3")
    haproxy.restart(*lines)
    assert [do("add_member", **A, settings=settings).changed for _ in range(2)] == [True, False]
    assert "127.0.0.2" in served(haproxy)


@pytest.mark.parametrize(
    ("line", "command", "words"),
    [
        ("", "set server web/a state maint", "put in maint by hand"),
        ("", "set server web/a state drain", "put in drain by hand"),
        ("", "set server web/a weight 0", "weight was set to 0 by hand"),
        ("", "set server web/a health down", "has no check of its own"),
        ("backup", "help", "it is a backup"),
        ("track t", "set server web/t state drain", "the server that it tracks"),
        ("weight 0\nbalance static-rr", "help", "static LB algorithm"),
    ],
)
def test_a_member_that_cannot_get_requests_is_refused_and_left_alone(haproxy, web, line, command, words):
    web("127.0.0.3")
    haproxy.restart(f"server a 127.0.0.2:80 {line}", "server t 127.0.0.3:80 check")
    haproxy.command(command)
    before = haproxy.pool()
    assert words in refusal("add_member", **A)
    assert haproxy.pool() == before


def test_a_new_member_that_tracks_a_dead_server_is_refused(haproxy):
    haproxy.restart("server t 127.0.0.3:80 check inter 50ms")
    wait_until(lambda: haproxy.pool() == {"t": "DOWN"})
    assert "would get no request" in refusal("add_member", **A, settings={"track": "t"})
    assert haproxy.pool() == {"t": "DOWN"}


def test_the_setting_enabled_ends_a_maintenance(haproxy):
    do("add_member", **A)
    haproxy.command("set server web/a state maint")
    assert do("add_member", **A, settings={"enabled": True}).changed
    assert haproxy.pool() == {"a": "127.0.0.2:80"}


@pytest.mark.parametrize(
    ("settings", "column", "value"),
    [
        ({"weight": 50}, "weight", "50"),
        ({"maxconn": 7}, "slim", "7"),
        ({"maxqueue": 9}, "qlimit", "9"),
        ({"fall": 6}, "check_fall", "6"),
        ({"check": False}, "status", "no check"),
        ({"backup": True}, "bck", "1"),
    ],
)
def test_a_setting_is_made_so_on_the_only_member_and_no_request_is_lost(
    haproxy, web, settings, column, value
):
    web("127.0.0.2")
    hide_file(haproxy)
    do("add_member", **A, settings=CHECK | {"weight": 10, "maxconn": 99})
    with traffic(haproxy.url) as failed:
        assert [do("add_member", **A, settings=settings).changed for _ in range(2)] == [True, False]
    [row] = haproxy.rows().values()
    assert (row["weight"], row["slim"], row[column], failed) == (
        str(settings.get("weight", 10)),
        str(settings.get("maxconn", 99)),
        value,
        [],
    )


def test_a_setting_that_haproxy_does_not_show_is_made_so_too(haproxy, web):
    server = web("127.0.0.2")
    haproxy.restart("server a 127.0.0.2:80 check inter 1h maxqueue 4")
    assert [do("set_members", members=[A], settings=CHECK).changed for _ in range(2)] == [True, False]
    assert haproxy.rows()["a"]["qlimit"] == "4"
    server.__exit__()
    wait_until(lambda: haproxy.pool() == {"a": "DOWN"})


@pytest.mark.parametrize(
    ("settings", "words"), [({"intre": "1s"}, "unknown keyword"), (CHECK, "cannot be removed")]
)
def test_a_setting_that_cannot_be_made_so_changes_nothing(haproxy, settings, words):
    haproxy.restart("server a 127.0.0.2:80", "use-server a if FALSE" if settings == CHECK else "")
    assert words in refusal("add_member", **A, settings=settings)
    assert haproxy.pool() == {"a": "127.0.0.2:80"}


def test_a_member_whose_settings_are_unknown_is_not_made_anew(haproxy):
    haproxy.restart("server a 127.0.0.2:80 send-proxy")
    hide_file(haproxy)
    assert "the option 'config'" in refusal("add_member", **A, settings={"slowstart": "1s"})
    assert do("add_member", **A, settings={"weight": 3}).changed
    assert haproxy.rows()["a"]["weight"] == "3"


def test_a_member_that_was_added_by_hand_gets_the_stated_settings(haproxy, web):
    web("127.0.0.2")
    hide_file(haproxy)
    haproxy.command("add server web/a 127.0.0.2:80 check weight 4; enable health web/a; enable server web/a")
    with traffic(haproxy.url) as failed:
        assert [do("set_members", members=[A], settings=CHECK).changed for _ in range(2)] == [True, False]
    assert (haproxy.pool(), haproxy.rows()["a"]["weight"], failed) == ({"a": "127.0.0.2:80"}, "4", [])


AGENT = {"agent-check": True, "agent-port": 81, "agent-inter": "50ms", "weight": 10}


def test_an_agent_is_asked_and_its_weight_is_no_difference(haproxy, web):
    web("127.0.0.2")
    do("add_member", **A)
    with agent("50%") as asked:
        assert [do("add_member", **A, settings=AGENT).changed for _ in range(2)] == [True, False]
        assert asked
        assert haproxy.rows()["a"]["weight"] == "5"
        do("remove_member", name="a")
    assert haproxy.pool() == {}


@pytest.mark.parametrize("answer", ["down", "drain", "maint", "0%"])
def test_a_member_that_its_agent_keeps_out_is_refused_and_replaces_nobody(haproxy, web, answer):
    web("127.0.0.2"), web("127.0.0.3")
    do("add_member", **B)
    with agent(answer):
        assert "its agent" in refusal("add_member", **A, settings=AGENT)
        assert "allow_empty" in refusal("set_members", members=[A], settings=AGENT)
    assert haproxy.pool() == {"b": "127.0.0.3:80"}


@pytest.mark.parametrize("settings", [{"port": 9002}, {}])
def test_a_check_moves_with_its_member_and_no_request_is_lost(haproxy, web, settings):
    old = web("127.0.0.2", 9004)
    web("127.0.0.2", 9002)
    do("add_member", **member("a", "127.0.0.2", 9004), settings=CHECK | {"port": 9004})
    with traffic(haproxy.url) as failed:
        do("add_member", **member("a", "127.0.0.2", 9002), settings=CHECK | settings)
        old.__exit__()
    assert (haproxy.pool(), failed) == ({"a": "127.0.0.2:9002"}, [])
    assert haproxy.command("show servers state web").split()[-4] == "9002"


@pytest.mark.parametrize(
    ("lines", "has_file"),
    [
        (["default-server check inter 50ms port 81"], True),
        (["default-server check port 81", "server b 127.0.0.3:80"], False),
    ],
)
def test_a_new_member_is_checked_as_the_backend_checks(haproxy, web, background, lines, has_file):
    web("127.0.0.2")
    haproxy.restart(*lines)
    if not has_file:
        hide_file(haproxy)
    joining = background(do, "add_member", **A)
    wait_until(lambda: haproxy.pool().get("a") == "DOWN")
    assert not joining.done()
    web("127.0.0.2", 81)
    assert joining.result().changed
    assert get(haproxy.url) == "127.0.0.2"


def test_the_check_is_found_after_a_chroot_away_from_a_relative_file(haproxy, web, tmp_path):
    haproxy.restart("default-server check inter 50ms", "global", f"chroot {haproxy.sockets}")
    haproxy.stop()
    command = ["sh", "-c", 'exec "$0" -db -f haproxy.cfg', haproxy.program]
    with subprocess.Popen(command, cwd=tmp_path, env={"PWD": str(tmp_path)}) as process:
        try:
            web("127.0.0.2")
            do("add_member", **A)
            assert haproxy.rows()["a"]["status"].startswith("UP")
        finally:
            process.kill()


def test_a_first_member_that_is_dead_is_refused_if_nothing_tells_of_the_check(haproxy, web):
    haproxy.restart("default-server check")
    hide_file(haproxy)
    assert "state the setting 'check'" in refusal("add_member", **A)
    assert haproxy.pool() == {}
    web("127.0.0.2")
    do("add_member", **A)
    assert haproxy.pool() == {"a": "127.0.0.2:80"}


def test_a_backend_with_no_checks_gets_none(haproxy):
    haproxy.restart("server b 127.0.0.3:80", "backend other", "default-server check")
    do("add_member", **A)
    assert haproxy.rows()["a"]["status"] == "no check"


@pytest.mark.parametrize(
    ("members", "settings"),
    [
        ([], CHECK),
        ([C], CHECK),
        ([C], {"check": False}),
        ([B], {}),
        ([member("a", "127.0.0.4")], {}),
        ([A], {"port": 81}),
    ],
    ids=["none", "dead", "unchecked and dead", "in maintenance", "moved", "checked elsewhere"],
)
def test_a_list_does_not_take_the_last_healthy_member_out(haproxy, web, members, settings):
    web("127.0.0.2"), web("127.0.0.3")
    do("set_members", members=[A, B], settings=CHECK)
    haproxy.command("set server web/b state maint")
    with traffic(haproxy.url) as failed:
        assert "allow_empty" in refusal("set_members", members=members, settings=settings)
    assert (haproxy.pool(), failed) == ({"a": "127.0.0.2:80", "b": "MAINT"}, [])
    assert do("set_members", members=members, settings=settings, allow_empty=True).changed
    assert list(haproxy.pool()) == [each["name"] for each in members]


@pytest.mark.parametrize("settings", [CHECK, {}])
@pytest.mark.parametrize("new", [B, member("a", "127.0.0.3")])
def test_a_list_replaces_the_only_member_with_a_live_one(haproxy, web, new, settings):
    web("127.0.0.2"), web("127.0.0.3")
    do("add_member", **A, settings=settings)
    with traffic(haproxy.url) as failed:
        do("set_members", members=[new], settings=settings)
    assert (haproxy.pool(), failed) == ({new["name"]: "127.0.0.3:80"}, [])


def test_an_empty_list_is_no_failure_where_nobody_serves(haproxy):
    assert not do("set_members", members=[]).changed
    do("set_members", members=[A], settings=CHECK)
    assert do("set_members", members=[]).changed
    assert haproxy.pool() == {}


@pytest.mark.parametrize(
    ("command", "column", "value", "words"),
    [
        ("state maint", "status", "MAINT", "b stays in maint"),
        ("state drain", "status", "DRAIN", "b stays in drain"),
        ("weight 3", "weight", "3", "b keeps its weight of 3"),
        ("weight 0", "weight", "0", "b keeps its weight of 0"),
    ],
)
def test_what_an_operator_has_set_stays_even_through_a_move(haproxy, web, command, column, value, words):
    web("127.0.0.2"), web("127.0.0.3"), web("127.0.0.4")
    do("set_members", members=[A, B], settings=CHECK)
    haproxy.command(f"set server web/b {command}")
    done = do("set_members", members=[A, B], settings=CHECK)
    assert (done.changed, words in done.note, haproxy.rows()["b"][column]) == (False, True, value)
    do("set_members", members=[A, member("b", "127.0.0.4")], settings=CHECK)
    assert (haproxy.rows()["b"]["addr"], haproxy.rows()["b"][column].split()[0]) == ("127.0.0.4:80", value)


@pytest.mark.parametrize("again", ["add_member", "set_members"])
def test_a_member_whose_join_failed_gets_no_request_until_a_step_is_repeated(haproxy, web, again):
    web("127.0.0.2")
    do("add_member", **A)
    refusal("add_member", Kind.TIMEOUT, **B, settings=CHECK, seconds=2)
    web("127.0.0.3")
    wait_until(lambda: haproxy.pool()["b"] == "DRAIN")
    assert served(haproxy) == {"127.0.0.2"}
    do(again, **(B if again == "add_member" else {"members": [A, B]}))
    assert served(haproxy) == {"127.0.0.2", "127.0.0.3"}


def test_a_maintenance_after_a_failed_join_is_the_operators(haproxy):
    refusal("add_member", Kind.TIMEOUT, **B, settings=CHECK, seconds=2)
    haproxy.command("set server web/b state maint")
    assert "stays in maint" in do("set_members", members=[B]).note


def test_a_move_that_is_cut_off_serves_on_and_is_finished_by_a_repeat(haproxy, web, background):
    old = web("127.0.0.2")
    web("127.0.0.3")
    do("add_member", **A, settings=CHECK)
    slow = background(get, haproxy.url + "slow")
    assert old.holding.wait(30)
    moved = member("a", "127.0.0.3")
    with traffic(haproxy.url) as failed:
        refusal("add_member", Kind.TIMEOUT, **moved, seconds=2)
        old.release.set()
        do("add_member", **moved)
    assert (slow.result(), haproxy.pool(), failed) == ("127.0.0.2", {"a": "127.0.0.3:80"}, [])
