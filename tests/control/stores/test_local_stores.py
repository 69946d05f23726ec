"""`env:` and `file:`, seen through what a fake appliance is sent."""

import base64
import re
from pathlib import Path

import pytest

from tests.lab.waiting import wait_until

SECRET = "Pl4nted-s3cret-value"
SEND = "- config: key {{ secrets.s }}\n"


@pytest.mark.parametrize(
    "content",
    [
        SECRET.encode(),
        f"{SECRET}\r  \r".encode(),
        f"{SECRET}\n".encode(),
        f"\ufeff{SECRET}\r\n".encode(),
        f"{SECRET}\r\n".encode("utf-16"),
    ],
)
@pytest.mark.in_process
def test_a_file_is_read_however_it_was_saved(cli, fake, content):
    (cli.folder / "s").write_bytes(content)
    cli.run(fake.job(head="secrets: {s: 'file:s'}"), SEND).succeeded()
    assert fake.commands == [f"key {SECRET}"]


@pytest.mark.parametrize(
    "reference", ["env:NOT_SET", "file:absent", "file:.", "file:/dev/null", "vault:a/b#c"]
)
@pytest.mark.in_process
def test_a_secret_that_cannot_be_read_is_named_and_nothing_is_launched(cli, fake, reference):
    outcome = cli.run(fake.job(head=f"secrets: {{s: '{reference}'}}"), SEND)
    assert reference.partition(":")[0] in outcome.failed("secret_unavailable")
    assert fake.lines == []


def test_a_missing_secret_is_generated_once(cli, fake):
    job = fake.job(head="secrets: {s: {from: 'file:s', generate: {length: 40, symbols: '!'}}}")
    for _ in range(2):
        cli.run(job, SEND).succeeded()
    stored = cli.folder / "s"
    assert re.fullmatch(r"(?=.*!)(?=.*\d)[A-Za-z][A-Za-z0-9!]{39}", stored.read_text())
    assert stored.stat().st_mode & 0o777 == 0o600
    assert fake.commands == [f"key {stored.read_text()}"] * 2


def test_a_captured_secret_goes_to_its_store_and_nowhere_else(cli, fake):
    fake.on("make token", f"token: {SECRET}")
    job = fake.job(head="secrets: {s: {from: 'file:token', captured: true}}")
    run = cli.run(job, "- run: make token\n  capture: {s: 'token: (.+)'}\n", SEND).succeeded().json["run"]
    assert (cli.folder / "token").read_text() == SECRET
    assert fake.commands[-1] == f"key {SECRET}"
    cli("logs", run)
    cli.run(job, "- run: make token\n  capture: {s: 'other: (.+)'}\n").failed("expectation_failed")
    assert SECRET not in cli.everything_written()


def test_a_capture_that_cannot_be_stored_is_not_done(cli, fake):
    fake.on("make token", f"token: {SECRET}")
    job = fake.job(head="secrets: {s: {from: 'file:absent/token', captured: true}}")
    outcome = cli.run(job, "- run: make token\n  capture: {s: 'token: (.+)'}\n", SEND)
    outcome.failed("secret_unavailable")
    assert "done" not in outcome.statuses
    assert fake.commands == ["make token"]


def test_no_form_of_a_secret_leaves_the_worker(cli, fake):
    encoded = base64.b64encode(SECRET.encode()).decode()
    cli.environment["S"] = SECRET
    fake.echo = lambda line, command: line.send(command[:-9], command[-9:] + "\n", pause=0.01)
    fake.on(
        "show keys", f"plain {SECRET}\nwrapped {SECRET[:8]}\n{SECRET[8:]}\nencoded {encoded}\npin 80417265"
    )
    fake.on("bad", f"% Unknown command: bad {SECRET}")
    job = fake.job(
        head="secrets: {s: 'env:S'}\ninputs: {pin: {secret: true}}\noutputs: {o: '{{ captured.all }}'}"
    )
    steps = """\
        - run: show keys
          capture: {all: '{{ reply.text }}'}
        - for_each: ['{{ secrets.s }}']
          config: key {{ item }} {{ inputs.pin }}
    """
    good = cli.run(job, steps, options=["-i", "pin=80417265"]).succeeded().json
    assert good["outputs"] == {"o": None}
    bad = cli.run(job, steps, "- config: bad {{ secrets.s }}", options=["-i", "pin=80417265"])
    assert "`bad [redacted]`" in bad.failed("rejected")
    assert "key [redacted] [redacted]" in cli("logs", bad.json["run"]).out
    assert f"key {SECRET} 80417265" in fake.commands
    for form in (SECRET[8:], encoded, "80417265"):
        assert form not in cli.everything_written()


def test_the_worker_has_no_secret_in_its_arguments_or_environment(cli, fake):
    cli.environment["S"] = SECRET
    fake.on("key", lambda line: line.hang())
    cli.start("run", cli.write(fake.job(head="secrets: {s: 'env:S'}"), SEND))
    wait_until(lambda: fake.commands)
    process = Path(f"/proc/{cli.worker_pid()}")
    assert "worker" in (process / "cmdline").read_text()
    assert SECRET not in (process / "cmdline").read_text() + (process / "environ").read_text()
    assert SECRET not in cli.everything_written()
