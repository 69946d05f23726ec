"""Following, cancelling, keeping and pruning runs; and the command's surroundings."""

import os
import shutil
import subprocess
import threading

import pexpect
import pytest

from tests.lab import parts
from tests.lab.command import PROGRAM, is_running
from tests.lab.fake_appliance import FakeAppliance
from tests.lab.waiting import wait_until


def held(fake, command="hold"):
    release = threading.Event()
    fake.on(command, lambda line: release.wait(60) and line.send("released\n"))
    return release


def started(cli, fake, *options, steps="- run: hold\n- run: after\n"):
    running = cli.start("run", cli.write(fake.job(), steps), "--json", *options)
    wait_until(lambda: "hold" in fake.commands)
    return running, running.stderr.readline().split()[1].rstrip(":")


def test_logs_follow_a_run_to_its_end_and_show_tells_why_it_failed(cli, fake):
    release = held(fake)
    fake.on("after", "% Not today")
    running, run = started(cli, fake)
    following = cli.start("logs", run[:5], "--follow")
    assert any("run hold ..." in line for line in following.stdout)
    release.set()
    assert "| released" in cli.finish(following).succeeded().out
    cli.finish(running).failed("rejected")
    shown = cli("show", run[:5].upper())
    assert "| fake# after\n    | % Not today" in shown.out
    assert f"bootstrapper rerun {run}" in shown.err


def test_cancel_ends_a_run_and_its_worker(cli, fake):
    held(fake)
    running, run = started(cli, fake)
    worker = cli.worker_pid()
    assert cli("cancel", run, "--json").succeeded().json["error"] == "cancelled"
    assert cli.finish(running).statuses == ["outcome_unknown", "not_run"]
    assert (is_running(worker), cli.workers()) == (False, [])


@pytest.mark.vm
def test_a_kept_worker_stays_until_it_is_cancelled_or_its_deadline(cli, fake):
    run = cli.run(fake.job(), "- run: a", options=["--keep-worker"]).succeeded().json["run"]
    worker = cli.worker_pid()
    assert (cli("reap", "--json").json, cli("prune", "--older-than", "0", "--json").json) == ([], [])
    assert is_running(worker)
    assert cli("cancel", run, "--json").json["status"] == "SUCCESS"
    assert (is_running(worker), cli.workers()) == (False, [])

    cli.run(fake.job(head="timeout: 3s"), "- run: a", options=["--keep-worker"])
    worker = cli.worker_pid()
    wait_until(lambda: not is_running(worker))
    wait_until(lambda: cli("reap", "--json").json)
    assert cli.workers() == []


def test_a_second_run_waits_for_the_appliance_and_one_for_another_does_not(cli, fake):
    release = held(fake)
    first, _ = started(cli, fake)
    named = fake.job().replace("127.0.0.1", "LOCALHOST")
    second = cli.start("run", cli.write(named, "- run: second", name="second.yaml"))
    assert "waiting for it" in second.stderr.readline()
    with FakeAppliance() as other:
        other.on("where", str(fake.port))
        job = f"""\
            version: 1
            appliances:
              other: &box {{driver: frr, transport: telnet, host: 127.0.0.1, port: {other.port}}}
              found: {{<<: *box, port: "{{{{ captured.port }}}}"}}
            steps:
              - {{appliance: other, run: where, capture: {{port: .+}}}}
              - {{appliance: found, run: third}}
        """
        third = cli.start("run", cli.write(job, name="third.yaml"))
        wait_until(
            lambda: any(
                "waiting for another run" in (w / "console").read_text()
                for w in cli.workers()
                if (w / "console").exists()
            )
        )
        assert fake.commands == ["hold"]
        release.set()
        for process in (first, second, third):
            cli.finish(process).succeeded()
    assert (fake.commands[:2], sorted(fake.commands[2:])) == (["hold", "after"], ["second", "third"])


def test_the_worker_of_a_killed_launcher_is_removed_before_another_takes_its_appliance(cli, fake):
    held(fake)
    running, run = started(cli, fake)
    orphan = cli.worker_pid()
    running.kill()
    running.wait()
    fake.on("next", lambda line: line.send(f"orphan {is_running(orphan)}\n"))
    cli.run(fake.job(), "- {run: next, expect: orphan False}").succeeded()
    assert cli("show", run, "--json").json["error"] == "worker_lost"


