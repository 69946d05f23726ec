"""What counts as healthy, with a fake source and fake runs."""

import time

import pytest

from bootstrapper._control.watch import backoff
from bootstrapper._control.watch.locks import sole_watch
from bootstrapper._control.watch.status import read_status
from tests.control.watch.fake_world import POOL, join, leave


@pytest.fixture
def problems(world):
    with sole_watch(world.folder):
        world.start(reconcile=POOL)
        yield lambda: read_status(world.watch).problems


def test_a_watch_that_is_stuck_is_not_healthy(world, problems, monkeypatch):
    assert problems() == ["the watch has not heard from the cloud yet"]
    world.turns()
    assert problems() == []
    monkeypatch.setattr(time, "time", lambda: world.heard + 100)
    assert problems() == ["the watch has not heard from the cloud for 100 s"]


@pytest.mark.parametrize(
    ("call", "problem"),
    [
        ("pending", "the cloud is down"),
        ("snapshot", "reconciling failed: the cloud is down"),
        ("describe", "a: the cloud is down"),
        ("finish", "a: the cloud is down"),
    ],
)
def test_each_refusal_of_the_clouds_is_a_problem_until_it_ends(world, problems, monkeypatch, call, problem):
    monkeypatch.setattr(backoff, "_FIRST_SECONDS", 0)
    world.members, world.down = ["a"], {call}
    world.turns(join("a"))
    assert problems() == [problem]
    world.down.clear()
    world.turns()
    assert problems() == []


def test_each_member_has_its_state(world, problems):
    world.members = ["in", "out", "slow", "stuck", "bad", "draining"]
    world.hanging, world.failing = {"CREATE slow", "DELETE draining"}, {"CREATE bad", "DELETE stuck"}
    world.turns(*map(join, world.members))
    world.turns(leave("out"), leave("stuck"), leave("draining"))
    assert {member.id: member.state for member in read_status(world.watch).members} == {
        "in": "joined",
        "out": "left",
        "slow": "joining",
        "stuck": "leave_failed",
        "bad": "join_failed",
        "draining": "leaving",
    }
    assert sorted(problems()) == ["bad: rejected: no", "stuck: rejected: no"]


def test_a_job_that_takes_minutes_is_a_problem(world, problems, monkeypatch):
    world.members, world.hanging = ["a"], {"CREATE a"}
    world.turns(join("a"))
    assert problems() == []
    later = time.time() + 400
    monkeypatch.setattr(time, "time", lambda: later)
    world.turns()
    [problem] = problems()
    assert problem.startswith("a: it has been joining for 40")


def test_a_pass_with_once_counts_until_the_next_is_overdue(world, monkeypatch):
    assert world.once()
    assert read_status(world.watch).healthy
    monkeypatch.setattr(time, "time", lambda: world.heard + 400)
    assert read_status(world.watch).problems == ["the watch is not running"]
