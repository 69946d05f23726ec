"""A real worker process and the real receiver, with faults between them."""

import http.client
import json
import os
import subprocess
from urllib.parse import urlsplit

import msgspec
import pytest

from bootstrapper._control.handover import LaunchRequest
from bootstrapper._control.launchers.base import WorkerStatus
from bootstrapper._control.launchers.host.exchange import Receiver
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.lifecycle import Lifecycle
from bootstrapper._control.stores.env import Environment
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol import console_lines
from bootstrapper._shared.protocol.attempt import Attempt, new_attempt, new_run_id
from bootstrapper._shared.protocol.events import Finished, Note, SecretCaptured
from bootstrapper._shared.protocol.order import Work
from bootstrapper._shared.protocol.signals import Receipt, Signal, new_keys, sign
from bootstrapper._shared.protocol.user_data import user_data
from tests.lab.command import PROGRAM


class Bench:
    """A started attempt whose launcher is a fake: it keeps the order for the test to carry out."""

    grace_seconds = 15

    def __init__(self, folder, text):
        job = load_job(text)
        work = Work(text, Action.CREATE, references={"s": "env:PLANTED"})
        attempt, self.key = new_attempt(new_run_id(), 1, job, work, "local", {})
        self.record = Ledger(folder).add(attempt, work)
        self.deliver = lambda text: self.lifecycle.accept(text)
        self.lifecycle = Lifecycle(
            self.record, self, Receiver(lambda t: self.deliver(t)), lambda _: Environment()
        )
        self.lifecycle.start(LaunchRequest(job, work, self.key, {}, None))

    def launch(self, attempt, order):
        self.order = order

    def status(self, attempt):
        return WorkerStatus()

    def console(self, attempt):
        return ""

    def remove(self, attempt):
        return True

    def work(self, **changes):
        order = json.dumps(msgspec.to_builtins(self.order) | changes)
        return subprocess.run([PROGRAM, "worker"], input=order, text=True, capture_output=True, timeout=60)

    def send(self, number, event, key=None):
        return self.lifecycle.accept(sign(Signal(number, event), key or self.key))


@pytest.fixture
def bench(tmp_path, fake, monkeypatch):
    monkeypatch.setenv("PLANTED", "Pl4nted-s3cret")
    made = Bench(
        tmp_path, fake.job(head="secrets: {s: 'env:PLANTED'}") + "- run: one {{ secrets.s }}\n- run: two"
    )
    yield made
    made.lifecycle.exchange.close(made.record.attempt)


def test_a_machine_that_has_signalled_gets_longer_for_its_own_account_of_the_timeout(bench, monkeypatch):
    bench.send(1, Note("waiting"))
    monkeypatch.setattr(Attempt, "now", lambda attempt: attempt.deadline + 10)
    assert not bench.lifecycle.poll()
    monkeypatch.setattr(Attempt, "now", lambda attempt: attempt.deadline + 16)
    assert bench.lifecycle.poll()
    assert bench.record.events()[-1].error == "timeout"


def test_the_first_result_is_final_and_repeats_change_nothing(bench):
    assert bench.send(2, Finished()) is Receipt.EARLY
    assert [bench.send(1, Note(text)) for text in ("first", "again")] == [Receipt.STORED] * 2
    assert bench.send(2, Finished("rejected", "no")) is Receipt.STORED
    assert {bench.send(2, Finished()), bench.send(3, Finished())} == {Receipt.CLOSED}
    bench.lifecycle.stop(Failure(Kind.TIMEOUT, "late"))
    assert bench.record.events() == [Note("first"), Finished("rejected", "no")]


def test_a_signal_that_this_worker_did_not_sign_is_refused(bench):
    assert bench.send(1, Finished(), key=new_keys()[0]) is Receipt.FORGED
    assert {bench.lifecycle.accept(text) for text in ("", "{}", "é", "A" * 200)} == {Receipt.FORGED}
    assert not bench.lifecycle.poll()
    assert bench.record.events() == []


