"""`prompt:` secrets, typed at a real pseudo-terminal."""

import json
import subprocess

import pexpect
import pytest

from bootstrapper._control.heat.properties import read_definition
from bootstrapper._shared.errors import Mistake
from tests.lab.command import PROGRAM, Outcome, restore_signals

ANSWER = " sesame 7 ouvre-toi"


def job(fake, secret='"prompt:Key of {{ inputs.site }}\\u202e"'):
    inputs = "{name: {default: a}, site: {default: north}}"
    head = f"inputs: {inputs}\nsecrets: {{key: {secret}, same: {secret}}}"
    return fake.job(head=head) + "  - run: send {{ inputs.name }} {{ secrets.key }}\n"


@pytest.fixture
def terminal(cli, fake):
    """Starts the command, with neither its input nor its output at the terminal."""
    cli.write(job(fake))
    started = []

    def start(arguments, before=""):
        command = f"{before} {PROGRAM} {arguments} --json </dev/null >out"
        line = f"trap : INT; {command}; code=$?; stty -a; exit $code"
        options = {"cwd": cli.folder, "env": cli.environment, "encoding": "utf-8", "timeout": 120}
        started.append(pexpect.spawn("sh", ["-c", line], preexec_fn=restore_signals, **options))
        return started[-1]

    yield start
    for each in started:
        each.close(force=True)


def finish(cli, child):
    shown = child.read()
    child.wait()
    assert " echo " in shown
    return Outcome(child.exitstatus, (cli.folder / "out").read_text(), shown)


def test_a_fleet_is_asked_once_for_each_text_and_a_rerun_asks_again(cli, fake, terminal):
    cli.write("name,site\na,north\nb,north\nc,south\n", name="rows.csv")
    fake.on("send c", "% Unknown command: send")
    child = terminal("run job.yaml --each rows.csv --verbose")
    child.expect_exact("Key of north?: ")
    assert not fake.lines
    assert json.loads(cli("list", "--json").out) == []
    child.send(f"{ANSWER}\r")
    child.expect_exact("Key of south?: ")
    assert child.before == "\r\n"
    child.send("mistyped-one\r")
    first = finish(cli, child)
    first.failed("rejected")
    assert sorted(fake.commands) == [f"send a {ANSWER}", f"send b {ANSWER}", "send c mistyped-one"]

    fake.handlers.clear()
    child = terminal(f"rerun {first.json['run']}")
    child.expect_exact("Key of south?: ")
    child.send("corrected-one\r")
    second = finish(cli, child).succeeded()
    assert fake.commands[3:] == ["send c corrected-one"]
    written = cli.everything_written() + first.out + first.err + second.out + second.err
    assert [word for word in ("ouvre-toi", "mistyped-one", "corrected-one") if word in written] == []


@pytest.mark.parametrize(
    ("typed", "error", "words"),
    [
        ("\x03", "cancelled", "interrupted at the prompt for secret 'key'"),
        ("\r", "secret_unavailable", "the answer is empty"),
        pytest.param("\x04", "secret_unavailable", "input ended", marks=pytest.mark.vm),
        pytest.param("\x1a" * 5000 + "\r", "secret_unavailable", "too long", marks=pytest.mark.vm, id="long"),
    ],
)
def test_without_an_answer_nothing_is_launched_and_the_echo_is_back(cli, fake, terminal, typed, error, words):
    child = terminal("run job.yaml")
    child.expect_exact("north?: ")
    child.send(typed)
    assert words in finish(cli, child).failed(error)
    assert not fake.lines


@pytest.mark.vm
def test_a_command_in_the_background_is_not_stopped(cli, terminal):
    assert "background" in finish(cli, terminal("run job.yaml", "timeout 100")).failed("secret_unavailable")


def test_without_a_terminal_standard_input_is_not_read(cli, fake):
    command = [PROGRAM, "run", cli.write(job(fake)), "--json"]
    options = {"cwd": cli.folder, "env": cli.environment, "capture_output": True, "text": True}
    done = subprocess.run(command, input="typed\n", start_new_session=True, **options)
    assert "there is no terminal" in Outcome(done.returncode, done.stdout, "").failed("secret_unavailable")
    assert not fake.lines


@pytest.mark.in_process
def test_only_a_run_from_a_terminal_takes_one(cli, fake):
    cli("validate", cli.write(job(fake))).succeeded()
    cli("plan", "job.yaml").succeeded()
    assert "give --secret key=barbican:NAME" in cli("grant", "job.yaml").err
    cli.write("{version: 1, source: {heat: {stack: a, resource: b}}, job: job.yaml}", name="watch.yaml")
    assert "a watch has nobody to ask" in cli("watch", "watch.yaml").err
    with pytest.raises(Mistake, match="Heat cannot read secret 'key' from prompt:"):
        read_definition(dict.fromkeys(["secrets", "actions", "input_values"]) | {"job": job(fake)})
    for key in ("generate", "rotate", "captured"):
        done = cli("validate", cli.write(job(fake, f'{{from: "prompt:Key", {key}: true}}')))
        assert "cannot be generated, rotated or captured" in done.err
