"""A rerun repeats a step exactly when what it would send has changed."""

import json
import shutil
import sqlite3

import pytest

from tests.lab.http_server import Server
from tests.lab.machine import Machine
from tests.lab.network import isolated_network

pytestmark = pytest.mark.in_process

LAST = "- {name: last, run: last}\n"


@pytest.fixture
def box(fake):
    fake.on("last", "% Not today")
    return fake


def rerun(cli, box, run, *options):
    """Once the cause of the failure has gone."""
    box.on("last", "fine")
    box.commands.clear()
    return cli("rerun", run, "--json", *options)


def forget_fingerprints(cli):
    """Leaves the record as a release without them wrote it."""
    with sqlite3.connect(cli.home / "ledger.sqlite") as ledger:
        for number, text in ledger.execute("SELECT number, event FROM events").fetchall():
            if "step" in (event := json.loads(text)):
                event["step"]["key"] = event["step"]["key"].rpartition("/")[0]
                ledger.execute("UPDATE events SET event = ? WHERE number = ?", (json.dumps(event), number))
    ledger.close()


def test_a_step_is_repeated_for_a_corrected_value_however_that_reaches_it(cli, box):
    head = "inputs: {pin: {secret: true}, site: string}\nsecrets: {key: env:KEY, same: env:SAME}"
    steps = """\
        - run: plain
        - run: same {{ secrets.same }}
        - run: key {{ secrets.key | upper }}
        - run: pin {{ inputs.pin }}
        - run: previous {{ previous.site }}
        - {run: "item {{ item }}", for_each: ["{{ secrets.same }}", "{{ secrets.key }}"]}
        - {run: "make {{ secrets.key }}", capture: {id: '\\d+'}}
        - run: use {{ captured.id }}
    """
    cli.environment |= {"KEY": "wrong-one", "SAME": "stays-as-is"}
    box.on("make wrong", "id 1")
    box.on("make right", "id 2")
    run = cli.run(box.job(head=head), steps, LAST, options=["-i", "pin=old-pin", "-i", "site=a"]).json["run"]
    cli.environment["KEY"] = "right-one"
    rerun(cli, box, run, "-i", "pin=new-pin", "-i", "site=b").succeeded()
    assert box.commands == [
        *("key RIGHT-ONE", "pin new-pin", "previous b", "item right-one", "make right-one", "use 2", "last")
    ]
    written = cli.everything_written()
    key = (cli.folder / "config/bootstrapper/fingerprint.key").read_text()
    assert not any(secret in written for secret in ("wrong-one", "right-one", "new-pin", key))


def test_a_file_gets_the_corrected_secret_and_a_command_that_is_done_is_left_alone(cli):
    with isolated_network(), Machine() as machine:
        user, sshd = machine.user(), machine.sshd()
        job = f"""
            version: 1
            secrets: {{admin: env:ADMIN, key: env:KEY}}
            appliances:
              host: {{driver: linux, host: 127.0.0.1, port: {sshd.port}, username: {user.name},
                     password: "{{{{ secrets.admin }}}}"}}
            steps:
              - run: echo once >> count
              - put: {{path: key, content: "{{{{ secrets.key }}}}"}}
              - run: grep -q ^right key
        """
        cli.environment |= {"ADMIN": user.password, "KEY": "wrong-one"}
        run = cli.run(job).json["run"]
        cli.environment["KEY"] = "right-one"
        cli("rerun", run).succeeded()
        assert [(user.home / name).read_text() for name in ("count", "key")] == ["once\n", "right-one"]


def test_a_step_sees_a_capture_as_it_was_before_later_steps_replaced_it(cli, box):
    steps = """\
        - run: before {{ captured.id | default('none') }}
        - {run: first, capture: {id: '\\d+'}}
        - run: use {{ captured.id }}
        - {run: second, capture: {id: '\\d+'}}
        - {name: last, run: "last {{ captured.id }}"}
    """
    box.on("first", "1")
    box.on("second", "2")
    run = cli.run(box.job(), steps).json["run"]
    cli("rerun", run, "--json").failed("rejected")
    rerun(cli, box, run).succeeded()
    assert box.commands == ["last 2"]


@pytest.mark.parametrize("loss", ["key", "fingerprints"])
def test_without_a_fingerprint_to_compare_only_the_operator_passes_over_a_secret(cli, box, loss):
    steps = """\
        - {run: make, capture: {id: '\\d+'}}
        - run: use {{ captured.id }}
        - config: password {{ secrets.key }}
        - run: unsafe {{ secrets.key }}
    """
    cli.environment["KEY"] = "wrong-one"
    box.on("make", "7")
    run = cli.run(box.job(head="secrets: {key: env:KEY}"), steps, LAST).json["run"]
    shutil.rmtree(cli.folder / "config") if loss == "key" else forget_fingerprints(cli)
    cli.environment["KEY"] = "right-one"
    assert "may have changed" in rerun(cli, box, run).failed("outcome_unknown")
    assert box.commands == ["password right-one"]
    rerun(cli, box, run, "--unknown", "skip" if loss == "key" else "repeat").succeeded()
    assert box.commands == (["last"] if loss == "key" else ["unsafe right-one", "last"])


