"""Every run ends in one result, and every worker dies."""

import os
import signal

import pytest

from tests.lab.command import is_running
from tests.lab.waiting import wait_until

STEPS = "- config: first\n- {name: slow, run: stall}\n- run: last\n"


@pytest.fixture
def stalled(cli, fake):
    """Starts a run, and returns it and its worker's process id once its second step has been sent."""

    def start(*options, head="", steps=STEPS):
        fake.on("stall", lambda line: line.hang())
        running = cli.start("run", cli.write(fake.job(head=head), steps), "--json", *options)
        wait_until(lambda: "stall" in fake.commands)
        del fake.handlers["stall"]
        return running, cli.worker_pid()

    return start


def assert_reaped(cli, pid):
    assert not is_running(pid)
    assert cli.workers() == []


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_run_is_cancelled_and_reaped(cli, stalled, how):
    running, pid = stalled()
    running.send_signal(how)
    outcome = cli.finish(running)
    outcome.failed("cancelled")
    assert outcome.statuses == ["done", "outcome_unknown", "not_run"]
    assert_reaped(cli, pid)


def test_a_worker_that_dies_is_noticed_without_waiting_for_the_deadline(cli, stalled):
    running, pid = stalled(head="timeout: 5h")
    os.kill(pid, signal.SIGKILL)
    outcome = cli.finish(running)
    assert "signal 9" in outcome.failed("worker_lost")
    assert outcome.statuses == ["done", "outcome_unknown", "not_run"]
    assert_reaped(cli, pid)


@pytest.mark.vm
def test_a_worker_that_hangs_is_removed_at_the_deadline(cli, stalled):
    running, pid = stalled(head="timeout: 10s")
    os.kill(pid, signal.SIGSTOP)
    assert "slow" in cli.finish(running).failed("timeout", 3)
    assert_reaped(cli, pid)


def test_an_appliance_that_never_answers_is_unreachable_at_the_deadline(cli, fake):
    job = fake.job(head="timeout: 5s").replace(str(fake.port), "1")
    assert "connection refused" in cli.run(job, STEPS).failed("unreachable")


def test_reap_leaves_a_live_run_and_closes_one_whose_launcher_was_killed(cli, stalled):
    running, pid = stalled()
    assert cli("reap", "--json").json == []
    running.kill()
    run = cli.finish(running).err.split()[1].rstrip(":")
    assert "launcher is gone" in cli("list", "--json").json[0]["reason"]
    assert len(cli("reap", "--dry-run", "--json").json) == 1
    assert is_running(pid)
    assert run in cli("reap").succeeded().out
    assert cli("show", run, "--json").json["error"] == "worker_lost"
    assert_reaped(cli, pid)


def test_a_rerun_goes_on_but_leaves_an_unconfirmed_command_to_the_operator(cli, fake, stalled):
    running, pid = stalled()
    running.kill()
    run = cli("list", "--json").json[0]["run"]
    for _ in range(2):
        assert "--unknown" in cli("rerun", run, "--json").failed("outcome_unknown")
    assert_reaped(cli, pid)
    result = cli("rerun", run, "--unknown", "skip", "--json").succeeded().json
    assert (result["run"], result["attempt"]) == (run, 4)
    assert fake.commands == ["first", "stall", "last"]
    cli("rerun", run).succeeded()
    assert len(fake.commands) == 3
    cli("rerun", run, "--from-start").succeeded()
    assert fake.commands == ["first", "stall", "last"] * 2


@pytest.mark.parametrize(
    ("step", "options", "sent"),
    [
        ("config: stall", (), ["stall", "stall"]),
        ("run: stall", ("--unknown", "repeat"), ["stall", "stall"]),
        ("{run: stall, unless: {run: probe, expect: there}}", (), ["probe", "stall", "probe"]),
    ],
)
@pytest.mark.vm
def test_an_unconfirmed_step_is_repeated_or_probed_where_that_is_safe(
    cli, fake, stalled, step, options, sent
):
    running, _ = stalled(steps=f"- {step}")
    running.terminate()
    run = cli.finish(running).json["run"]
    fake.on("probe", "there")
    cli("rerun", run, *options).succeeded()
    assert fake.commands == sent


@pytest.mark.in_process
def test_a_rerun_restores_captures_and_repeats_what_a_changed_input_touches(cli, fake):
    fake.on("make", "id 7")
    fake.on("use 7 bad", "% No")
    steps = """\
        - {run: make, capture: {id: '\\d+'}}
        - run: name {{ inputs.x }}
        - run: use {{ captured.id }} {{ inputs.x }}
    """
    run = cli.run(fake.job(head="inputs: {x: string}"), steps, options=["-i", "x=bad"]).json["run"]
    cli("rerun", run, "-i", "x=good").succeeded()
    assert fake.commands == ["make", "name bad", "use 7 bad", "name good", "use 7 good"]


@pytest.mark.in_process
def test_a_rerun_repeats_an_edited_step_and_its_save(cli, fake):
    fake.on("bad", "% No")
    steps = "- {name: a, config: one}\n- {name: b, config: two}\n- save: true\n- {name: c, run: bad}"
    run = cli.run(fake.job(), steps).json["run"]
    edited = steps.replace("two", "other").replace("bad", "good")
    result = cli("rerun", run, "--job", cli.write(fake.job(), edited), "--json").succeeded().json
    assert fake.commands == ["one", "two", "write memory", "bad", "other", "write memory", "good"]
    assert "changed" in result["steps"][1]["note"]


def test_one_request_runs_once_however_often_it_is_made(cli, fake):
    job = cli.write(fake.job(), "- run: once")
    calls = [cli.start("run", job, "--request-id", "event 1", "--json") for _ in range(3)]
    results = [cli.finish(call).succeeded().json for call in calls]
    results.append(cli("run", job, "--request-id", "event 1", "--json").json)
    assert results == results[:1] * 4
    assert fake.commands == ["once"]
    cli("run", job, "--request-id", "event 1", "--action", "DELETE", "--json").failed("invalid_job", 2)
