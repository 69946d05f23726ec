"""Both ends of the exchange through S3, a move at a time."""

from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest

from bootstrapper._control.handover import LaunchRequest
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.runs.launcher_choice import choose_launcher
from bootstrapper._control.runs.registry import lifecycle_of
from bootstrapper._control.runs.request import JobSource, RunOptions, build_request
from bootstrapper._shared.errors import Failure, Passing
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.attempt import new_attempt
from bootstrapper._shared.protocol.events import Note, SecretCaptured, StepName, StepStarted
from bootstrapper._shared.protocol.order import Address, Checkpoint, Handover
from bootstrapper._shared.protocol.signals import Receipt, Signal, seal
from bootstrapper._worker.exchanges import http_client, s3
from bootstrapper._worker.exchanges.base import handover_channel, signal_channel
from tests.control.aws.cloud import BUCKET, order_in

NOTE, STARTED = Note("hello"), StepStarted(StepName(0, "first", "box"))


@pytest.fixture
def launched(cloud, wire, fake, tmp_path):
    """A launcher's life cycle, and the order of its worker, whose part the test plays."""
    head = "secrets: {token: {from: 'aws:mailbox/token', captured: true}}"
    (tmp_path / "job.yaml").write_text(fake.job(head=head) + "- {run: x, capture: {token: (.*)}}")
    request = build_request(
        RunOptions(JobSource.read(tmp_path / "job.yaml", []), {}, Action.CREATE), Checkpoint()
    )
    place = choose_launcher(Path.cwd(), "ec2", None, None, (), None, bucket=BUCKET)
    attempt, key = new_attempt("abc", 1, request.job, request.work, place.launcher, place.settings)
    lifecycle = lifecycle_of(Ledger(tmp_path / "home").add(attempt, request.work))
    lifecycle.start(LaunchRequest(request.job, request.work, key, {}, grant_vault=None))
    return lifecycle, order_in(cloud.user_data(*cloud.live()))


def waits(channel, signal):
    with pytest.raises(Passing, match="waiting for the launcher"):
        channel.send(signal)


def test_a_signal_is_repeated_until_the_ledger_has_it_and_stored_once(launched, monkeypatch):
    lifecycle, order = launched
    monkeypatch.setattr(s3, "_REPEAT_SECONDS", 0)
    channel = signal_channel(order)
    assert channel.send(Signal(1, NOTE)) is Receipt.STORED
    for damage in ([], {"no": "list"}, ["unsigned"]):
        waits(channel, Signal(2, STARTED))
        http_client.request("S3", "PUT", order.signal.url, {}, body=damage)
        assert not lifecycle.poll()
        assert lifecycle.record.events() == []
    waits(channel, Signal(2, STARTED))
    for _ in range(2):
        lifecycle.poll()
    assert channel.send(Signal(2, STARTED)) is Receipt.STORED
    assert lifecycle.record.events() == [NOTE, STARTED]


def test_a_reaper_saves_what_an_abandoned_worker_captured_and_ends_its_access(launched, cloud, call):
    lifecycle, order = launched
    channel, fetch = signal_channel(order), handover_channel(order.handover, order).fetch
    key = msgspec.json.decode(fetch(), type=Handover).seal
    captured = Signal(1, SecretCaptured("token", seal("made-by-the-appliance", key)))
    waits(channel, captured)
    lifecycle_of(lifecycle.record).poll()
    waits(channel, captured)

    assert call("reap", "--on", "ec2").succeeded().json == ["bootstrapper-abc-1"]
    assert call("show", "abc").json["error"] == "worker_lost"
    assert cloud.secrets.get_secret_value(SecretId="mailbox/token")["SecretString"] == "made-by-the-appliance"
    assert channel.send(Signal(2, STARTED)) is Receipt.CLOSED
    with pytest.raises(Failure, match="404"):
        fetch()
    assert (cloud.live(), cloud.objects()) == ([], {})


@pytest.mark.parametrize(("code", "kind"), [("RequestTimeout", Passing), ("ExpiredToken", Failure)])
def test_a_stalled_request_is_tried_again_and_an_expired_session_is_named(code, kind, monkeypatch):
    reply = http_client.CloudResponse(
        400, None, f"<Error><Code>{code}</Code><Token-0>private</Token-0></Error>".encode()
    )
    monkeypatch.setattr(http_client, "request", lambda *_, **__: reply)
    with pytest.raises(Failure, match=f"^S3 answered 400 {code}$") as raised:
        s3.Channel(Address("s3", "", {"receipt": ""}), SimpleNamespace(signing_key=b"")).send(Signal(1, NOTE))
    assert raised.type is kind
