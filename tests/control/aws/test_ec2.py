"""`--on ec2` and `reap --on ec2`, on moto."""

import random
import sys
import time
from datetime import timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from bootstrapper._control.ledger.ledger import Ledger
from tests.control.aws.cloud import BUCKET, order_in

SECRETS = """\
secrets:
  community: aws:run/edge#community
  admin: {from: "aws:run/admin", rotate: true}
  peer: {from: "aws:run/edge#peer", generate: true}
  token: {from: "aws:run/token", captured: true}
outputs: {release: "{{ captured.release }}"}
"""
STEPS = """\
- config: |
    snmp {{ secrets.community }}
    password {{ secrets.admin }}
    peer {{ secrets.peer }}
- {run: make token, capture: {token: 'is (\\S+)'}}
- {run: show version, capture: {release: 'FRRouting (\\S+)'}}
"""


@pytest.fixture
def job(fake, tmp_path):
    def write(head=""):
        (tmp_path / "job.yaml").write_text(fake.job(head=head) + "- run: first\n")
        return tmp_path / "job.yaml"

    return write


def instances_in(reply):
    return [instance for each in reply["Reservations"] for instance in each["Instances"]]


@pytest.mark.vm
def test_a_large_job_runs_from_user_data_with_every_kind_of_secret_and_leaves_nothing(
    cloud, cli, fake, tmp_path
):
    cloud.moto.point(cli.environment)
    cli.environment["AWS_SESSION_TOKEN"] = random.randbytes(2000).hex()
    cloud.secrets.create_secret(Name="run/edge", SecretString='{"community": "read-only-word"}')
    cloud.secrets.create_secret(Name="run/admin", SecretString="the-old-password")
    subnet = cloud.ec2.describe_subnets()["Subnets"][-1]["SubnetId"]
    group = cloud.ec2.create_security_group(GroupName="workers", Description="workers")["GroupId"]
    fake.on("make token", "it is made-by-the-appliance")
    job = cli.write(fake.job(head=SECRETS), STEPS, f"# {random.randbytes(40_000).hex()}\n")
    placing = [*cloud.options, "--network", subnet, "--security-group", group, "--flavor", "t3.nano"]

    running = cli.start("run", job, "--json", *placing)
    [instance] = cloud.launched_by(running)
    user_data, waiting = cloud.user_data(instance), cloud.objects()
    worker = cloud.boot(instance, tmp_path)
    outcome = cli.finish(running).succeeded()
    console = worker.communicate(timeout=60)[0]

    def stored(name):
        return cloud.secrets.get_secret_value(SecretId=name)["SecretString"]

    password, peer = (command.split()[1] for command in fake.commands[1:3])
    assert fake.commands[0] == "snmp read-only-word"
    assert stored("run/admin") == password != "the-old-password"
    assert stored("run/edge") == f'{{"community":"read-only-word","peer":"{peer}"}}'
    assert stored("run/token") == "made-by-the-appliance"
    assert outcome.json["outputs"] == {"release": "8.4.4"}
    assert (worker.returncode, cloud.live(), cloud.objects()) == (0, [], {})

    assert (instance["ImageId"], instance["InstanceType"], instance["SubnetId"]) == (
        cloud.image,
        "t3.nano",
        subnet,
    )
    assert [each["GroupId"] for each in instance["SecurityGroups"]] == [group]
    assert instance["MetadataOptions"]["HttpTokens"] == "required"
    assert "IamInstanceProfile" not in instance
    assert len(user_data) <= 16_384 < max(map(len, waiting.values()))

    order = order_in(user_data)
    for url in (order.signal.url, order.signal.options["receipt"], order.handover.url):
        assert urlsplit(url).path.removeprefix(f"/{BUCKET}/") in waiting
        assert 500 < int(parse_qs(urlsplit(url).query)["X-Amz-Expires"][0]) <= 630
    written = f"{order}{user_data}{waiting}{console}{cli.everything_written()}"
    secret_key = cli.environment["AWS_SECRET_ACCESS_KEY"]
    for secret in ("read-only-word", "the-old-password", password, peer, "made-by-the-appliance", secret_key):
        assert secret not in written
    assert "X-Amz-Signature" not in console + cli.everything_written()


