"""The loop's rules, with a fake source and fake runs. test_autoscaling.py has real runs."""

import json
from contextlib import closing
from pathlib import Path

import pytest

from bootstrapper._control.watch import backoff
from bootstrapper._control.watch.config import Reconcile, Sources, Watch
from bootstrapper._control.watch.loop import Loop
from bootstrapper._control.watch.roster import Roster
from bootstrapper._control.watch.source import FINAL, JOIN, LEAVE, GroupEvent, GroupSnapshot, Member
from bootstrapper._control.watch.subprocesses import Outcome
from bootstrapper._shared.errors import Kind, Mistake, Passing

OUTAGE = Passing(Kind.LAUNCH_FAILED, "the cloud is down")
POOL = Reconcile(job="pool", inputs={"name": "{{ members | join(' ') }}"}, member="{{ member.name }}")


def join(member, rank=1.0):
    return GroupEvent(f"join-{member}-{rank}", member, JOIN, rank)


def leave(member, rank=FINAL):
    return GroupEvent(f"leave-{member}-{rank}", member, LEAVE, rank)


class FakeRun:
    def __init__(self, world, what):
        self.world, self.what, self.cancelled = world, what, False

    def cancel(self):
        self.cancelled = True

    def has_ended(self):
        return self.cancelled or self.what not in self.world.hanging

    def outcome(self):
        return Outcome(not self.cancelled and self.what not in self.world.failing, f"run of {self.what}")


class FakeWorld:
    """Both the source and the commands."""

    def __init__(self, folder):
        self.folder = folder
        self.events, self.members, self.in_transit = [], [], set()
        self.hanging, self.failing, self.down = set(), set(), set()
        self.ran, self.options, self.answers, self.said = [], {}, [], []
        self.reapings = 0
        self.roster = None

    def start(self, once=False, **settings):
        """A new watch, as after a kill."""
        if self.roster:
            self.roster.close()
        self.roster = Roster(self.folder, "the group")
        inputs = settings.pop("inputs", {"name": "{{ member.name }}"})
        watch = Watch(version=1, name="w", source=Sources(), job="job", inputs=inputs, **settings)
        self.loop = Loop(watch, {JOIN, LEAVE}, self, self.roster, self, self.said.append, once=once)
        return self.loop

    def once(self, *events, **settings):
        self.events += events
        return self.start(once=True, **settings).run()

    def turns(self, *events):
        self.events += events
        for _ in range(10):
            self.loop.step(0)

    def _reach(self, call):
        if call in self.down:
            raise OUTAGE

    def pending(self, _):
        self._reach("pending")
        return list(self.events)

    def describe(self, event):
        self._reach("describe")
        return Member(event.member, event.member) if event.member in self.members else None

    def finish(self, event, *, go_on):
        self._reach("finish")
        self.events = [other for other in self.events if other != event]
        self.answers.append((event.action, event.member, go_on))

    def snapshot(self):
        self._reach("snapshot")
        settled = [Member(each, each) for each in self.members if each not in self.in_transit]
        return GroupSnapshot(settled, frozenset(self.in_transit))

    def run(self, job, inputs, options, locks):
        given = dict(option[2:].split("=", 1) for option in options)
        what = f"{given.get('action', job)} {inputs['name']}"
        self.ran.append(what)
        self.options[what] = given
        return FakeRun(self, what)

    def reap(self):
        self.reapings += 1
        return FakeRun(self, "reap")


@pytest.fixture
def world(tmp_path):
    world = FakeWorld(tmp_path)
    yield world
    world.roster.close()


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
    assert world.options["DELETE a"]["previous"] == "run of CREATE a"
    assert world.events == []


def test_a_join_that_waits_beside_its_leave_is_passed_over(world):
    world.members = ["a"]
    assert world.once(leave("a"), join("a"))
    assert (world.ran, world.events) == (["DELETE a"], [])


def test_a_leave_waits_for_the_running_join(world):
    world.members, world.hanging = ["a"], {"CREATE a"}
    world.start()
    world.turns(join("a"))
    world.turns(leave("a"))
    assert world.ran == ["CREATE a"]
    world.hanging.clear()
    world.turns()
    assert world.ran == ["CREATE a", "DELETE a"]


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
    with pytest.raises(Mistake, match="running already"):
        Roster(world.folder, "the group")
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
        with pytest.raises(Mistake, match=words), closing(Roster(file.parent, "another group")):
            pass
        assert file.read_text() == text
