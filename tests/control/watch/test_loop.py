"""The loop's rules, with a fake source and fake runs. test_autoscaling.py has real runs."""

import json
from pathlib import Path

import pytest

from bootstrapper._control.watch import backoff
from bootstrapper._control.watch.config import Reconcile
from bootstrapper._control.watch.locks import sole_watch
from bootstrapper._control.watch.roster import Roster
from bootstrapper._control.watch.source import JOIN, GroupEvent
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.protocol.attempt import run_id_for
from tests.control.watch.fake_world import POOL, join, leave

BY_ADDRESS = {"inputs": {"name": "{{ member.name }}", "at": "{{ member.address }}"}, "naming": ("at",)}


def test_an_event_is_answered_only_after_its_job_and_a_restart_asks_for_the_same_run(world):
    world.members, world.hanging = ["a"], {"CREATE a"}
    world.start()
    world.turns(join("a"))
    assert (world.ran, world.answers) == (["CREATE a"], [])
    first = world.options.pop("CREATE a")
    world.hanging.clear()
    assert world.once()
    assert (
        world.options["CREATE a"]
        == first
        == {"action": "CREATE", "request-id": "w:join-a-1.0", "member": "w:a"}
    )
    assert world.answers == [(JOIN, "a", True)]


def test_repeats_run_nothing_and_a_late_join_does_not_bring_a_member_back(world):
    world.members = ["a"]  # The listing lags, too.
    for event in (join("a"), join("a"), leave("a"), leave("a"), join("a"), join("a", 99)):
        assert world.once(event)
    assert world.ran == ["CREATE a", "DELETE a"]
    assert world.options["DELETE a"]["previous"] == run_id_for("CREATE a")
    assert world.events == []


def test_a_join_that_waits_beside_its_leave_is_passed_over(world):
    world.members = ["a"]
    assert world.once(leave("a"), join("a"))
    assert (world.ran, world.events) == (["DELETE a"], [])


def test_a_leave_cancels_the_running_join(world):
    world.members, world.hanging = ["a"], {"CREATE a"}
    world.start()
    world.turns(join("a"))
    world.turns(leave("a"))
    assert (world.ran, world.events) == (["CREATE a", "DELETE a"], [])
    assert {go_on for _, _, go_on in world.answers} == {True}


def test_an_old_leave_cancels_no_later_join(world):
    world.members, world.hanging = ["a"], {"CREATE a"}
    world.start()
    world.turns(join("a", 3))
    world.turns(leave("a", 2))
    assert not any("cancelled" in line for line in world.said)
    assert world.ran == ["CREATE a"]


@pytest.mark.parametrize("events", [[join("a")], []])
def test_a_join_is_cancelled_when_its_member_vanishes_without_a_word(world, events):
    world.members, world.hanging = ["a"], {"CREATE a"}
    world.start(reconcile=Reconcile(every=1e-9))
    world.turns(*events)
    world.members = []
    world.turns()
    assert (world.ran, world.events) == (["CREATE a", "DELETE a"], [])


@pytest.mark.parametrize("leave_is_lost", [False, True])
def test_a_new_root_volume_joins_again_however_its_notices_come(world, leave_is_lost):
    world.members = ["a"]
    rejoin = GroupEvent("again", "a", JOIN, 3, is_rebuilt=True)
    assert world.once(join("a"))
    assert world.once(rejoin, *([] if leave_is_lost else [leave("a", 2)]))
    assert world.once(rejoin, leave("a", 2))
    assert world.ran == ["CREATE a", *([] if leave_is_lost else ["DELETE a"]), "CREATE a"]


@pytest.mark.parametrize("failing", [set(), {"DELETE a"}])
def test_a_member_that_has_gone_gets_to_leave_before_the_next_joins_at_its_address(world, failing):
    world.members, world.addresses = ["a"], {"a": "10.0.0.1", "b": "10.0.0.1", "c": "10.0.0.2"}
    world.start(**BY_ADDRESS)
    world.turns(join("a"))
    world.members, world.hanging, world.failing = ["b", "c"], {"DELETE a"}, failing
    world.turns(join("b"), join("c"))
    assert sorted(world.ran) == ["CREATE a", "CREATE c", "DELETE a"]
    world.hanging.clear()
    world.turns()
    assert world.ran[3:] == ["CREATE b"]
    assert world.options["DELETE a"]["naming"] == "at"


