"""Lifecycle hooks from moto's SQS, for a group in moto's Auto Scaling."""

import json

import pytest

from bootstrapper._control.watch.autoscaling import LifecycleHooks
from bootstrapper._control.watch.config import AutoScaling
from bootstrapper._control.watch.notices import NotOurs, read_notice
from bootstrapper._control.watch.source import FINAL, JOIN, LEAVE
from bootstrapper._shared.errors import Failure, Passing
from tests.lab.fake_hooks import through_eventbridge, through_sns

NOTICE = {
    "Time": "2026-01-02T03:04:05.000Z",
    "AutoScalingGroupName": "web",
    "LifecycleHookName": "join",
    "LifecycleTransition": "autoscaling:EC2_INSTANCE_LAUNCHING",
    "LifecycleActionToken": "71514b9d-6a40-4b26-8523-05e7ee35fa40",
    "EC2InstanceId": "i-0123456789abcdef0",
}


def read(said):
    return read_notice(said if isinstance(said, str) else json.dumps(said), "web", 7.0)


def test_every_wrapping_gives_the_same_event():
    bridged = through_eventbridge(NOTICE)
    [event] = {read(each).event for each in (NOTICE, through_sns(NOTICE), bridged, through_sns(bridged))}
    assert (event.member, event.action, event.rank) == ("i-0123456789abcdef0", JOIN, 1767323045)
    assert read(NOTICE | {"Time": ["soon"]}).event.rank == 7


@pytest.mark.parametrize(
    "body",
    [
        *("", "{", "null", "[" * 100_000, {"Type": "Notification", "Message": 1}),
        *(NOTICE | {key: bad} for key in list(NOTICE)[1:] for bad in (None, "--on=x\n")),
    ],
    ids=lambda _: "",
)
def test_garbage_is_not_ours(body):
    with pytest.raises(NotOurs):
        read(body)


def test_only_a_warm_pools_door_to_the_group_counts():
    leaving = NOTICE | {"LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING"}
    assert not read(NOTICE | {"Origin": "EC2", "Destination": "WarmPool"}).concerns_service
    assert not read(leaving | {"Origin": "WarmPool", "Destination": "EC2"}).concerns_service
    assert read(NOTICE | {"Origin": "WarmPool", "Destination": "AutoScalingGroup"}).concerns_service
    parked = read(leaving | {"Origin": "AutoScalingGroup", "Destination": "WarmPool"})
    assert parked.concerns_service
    assert parked.event.rank < read(leaving).event.rank == FINAL


@pytest.mark.parametrize("wrap", [dict, through_sns, through_eventbridge])
def test_a_new_root_volume_is_a_leave_and_then_a_join_even_within_one_second(wrap):
    replacing = NOTICE | {"Origin": "AutoScalingGroup", "Destination": "AutoScalingGroup"}
    replacing["Action"] = "ReplaceRootVolume"
    leaving = read(wrap(replacing | {"LifecycleTransition": "autoscaling:EC2_INSTANCE_TERMINATING"}))
    joining = read(wrap(replacing))
    assert leaving.concerns_service
    assert joining.concerns_service
    assert joining.event.is_rebuilt
    assert leaving.event.rank < joining.event.rank


@pytest.mark.vm
def test_the_source_keeps_answers_and_hands_back_what_is_its_own(hooks, group, source, world):
    (a, address), (b, _) = group.members().items()
    notice = group.fire("join", a)
    group.send(through_eventbridge(notice))
    hooks.waiting.pop(group.fire("leave", b)["LifecycleActionToken"])  # It has timed out.
    group.fire("join", "i-0000000a")
    group.fire("join", "i-0000000b", Destination="WarmPool")
    group.send({"AutoScalingGroupName": group.name, "Event": "autoscaling:TEST_NOTIFICATION"})
    group.send(NOTICE)
    group.send("garbage")

    joining, leaving, unlisted = source.pending(0)
    assert (joining.action, leaving.action) == (JOIN, LEAVE)
    assert hooks.answers == [("join", "i-0000000b", "CONTINUE")]
    assert [line.split(": ")[1] for line in world.said] == [
        "it is for another group",
        "it is not from Auto Scaling",
    ]
    assert source.describe(joining).address == address
    with pytest.raises(Passing, match="does not list"):
        source.describe(unlisted)

    hooks.refusal = "AccessDenied"
    with pytest.raises(Failure, match="AccessDenied") as refused:
        source.finish(joining, go_on=False)
    assert notice["LifecycleActionToken"] not in str(refused.value)
    assert group.queued() == (0, 6)
    hooks.refusal = None
    source.finish(joining, go_on=False)
    source.finish(leaving, go_on=True)
    assert hooks.answers[1:] == [("join", a, "ABANDON")]
    source.close()
    assert group.queued() == (1, 2)

    group.scaling.delete_auto_scaling_group(AutoScalingGroupName=group.name, ForceDelete=True)
    with pytest.raises(Failure, match="no Auto Scaling group"):
        source.snapshot()


@pytest.fixture
def source(moto, hooks, group, monkeypatch):
    moto.point_this_process(monkeypatch)
    monkeypatch.setenv("AWS_ENDPOINT_URL_AUTO_SCALING", hooks.url)
    return LifecycleHooks(AutoScaling(group=group.name, queue=group.name))


@pytest.mark.vm
def test_an_instance_that_stands_by_has_not_left_even_while_it_is_stopped(group, source):
    a, b = group.members()
    group.scaling.enter_standby(
        AutoScalingGroupName=group.name, InstanceIds=[a], ShouldDecrementDesiredCapacity=True
    )
    assert source.snapshot().in_transit == {a}
    group.ec2.stop_instances(InstanceIds=[a, b])
    assert source.snapshot().present == {a}


@pytest.mark.vm
def test_a_killed_watchs_message_comes_back_well_within_a_hooks_shortest_timeout(group, source):
    asked = []
    source._client("sqs").meta.events.register(
        "provide-client-params", lambda params, **_: asked.append(params)
    )
    group.fire("join", next(iter(group.members())))
    source.pending(0)
    source.pending(0)
    hidden = {
        ("ReceiptHandle" in each, each["VisibilityTimeout"]) for each in asked if "VisibilityTimeout" in each
    }
    assert hidden == {(False, 15), (True, 15)}
