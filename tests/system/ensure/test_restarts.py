"""A restart takes FRR back to what was saved, at moments that `ensure` and its undo must survive."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from bootstrapper._shared.protocol.events import Status, StepEnded, unpacked
from tests.lab.frr import DAEMONS
from tests.lab.logins import kill_logins
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.vm

OLD = "router bgp 65000\n neighbor 192.0.2.1 remote-as 65001\n"
NEW = "router bgp 65000\n neighbor 192.0.2.2 remote-as 65002\n"
SAVE = {"name": "save", "save": True}
TEST = {"name": "test", "run": "show version", "expect": "another version"}
LOOK = {"name": "look", "run": "show running-config staticd"}


class Killed(BaseException):
    """Ends the worker where it stands."""


def restart(router, *daemons):
    router.restart(*daemons)
    for daemon in daemons:
        router.inside("vtysh", "--daemon", daemon, "--boot")


def reboot(router):
    kill_logins(router, router.username)
    restart(router, *DAEMONS)


def kill(_):
    raise Killed


FAULTS = pytest.mark.parametrize(
    "fault", [reboot, lambda router: restart(router, "bgpd")], ids=["all", "bgpd"]
)


@pytest.fixture
def after(direct, site, monkeypatch):
    """Has a fault strike once, when a step is reported with this status."""
    due, send = {}, direct.send

    def send_and_strike(signal):
        receipt = send(signal)
        for event in unpacked([signal.event]):
            if isinstance(event, StepEnded) and (fault := due.pop((event.step.name, event.status), None)):
                fault(site.router)
        return receipt

    monkeypatch.setattr(direct, "send", send_and_strike)
    return lambda step, status, fault: due.update({(step, status): fault})


def peers(site):
    """Running, and saved."""
    texts = (site.shown(), site.router.saved())
    return [[line.split()[1] for line in text.splitlines() if "remote-as" in line] for text in texts]


def killed_before_its_save(lab, after, text, action):
    after("look", Status.DONE, kill)
    with pytest.raises(Killed):
        lab(text, LOOK | {"actions": [action]}, SAVE, action=action)


@pytest.mark.parametrize(("action", "left"), [("UPDATE", ["192.0.2.2"]), ("DELETE", [])])
def test_a_withdrawal_that_was_not_saved_is_made_again_by_the_next_run(lab, site, after, action, left):
    lab(OLD, SAVE).succeeded()
    killed_before_its_save(lab, after, NEW, action)
    assert peers(site) == [left, ["192.0.2.1"]]
    restart(site.router, *DAEMONS)
    lab(NEW, SAVE, action=action).succeeded()
    assert peers(site) == [left, left]


def test_a_line_whose_withdrawal_is_saved_is_no_longer_the_jobs(lab, site):
    lab(OLD, SAVE).succeeded()
    lab.update(NEW, SAVE, TEST, on_failure="keep").failed("expectation_failed")
    lab.by_hand(OLD)
    lab.delete(NEW, SAVE).succeeded()
    assert peers(site) == [["192.0.2.1"]] * 2


@FAULTS
def test_what_an_earlier_run_has_sent_is_sent_again_after_a_restart(lab, site, after, fault):
    lab(OLD, SAVE).succeeded()
    killed_before_its_save(lab, after, NEW, "UPDATE")
    after("look", Status.DONE, fault)
    done = lab.update(NEW, LOOK, SAVE).succeeded()
    assert done.json["steps"][0]["note"] == "no change"
    assert peers(site) == [["192.0.2.2"]] * 2


@FAULTS
def test_an_undo_that_a_restart_has_lost_is_made_again_before_it_is_saved(lab, site, after, fault):
    lab(OLD, SAVE).succeeded()
    after("peer", Status.UNDONE, fault)
    failed = lab.update({"name": "peer", "ensure": NEW}, SAVE, TEST)
    assert "not saved" not in failed.failed("expectation_failed")
    assert peers(site) == [["192.0.2.1"]] * 2


@FAULTS
def test_a_change_that_a_restart_has_taken_back_counts_as_undone(lab, site, after, fault):
    lab(OLD, SAVE).succeeded()
    after("test", Status.FAILED, fault)
    assert lab.update(NEW, TEST, SAVE).statuses[0] == "undone"
    assert peers(site) == [["192.0.2.1"]] * 2


def test_an_undo_that_was_not_saved_leaves_the_lines_in_the_state(lab, site, after):
    lab(OLD, SAVE).succeeded()
    after("peer", Status.UNDONE, kill)
    with pytest.raises(Killed):
        lab.update({"name": "peer", "ensure": NEW}, SAVE, TEST)
    restart(site.router, *DAEMONS)
    lab.delete(OLD, SAVE).succeeded()
    assert peers(site) == [[], []]


def test_a_save_that_has_missed_a_daemon_is_made_again(lab, site, after):
    lab(OLD, SAVE).succeeded()
    after("look", Status.DONE, lambda router: restart(router, "bgpd"))
    lab(LOOK, SAVE, name="another").succeeded()
    assert peers(site) == [["192.0.2.1"]] * 2


@pytest.mark.parametrize("is_resumed", [False, True])
def test_a_daemon_that_comes_back_with_an_old_value_does_not_cost_the_new_one(lab, site, after, is_resumed):
    """zebra and bgpd each have the list, so FRR then shows both values, and one command removes both."""

    def steps(value, peer):
        return {"name": "list", "ensure": f"ip prefix-list IN seq 5 {value} any"}, peer, SAVE

    lab(*steps("permit", OLD)).succeeded()
    if is_resumed:
        after("list", Status.DONE, kill)
        with pytest.raises(Killed):
            lab.update(*steps("deny", NEW))
        restart(site.router, "bgpd")
    else:
        after("list", Status.DONE, lambda router: restart(router, "bgpd"))
    lab.update(*steps("deny", NEW)).succeeded()
    for text in (site.router.vtysh("show running-config bgpd"), site.router.saved()):
        assert [line for line in text.splitlines() if "list" in line] == ["ip prefix-list IN seq 5 deny any"]


def is_asked(daemon):
    sockets = map(str.split, subprocess.check_output(["ss", "--unix", "--no-header"], text=True).splitlines())
    return any(name.endswith(f"{daemon}.vty") and int(waiting) for _, _, waiting, _, name, *_ in sockets)


def test_a_reading_in_which_a_daemon_dies_is_not_believed(lab, site, after):
    """Its lines would be missing, and so would count as the job's own once they are back."""
    router, route = site.router, "ip route 203.0.113.0/24 blackhole"
    lab.by_hand(route)
    router.vtysh("write memory")

    def die_when_asked(entry, pid):
        wait_until(lambda: is_asked("staticd"), 100)
        os.kill(pid, signal.SIGKILL)
        entry.send_signal(signal.SIGCONT)  # nsenter has stopped along with its child.

    def freeze(_):
        entry, pid = router.pids.pop("staticd")
        os.kill(pid, signal.SIGSTOP)
        deaths.append(pool.submit(die_when_asked, entry, pid))
        deaths.append(pool.submit(entry.wait))

    deaths = []
    with ThreadPoolExecutor(1) as pool:
        after("look", Status.DONE, freeze)
        failed = lab(LOOK, f"{route}\n{NEW}")
    assert [death.exception() for death in deaths] == [None, None]
    assert "staticd" in failed.failed("rejected")
    restart(router, "staticd")
    lab.delete().succeeded()
    assert lab.has(route)


