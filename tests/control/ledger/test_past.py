"""UPDATE and DELETE find their past in the ledger, and nothing stale is sent again."""

import socket
import threading
from itertools import count

import pytest

from tests.lab.fake_appliance import FakeAppliance
from tests.lab.waiting import wait_until

pytestmark = pytest.mark.in_process

JOB = """\
version: 1
name: vlans
inputs:
  host: {default: 127.0.0.1}
  port: number
  site: {default: a, identity: IDENTITY}
  vlan: {type: number, default: 1}
appliances:
  box: {driver: frr, transport: telnet, host: "{{ inputs.host }}", port: "{{ inputs.port }}"}
steps:
  - {actions: CREATE, run: "make {{ inputs.vlan }}", capture: {id: '\\d+'}}
  - {actions: CREATE, run: finish}
  - {actions: UPDATE, run: "change {{ previous.vlan }} to {{ inputs.vlan }}"}
  - {actions: DELETE, run: "remove {{ captured.id }}"}
"""


@pytest.fixture
def other():
    with FakeAppliance() as appliance:
        yield appliance


@pytest.fixture
def job(cli, fake, other):
    ids = count(101)
    for each in (fake, other):
        each.on("make", lambda line: line.send(f"id {next(ids)}\n"))

    def job(action, *options, identity=False, text=JOB, **inputs):
        cli.write(text.replace("IDENTITY", str(identity)))
        given = [f"--input={name}={value}" for name, value in ({"port": fake.port} | inputs).items()]
        return cli("run", "job.yaml", "--json", "--action", action, *given, *options)

    return job


def test_the_past_is_found_with_no_flag_and_outlasts_prune(cli, job, fake):
    job("create", vlan=10).succeeded()
    job("update", "--check", vlan=15).succeeded()
    assert len(cli("prune", "--older-than", "0", "--json").json) == 2
    planned = cli("plan", "job.yaml", "--action", "update", "-i", f"port={fake.port}", "-i", "vlan=20")
    assert "change 10 to 20" in planned.out
    job("update", vlan=20).succeeded()
    fake.on("change 20 to 30", "% No")
    job("update", vlan=30).failed("rejected")
    job("update", vlan=40).succeeded()
    job("delete").succeeded()
    assert fake.commands[2:] == ["change 10 to 20", "change 20 to 30", "change 20 to 40", "remove 101"]


def test_each_appliance_identity_and_job_has_its_own_past(job, fake, other):
    job("create", identity=True, site="a", vlan=10).succeeded()
    job("create", identity=True, site="b", vlan=11).succeeded()
    job("create", identity=True, site="a", vlan=12, port=other.port).succeeded()
    job("create", identity=True, site="a", vlan=13, text=JOB.replace("vlans", "another")).succeeded()
    job("update", identity=True, site="a", vlan=20).succeeded()
    job("update", identity=True, site="c", vlan=21).succeeded()
    job("delete", identity=True, site="b").succeeded()
    job("delete", identity=True, site="a", port=other.port).succeeded()
    assert fake.commands[6:] == ["change 10 to 20", "change 21 to 21", "remove 102"]
    assert other.commands[2:] == ["remove 103"]


def test_without_an_identity_the_inputs_decide_and_nothing_is_guessed(job, fake):
    job("create", site="a", vlan=10).succeeded()
    job("create", site="b", vlan=20).succeeded()
    job("create", site="c", vlan=30).succeeded()
    fake.commands.clear()
    assert "identity" in job("update", site="a", vlan=11).failed("invalid_job", 2)
    assert "identity" in job("delete").failed("invalid_job", 2)
    job("update", identity=True, site="c", vlan=31).succeeded()
    job("delete", site="c", vlan=31).succeeded()
    job("delete", site="a", vlan=10).succeeded()
    # One is left, and it is not the one that these mean.
    assert job("delete", site="a", vlan=10).code == 1
    job("update", site="a", vlan=10).succeeded()
    assert fake.commands == ["change 30 to 31", "remove 103", "remove 101", "change 10 to 10"]


def test_a_run_that_sent_nothing_or_a_repeat_makes_no_second_thing(cli, job, fake):
    locked = JOB.replace("appliances:", "secrets: {key: env:NOT_SET}\nappliances:")
    job("create", vlan=99, text=locked).failed("secret_unavailable")
    first = job("create", vlan=10).succeeded().json["run"]
    job("create", vlan=10, text=locked).failed("secret_unavailable")
    job("update", "--previous", first, vlan=20).succeeded()
    job("delete").succeeded()
    assert fake.commands[2:] == ["change 10 to 20", "remove 101"]


def test_a_name_and_its_address_are_one_appliance(job, fake, monkeypatch):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda host, *a, **k: resolve(host.replace("edge1", "127.0.0.1"), *a, **k)
    )
    job("create", vlan=10).succeeded()
    job("update", host="edge1", vlan=20).succeeded()
    job("update", host="localhost", vlan=30).succeeded()
    assert fake.commands[2:] == ["change 10 to 20", "change 20 to 30"]