def test_a_run_goes_on_where_no_key_can_be_kept(cli, box):
    (cli.folder / "config").write_text("a file, where the folder should be")
    cli.environment["KEY"] = "some-key"
    run = cli.run(box.job(head="secrets: {key: env:KEY}"), "- run: a {{ secrets.key }}\n", LAST).json["run"]
    assert "cannot keep" in cli.printed
    rerun(cli, box, run).failed("outcome_unknown")
    rerun(cli, box, run, "--unknown", "skip").succeeded()
    assert box.commands == ["last"]


def test_a_program_is_repeated_for_the_variables_that_it_names(cli):
    program = cli.folder / "register"
    program.write_text(f'#!/bin/sh\necho "site $BOOTSTRAPPER_INPUT_SITE" >> {cli.folder}/ran\n')
    program.chmod(0o755)
    job = f"""
        version: 1
        inputs: {{site: string}}
        secrets: {{admin: env:ADMIN}}
        appliances: {{box: {{driver: script, password: "{{{{ secrets.admin }}}}"}}}}
        steps:
          - run: [sh, -c, 'echo once >> {cli.folder}/ran']
          - run: [{program}]
          - run: [sh, -c, 'echo "$BOOTSTRAPPER_PASSWORD" >> {cli.folder}/ran']
          - run: [test, "{{{{ inputs.site }}}}", "=", b]
    """
    cli.environment["ADMIN"] = "wrong-one"
    run = cli.run(job, options=["-i", "site=a"]).json["run"]
    cli.environment["ADMIN"] = "right-one"
    cli("rerun", run, "-i", "site=b").succeeded()
    ran = (cli.folder / "ran").read_text().splitlines()
    assert ran == ["once", "site a", "wrong-one", "site b", "right-one"]


def test_a_corrected_driver_repeats_only_the_unsafe_steps_that_it_changes(cli):
    code = """
        from bootstrapper.driver import Operation

        PATH = "/wrong"

        class Make(Operation, frozen=True, kw_only=True):
            def perform(self, appliance):
                appliance.call("request", method="POST", path=PATH)

        class Count(Operation, frozen=True, kw_only=True):
            def perform(self, appliance):
                appliance.call("request", method="POST", path="/count")

        OPERATIONS = {"make": Make, "count": Count}
    """
    (cli.folder / "acme").mkdir()
    cli.write("{version: 1, kind: http, transports: {http: {}}}", name="acme/driver.yaml")
    cli.write(code, name="acme/driver.py")
    with Server() as server:
        server.routes = {f"POST /{path}": 200 for path in ("wrong", "right", "count", "plain")}
        job = f"""
            version: 1
            appliances: {{api: {{driver: acme, host: 127.0.0.1, port: {server.port}}}}}
            steps: [{{make: {{}}}}, {{count: {{}}}}, {{request: {{method: POST, path: /plain}}}}]
        """
        run = cli.run(job, options=["--drivers", "acme"]).succeeded().json["run"]
        cli.write(code.replace("/wrong", "/right"), name="acme/driver.py")
        cli("rerun", run, "--drivers", "acme").succeeded()
    assert server.lines == ["POST /wrong", "POST /count", "POST /plain", "POST /right"]


def test_the_closing_reads_are_repeated_after_a_change_and_those_before_a_change_are_not(cli, fake):
    head = "inputs: {name: string}\noutputs: {old: '{{ captured.old }}', new: '{{ captured.new }}'}"
    steps = """\
        - config: hostname {{ inputs.name }}
        - {run: show motd, expect: factory, capture: {old: (factory)}}
        - config: motd ours
        - {run: show name, expect: '^(one|two)$', capture: {new: (.+)}}
        - save: true
    """
    fake.on("show motd", lambda line: line.send("ours\n" if fake.configuration else "factory\n"))
    fake.on("show name", lambda line: line.send(f"{fake.hostname}\n"))
    run = cli.run(fake.job(head=head), steps, options=["-i", "name=one"]).succeeded().json["run"]
    again = cli("rerun", run, "--json", "-i", "name=two").succeeded()
    assert again.json["outputs"] == {"old": "factory", "new": "two"}
    cli("rerun", run, "--json", "-i", "name=three").failed("expectation_failed")