def test_a_worker_cannot_overwrite_a_secret_that_the_job_only_reads(bench):
    assert bench.send(1, SecretCaptured("s", "x")) is Receipt.CLOSED
    assert "may not store" in bench.record.result().reason


def test_signals_are_repeated_until_stored_and_stored_once(bench, fake):
    tries = []

    def flaky(text):
        tries.append(text)
        if tries.count(text) == 1:
            raise Failure(Kind.LAUNCH_FAILED, "the ledger is full")
        receipt = bench.lifecycle.accept(text)
        if tries.count(text) == 2:
            raise ConnectionError  # stored, but the worker is not told
        return receipt

    bench.deliver = flaky
    assert bench.work().returncode == 0
    assert bench.record.result().status == "SUCCESS"
    assert len(tries) == 3 * len(bench.record.events())
    assert fake.commands == ["one Pl4nted-s3cret", "two"]


def test_a_worker_whose_run_is_over_sends_nothing_more(bench, fake):
    fake.on("one", lambda line: bench.lifecycle.stop(Failure(Kind.CANCELLED, "stop")))
    assert bench.work().returncode == 1
    assert "two" not in fake.commands


def test_the_handover_needs_the_token_and_ends_with_the_first_signal(bench):
    def fetch(token):
        url = urlsplit(bench.order.handover.url)
        connection = http.client.HTTPConnection(url.netloc)
        connection.request("GET", url.path, headers={"Authorization": f"Bearer {token}"})
        return connection.getresponse().status

    token = bench.order.handover.options["token"]
    assert (fetch("guess"), fetch(token)) == (403, 200)
    bench.work()
    assert fetch(token) == 410


@pytest.mark.parametrize(
    "changes",
    [
        {"format": 3},
        {"novelty": True},
        {"handover": {"kind": "novel"}},
    ],
)
def test_a_worker_that_is_too_old_for_its_order_says_so(bench, fake, changes):
    bench.work(**changes)
    result = bench.record.result()
    assert (result.error, "too old" in result.reason) == ("incompatible", True)
    assert fake.lines == []


def test_a_worker_refuses_an_order_of_an_older_format(bench, fake):
    bench.work(format=1)
    result = bench.record.result()
    assert (result.error, "too new" in result.reason, fake.lines) == ("incompatible", True, [])


def test_user_data_holds_no_secret_and_runs_as_a_script(bench, tmp_path):
    assert b"Pl4nted" not in msgspec.json.encode(bench.order)
    (tmp_path / "user-data").write_bytes(user_data(bench.order))
    path = f"{PROGRAM.parent}{os.pathsep}/usr/bin:/bin"
    subprocess.run(["sh", tmp_path / "user-data"], env={"PATH": path}, check=True, capture_output=True)
    assert bench.record.result().status == "SUCCESS"


def test_user_data_that_stays_says_why_it_has_ended_and_goes_when_the_time_is_up(bench, tmp_path):
    (tmp_path / "bootstrapper").write_text("#!/bin/sh\nprintf 'last words'\nkill -KILL $$\n")
    (tmp_path / "sleep").write_text('#!/bin/sh\nread -r line <"${0%/*}/time"\necho "slept $1"\n')
    for program in ("bootstrapper", "sleep"):
        (tmp_path / program).chmod(0o755)
    os.mkfifo(tmp_path / "time")
    command = ["sh", "-c", user_data(bench.order, stays=True)]
    with subprocess.Popen(
        command, env={"PATH": f"{tmp_path}:/usr/bin:/bin"}, stdout=subprocess.PIPE, text=True
    ) as guest:
        console = "".join(guest.stdout.readline() for _ in range(3))
        is_on = guest.poll() is None
        (tmp_path / "time").write_text("up\n")
        assert guest.stdout.read() == f"slept {int(bench.order.seconds) + 30}\n"
    assert is_on
    assert console_lines.has_ended(console)
    assert console_lines.words_in(console) == "last words\nthe worker was killed by signal 9"