def test_a_fleets_rows_and_single_runs_share_the_record(cli, job, fake, other):
    job("create", vlan=10).succeeded()
    job("create", vlan=11, port=other.port).succeeded()
    rows = cli.write(f"port,vlan\n{other.port},21\n{fake.port},20\n", name="rows.csv")
    cli("run", "job.yaml", "--each", rows, "--action", "update").succeeded()
    job("update", vlan=30).succeeded()
    assert (fake.commands[2:], other.commands[2:]) == (
        ["change 10 to 20", "change 20 to 30"],
        ["change 11 to 21"],
    )


def test_a_previous_that_is_superseded_is_refused(job, fake):
    first = job("create", vlan=10).succeeded().json["run"]
    second = job("update", vlan=20).succeeded().json["run"]
    assert second in job("update", "--previous", first, vlan=30).failed("invalid_job", 2)
    job("update", "--previous", second, vlan=30).succeeded()
    assert fake.commands[2:] == ["change 10 to 20", "change 20 to 30"]


@pytest.mark.parametrize("later", ["delete", "update", "create"])
def test_a_rerun_that_a_later_run_has_superseded_is_refused(cli, job, fake, later):
    fake.on("finish", "% No")
    first = job("create", "--request-id", "r", vlan=10).json["run"]
    del fake.handlers["finish"]
    second = job(later, vlan=20).succeeded().json["run"]
    fake.commands.clear()
    assert second in cli("rerun", first, "--json").failed("invalid_job", 2)
    cli("rerun", first, "--from-start", "--json").failed("invalid_job", 2)
    job("create", "--request-id", "r", vlan=10).failed("invalid_job", 2)
    assert fake.commands == []


def test_a_check_or_another_identity_supersedes_nothing(cli, job, fake):
    fake.on("finish", "% No")
    first = job("create", identity=True, site="a").json["run"]
    del fake.handlers["finish"]
    job("create", "--check", identity=True, site="a").succeeded()
    job("create", identity=True, site="b").succeeded()
    fake.commands.clear()
    cli("rerun", first).succeeded()
    assert fake.commands == ["finish"]


def test_a_stale_row_stops_a_fleets_rerun(cli, job, fake, other):
    fake.on("finish", "% No")
    cli.write(JOB.replace("IDENTITY", "false"))
    rows = cli.write(f"port\n{other.port}\n{fake.port}\n", name="rows.csv")
    run = cli("run", "job.yaml", "--each", rows, "--json").json["run"]
    job("delete").succeeded()
    assert "row 2" in cli("rerun", run, "--json").failed("invalid_job", 2)


def test_a_rerun_at_another_target_takes_every_step(cli, job, fake, other):
    fake.on("finish", "% No")
    run = job("create").json["run"]
    cli("rerun", run, "-i", f"port={other.port}").succeeded()
    job("delete", port=other.port).succeeded()
    job("delete").succeeded()
    assert (fake.commands[2:], other.commands) == (["remove 101"], ["make 1", "finish", "remove 102"])


def test_a_rerun_takes_again_only_the_steps_of_the_appliance_that_is_another(cli, fake, other):
    with FakeAppliance() as third:
        text = """\
            version: 1
            appliances:
              one: {driver: frr, transport: telnet, host: 127.0.0.1, port: ONE}
              two: {driver: frr, transport: telnet, host: 127.0.0.1, port: TWO}
            steps: [{appliance: one, run: a}, {appliance: two, run: b}, {appliance: two, run: c}]
        """.replace("ONE", str(fake.port))
        other.on("c", "% No")
        run = cli.run(text.replace("TWO", str(other.port))).json["run"]
        cli("rerun", run, "--job", cli.write(text.replace("TWO", str(third.port)))).succeeded()
        assert (fake.commands, third.commands) == (["a"], ["b", "c"])


def test_after_forget_the_appliance_has_no_past(cli, job, fake, other):
    fake.on("finish", "% No")
    run = job("create", vlan=10).json["run"]
    job("create", vlan=11, port=other.port).succeeded()
    assert str(other.port) in cli("forget", "127.0.0.1", "--json").failed("invalid_job", 2)
    assert cli("forget", f"localhost:{fake.port}", "--json").json == [f"127.0.0.1:{fake.port}"]
    assert cli("forget", f"127.0.0.1:{fake.port}", "--json").succeeded().json == []
    del fake.handlers["finish"]
    cli("rerun", run).succeeded()
    job("delete", port=other.port).succeeded()
    assert (fake.commands[2:], other.commands[2:]) == (["make 10", "finish"], ["remove 102"])


def test_the_record_follows_an_appliance_that_moves(job, fake, other):
    moving = JOB.replace("run: finish}", f"run: finish, reconnect: {{port: {other.port}}}}}")
    fake.on("finish", lambda line: line.connection.shutdown(socket.SHUT_RDWR))
    job("create", text=moving, vlan=10).succeeded()
    job("update", text=moving, vlan=20, port=other.port).succeeded()
    assert other.commands == ["change 10 to 20"]


