"""An operator looks at a stack's job and mends it, from a machine that never saw the run; and fleets."""

import json
import subprocess
import threading
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address

import pytest

from tests.lab.frr import Router
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import PROCESS, job_resource
from tests.system.cloud.test_examples import launch

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]


def test_a_failed_member_of_a_group_is_shown_cancelled_and_rerun_through_heat(tenant, cli, fake):
    release = threading.Event()
    fake.on("second", "% No licence")
    fake.on("third", lambda line: release.wait(120))
    job = job_resource(fake.job(), "- run: first\n- run: second\n- run: third")
    group = {"type": "OS::Heat::ResourceGroup", "properties": {"count": 1, "resource_def": job}}
    stack = tenant.stack({"group": group})
    stack.ends("CREATE_FAILED")
    name = f"{stack.name}/group/0"

    [listed] = cli("list", stack.name, "--json").succeeded().json
    assert (listed["job"], listed["error"]) == (name, "rejected")
    assert "| fake# second\n    | % No licence" in cli("show", f"{stack.name}/group").out
    assert "box: run first: done" in cli("logs", name).out
    assert "did you mean" in cli("show", f"{stack.name}/gruop/0").err

    del fake.handlers["second"]
    rerunning = cli.start("rerun", name, "--json")
    wait_until(lambda: "third" in fake.commands, 90)
    assert cli("show", name, "--json").statuses == ["done", "done", "running"]
    cli("cancel", name).succeeded()
    cli.finish(rerunning).failed("cancelled")
    release.set()

    result = cli("rerun", name, "--unknown", "skip", "--json").succeeded().json
    assert (result["run"], result["attempt"], stack.status()) == (listed["run"], 3, "UPDATE_COMPLETE")
    assert fake.commands == ["first", "second", "second", "third"]
    stack.delete().ends("DELETE_COMPLETE")


@pytest.mark.long
def test_each_rotates_a_secret_for_every_row_and_an_update_touches_only_what_changed(tenant, cli, fake):
    prefix = tenant.store("unused")[0]
    for number in range(12):
        tenant.store(f"the-old-key-{number}", f"{prefix}-{number}")
    head = (
        "inputs: {n: {type: string, identity: true}}\n"
        f"secrets: {{key: {{from: 'barbican:{prefix}-{{{{ inputs.n }}}}', rotate: true}}}}"
    )
    steps = "- config: key {{ inputs.n }} {{ secrets.key }}\n- {run: 'drop {{ inputs.n }}', actions: DELETE}"
    fake.on("key 3 ", "% No")

    def resources(numbers):
        return {"job": job_resource(fake.job(head=head), steps, each="N\n" + "\n".join(map(str, numbers)))}

    stack = tenant.stack(resources(range(11)))
    assert "1 of 11 rows failed; row 4 (3)" in stack.ends("CREATE_FAILED")
    given = dict(command.split()[1:] for command in fake.commands)
    assert tenant.stored(f"{prefix}-3") == ["the-old-key-3"]
    assert tenant.stored(f"{prefix}-10") == [given["10"]]

    fake.handlers.clear(), fake.commands.clear()
    stack.update(resources(range(1, 12))).ends("UPDATE_COMPLETE")
    assert sorted(command.split()[:2] for command in fake.commands) == [
        ["drop", "0"],
        ["key", "11"],
        ["key", "3"],
    ]
    assert [row["status"] for row in stack.attributes("job")["rows"]] == ["SUCCESS"] * 11
    stack.delete().ends("DELETE_COMPLETE")
    assert sum(command.startswith("drop") for command in fake.commands) == 12


@contextmanager
def _router_at(host, password):
    subprocess.run(["ip", "address", "replace", f"{host}/32", "dev", "lo"], check=True)
    with Router(host, host) as router:
        router.inside("chpasswd", input=f"{router.username}:{password}")
        router.start_sshd(f"ListenAddress {host}:22")
        yield router


@pytest.mark.long
def test_the_example_spreads_a_fleet_over_a_resource_group(tenant, address):
    password = "the-fleets-password"
    with ExitStack() as stack_of_routers:
        hosts = [str(ip_address(address) + offset) for offset in (200, 201, 202)]
        routers = [stack_of_routers.enter_context(_router_at(host, password)) for host in hosts]
        rows = [{"address": host, "asn": 65010 + n} for n, host in enumerate(hosts)]
        shares, secret = json.dumps([rows[:2], rows[2:]]), "barbican:" + tenant.store(password)[0]
        stack = launch(tenant, "fleet.yaml", shares=shares, password=secret, image=PROCESS)
        assert [(row["name"], row["status"]) for row in stack.output("rows")] == [
            (h, "SUCCESS") for h in hosts
        ]
        assert len({row["run"] for row in stack.output("rows")}) == 2
        assert all(f"router bgp {65010 + n}" in router.saved() for n, router in enumerate(routers))
        stack.delete().ends("DELETE_COMPLETE")
        assert not any("router bgp" in router.saved() for router in routers)
