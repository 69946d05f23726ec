import os
import sqlite3
import subprocess
import sys

import pytest

from tests.lab.command import PROGRAM


@pytest.mark.in_process
def test_the_demo_creates_changes_finds_a_drift_and_deletes(cli):
    outcome = cli("demo").succeeded()
    order = ["simulation", "changed the password", "base: done", "save: done", "reaped", "withdraw: done"]
    assert sorted(order, key=outcome.err.index) == order
    _, create, change, _, check, mend, delete = outcome.out.split("SUCCESS")
    assert "hostname: edge1" in create
    assert "- vlan 20 name guests" in change
    assert "would change" in check
    assert "- vlan 10 name oops" in check
    assert "+ vlan 10 name servers" in mend
    assert "+ hostname practice" in delete
    assert cli.workers() == []
    last, *_ = cli("list", "--json").json
    assert "no vlan 30 name cameras" in cli("logs", last["run"]).out


def test_a_practice_appliance_that_cannot_listen_leaves_the_record_of_the_one_that_does(cli):
    first = cli.start("practice", "--port", "0")
    port = first.stdout.readline().rpartition(":")[2].strip()
    job = cli.write(f"""
        version: 1
        name: vlans
        secrets: {{admin: {{from: "file:admin", generate: true}}}}
        appliances:
          router:
            driver: practice
            host: 127.0.0.1
            port: {port}
            username: admin
            factory_password: admin
            password: "{{{{ secrets.admin }}}}"
        steps:
          - ensure: vlan 10 name servers
    """)
    cli("run", job).succeeded()
    assert f"cannot listen on 127.0.0.1:{port}" in cli("practice", "--port", port).err
    assert "withdraw: done (lines: 1 removed)" in cli("run", job, "--action", "delete").succeeded().err


@pytest.mark.parametrize(
    "arguments",
    [
        ["run"],
        ["run", "absent.yaml"],
        ["run", "."],
        ["run", "job.yaml", "--on", "mars"],
        ["run", "job.yaml", "--action", "destroy"],
        ["run", "job.yaml", "-i", "x"],
        ["run", "job.yaml", "-i", "x=a\nb"],
        ["run", "job.yaml", "-i", "x=what?"],
        ["run", "job.yaml", "-i", "x=1", "-i", "x=2"],
        ["run", "job.yaml", "-i", "x=1", "--previous", "nothing"],
        ["run", "job.yaml", "-i", "x=1", "--drivers", "."],
        ["run", "job.yaml"],
        ["validate", "job.yaml", "-i", "y=1"],
        ["show", "%"],
    ],
    ids=" ".join,
)
@pytest.mark.in_process
def test_an_invalid_call_is_one_json_value_and_launches_nothing(cli, fake, arguments):
    cli.write(fake.job(head="inputs: {x: string}"), "- run: say {{ inputs.x }}")
    outcome = cli(*arguments, "--json")
    assert outcome.failed("invalid_job", 2) in outcome.err
    assert (fake.lines, cli.workers()) == ([], [])


def test_validate_needs_no_inputs_or_secrets_and_writes_nothing(cli, fake):
    job = cli.write(
        fake.job(head="inputs: {x: string}\nsecrets: {s: 'barbican:s'}"), "- run: say {{ inputs.x }}"
    )
    assert cli("validate", job).succeeded().out == "job.yaml is valid\n"
    assert not cli.home.exists()


def test_an_appliances_text_cannot_drive_the_terminal(cli, fake):
    fake.on("show x", lambda line: line.send('"\\u001b[2J\\u009b\\u202e"\n'))
    job = cli.write(
        fake.job(head="outputs: {o: '{{ captured.o }}'}"), "- {run: show x, capture: {o: '{{ reply.json }}'}}"
    )
    assert cli("run", job).succeeded().out.endswith("o: \\x1b[2J\\x9b\\u202e\n")


def test_qemu_without_an_image_says_how_to_build_one(cli, fake):
    outcome = cli.run(fake.job(), "- run: x", options=["--on", "qemu"])
    reason = outcome.failed("launch_failed")
    assert "image build" in reason or "install" in reason
    assert cli.workers() == []


@pytest.mark.parametrize("driver", ["frr", "coded"])
def test_the_control_side_loads_nothing_of_the_worker_in_a_real_run(cli, direct, fake, driver):
    spec = "version: 1\ntransports: {telnet: {}}\nmodes: {m: {prompt: 'fake#'}}\nmode: m\nerrors: ^%\n"
    direct.driver("coded", spec, "from bootstrapper.driver import *\nOPERATIONS = {}\n")
    job = cli.write(fake.job().replace("frr", driver), "- run: x")
    command = [sys.executable, "-X", "importtime", PROGRAM, "run", job, "--drivers", "coded"]
    done = subprocess.run(
        command, cwd=cli.folder, env=cli.environment, capture_output=True, text=True, check=True
    )
    assert "bootstrapper._control.ledger" in done.stderr
    assert ("bootstrapper.driver" in done.stderr) == (driver == "coded")
    assert not any(name in done.stderr for name in ("paramiko", "bootstrapper._worker"))


def test_the_ledger_is_private_and_one_that_cannot_be_used_is_explained_and_left_alone(cli, fake):
    cli.run(fake.job(), "- run: x").succeeded()
    assert {path.stat().st_mode & 0o077 for path in (cli.home, *cli.home.iterdir())} == {0}
    ledger = cli.home / "ledger.sqlite"
    connection = sqlite3.connect(ledger)
    connection.execute("PRAGMA user_version = 99")
    connection.close()
    assert "upgrade" in cli("list", "--json").failed("launch_failed")
    ledger.write_text("no database" * 100)
    assert "cannot use the ledger" in cli("run", "job.yaml", "--json").failed("launch_failed")
    assert ledger.read_text() == "no database" * 100
    cli.environment["BOOTSTRAPPER_HOME"] = os.devnull
    assert "cannot use the ledger" in cli("list", "--json").failed("launch_failed")
