"""Changes beside a colleague's lines that FRR hides, drops or reorders by itself. Each is taken back."""

import re

import pytest
from msgspec.structs import replace

from bootstrapper._shared.protocol.state import ForeignLine

pytestmark = pytest.mark.vm

BGP = "router bgp 65000\n"
X = "neighbor 192.0.2.2"
PEER = f"{BGP} {X} remote-as 9\n"
FAMILY = " address-family ipv4 unicast\n"
GROUPS = f"{BGP} neighbor spine peer-group\n neighbor spines peer-group\n neighbor spines timers 3 9\n"
ROUTE = "ip route 10.1.0.0/16 blackhole"


# What is there, what is declared, and a line that is then shown (+) or is not (-).
CASES = {
    "a name that starts another": (GROUPS, f"{BGP} neighbor spine timers 3 9", "+neighbor spine timers 3 9"),
    "a default over a value": (
        f"{BGP} timers bgp 10 30",
        {"ensure": {"lines": f"{BGP} timers bgp 60 180", "unseen": "^timers bgp"}},
        "-timers bgp 10 30",
    ),
    "a group's line that hides a member's": (
        f"{PEER} neighbor A peer-group\n {X} peer-group A",
        f"{BGP} neighbor A remote-as 9",
        f"-{X} remote-as 9",
    ),
    "a switch that is on by default": (
        f"{PEER}{FAMILY}  no {X} activate",
        f"{BGP}{FAMILY}  {X} activate",
        f"-no {X} activate",
    ),
    "a neighbor that is negated": (
        f"{PEER} {X} description theirs\n{FAMILY}  {X} next-hop-self",
        f"{BGP} no {X}",
        f"-{X} remote-as 9",
    ),
    "a new default, by which others' lines are shown": (
        PEER,
        f"{BGP} no bgp default ipv4-unicast",
        f"+{X} activate",
    ),
    "a route that names its VRF": ("", f"{ROUTE} vrf RED", "+vrf RED"),
}


@pytest.mark.parametrize("case", CASES)
def test_an_undo_and_a_delete_leave_it_as_it_was_found(lab, case):
    theirs, step, proof = CASES[case]
    found = lab.by_hand(theirs)
    undone = lab(step, {"run": "show nothing"})
    assert (undone.statuses, undone.json["steps"][0]["note"]) == (["undone", "failed"], "read back")
    assert lab.shown() == found
    lab(step).succeeded()
    assert lab.has(proof[1:]) is (proof[0] == "+")
    assert not lab.update(step, check=True).succeeded().json["changed"]
    lab.delete().succeeded()
    assert lab.shown() == found


def test_anothers_line_with_a_longer_name_hides_no_drift(lab):
    text = f"{BGP} neighbor spine timers 3 9"
    lab.by_hand(GROUPS)
    lab(text).succeeded()
    found = lab.by_hand(f"{BGP} no neighbor spine timers")
    assert lab.update(text, check=True).json["changed"] is True
    lab.delete().succeeded()
    assert lab.shown() == found


def test_a_members_line_that_its_owner_has_removed_does_not_come_back(lab):
    lab.by_hand(f"{PEER} neighbor A peer-group\n {X} peer-group A\n {X} timers 3 9")
    lab(f"{BGP} neighbor A timers 3 9").succeeded()
    lab.by_hand(f"{BGP} no {X} timers")
    lab.delete().succeeded()
    assert "timers" not in lab.shown()


def test_a_neighbor_changes_and_leaves_its_group_with_its_other_lines(lab):
    def steps(line):
        groups = f"{BGP} neighbor A peer-group\n neighbor B peer-group\n"
        return f"{groups} {X} {line}\n {X} description ours", f"{BGP} {X} passive"

    lab(*steps("peer-group A")).succeeded()
    for line in ("peer-group B", "remote-as 9"):
        lab.update(*steps(line)).succeeded()
        shown = {each.strip() for each in lab.shown().splitlines() if X in each}
        assert shown == {f"{X} {line}", f"{X} description ours", f"{X} passive"}
    lab.delete().succeeded()
    assert lab.is_as_found()


def test_an_entry_that_was_there_is_not_moved_behind_others_entries(lab):
    found = lab.by_hand("ip prefix-list P seq 100 deny any\nip prefix-list P seq 200 permit 9.0.0.0/8")
    text = "ip prefix-list P permit 1.0.0.0/8\nip prefix-list P deny any"
    assert "behind `ip prefix-list P seq 200 permit 9.0.0.0/8`" in lab(text).failed("rejected")
    assert lab.shown() == found
    lab({"ensure": {"lines": text, "exclusive": "ip prefix-list P"}}).succeeded()
    assert [line.split()[-1] for line in lab.shown().splitlines() if "-list P" in line] == [
        "1.0.0.0/8",
        "any",
    ]


@pytest.mark.parametrize("others", [[], [PEER]])
def test_a_line_that_moves_to_a_config_step_stays(lab, others):
    lab(f"{ROUTE}\n{PEER}").succeeded()
    lab.update({"config": ROUTE}, *others, {"save": True}).succeeded()
    assert ROUTE in lab.site.router.saved()
    assert lab.has(f"{X} remote-as 9") is bool(others)


@pytest.mark.parametrize("words", ["neighbor", "router bgp 65000 neighbor"])
def test_exclusive_takes_a_neighbors_lines_in_an_address_family_too(lab, words):
    lab.by_hand(f"{PEER}{FAMILY}  {X} next-hop-self\n  network 10.0.0.0/8")
    lab({"ensure": {"lines": BGP, "exclusive": words}}).succeeded()
    assert (X in lab.shown(), lab.has("network 10.0.0.0/8")) == (False, True)


def test_a_line_in_the_wrong_section_is_named_with_the_right_one(lab):
    assert f"the nearest is `{ROUTE}`, outside any section" in lab(f"{PEER} {ROUTE}").failed("rejected")
    assert lab.is_as_found()


def test_a_new_value_does_not_go_by_way_of_the_one_that_the_old_had_displaced(lab):
    found = lab.by_hand(f"{PEER} {X} timers 7 21")
    lab(f"{BGP} {X} timers 5 15").succeeded()
    log = lab.update(f"{BGP} {X} timers 4 12").succeeded().log
    assert re.findall(r"# +(?:no )?neighbor \S+ timers (.*)", log) == ["4 12"]
    lab.delete().succeeded()
    assert lab.shown() == found


def test_a_delete_does_not_put_back_its_own_line_that_a_killed_run_had_lost(lab):
    found = lab.by_hand(f"{PEER} {X} timers 7 21")
    lab(f"{BGP} {X} timers 4 12").succeeded()
    [state] = lab.direct.states
    lost = ForeignLine((BGP.strip(),), f"{X} timers 4 12")
    lab.direct.states = [replace(state, guarded=(lost,), is_changing=True)]
    lab.by_hand(f"{BGP} {X} timers 7 21")
    lab.delete().succeeded()
    assert lab.shown() == found
