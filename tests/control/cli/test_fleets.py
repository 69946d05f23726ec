"""`--each`: many appliances from one worker."""

import shutil
import subprocess
import threading

import pytest

from bootstrapper._shared.paths import shipped
from tests.lab.fake_appliance import FakeAppliance
from tests.lab.flood import address
from tests.lab.machine import Machine
from tests.lab.network import isolated_network

HEAD = "inputs: {name: {type: string, identity: true}, word: {type: string, default: plain}}"
STEPS = """\
    - run: first {{ inputs.name }}
    - {run: "second {{ inputs.name }} {{ inputs.word }}", capture: {said: .+}}
"""
OUTPUTS = "\noutputs: {said: '{{ captured.said }}'}"


def each(cli, *names, file="rows.csv"):
    return ["--each", cli.write("Name\n" + "\n".join(names), name=file)]


@pytest.fixture
def twin(fake):
    """Another appliance, with the same handlers and list of commands."""
    with FakeAppliance() as other:
        other.handlers, other.commands = fake.handlers, fake.commands
        yield other


def test_bad_rows_hold_up_no_other_and_a_rerun_does_only_them(cli, fake, twin):
    others_done = threading.Event()
    fake.on("first slow", lambda line: others_done.wait(30) and line.send("% At last\n"))
    fake.on("second bad plain", "% No")
    fake.on("second last", lambda line: (line.send("fine\n"), others_done.set()))
    fake.on("second", "fine")
    options = [*each(cli, "slow", "a", "bad", "last"), "--parallel", 2]
    port = f"port: \"{{{{ {twin.port} if inputs.name == 'slow' else {fake.port} }}}}\""
    job = fake.job(head=HEAD + OUTPUTS).replace(f"port: {fake.port}", port)
    outcome = cli.run(job, STEPS, options=options)
    assert outcome.failed("rejected").startswith("2 of 4 rows failed; row 1 (slow): box, step")
    rows = outcome.json["rows"]
    assert [(row["row"], row["name"], row["error"]) for row in rows] == [
        (1, "slow", "rejected"),
        (2, "a", None),
        (3, "bad", "rejected"),
        (4, "last", None),
    ]
    run = outcome.json["run"]
    assert "% No" in cli("show", run, "--row", "bad").out
    assert "slow" not in cli("logs", run, "--row", 3).out

    fake.commands.clear()
    del fake.handlers["first slow"]
    again = cli("rerun", run, "-i", "word=cured", "--json").succeeded().json
    assert sorted(fake.commands) == ["first slow", "second bad cured", "second slow cured"]
    assert [row["outputs"] for row in again["rows"]] == [{"said": "fine"}] * 4
    assert [row["attempt"] for row in again["rows"]] == [2, 1, 2, 1]


def test_max_failures_stops_a_rollout_and_a_corrected_file_goes_on(cli, fake):
    fake.on("first bad", "% No")
    options = [*each(cli, "a", "bad1", "bad2", "b"), "--parallel", 1, "--max-failures", 2]
    outcome = cli.run(fake.job(head=HEAD), "- run: first {{ inputs.name }}", options=options)
    assert "2 of 4 rows failed, and 1 were not started" in outcome.failed("rejected")
    assert [row["error"] for row in outcome.json["rows"]] == [None, "rejected", "rejected", "cancelled"]
    cli("rerun", outcome.json["run"], *each(cli, "b", "a", "c")).succeeded()
    assert [command.split()[1] for command in fake.commands] == ["a", "bad1", "bad2", "b", "c"]


def test_every_row_is_checked_before_any_is_run(cli, fake):
    outcome = cli.run(fake.job(head=HEAD), STEPS, options=each(cli, "a", "what?"))
    assert outcome.failed("invalid_job", 2).startswith("rows.csv:3: row 2 (what?): job.yaml:")
    assert fake.lines == []