@pytest.mark.in_process
def test_old_runs_are_pruned_whole(cli, fake):
    run = cli.run(fake.job(), "- run: a line to forget").json["run"]
    assert cli("prune", "--older-than", "30d", "--json").json == []
    assert cli("prune", "--older-than", "1ms", "--dry-run", "--json").json == [run]
    assert cli("prune", "--older-than", "0", "--json").json == [run]
    assert cli("list", "--json").json == []
    cli.printed = ""
    assert "a line to forget" not in cli.everything_written()


@pytest.mark.vm
def test_a_full_disk_stops_the_run_and_leaves_the_ledger_readable(cli, fake):
    parts.root("to mount a small disk")
    cli.home.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", cli.home], check=True)
    try:
        earlier = cli.run(fake.job(), "- run: a").json["run"]
        release = held(fake)
        running, run = started(cli, fake)
        worker = cli.worker_pid()

        def fill():
            subprocess.run(f"cat /dev/zero >> {cli.home}/filler", shell=True, capture_output=True)

        fill()
        release.set()
        assert "disk is full" in cli.finish(running).failed("launch_failed")
        assert (is_running(worker), "after" in fake.commands) == (False, False)
        fill()
        assert [each["run"] for each in cli("list", "--json").succeeded().json] == [run, earlier]
        cli.run(fake.job(), "- run: never").failed("launch_failed")
        (cli.home / "filler").unlink()
        cli("rerun", run, "--unknown", "skip").succeeded()
        assert fake.commands == ["a", "hold", "after"]
    finally:
        subprocess.run(["umount", "--lazy", cli.home], check=True)


def test_the_configuration_file_gives_defaults_that_options_replace(cli, fake):
    # The image is looked for once QEMU has been found, and before it is started.
    (cli.folder / "qemu-system-x86_64").touch(0o755)
    cli.environment["PATH"] = str(cli.folder)
    (cli.folder / "config/bootstrapper").mkdir(parents=True)
    name = "config/bootstrapper/config.yaml"
    cli.write("version: 1\non: qemu\nqemu: {image: /absent.qcow2}\nopenstack: {flavor: tiny}\n", name=name)
    assert "/absent.qcow2" in cli.run(fake.job(), "- run: a").json["reason"]
    cli.run(fake.job(), "- run: a", options=["--on", "local"]).succeeded()
    cli.write("version: 1\nopenstack: {flavour: tiny}\n", name=name)
    assert "config.yaml:2: unknown key 'flavour'" in cli.run(fake.job(), "- run: a").failed("invalid_job", 2)


def test_a_terminal_gets_a_live_line_and_colour_and_a_pipe_gets_neither(cli, fake):
    release = held(fake)
    job = cli.write(fake.job(), "- run: hold")

    def on_terminal(**environment):
        environment = cli.environment | {"TERM": "xterm", "NO_COLOR": ""} | environment
        child = pexpect.spawn(str(PROGRAM), ["run", job], cwd=cli.folder, env=environment, encoding="utf-8")
        if not release.is_set():
            child.expect(r"\r\x1b\[2K. box: run hold \.\.\. \d+ s")
            release.set()
        return child.read()

    assert "\x1b[32m" in on_terminal()
    assert "\x1b[3" not in on_terminal(NO_COLOR="1")
    piped = cli("run", job).succeeded()
    assert not set("\x1b\r") & set(piped.out + piped.err)


def test_bash_completes_commands_and_runs(cli, fake):
    run = cli.run(fake.job(), "- run: a").json["run"]
    script = """
        eval "$(bootstrapper completion bash)"
        for line in "bootstrapper rer" "bootstrapper show $1"; do
            COMP_WORDS=($line); COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); COMPREPLY=()
            _bootstrapper_completion bootstrapper; echo "${COMPREPLY[@]}"
        done
    """
    environment = cli.environment | {"PATH": f"{PROGRAM.parent}:{os.environ['PATH']}"}
    done = subprocess.check_output(
        [shutil.which("bash"), "-c", script, "bash", run[:2]], env=environment, text=True
    )
    assert done.split() == ["rerun", run]