def test_an_undo_is_not_saved_after_a_save_that_was_refused(lab, site, after):
    """It would keep what an earlier run has left unsaved."""
    etc = site.router.folder / "frr"
    lab(OLD).succeeded()
    etc.chmod(0o555)
    after("save", Status.FAILED, lambda _: etc.chmod(0o775))
    lab.update(OLD, NEW, SAVE).failed("rejected")
    assert peers(site) == [["192.0.2.1"], []]


def test_a_displaced_value_that_one_daemon_has_brought_back_is_displaced_again(lab, site):
    theirs, ours = (f"ip prefix-list IN seq 5 {value} any" for value in ("permit", "deny"))
    lab.by_hand(theirs)
    site.router.vtysh("write memory")
    lab(ours).succeeded()
    restart(site.router, "bgpd")
    assert (lab.has(theirs), lab.has(ours)) == (True, True)
    lab.update(ours).succeeded()
    assert (lab.has(theirs), lab.has(ours)) == (False, True)
    lab.delete().succeeded()
    assert (lab.has(theirs), lab.has(ours)) == (True, False)


def test_an_undo_that_cannot_be_saved_says_so_however_long_the_reason(lab, site, after):
    after("test", Status.FAILED, lambda router: (router.folder / "frr").chmod(0o555))
    after("save", Status.DONE, lambda router: (router.folder / "frr/frr.conf").chmod(0o440))
    failed = lab(NEW, SAVE, TEST)
    assert failed.failed("expectation_failed").endswith("the undo is not saved")
    assert "not saved: `write memory` was rejected" in failed.json["steps"][0]["note"]
    assert peers(site) == [[], ["192.0.2.2"]]


def test_a_session_that_began_while_a_daemon_was_down_does_not_save(lab, site, after):
    """Its vtysh never connects to that daemon, and so would leave all of its lines out of the file."""
    lab.by_hand(NEW)
    lab(OLD, SAVE).succeeded()
    site.router.stop("bgpd")
    after("withdraw", Status.DONE, lambda router: restart(router, "bgpd"))
    lab.delete(OLD, SAVE).succeeded()
    assert peers(site) == [["192.0.2.2"]] * 2


@pytest.mark.parametrize("is_back", [False, True])
def test_under_watchfrr_a_login_that_misses_a_daemon_does_not_cost_its_saved_lines(lab, after, is_back):
    router = lab.site.router
    router.start_watchfrr()
    lab.by_hand(OLD)
    router.vtysh("write memory")
    router.stop("bgpd")
    wait_until(lambda: "Down" in router.vtysh("show watchfrr"))

    def bring_back(router):
        restart(router, "bgpd")
        wait_until(lambda: "Down" not in router.vtysh("show watchfrr"))

    if is_back:
        after("route", Status.DONE, bring_back)
    done = lab({"name": "route", "config": "ip route 10.1.0.0/16 blackhole"}, SAVE)
    if is_back:
        done.succeeded()
    else:
        assert "Not all daemons are up" in done.failed("rejected")
    assert ("10.1.0.0/16" in router.saved()) == is_back
    assert "neighbor 192.0.2.1 remote-as 65001" in router.saved()