def test_false_and_null_in_a_row_shut_no_port_in_a_run_or_its_rerun(cli, fake):
    ports = '[{"shut": false, "note": null, "v": 1.10}, {"shut": true, "note": "x", "v": 2}]'
    rows = cli.write(f'[{{"name": "a", "ports": {ports}}}]', name="rows.json")
    steps = """\
        - run: "port {{ item.v }} {{ item.shut }}{{ ' down' if item.shut else '' }} {{ item.note or '-' }}"
          for_each: "{{ inputs.ports }}"
    """
    job = fake.job(head="inputs: {name: string, ports: list}")
    run = cli.run(job, steps, options=["--each", rows]).succeeded().json["run"]
    cli("rerun", run, "--from-start").succeeded()
    assert fake.commands == ["port 1.10 false -", "port 2 true down x"] * 2


def test_a_row_that_is_commented_out_is_reported(cli, fake):
    job = cli.write(fake.job(head=HEAD), STEPS)
    outcome = cli("plan", job, *each(cli, "a", "#b", "# a remark")).succeeded()
    assert outcome.err == "rows.csv: skipped as a title or a comment: line 3\n"


@pytest.mark.in_process
def test_each_row_has_its_own_time_secrets_and_previous_run(cli, fake):
    fake.on("set stuck", lambda line: line.hang())
    for name in ("stuck", "a"):
        (cli.folder / f"{name}.key").write_text(f"the-secret-of-{name}")
    head = HEAD + "\ntimeout: 4s\nsecrets: {key: 'file:{{ inputs.name }}.key'}"
    steps = "- run: set {{ inputs.name }} {{ secrets.key }} {{ previous.word }}"
    options = [*each(cli, "stuck", "none", "a"), "--parallel", 1]
    first = cli.run(fake.job(head=head), steps, options=[*options, "-i", "word=old"]).json
    assert [row["error"] for row in first["rows"]] == ["timeout", "secret_unavailable", None]
    cli.run(fake.job(head=head), steps, options=[*each(cli, "a"), "--previous", first["run"]]).succeeded()
    assert fake.commands[1:] == ["set a the-secret-of-a old"] * 2
    assert "the-secret-of" not in cli.everything_written()


def test_a_shared_secret_is_promoted_only_once_every_row_has_it(cli, fake):
    (store := cli.folder / "community").write_text("the-old-community")
    fake.on("set b", "% No")
    head = HEAD + "\nsecrets: {key: {from: 'file:community', rotate: true}}"
    steps = "- config: set {{ inputs.name }} {{ secrets.key }}"
    run = cli.run(fake.job(head=head), steps, options=each(cli, "a", "b", "c")).json["run"]
    assert store.read_text() == "the-old-community"
    fake.handlers.clear()
    cli("rerun", run).succeeded()
    assert {command.split()[2] for command in fake.commands} == {store.read_text()} != {"the-old-community"}


@pytest.mark.parametrize(
    "count", [6, pytest.param(200, marks=[pytest.mark.vm, pytest.mark.long, pytest.mark.timeout(600)])]
)
def test_the_example_gives_each_real_account_a_password_of_its_own(cli, count):
    (folder := cli.folder / "passwords").mkdir()
    with isolated_network(), Machine() as machine:
        machine.sshd("MaxStartups 100", "ListenAddress 0.0.0.0:2222")
        users = [machine.user() for _ in range(count)]
        for user in users:
            (folder / user.name).write_text(user.password)
        lines = (f"{user.name};{user.name};{address(number)}\n" for number, user in enumerate(users))
        rows = cli.write("name;username;address\n", *lines, name="rows.csv")
        job = shutil.copy(shipped("templates") / "jobs/rotate-passwords.yaml", cli.folder)
        cli("run", job, "--each", rows, "-i", "port=2222").succeeded()
        digests = dict(line.split(":")[:2] for line in machine.inside("getent", "shadow").splitlines())
    passwords = {file.name: file.read_text() for file in folder.iterdir() if not file.suffix}
    assert len(set(passwords.values()) - {user.password for user in users}) == len(passwords) == count
    written = cli.everything_written()
    for name, password in passwords.items():
        command = ["openssl", "passwd", "-6", "-salt", digests[name].split("$")[2], "-stdin"]
        assert subprocess.check_output(command, input=password, text=True).strip() == digests[name]
        assert password not in written
