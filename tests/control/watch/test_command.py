"""The real command and real runs, for a group in moto. The appliance is a fake."""

import json
import signal
import socket
import threading
import urllib.error
from datetime import datetime

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.lab.fake_hooks import through_sns
from tests.lab.haproxy import get
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.vm

POOL = 'reconcile: {job: all, inputs: {members: "{{ members }}"}}\n'


@pytest.fixture
def write_watch(moto, hooks, group, cli, fake):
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
    return lambda more: cli.write(watch, more, name="watch.yaml")


def stop(cli, watching):
    watching.send_signal(signal.SIGTERM)
    return cli.finish(watching).succeeded()


def test_a_killed_watch_loses_nothing_and_a_vanished_instance_is_found(write_watch, hooks, group, cli, fake):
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
    wait_until(lambda: hooks.answers and hooks.heartbeats.count(spot) > 7, 90, 0.2)
    assert hooks.answers == [("join", stays, "CONTINUE")]
    assert group.queued() == (0, 1)
    watching.kill()
    cli.finish(watching)

    watching = cli.start("watch", "watch.yaml")
    beats = len(hooks.heartbeats)
    wait_until(lambda: len(hooks.heartbeats) > beats + 2, 90, 0.2)
    assert len(fake.commands) == 2, "the first watch's run is still going"
    release.set()
    wait_until(lambda: group.queued() == (0, 0), 90, 0.2)
    stop(cli, watching)
    assert hooks.answers[1:] == [("join", spot, "CONTINUE")]

    group.scaling.terminate_instance_in_auto_scaling_group(
        InstanceId=spot, ShouldDecrementDesiredCapacity=True
    )
    cli("prune", "--older-than", "0").succeeded()
    cli("watch", write_watch(POOL), "--once").succeeded()
    assert fake.commands == [f"add {stays_at}", f"add {spot_at}", f"remove {spot_at}", f"set {stays_at}"]
    assert "the-operators-secret-key" not in cli.everything_written()


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_leave_cancels_the_join_even_one_that_a_killed_watch_began(
    write_watch, group, cli, fake, is_killed
):
    cli("watch", "watch.yaml", "--once").succeeded()
    member, address = next(iter(group.members().items()))
    fake.commands.clear()
    fake.on("add", lambda line: line.hang())
    group.fire("join", member, Action="ReplaceRootVolume")
    watching = cli.start("watch", "watch.yaml")
    wait_until(lambda: fake.commands, 90)
    if is_killed:
        watching.kill()
        cli.finish(watching)
        watching = cli.start("watch", "watch.yaml")
    group.fire("leave", member)
    wait_until(lambda: group.queued() == (0, 0), 90, 0.2)
    stop(cli, watching)
    assert fake.commands == [f"add {address}", f"remove {address}"]
    leave, join, *_ = cli("list", "--json").json
    assert [(run["member"], run["error"]) for run in (join, leave)] == [(member, "cancelled"), (member, None)]
    assert f"DELETE   job for {member}\n" in cli("list").out


def test_the_status_the_metrics_and_the_log_tell_of_a_failure_and_its_end(write_watch, group, cli, fake):
    (good, _), (bad, bad_at) = group.members().items()
    fake.on(f"add {bad_at}$", "% No room")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        url = f"http://127.0.0.1:{taken.getsockname()[1]}"
        write_watch(f"listen: {url.removeprefix('http://')}\nreconcile: {{every: 2s}}")
        assert "cannot listen" in cli("watch", "watch.yaml").err
    watching = cli.start("watch", "watch.yaml", "--json")

    def status_with(state):
        status = cli("watch", "watch.yaml", "--status", "--json")
        states = {each["id"]: each["state"] for each in status.json["members"]}
        return status if states == {good: "joined", bad: state} else None

    def metrics():
        samples = (
            s for family in text_string_to_metric_families(get(f"{url}/metrics")) for s in family.samples
        )
        return {(s.name.removeprefix("bootstrapper_watch_"), *s.labels.values()): s.value for s in samples}

    status = wait_until(lambda: status_with("join_failed"), 90)
    [failed] = [each for each in status.json["members"] if each["id"] == bad]
    assert (status.code, status.json["running"]) == (1, True)
    assert "% No room" in failed["reason"]
    assert cli("show", failed["run"], "--json").json["member"] == bad
    assert "% No room" in cli("watch", "watch.yaml", "--status").out
    with pytest.raises(urllib.error.HTTPError, match="503") as refused:
        get(f"{url}/healthz")
    refused.value.close()
    assert (metrics()["healthy",], metrics()["members", "join_failed"]) == (0, 1)

    fake.handlers.clear()
    assert wait_until(lambda: status_with("joined"), 90).code == 0
    assert get(f"{url}/healthz") == "ok\n"
    assert (metrics()["healthy",], metrics()["runs_total", "CREATE", "success"]) == (1, 2)

    ended = stop(cli, watching)
    lines = [json.loads(line) for line in ended.out.splitlines()]
    assert ended.err == ""
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in lines)
    assert {(line["member"], line["run"]) for line in lines if line["level"] == "error"} == {
        (bad, failed["run"])
    }
    assert cli("watch", "watch.yaml", "--status", "--json").json["problems"] == ["the watch is not running"]


@pytest.mark.long
@pytest.mark.parametrize(("step", "kept"), [("config", [False, True, True]), ("run", [None, None])])
def test_reconciles_that_changed_nothing_do_not_pile_up(write_watch, cli, fake, step, kept):
    """With `run`, the driver cannot tell."""
    cli.write(fake.job(head="inputs: {pool: string}"), f"- {step}: set", name="all")
    write_watch("reconcile: {job: all, inputs: {pool: web}}")
    for changes in (True, False, True, False, False):
        fake.on(
            "set",
            lambda line, changes=changes: changes and step == "config" and fake.configuration.append("x"),
        )
        cli("watch", "watch.yaml", "--once").succeeded()
    assert [run["changed"] for run in cli("list", "--json").json if run["job"] == "all"] == kept
    cli("watch", "watch.yaml", "--status").succeeded()


def test_a_queue_that_does_not_exist_ends_the_watch(write_watch, group, cli):
    group.sqs.delete_queue(QueueUrl=group.url)
    ended = cli("watch", "watch.yaml")
    assert (ended.code, "cannot read the queue" in ended.err) == (1, True)
