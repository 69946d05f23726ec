"""What a run that fails, and a check that finds something, have to say."""

import os
import signal

import pytest

from tests.lab.waiting import wait_until

pytestmark = pytest.mark.in_process

OUTPUTS = """\
inputs: {name: {type: string, default: a}}
secrets: {key: env:KEY}
outputs:
  id: "{{ captured.id }}"
  later: "{{ captured.later }}"
  broken: "{{ captured.id | int // 0 }}"
  piece: "{{ captured.line.split('-')[1] }}"
"""
STEPS = """\
    - {run: make, capture: {id: 'id (\\d+)', line: '.+'}}
    - run: last
    - {run: never, capture: {later: .+}}
"""
MADE = {"id": "7", "later": None, "broken": None, "piece": None}


@pytest.fixture
def job(cli, fake):
    cli.environment["KEY"] = "hush-Zq7xK2"
    fake.on("make", "id 7 hush-Zq7xK2")
    fake.on("last", "% Not today")
    return fake.job(head=OUTPUTS), STEPS


def test_a_failed_run_has_the_outputs_that_can_be_made_and_no_piece_of_a_secret(cli, job):
    failed = cli.run(*job)
    assert (failed.json["error"], failed.json["outputs"]) == ("rejected", MADE)
    assert "id: 7" in cli("show", failed.json["run"]).out
    fleet = cli.run(*job, options=["--each", cli.write("name\na\nb\n", name="rows.csv")])
    assert [row["outputs"] for row in fleet.json["rows"]] == [MADE, MADE]
    assert "Zq7xK2" not in cli.everything_written()


def test_a_worker_that_is_killed_leaves_its_outputs_too(cli, fake, job):
    fake.on("last", lambda line: line.hang())
    running = cli.start("run", cli.write(*job), "--json")
    wait_until(lambda: "last" in fake.commands)
    os.kill(cli.worker_pid(), signal.SIGKILL)
    result = cli.finish(running).json
    assert (result["error"], result["outputs"]) == ("worker_lost", MADE)


def test_a_check_sums_up_what_would_fail_and_what_it_cannot_tell(cli, fake):
    steps = """\
        - {name: old, run: show version, expect: FRRouting 99}
        - {run: show version, until: never}
        - run: show nothing
        - run: clear counters
        - {run: show version, expect: FRRouting}
    """
    fake.on("show nothing", "% Unknown command")
    result = cli.run(fake.job(), steps, options=["--check"]).succeeded().json
    assert [step.get("finding") for step in result["steps"]] == [*["would_fail"] * 3, "unchecked", None]
    assert (result["changed"], result["would_fail"], result["unchecked"]) == (None, 3, 1)
    assert "step 'old' would fail" in result["reason"]
    summary = cli("show", result["run"]).out.splitlines()[0]
    assert summary.endswith("3 steps would fail, not all of it can be checked (1 step)")


def test_a_check_of_a_fleet_names_the_rows_that_would_fail(cli, fake):
    step = "- {run: show version, expect: '{{ inputs.word }}'}"
    job = cli.write(fake.job(head="inputs: {word: string}"), step)
    out = (
        cli("run", job, "--check", "--each", cli.write("word\nFRR\nJunos\n", name="rows.csv")).succeeded().out
    )
    summary, reason, row, _ = out.splitlines()
    assert summary.endswith("1 step would fail")
    assert reason.startswith("row 2 (Junos)")
    assert row.split()[2:] == ["Junos", "1", "step", "would", "fail"]
    assert cli("run", job, "--check", "-i", "word=FRR").out.endswith("nothing would change\n")


def test_a_check_does_not_call_a_secret_that_would_be_rotated_unchanged(cli, fake):
    (cli.folder / "key").write_text("present-key")
    fake.configuration = ["password present-key"]
    head = "secrets: {key: {from: 'file:key', rotate: ROTATE}}"
    answers = [
        cli.run(
            fake.job(head=head.replace("ROTATE", rotate)),
            "- config: password {{ secrets.key }}",
            options=["--check"],
        ).json["changed"]
        for rotate in ("false", "true")
    ]
    assert answers == [False, None]