def test_a_run_gets_past_throttling_and_a_listing_that_lags(cloud, wire, call, job, fake, tmp_path):
    def launched(reply):
        if "Error" in reply:
            return
        cloud.boot(*cloud.live(), tmp_path)
        for operation in ("GetObject", "PutObject", "DeleteObject", "DescribeInstances"):
            wire.fail(operation, 503, "SlowDown", times=4)
        wire.fail("TerminateInstances", 400, "InvalidInstanceID.NotFound", times=1)

    def lag(reply):
        if len(wire.of("TerminateInstances")) < 2:
            reply["Reservations"] = []

    # Each is more than the library's own three tries.
    for operation in ("DescribeImages", "RunInstances"):
        wire.fail(operation, 503, "RequestLimitExceeded", times=4)
    wire.fail("PutObject", 503, "SlowDown", times=4)
    wire.after = {"RunInstances": launched, "DescribeInstances": lag}
    call("run", job(), *cloud.options, "--image", cloud.image).succeeded()
    assert (fake.commands, cloud.live(), cloud.objects()) == (["first"], [], {})

    launch = wire.of("RunInstances")[0]
    tokens = [parse_qs(request.body)["ClientToken"] for name, request in wire.sent if name == "RunInstances"]
    assert tokens == [[launch["ClientToken"]]] * 5
    assert len(launch["ClientToken"]) <= 64
    assert launch["InstanceInitiatedShutdownBehavior"] == "terminate"
    assert [disk["Ebs"]["DeleteOnTermination"] for disk in launch["BlockDeviceMappings"]] == [True]
    tagged = {
        each["ResourceType"]: {tag["Key"] for tag in each["Tags"]} for each in launch["TagSpecifications"]
    }
    assert "bootstrapper:worker" in tagged["instance"] & tagged["volume"]


@pytest.mark.parametrize(
    ("reason", "error"),
    [
        ("Client.InstanceInitiatedShutdown: Instance initiated shutdown", "worker_lost"),
        ("Client.VolumeLimitExceeded: Volume limit exceeded", "launch_failed"),
    ],
)
def test_an_instance_that_ends_without_a_result_is_a_failure_with_its_console(
    cloud, wire, call, job, reason, error
):
    wire.fail("GetConsoleOutput", 400, "UnsupportedOperation", times=1)
    wire.after = {
        "RunInstances": lambda reply: cloud.ec2.terminate_instances(
            InstanceIds=[reply["Instances"][0]["InstanceId"]]
        ),
        "DescribeInstances": lambda reply: instances_in(reply)[0].update(StateReason={"Message": reason}),
        "GetConsoleOutput": lambda reply: reply.update(Output="cannot reach S3\r\ninit: powering off\r\n"),
    }
    said = call("run", job("timeout: 5h"), *cloud.options).failed(error)
    assert reason.partition(":")[0] in said
    assert said.endswith("its console ends: cannot reach S3")
    assert cloud.objects() == {}


def test_a_silent_worker_is_terminated_at_the_deadline_and_a_rerun_goes_to_the_same_region(
    cloud, wire, call, job, set_aws, monkeypatch
):
    monkeypatch.setattr("bootstrapper._shared.protocol.order.GRACE_SECONDS", -600)
    first = call("run", job(), *cloud.options)
    assert "did not signal" in first.failed("timeout", 3)
    set_aws("AWS_REGION", "us-west-2")
    call("rerun", first.json["run"]).failed("timeout", 3)
    assert len({launch["ClientToken"] for launch in wire.of("RunInstances")}) == 2
    assert (cloud.live(), cloud.objects()) == ([], {})


@pytest.mark.parametrize(
    ("head", "options", "refused", "words"),
    [
        ("", ["--image", "bootstrapper-*"], [], "has no image 'bootstrapper-*'"),
        ("", ["--bucket", "absent"], [], "NoSuchBucket"),
        ("", [], ["PutObject", "DeleteObject"], "cannot write to bucket workers: AccessDenied"),
        ("", [], ["RunInstances"], "cannot launch the worker: AccessDenied"),
        ("timeout: 168h", [], [], "under 7 days"),
    ],
)
def test_a_launch_that_fails_says_why_and_leaves_nothing(
    cloud, wire, call, job, tmp_path, head, options, refused, words
):
    for operation in refused:
        wire.fail(operation, 403, "AccessDenied")
    assert words in call("run", job(head), *cloud.options, *options).failed("launch_failed")
    assert (cloud.live(), cloud.objects(), Ledger(tmp_path / "home").unreaped()) == ([], {}, [])


def test_user_data_that_ec2_would_refuse_is_not_sent(cloud, wire, call, job, set_aws):
    set_aws("AWS_SESSION_TOKEN", random.randbytes(13_000).hex())
    assert "no room in user-data" in call("run", job(), *cloud.options).failed("launch_failed")
    assert (wire.of("RunInstances"), cloud.objects()) == ([], {})


