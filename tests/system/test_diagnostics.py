"""--verbose and a crash's stack tell what happened, on both sides, and tell no secret."""

import json
import subprocess
import sys

import pytest

from tests.lab.waiting import wait_until

SECRET = "Pl4nted-s3cret"
HEAD = "inputs: {who: {default: me}}\nsecrets: {s: 'env:S_{{ inputs.who }}'}"
DRIVER = "version: 1\ntransports: {telnet: {}}\nmodes: {m: {prompt: 'fake#'}}\nmode: m\nerrors: ^%\n"
CODE = """\
import logging
from bootstrapper.driver import Operation

def innermost(text):
    raise KeyError(text)

class Crash(Operation):
    shorthand = "text"
    text: str

    def perform(self, appliance):
        logging.getLogger("bootstrapper.acme").debug("about to look up %s", self.text)
        try:
            innermost(self.text)
        except KeyError as error:
            raise ValueError(self.text.encode().hex()) from error

OPERATIONS = {"crash": Crash}
"""


@pytest.fixture
def crashing(cli, direct, fake):
    """The arguments that run a job whose driver crashes with a secret in hand."""
    direct.driver("acme", DRIVER, CODE)
    cli.environment |= {"S_me": SECRET, "S_you": SECRET[::-1]}
    cli.allows_tracebacks = True
    job = cli.write(fake.job(head=HEAD).replace("frr", "acme"), "- crash: '{{ secrets.s }}'")
    (cli.folder / "rows.csv").write_text("who\nme\nyou\n")
    return ("run", job, "--drivers", "acme", "--json")


def leaks(cli):
    forms = [form for each in (SECRET, SECRET[::-1]) for form in (each, each.encode().hex())]
    return [form for form in forms if form in cli.everything_written()]


@pytest.mark.parametrize("rows", [(), ("--each", "rows.csv")], ids=["single", "fleet"])
def test_a_workers_crash_leaves_its_whole_stack_in_the_log(cli, crashing, rows):
    done = cli(*crashing, *rows)
    assert "the worker crashed at driver.py" in done.failed("worker_lost")
    assert "Traceback" not in done.err
    log = cli("logs", done.json["run"], *(("--row", "you") if rows else ())).out
    assert log.count("in innermost") == 1
    assert all(
        part in log for part in ("in execute_work" if not rows else "in run_steps", "KeyError: '[redacted]'")
    )
    assert "about to look up" not in log
    assert leaks(cli) == []


@pytest.mark.parametrize("rows", [(), ("--each", "rows.csv")], ids=["single", "fleet"])
def test_verbose_shows_both_sides_redacted_and_leaves_the_json_alone(cli, crashing, rows):
    done = cli(*crashing, *rows, "--verbose")
    done.failed("worker_lost")
    assert done.err.count("about to look up [redacted]") == (2 if rows else 1)
    assert all(part in done.err for part in ("launching bootstrapper-", "over telnet", "in innermost"))
    assert leaks(cli) == []


@pytest.mark.parametrize(
    "call", [("-v", "list"), ("list", "-v"), ("prune", "--verbose", "--older-than", "1d")]
)
def test_verbose_stands_before_or_after_the_command(cli, call):
    assert "the ledger is" in cli(*call).succeeded().err
    assert "the ledger is" not in cli(*(word for word in call if word not in ("-v", "--verbose"))).err


def test_a_crash_does_not_show_a_secret_that_was_yet_to_be_captured(cli, direct, fake, crashing):
    direct.driver(
        "acme",
        DRIVER,
        CODE.replace("innermost(self.text)", 'innermost(appliance.call("run", command="key").text)'),
    )
    fake.on("key", SECRET)
    head = "secrets: {key: {from: 'file:key', captured: true}}"
    cli.write(fake.job(head=head).replace("frr", "acme"), "- {crash: x, capture: {key: (.+)}}")
    done = cli(*crashing)
    assert "the worker crashed at driver.py" in done.failed("worker_lost")
    assert "in perform" in cli("logs", done.json["run"]).out
    assert (fake.commands, leaks(cli)) == (["key"], [])


def test_verbose_changes_no_result(cli, fake):
    (cli.folder / "rows.csv").write_text("who\nme\nyou\n")
    job = fake.job(head="inputs: {who: {}}"), "- run: hello {{ inputs.who }}"
    done = cli.run(*job, options=["--each", "rows.csv", "-v"]).succeeded()
    assert [row["status"] for row in done.json["rows"]] == ["SUCCESS"] * 2
    assert sorted(fake.commands) == ["hello me", "hello you"]


def test_diagnostics_arrive_while_a_step_hangs(cli, direct, fake, crashing):
    direct.driver("acme", DRIVER, CODE.replace("innermost(self.text)", "__import__('time').sleep(100)"))
    process = cli.start(*crashing, "-v")
    wait_until(
        lambda: (runs := cli("list", "--json").json) and "about to look up" in cli("logs", runs[0]["run"]).out
    )
    process.terminate()
    cli.finish(process).failed("cancelled")


def test_the_commands_own_crash_prints_its_stack_without_the_secrets_that_it_has_read(cli, fake):
    program = """if True:
        import os, sys
        from bootstrapper.__main__ import main
        from bootstrapper._control.launchers.host.local import LocalLauncher

        def launch(self, attempt, order):
            raise RuntimeError(os.environ["S_me"], os.environ["OS_PASSWORD"], sys.argv[-1].partition("=")[2])

        LocalLauncher.launch = launch
        main()
    """
    job = cli.write(fake.job(head=HEAD.replace("{who:", "{pin: {secret: true}, who:")), "- run: x")
    done = subprocess.run(
        [sys.executable, "-c", program, "run", job, "--json", "-i", "pin=0ther-Inp0t"],
        cwd=cli.folder,
        env=cli.environment | {"S_me": SECRET, "OS_PASSWORD": "Cl0ud-word"},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, json.loads(done.stdout)["status"]) == (1, "FAILURE")
    assert "in supervise" in done.stderr
    assert "RuntimeError: ('[redacted]', '[redacted]', '[redacted]')" in done.stderr
