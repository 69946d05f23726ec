"""Lifecycle hooks from moto's SQS, for a group in moto's Auto Scaling."""

import json
import secrets
import signal
import threading

import pytest

from bootstrapper._control.watch.autoscaling import LifecycleHooks
from bootstrapper._control.watch.config import AutoScaling
from bootstrapper._control.watch.notices import NotOurs, read_notice
from bootstrapper._control.watch.source import FINAL, JOIN, LEAVE
from bootstrapper._shared.errors import Failure, Passing
from tests.control.watch.fake_hooks import FakeHooks, through_eventbridge, through_sns
from tests.lab.moto import REGION, MotoServer
from tests.lab.waiting import wait_until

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


class Group:
    def __init__(self, moto, hooks):
        self.name, self.hooks = f"g{secrets.token_hex(4)}", hooks
        self.sqs, self.ec2, self.scaling = map(moto.client, ("sqs", "ec2", "autoscaling"))
        self.url = self.sqs.create_queue(QueueName=self.name)["QueueUrl"]
        self.scaling.create_launch_configuration(
            LaunchConfigurationName=self.name, ImageId="ami-12345678", InstanceType="t3.micro"
        )
        self.scaling.create_auto_scaling_group(
            AutoScalingGroupName=self.name,
            LaunchConfigurationName=self.name,
            MinSize=0,
            MaxSize=9,
            DesiredCapacity=2,
            AvailabilityZones=[f"{REGION}a"],
        )

    def members(self):
        [group] = self.scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[self.name])[
            "AutoScalingGroups"
        ]
        found = self.ec2.describe_instances(InstanceIds=[each["InstanceId"] for each in group["Instances"]])
        return {i["InstanceId"]: i["PrivateIpAddress"] for r in found["Reservations"] for i in r["Instances"]}

    def fire(self, transition, instance, **more):
        notice = self.hooks.fire(transition, self.name, instance, **more)
        self.send(notice)
        return notice

    def send(self, body):
        self.sqs.send_message(QueueUrl=self.url, MessageBody=json.dumps(body))

    def queued(self):
        """How many messages are visible, and how many hidden."""
        counts = self.sqs.get_queue_attributes(QueueUrl=self.url, AttributeNames=["All"])["Attributes"]
        return int(counts["ApproximateNumberOfMessages"]), int(
            counts["ApproximateNumberOfMessagesNotVisible"]
        )


@pytest.fixture(scope="module")
def moto(tmp_path_factory):
    with MotoServer(tmp_path_factory.mktemp("moto")) as server:
        yield server


@pytest.fixture
def hooks(moto):
    with FakeHooks(moto) as hooks:
        yield hooks


@pytest.fixture
def group(moto, hooks):
    return Group(moto, hooks)


@pytest.mark.vm
def test_the_source_keeps_answers_and_hands_back_what_is_its_own(moto, hooks, group, monkeypatch):
    moto.point_this_process(monkeypatch)
    monkeypatch.setenv("AWS_ENDPOINT_URL_AUTO_SCALING", hooks.url)
    said = []
    source = LifecycleHooks(AutoScaling(group=group.name, queue=group.name), said.append)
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
    assert [line.split(": ")[1] for line in said] == [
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


@pytest.mark.vm
def test_a_killed_watch_loses_nothing_and_a_vanished_instance_is_found(moto, hooks, group, cli, fake):
    moto.point(cli.environment)
    cli.environment["AWS_ENDPOINT_URL_AUTO_SCALING"] = hooks.url
    steps = "- run: add {{ inputs.at }}\n- {run: 'remove {{ inputs.at }}', actions: DELETE}"
    cli.write(fake.job(head="inputs: {at: string}"), steps)
    head = "inputs: {members: {type: list, items: {name: string, address: string}}}"
    cli.write(
        fake.job(head=head), "- run: set {{ inputs.members | map(attribute='address') | join }}", name="all"
    )
    watch = f"""
        version: 1
        source:
          autoscaling: {{group: {group.name}, queue: "{group.url}", heartbeat: 0.5}}
        job: job.yaml
        inputs: {{at: "{{{{ member.address }}}}"}}
    """
    cli.write(watch, name="watch.yaml")
    first, second = members = group.members()
    release = threading.Event()
    # The two runs take turns at the one appliance, in either order. The later one is held.
    fake.on("add", lambda line: len(fake.commands) == 2 and release.wait(100))
    group.fire("join", first)
    group.send(through_sns(hooks.fire("join", group.name, second)))

    watching = cli.start("watch", "watch.yaml")
    wait_until(lambda: len(fake.commands) == 2, 90)
    (stays, stays_at), (spot, spot_at) = sorted(
        members.items(), key=lambda m: fake.commands.index(f"add {m[1]}")
    )
    # More heartbeats than the message was first hidden for.
    wait_until(lambda: hooks.answers and hooks.heartbeats.count(spot) > 3, 90, 0.2)
    assert hooks.answers == [("join", stays, "CONTINUE")]
    assert sum(group.queued()) == 1
    watching.kill()
    cli.finish(watching)

    group.scaling.terminate_instance_in_auto_scaling_group(
        InstanceId=spot, ShouldDecrementDesiredCapacity=True
    )
    watching = cli.start("watch", "watch.yaml")
    beats = len(hooks.heartbeats)
    wait_until(lambda: len(hooks.heartbeats) > beats + 2, 90, 0.2)
    assert len(fake.commands) == 2, "the first watch's run is still going"
    release.set()
    wait_until(lambda: group.queued() == (0, 0), 90, 0.2)
    watching.send_signal(signal.SIGTERM)
    cli.finish(watching).succeeded()
    assert hooks.answers[1:] == [("join", spot, "CONTINUE")]

    cli.write(watch, 'reconcile: {job: all, inputs: {members: "{{ members }}"}}', name="watch.yaml")
    cli("watch", "watch.yaml", "--once").succeeded()
    assert fake.commands == [f"add {stays_at}", f"add {spot_at}", f"remove {spot_at}", f"set {stays_at}"]
    assert "the-operators-secret-key" not in cli.everything_written()