def test_a_wrong_call_or_setting_is_explained_before_any_request(
    cloud, wire, call, job, set_aws, monkeypatch
):
    def refusal(*options):
        return call("run", job(), *options).failed("invalid_job", 2)

    assert "needs --bucket" in refusal("--on", "ec2")
    assert "for '--on ec2'" in refusal("--bucket", BUCKET)
    assert "name of an S3 bucket" in refusal("--on", "ec2", "--bucket", "s3://workers")
    assert "such as subnet-" in refusal(*cloud.options, "--network", "private")
    assert "one --network" in refusal(*cloud.options, "--network", "subnet-1", "--network", "subnet-2")
    assert "such as sg-" in refusal(*cloud.options, "--security-group", "default")
    set_aws("AWS_DEFAULT_REGION", None)
    assert "set AWS_REGION" in refusal(*cloud.options)
    set_aws("AWS_PROFILE", "absent")
    assert "(absent) could not be found" in refusal(*cloud.options)
    monkeypatch.setitem(sys.modules, "boto3", None)
    assert 'pip install "bootstrapper[aws]"' in refusal(*cloud.options)
    assert wire.sent == []


def test_without_credentials_no_run_is_recorded(cloud, call, job, set_aws):
    set_aws("AWS_ACCESS_KEY_ID", None)
    assert "no AWS credentials" in call("run", job(), *cloud.options).failed("launch_failed")
    assert call("list").json == []


def test_reap_needs_no_ledger_and_takes_only_our_expired_workers(cloud, wire, call, monkeypatch):
    def launch(name, seconds, *, token=True, tagged=True):
        ours = f"bootstrapper-{name}-1-0123456789abcdef"
        tags = {"bootstrapper:worker": ours, "bootstrapper:seconds": seconds} if tagged else {"Name": ours}
        cloud.ec2.run_instances(
            ImageId=cloud.image,
            MinCount=1,
            MaxCount=1,
            ClientToken=ours if token else name,
            TagSpecifications=[
                {"ResourceType": "instance", "Tags": [{"Key": k, "Value": v} for k, v in tags.items()]}
            ],
        )

    def an_hour_on(reply):
        for instance in instances_in(reply):
            instance["LaunchTime"] -= timedelta(hours=1)

    def left():
        return [each["ClientToken"].removeprefix("bootstrapper-").split("-")[0] for each in cloud.live()]

    for name, seconds in [("protected", "60"), ("expired", "60"), ("live", "3600"), ("odd", "soon")]:
        launch(name, seconds)
    launch("copy", "60", token=False)
    launch("untagged", "60", tagged=False)
    with monkeypatch.context() as clock:
        clock.setattr(time, "time", lambda now=time.time: now() + 86_400)
        assert call("reap", "--on", "ec2").json == []

    wire.after["DescribeInstances"] = an_hour_on
    assert call("reap", "--on", "ec2", "--dry-run").json == [
        "bootstrapper-protected-1",
        "bootstrapper-expired-1",
    ]
    assert len(left()) == 6
    wire.fail("TerminateInstances", 400, "OperationNotPermitted", times=1)
    outcome = call("reap", "--on", "ec2")
    assert (outcome.code, outcome.json) == (1, ["bootstrapper-expired-1"])
    assert "OperationNotPermitted" in outcome.err
    assert call("reap", "--on", "ec2").succeeded().json == ["bootstrapper-protected-1"]
    assert left() == ["live", "odd", "copy", "untagged"]


@pytest.mark.vm
def test_backups_come_through_the_bucket_and_one_that_cannot_be_written_fails_its_row(
    cloud, cli, fake, tmp_path
):
    cloud.moto.point(cli.environment)
    fake.configuration = [f"password {random.randbytes(8).hex()}" for _ in range(5000)]
    folder, moved = tmp_path / "kept", tmp_path / "moved"
    fake.on("clear a", lambda line: folder.rename(moved))
    fake.greet = lambda line: len(fake.lines) == 3 and moved.rename(folder)
    cli.write("site\na\nb\nc", name="rows.csv")
    job = cli.write(fake.job(head="inputs: {site: string}"), "- run: clear {{ inputs.site }}")
    running = cli.start("run", job, "--each", "rows.csv", "--backup", folder, "--json", *cloud.options)
    worker = cloud.boot(*cloud.launched_by(running), tmp_path)
    rows = cli.finish(running).json["rows"]
    console = worker.communicate(timeout=60)[0]

    assert [row["error"] for row in rows] == [None, "launch_failed", None]
    assert fake.commands == ["clear a", "clear c"]
    assert [file.read_text().splitlines() for file in folder.iterdir()] == [fake.configuration] * 2
    assert fake.configuration[0].split()[1] not in console + cli.everything_written()