def test_an_address_that_reads_previous_is_found_by_identity(job, fake, other):
    text = JOB.replace('"{{ inputs.port }}"', '"{{ previous.port }}"')
    job("create", text=text, identity=True, vlan=10).succeeded()
    job("update", text=text, identity=True, vlan=20, port=other.port).succeeded()
    assert fake.commands[2:] == ["change 10 to 20"]


def test_a_watchs_member_is_the_identity(cli, job, fake):
    joined = job("create", "--member", "w:a").succeeded().json["run"]
    job("create", "--member", "w:b").succeeded()
    cli("prune", "--older-than", "0").succeeded()
    job("delete", "--member", "w:a", "--previous", joined).succeeded()
    assert job("delete", "--member", "w:c").code == 1
    assert fake.commands[4:] == ["remove 101"]


def test_a_request_id_names_one_request(cli, job, fake):
    text = JOB.replace("inputs:", "inputs:\n  pin: {secret: true}", 1)
    usual = {"text": text, "vlan": 10, "pin": "first-pin"}
    first = job("create", "--request-id", "r1", **usual).succeeded().json
    for change, words in [
        ({"vlan": 11}, "other inputs"),
        ({"pin": "other-pin"}, "other secret inputs"),
        ({"text": text.replace("finish", "end it")}, "another job"),
        ({"text": text.replace("vlans", "another")}, "another job"),
    ]:
        assert words in job("create", "--request-id", "r1", **usual | change).failed("invalid_job", 2)
    assert job("create", "--request-id", "r1", **usual | {"text": "# A comment.\n" + text}).json == first
    assert fake.commands == ["make 10", "finish"]


def test_a_request_that_failed_goes_on(job, fake):
    fake.on("finish", "% No")
    job("create", "--request-id", "r").failed("rejected")
    del fake.handlers["finish"]
    assert job("create", "--request-id", "r").succeeded().json["attempt"] == 2
    assert fake.commands == ["make 1", "finish", "finish"]


def test_the_next_appliance_at_a_factory_address_has_nothing_of_the_one_that_moved(cli, fake, other):
    fake.on("address", lambda line: line.connection.shutdown(socket.SHUT_RDWR))
    steps = f"- {{config: address new, reconnect: {{port: {other.port}}}}}\n- save: true"
    rows = cli.write("name\nedge1\nedge2\n", name="rows.csv")
    other.configuration.append("address new")
    cli.run(
        fake.job(head="inputs: {name: string}"), steps, options=["--each", rows, "--parallel", "1"]
    ).succeeded()
    cli.run(fake.job(), "- save: true").succeeded()
    assert other.commands == ["write memory"] * 2


def test_a_password_that_another_appliance_has_too_is_not_rotated(cli, fake, other):
    (cli.folder / "admin").write_text("Shared-4711")
    head = "inputs: {port: number}\nsecrets: {admin: {from: 'file:admin', rotate: ROTATE}}"
    text = fake.job('password: "{{ secrets.admin }}"', head=head).replace(
        str(fake.port), '"{{ inputs.port }}"'
    )
    for each in (fake, other):
        cli.run(text.replace("ROTATE", "no"), "- run: look", options=["-i", f"port={each.port}"]).succeeded()
    rotating = cli.write(
        text.replace("ROTATE", "yes"), "- config: password {{ secrets.admin }}", name="new.yaml"
    )
    refused = cli("run", rotating, "-i", f"port={fake.port}", "--json")
    assert f"127.0.0.1:{other.port}" in refused.failed("invalid_job", 2)
    assert (fake.commands, (cli.folder / "admin").read_text()) == (["look"], "Shared-4711")
    cli(
        "plan", rotating, "--each", cli.write(f"port\n{fake.port}\n{other.port}\n", name="all.csv")
    ).succeeded()
    cli("forget", f"127.0.0.1:{other.port}").succeeded()
    cli("plan", rotating, "-i", f"port={fake.port}").succeeded()


def test_a_name_and_its_address_take_turns_and_the_second_sees_what_the_first_did(cli, job, fake):
    host = "127.0.0.01"  # Only the resolver knows that this is 127.0.0.1.
    released = threading.Event()
    fake.on("finish", lambda line: released.wait(60))
    arguments = ["run", cli.write(JOB.replace("IDENTITY", "false")), "-i", f"port={fake.port}"]
    first = cli.start(*arguments, "-i", "vlan=10")
    wait_until(lambda: "finish" in fake.commands)
    second = cli.start(*arguments, "-i", f"host={host}", "-i", "vlan=20", "--action", "update")
    assert "waiting" in second.stderr.readline()
    released.set()
    cli.finish(first).succeeded()
    cli.finish(second).succeeded()
    assert fake.commands == ["make 10", "finish", "change 10 to 20"]