def test_a_namesake_that_is_still_in_the_group_stays_and_their_jobs_take_turns(world):
    world.members, world.addresses = ["a", "b"], {"a": "10.0.0.1", "b": "10.0.0.1"}
    world.hanging = {"CREATE a"}
    world.start(**BY_ADDRESS)
    world.turns(join("a"), join("b"))
    assert world.ran == ["CREATE a"]
    world.hanging.clear()
    world.turns()
    assert world.ran == ["CREATE a", "CREATE b"]


@pytest.mark.parametrize("events", [[leave("a")], []])
def test_a_leave_that_has_failed_is_taken_up_again_with_no_wait_for_a_reconcile(world, monkeypatch, events):
    monkeypatch.setattr(backoff, "_FIRST_SECONDS", 0)
    world.members = ["a"]
    world.once()
    world.members, world.failing = [], {"DELETE a"}
    world.events += events
    world.start(attempts=1)
    world.turns()
    assert world.events == []
    world.failing.clear()
    world.turns()
    assert world.said[-1].startswith("a: DELETE succeeded")


@pytest.mark.parametrize("error", [Kind.SECRET_UNAVAILABLE, Kind.LAUNCH_FAILED])
def test_the_watchs_own_trouble_has_no_member_abandoned(world, error):
    world.members, world.failing, world.error = ["a"], {"CREATE a"}, error
    assert not world.once(join("a"), attempts=1)
    world.error = Kind.REJECTED
    assert not world.once(attempts=2)
    assert world.answers == []


def test_only_a_member_whose_join_has_succeeded_is_in_the_groups_list(world):
    world.members, world.failing = ["a", "b"], {"CREATE b"}
    assert not world.once(reconcile=POOL)
    assert world.ran[-1] == "pool a"
    world.start(reconcile=POOL)
    world.turns()
    assert world.ran[-1] == "pool a"
    world.members.append("c")
    world.failing = {"CREATE c"}
    world.turns(join("c"))
    assert world.ran[-2:] == ["CREATE c", "pool a"]
    world.turns(join("b"))
    assert world.ran[-2:] == ["CREATE b", "pool a b"]


@pytest.mark.parametrize("call", ["pending", "snapshot"])
def test_a_cloud_that_refuses_a_watch_at_its_start_ends_it_and_later_does_not(world, call):
    world.down, world.outage = {call}, Failure(Kind.LAUNCH_FAILED, "AccessDenied")
    with pytest.raises(Failure, match="AccessDenied"):
        world.start().run()
    world.down.clear()
    world.start(reconcile=Reconcile(every=1e-9))
    world.turns()
    world.down = {call}
    world.turns()
    assert "AccessDenied" in world.said[-1]


def test_a_member_can_come_back_from_a_warm_pool_and_its_old_leave_is_then_harmless(world):
    world.members, world.in_transit = ["a"], {"a"}
    for event in (join("a", 1), leave("a", 2), join("a", 1), join("a", 3), leave("a", 2)):
        assert world.once(event)
    assert world.ran == ["CREATE a", "DELETE a", "CREATE a"]


@pytest.mark.parametrize("on_failure", ["fail", "continue"])
def test_attempts_are_counted_across_restarts_and_then_the_cloud_is_answered(world, on_failure):
    world.members, world.failing = ["a", "b"], {"CREATE a"}
    assert not world.once(join("a"), join("b"), attempts=2, on_failure=on_failure)
    assert world.answers == [(JOIN, "b", True)]
    assert not world.once(attempts=2, on_failure=on_failure)
    assert world.answers[1:] == [(JOIN, "a", on_failure == "continue")]


def test_a_failed_job_is_tried_again_after_a_pause(world, monkeypatch):
    world.members, world.failing = ["a"], {"CREATE a"}
    monkeypatch.setattr(backoff, "_FIRST_SECONDS", 1000)
    world.start()
    world.turns(join("a"))
    assert world.ran == ["CREATE a"]
    monkeypatch.setattr(backoff, "_FIRST_SECONDS", 0)
    world.start()
    world.turns()
    assert (len(world.ran), world.answers) == (3, [(JOIN, "a", False)])


