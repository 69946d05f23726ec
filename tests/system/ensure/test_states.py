"""Where the command keeps the state of `ensure`, and how it finds it again. On real FRR."""

import json
import sqlite3
from contextlib import closing

import pytest

pytestmark = pytest.mark.vm

ROUTE = "ip route 10.{{ inputs.net }}.0.0/16 blackhole"
STATE = ("--state", "state.json")


@pytest.fixture
def run(site, cli):
    def run(net, *options, identity=False, steps=(ROUTE,)):
        job = site.job(*steps, inputs={"net": {"identity": identity}})
        return cli.run(job, options=[*(["-i", f"net={net}"] if net else []), *options])

    return run


def nets(text):
    return [int(line.split(".")[1]) for line in text.splitlines() if line.startswith("ip route")]


def test_a_create_never_withdraws_and_an_update_and_a_delete_do_and_save(run, site, cli):
    steps = [ROUTE, {"save": True}]
    run(1, steps=steps).succeeded()
    refused = run(2, steps=steps)
    assert refused.code
    assert "--action update" in refused.json["reason"]
    assert nets(site.shown()) == [1]
    run(2, "--action=update", steps=steps).succeeded()
    assert nets(site.shown()) == nets(site.router.saved()) == [2]
    cli("prune", "--older-than", "0s").succeeded()
    run(2, "--action=delete", steps=steps).succeeded()
    assert nets(site.shown()) == nets(site.router.saved()) == []
    assert "has no state" in run(2, "--action=delete").failed("invalid_job", 2)


def test_each_identity_has_a_state_of_its_own(run, site):
    for net in (1, 2):
        run(net, identity=True).succeeded()
    assert "has no state" in run(3, "--action=delete", identity=True).failed("invalid_job", 2)
    run(1, "--action=delete", identity=True).succeeded()
    assert nets(site.shown()) == [2]


def test_a_check_exits_with_4_on_drift_and_leaves_the_state_as_it_is(run, site):
    check = ("--check", "--fail-on-change", "--action=update")
    run(1).succeeded()
    run(1, *check).succeeded()
    assert run(2, *check).code == 4
    site.by_hand("no ip route 10.1.0.0/16 blackhole")
    drifted = run(1, *check)
    assert (drifted.code, drifted.json["steps"][0]["diff"]) == (4, ["+ ip route 10.1.0.0/16 blackhole"])
    assert nets(site.shown()) == []


def test_a_state_file_serves_a_runner_that_has_no_ledger(run, site, cli):
    for net, action, expected in ((1, "create", [1]), (2, "update", [2]), (2, "delete", [])):
        cli.environment["BOOTSTRAPPER_HOME"] = str(cli.folder / action)
        run(net, f"--action={action}", *STATE).succeeded()
        assert nets(site.shown()) == expected
    assert json.loads((cli.folder / "state.json").read_text()) == {"version": 1, "states": []}


def test_a_damaged_state_file_is_refused_before_a_launch_and_is_left_as_it_is(run, site, cli):
    run(1, *STATE).succeeded()
    file = cli.folder / "state.json"
    whole = file.read_text()
    damages = {
        whole[:-40]: "damaged",
        "": "empty",
        whole.replace('"version": 1', '"version": 2'): "upgrade bootstrapper",
        whole.replace('"text"', '"txet"'): "damaged",
    }
    for text, reason in damages.items():
        file.write_text(text)
        assert reason in run(2, "--action=update", *STATE).failed("invalid_job", 2)
        assert (file.read_text(), nets(site.shown())) == (text, [1])
    file.write_text(whole, encoding="utf-8-sig", newline="\r\n")
    run(2, "--action=update", *STATE).succeeded()
    assert nets(site.shown()) == [2]


def test_a_damaged_state_in_the_ledger_is_refused_until_the_appliance_is_forgotten(run, site, cli):
    run(1).succeeded()
    [ledger] = cli.home.glob("ledger.*[be]")
    with closing(sqlite3.connect(ledger)) as database, database:
        database.execute("UPDATE states SET state = substr(state, 1, 30)")
    assert "damaged" in run(2, "--action=update").failed("invalid_job", 2)
    cli("forget", "127.0.0.1").succeeded()
    run(2, "--action=update").succeeded()
    assert nets(site.shown()) == [1, 2]


def test_a_rerun_with_a_corrected_input_withdraws_what_the_first_attempt_has_kept(site, cli):
    proof = {"run": "show running-config", "expect": "route 10.2"}
    job = site.job(ROUTE, proof, inputs={"net": {}}, on_failure="keep")
    first = cli.run(job, options=["-i", "net=1", *STATE])
    assert (first.code, nets(site.shown())) == (1, [1])
    cli("rerun", first.json["run"], "-i", "net=2").succeeded()
    assert nets(site.shown()) == [2]


def test_the_rows_of_a_fleet_share_a_section_until_the_last_has_left(run, site, cli):
    found = site.shown()
    peer = "router bgp 65000\n neighbor 192.0.2.{{ inputs.net }} remote-as 65001"

    def fleet(rows, action, identity=True):
        cli.write("net\n" + rows, name="rows.csv")
        return run(None, "--each=rows.csv", f"--action={action}", identity=identity, steps=[peer])

    assert "identity" in fleet("1\n2\n", "create", identity=False).failed("invalid_job", 2)
    fleet("1\n2\n3\n", "create").succeeded()
    fleet("1\n", "delete").succeeded()
    assert [f"192.0.2.{net} " in site.shown() for net in (1, 2, 3)] == [False, True, True]
    fleet("1\n2\n3\n", "delete").succeeded()
    assert site.shown() == found


@pytest.mark.parametrize("options", [(), STATE])
def test_the_state_and_an_undo_follow_an_appliance_that_moves(site, cli, options):
    site.router.stop("sshd")
    site.router.ssh_address = "0.0.0.0"
    site.router.start_sshd()
    before, after = (f"ip route 10.{net}.0.0/16 blackhole" for net in (1, 2))
    moving = [before, {"run": "exit", "reconnect": {"host": "127.0.0.2"}}, after]

    def run(steps, action, host="127.0.0.1"):
        return cli.run(site.job(*steps).replace("127.0.0.1", host), options=[f"--action={action}", *options])

    assert run([*moving, {"run": "show nonsense"}], "create").statuses[::2] == ["undone", "undone"]
    assert nets(site.shown()) == []
    run(["ip route 10.3.0.0/16 blackhole", *moving[1:]], "create").succeeded()
    run(moving, "update").succeeded()
    assert nets(site.shown()) == [1, 2]
    assert "has no state" in run([after], "delete").failed("invalid_job", 2)
    run([after], "update", "127.0.0.2").succeeded()
    assert nets(site.shown()) == [2]
    run([after], "delete", "127.0.0.2").succeeded()
    assert nets(site.shown()) == []


def test_a_regular_expression_under_exclusive_is_refused(run):
    step = {"ensure": {"lines": ROUTE, "exclusive": "^ip route"}}
    assert "no regular expression" in run(1, steps=[step]).failed("invalid_job", 2)
