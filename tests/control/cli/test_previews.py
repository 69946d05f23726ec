"""`plan`, `--check`, `changed`, and reruns that know what was lost, on real FRR."""

import pytest

from tests.drivers.test_frr import job
from tests.lab.logins import kill_logins

pytestmark = pytest.mark.in_process

SSH = ("port: 2222", "username: netops", 'password: "{{ secrets.ssh }}"')
HEAD = job(*SSH).replace(", key: file:key", "")
BGP = """\
    - name: bgp
      config: |
        ip prefix-list P permit any
        router bgp 65000
         neighbor 192.0.2.1 remote-as 65001
"""


def test_plan_shows_what_would_be_sent_and_contacts_nothing(cli, fake):
    head = "inputs: {vlans: list, pin: {secret: true}}\nsecrets: {key: {from: 'file:key', generate: true}}"
    steps = """\
        - {run: show id, capture: {id: '\\d+'}}
        - name: vlan
          for_each: "{{ inputs.vlans }}"
          when: item != '1'
          config: ["vlan {{ item }} {{ captured.id }}", "key {{ secrets.key | b64encode }} {{ inputs.pin }}"]
        - {save: true, when: captured.id == '7'}
        - {run: clean up, actions: DELETE}
    """
    file = cli.write(fake.job(head=head), steps)
    assert cli("plan", file, "-i", "vlans=[1, 20]", "-i", "pin=1234-5678").succeeded().out.splitlines() == [
        "CREATE of job",
        "box: run show id",
        "    show id",
        "box: vlan [1] (skipped: 'when' is false)",
        "box: vlan [20]",
        "    vlan 20 <captured.id>",
        "    key [redacted] [redacted]",
        "box: save (only if captured.id == '7')",
        "    write memory",
    ]
    steps = cli("plan", file, "-i", "vlans=[]", "--action", "delete", "--json").json["steps"]
    assert [step["lines"] for step in steps] == [["clean up"]]
    assert (fake.lines, (cli.folder / "key").exists(), cli.home.exists()) == ([], False, False)


def test_a_check_shows_the_difference_and_a_run_says_whether_it_changed_anything(cli, router):
    assert [cli.run(HEAD, BGP).succeeded().json["changed"] for _ in range(2)] == [True, False]
    before = router.running()
    steps = """\
        - config: [router bgp 65000, " no neighbor 192.0.2.1", " neighbor 192.0.2.2 remote-as 65002"]
        - {run: show running-config, expect: 192.0.2.2}
        - {run: clear bgp *, capture: {x: .*}}
        - config: hostname {{ captured.x }}
        - save: true
    """
    head = HEAD.replace("secrets: {", "secrets: {new: {from: 'file:new', generate: true}, ")
    result = cli.run(head, BGP, steps, options=["--check"]).succeeded().json
    assert (result["check"], result["changed"]) == (True, True)
    assert [step.get("diff") for step in result["steps"][:2]] == [
        None,
        [
            "  router bgp 65000",
            "-  neighbor 192.0.2.1 remote-as 65001",
            "+  neighbor 192.0.2.2 remote-as 65002",
        ],
    ]
    assert "cannot tell" in result["steps"][3]["note"]
    assert "capture" in result["steps"][4]["note"]
    assert "clear bgp" not in cli("logs", result["run"]).out.replace("run clear bgp", "")
    assert (router.running(), router.saved(), (cli.folder / "new").exists()) == (before, "", False)
    assert "only a check" in cli.run(HEAD, BGP, options=["--previous", result["run"]]).failed(
        "invalid_job", 2
    )


def test_a_rerun_repeats_an_unsaved_step_only_once_the_router_has_lost_it(cli, router):
    steps = "- config: rou bgp 65000\n- {name: last, config: LINE}\n- save: true\n"
    run = cli.run(HEAD, BGP, steps).json["run"]
    notes = [step.get("note") for step in cli("rerun", run, "--json").json["steps"]]
    assert notes[:2] == ["in an earlier attempt"] * 2

    router.start_frr()
    corrected = cli.write(HEAD, BGP, steps.replace("LINE", "hostname mended"), name="corrected.yaml")
    result = cli("rerun", run, "--job", corrected, "--json").succeeded().json
    assert result["steps"][0]["note"] == "repeated, because it was not saved, and the appliance has lost it"
    assert {"hostname mended", " neighbor 192.0.2.1 remote-as 65001"} <= set(router.saved().splitlines())


def test_a_router_that_restarts_in_mid_job_ends_up_with_all_of_it(cli, router):
    steps = "- {run: show running-config, until: hostname back}\n- save: true\n"
    running = cli.start("run", cli.write(HEAD, BGP, steps), "--json")
    assert any("show running-config ..." in line for line in running.stderr)
    router.stop("sshd")
    kill_logins(router, router.username)
    router.start_frr()
    router.vtysh("configure terminal", "hostname back", "ip prefix-list BACK description hostname back")
    router.start_sshd()
    assert "repeating 'bgp'" in cli.finish(running).succeeded().err
    assert "neighbor 192.0.2.1 remote-as 65001" in router.saved()