def test_jobs_that_keep_failing_leave_room_for_a_new_event(world):
    world.members, world.failing = ["a", "b"], {"CREATE a", "CREATE b"}
    world.once(join("a"), join("b"))
    world.hanging = world.failing
    world.start(parallel=2)
    world.turns()
    world.members.append("c")
    world.turns(join("c"))
    assert world.answers == [(JOIN, "c", True)]


@pytest.mark.parametrize("call", ["pending", "describe", "finish"])
def test_an_outage_loses_no_event_uses_no_attempt_and_repeats_no_job(world, call):
    world.members, world.down = ["a"], {call}
    assert not world.once(join("a"), attempts=1)
    assert "the cloud is down" in world.said[-1]
    assert world.reapings == 1
    world.down.clear()
    assert world.once(attempts=1)
    assert (world.ran, world.answers) == (["CREATE a"], [(JOIN, "a", True)])


def test_a_fact_that_one_member_lacks_fails_that_member(world):
    world.members = ["a"]
    assert not world.once(join("a"), inputs={"name": "{{ member.tags.role }}"}, attempts=1)
    assert "role" in world.said[-1]
    assert (world.ran, world.answers) == ([], [(JOIN, "a", False)])


def test_reconciling_finds_members_that_came_or_went_without_a_word(world):
    world.members = ["a", "b", "leaving"]
    assert world.once(reconcile=POOL)
    world.members, world.in_transit = ["b", "c", "leaving", "joining"], {"leaving", "joining"}
    assert world.once(reconcile=POOL)
    assert world.ran[3:] == ["pool a b leaving", "DELETE a", "CREATE c", "pool b c leaving"]
    assert world.answers == []


def test_a_delete_that_was_given_up_is_taken_up_again_as_the_same_run(world):
    world.members, world.failing = ["a"], {"DELETE a"}
    world.once(leave("a"), attempts=1)
    first = world.options.pop("DELETE a")
    world.failing.clear()
    assert world.once()
    assert world.options["DELETE a"] == first


def test_a_group_that_cannot_be_listed_is_not_taken_for_empty(world):
    world.members = ["a"]
    world.once()
    world.down = {"snapshot"}
    assert not world.once(reconcile=POOL)
    assert world.ran == ["CREATE a"]


def test_the_groups_job_gives_way_to_a_member_and_then_has_the_new_list(world):
    world.hanging = {"pool ", "CREATE a"}
    world.start(reconcile=POOL)
    world.turns()
    world.members = ["a"]
    world.turns(join("a"))
    assert world.ran == ["pool ", "CREATE a"]
    world.hanging.remove("CREATE a")
    world.turns()
    assert world.ran[2:] == ["pool a"]


def test_it_reaps_and_reconciles_again_and_again(world):
    world.start(reconcile=Reconcile(every=1e-9))
    world.turns()
    world.members = ["a"]
    world.turns()
    assert world.ran == ["CREATE a"]
    assert world.reapings > 2


def test_a_job_that_the_operator_cancels_is_not_abandoned(world):
    world.members, world.hanging = ["a"], {"CREATE a"}
    loop = world.start(attempts=1)
    world.turns(join("a"))
    loop.interrupt()
    loop.interrupt()
    loop.run()
    assert (world.events, world.answers) == ([join("a")], [])


def test_the_first_rosters_format_still_opens(world):
    (world.folder / "roster.json").write_bytes(Path(__file__).with_name("roster-1.json").read_bytes())
    assert world.once()
    assert world.ran == ["DELETE a"]
    assert world.options["DELETE a"]["previous"] == "3f9c01d2a7e4"


def test_a_roster_that_is_in_use_or_not_this_watchs_is_refused_and_kept(world):
    world.members = ["a"]
    world.once()
    with sole_watch(world.folder), pytest.raises(Mistake, match="running already"), sole_watch(world.folder):
        pass
    good = (world.folder / "roster.json").read_text()
    cases = {
        "choose another 'name'": good,
        "damaged": good[:-9],
        "later release": json.dumps({"format": 2}),
    }
    for number, (words, text) in enumerate(cases.items()):
        file = world.folder / str(number) / "roster.json"
        file.parent.mkdir()
        file.write_text(text)
        with pytest.raises(Mistake, match=words):
            Roster(file.parent, "another group")
        assert file.read_text() == text
