"""What a failed step has left unsaved is not saved unasked, on real FRR."""

import pytest

from tests.lab.waiting import wait_until

pytestmark = pytest.mark.in_process

HEAD = """\
version: 1
timeout: 60s
secrets: {ssh: env:ROUTER_PASSWORD, key: env:KEY}
appliances:
  router: {driver: frr, host: 127.0.0.1, port: 2222, username: netops, password: "{{ secrets.ssh }}"}
steps:
"""
HALF = "ip prefix-list HALF seq 5 deny any"
FAILING = f"- config: [{HALF}, bogus line]\n- save: true\n"
OTHER = "- config: ip prefix-list OTHER seq 5 permit any\n- save: true\n"


@pytest.fixture
def run(cli, router):
    cli.environment["KEY"] = "Zq7xK2m9-peer-key"
    return lambda name, steps, *options, head=HEAD: cli.run(f"name: {name}\n", head, steps, options=options)


def test_another_jobs_save_is_refused_before_anything_is_sent(cli, run, router):
    failed = run("first", FAILING).json["run"]
    reason = run("other", OTHER).failed("rejected")
    assert (HALF in reason, failed in reason, "--save-partial" in reason) == (True, True, True)
    assert run("other", OTHER, "--check").json["would_fail"] == 1
    cli("prune", "--older-than", "0").succeeded()
    for step in ("save: true", "run: write memory", "run: wr", "config: [line vty, do write memory]"):
        run("other", f"- {step}").failed("rejected")
    assert ("OTHER" in router.running(), "HALF" in router.saved()) == (False, False)
    run("other", OTHER.removesuffix("- save: true\n")).succeeded()
    run("other", OTHER, "--save-partial").succeeded()
    assert HALF in router.saved()
    run("other", OTHER).succeeded()


@pytest.mark.vm
def test_a_save_goes_through_once_the_lines_are_wanted_or_gone(cli, run, router):
    corrected = cli.write("name: first\n", HEAD, FAILING.replace("bogus line", "line vty"), name="new.yaml")
    cli("rerun", run("first", FAILING).json["run"], "--job", corrected).succeeded()
    assert HALF in router.saved()

    # It has changed nothing, though its lines were taken.
    run("first", FAILING).failed("rejected")
    run("other", OTHER).succeeded()

    run("first", FAILING.replace("HALF", "TWO")).failed("rejected")
    run("undo", "- config: no ip prefix-list TWO\n- save: true").succeeded()

    run("first", FAILING.replace("HALF", "THREE")).failed("rejected")
    router.vtysh("configure terminal", "no ip prefix-list THREE")
    run("other", OTHER).succeeded()

    run("first", FAILING.replace("HALF", "FOUR")).failed("rejected")
    run("adopt", f"- config: {HALF.replace('HALF', 'FOUR')}").succeeded()
    run("other", OTHER).succeeded()
    assert [name in router.saved() for name in ("TWO", "THREE", "FOUR")] == [False, False, True]


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        ("[router bgp 65000, ' neighbor 192.0.2.1 shutdown', bogus]", "neighbor 192.0.2.1 shutdown"),
        ("[router bgp 65000, no neighbor 192.0.2.1, bogus]", "no neighbor 192.0.2.1"),
        ("[router bgp 65000, 'neighbor 192.0.2.1 password {{ secrets.key }}', bogus]", "192.0.2.1 password"),
        ("[router bgp 65000, neighbor 192.0.2.1 passive]\n  expect: never", "neighbor 192.0.2.1 passive"),
    ],
)
@pytest.mark.vm
def test_each_kind_of_half_is_kept_from_a_save(cli, run, router, lines, named):
    base = "- config: [router bgp 65000, neighbor 192.0.2.1 remote-as 65001]\n- save: true\n"
    run("base", base).succeeded()
    saved = router.saved()
    assert run("first", f"- config: {lines}").code == 1
    late = "- {run: show version, capture: {v: FRR}}\n- config: ip prefix-list {{ captured.v }} permit any\n"
    assert named in run("other", late + "- save: true").failed("rejected")
    assert router.saved() == saved
    assert "Zq7xK2m9" not in cli.everything_written()


def test_a_later_row_on_the_same_appliance_does_not_save_it(cli, run, router):
    rows = cli.write("list,rule\nHALF,bogus\nWHOLE,permit\n", name="rows.csv")
    steps = """\
        - config:
            - ip prefix-list {{ inputs.list }} seq 5 deny 10.0.0.0/8
            - ip prefix-list {{ inputs.list }} seq 10 {{ inputs.rule }} any
        - save: true
    """
    head = "inputs: {list: string, rule: string}\n" + HEAD
    result = run("rows", steps, "--each", rows, "--parallel", "1", head=head).json
    assert [row["error"] for row in result["rows"]] == ["rejected", "rejected"]
    assert "HALF" not in router.saved()


def test_a_step_whose_worker_was_killed_is_not_saved_until_it_is_finished(cli, fake):
    fake.on("slow", lambda line: line.hang())
    started = cli.start("run", cli.write(fake.job(), "- config: [one, slow]", name="first.yaml"), "--json")
    wait_until(lambda: "slow" in fake.commands)
    started.terminate()
    run = cli.finish(started).json["run"]
    assert run in cli.run(fake.job(), "- save: true").failed("rejected")
    del fake.handlers["slow"]
    cli("rerun", run).succeeded()
    cli.run(fake.job(), "- save: true").succeeded()
    assert fake.commands == ["one", "slow", "one", "slow", "write memory"]
