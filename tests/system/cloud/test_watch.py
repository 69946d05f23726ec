"""`bootstrapper watch` on Heat's hooks, with real Zaqar."""

import json
import logging
import re
import signal
import subprocess

import pytest
import yaml

from bootstrapper._control.watch.config import Heat
from bootstrapper._control.watch.heat import HeatHooks
from bootstrapper._control.watch.source import GroupSnapshot
from bootstrapper._shared.paths import shipped
from tests.lab.openstack import control
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import PROCESS, Stack

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]

EXAMPLES = shipped("templates") / "watch"


@pytest.mark.long
def test_a_group_is_followed_through_zaqar_and_a_server_that_vanishes_is_found(tenant, cli, router, address):
    def neighbours():
        return set(re.findall(r"neighbor (\S+) description (\S+)", router.vtysh("show running-config")))

    def servers():
        return {(server.addresses["private"][0]["addr"], server.name) for server in tenant.servers()}

    control.start("zaqar")
    stack = Stack(tenant)
    watch = yaml.safe_load((EXAMPLES / "heat.yaml").read_text())
    # It polls once an hour, so only Zaqar can tell it of the hooks.
    watch["source"]["heat"] |= {"stack": stack.name, "zaqar": "web-events", "poll": "1h"}
    watch["inputs"] |= {"router": address, "port": router.ssh_port}
    watch |= {"job": str(EXAMPLES / watch["job"]), "workers": {}, "parallel": 1}
    file = cli.write(yaml.safe_dump(watch), name="watch.yaml")
    cli.environment["ROUTER_PASSWORD"] = router.password
    watching = cli.start("watch", file)
    assert any("reconciling failed: there is no stack" in line for line in watching.stderr)

    files = ("-t", "group.yaml", "-e", "hooks.env.yaml", "-e", "zaqar.env.yaml")
    parameters = ("--parameter", f"image={PROCESS}", "--parameter", "flavor=worker")
    command = ["openstack", "stack", "create", "-f", "json", *files, *parameters, stack.name]
    stack.path += "/" + json.loads(subprocess.check_output(command, cwd=EXAMPLES))["id"]
    stack.ends("CREATE_COMPLETE", timeout=180)
    assert len(neighbours()) == 2
    assert neighbours() == servers()

    stack.signal("shrink", None)
    wait_until(lambda: len(tenant.servers()) == 1 and "IN_PROGRESS" not in group_status(stack), 120, 0.5)
    assert neighbours() == servers()
    wait_until(lambda: cli("watch", file, "--status").code == 0, 120, 2)
    watching.send_signal(signal.SIGTERM)
    cli.finish(watching).succeeded()

    [last] = tenant.servers()
    tenant.connection.compute.delete_server(last)
    tenant.connection.compute.wait_for_delete(last, interval=0.3)
    assert "reconciling found no event" in cli("watch", file, "--once").succeeded().err
    assert neighbours() == set()

    stack.delete()
    wait_until(lambda: paused_hooks(stack) == ["pre-delete"], 60, 0.3)
    assert "done already" in cli("watch", file, "--once").err
    stack.ends("DELETE_COMPLETE")
    assert sorted(run["action"] for run in cli("list", "--json").json) == ["CREATE"] * 2 + ["DELETE"] * 2
    assert router.password not in cli.everything_written()


def test_polling_holds_a_stacks_deletion_until_its_job_succeeds(tenant, cli, fake):
    """The member is no server, and its job has only DELETE steps."""
    resources = {
        "address": {"type": "OS::Heat::Value", "properties": {"value": "10.9.8.7"}},
        "peer": {"type": "OS::Heat::None", "metadata": {"address": {"get_attr": ["address", "value"]}}},
    }
    hooks = {"resource_registry": {"resources": {"peer": {"hooks": "pre-delete"}}}}
    stack = tenant.stack(resources, environment=hooks)
    stack.ends("CREATE_COMPLETE")
    head = "inputs: {who: string}"
    cli.write(fake.job(head=head), "- {config: 'forget {{ inputs.who }}', actions: DELETE}")
    watch = {
        "version": 1,
        "source": {"heat": {"stack": stack.name, "resource": "peer", "poll": 0.5}},
        "job": "job.yaml",
        "inputs": {"who": "{{ member.name }} {{ member.address }}"},
        "attempts": 1,
        "workers": {"on": "openstack", "image": PROCESS, "network": "private"},
    }
    fake.on("forget", "% Unknown command: forget")
    watching = cli.start("watch", cli.write(yaml.safe_dump(watch), name="watch.yaml"))
    assert any("CREATE" in line for line in watching.stderr)
    stack.delete()
    assert any("DELETE failed" in line for line in watching.stderr)
    assert paused_hooks(stack) == ["pre-delete"]
    watching.kill()
    cli.finish(watching)

    del fake.handlers["forget"]
    cli("watch", "watch.yaml", "--once")
    stack.ends("DELETE_COMPLETE")
    assert set(fake.commands) == {f"forget {stack.name} 10.9.8.7"}
    [run] = cli("list", "--json").json
    assert run["status"] == "SUCCESS"


def test_an_outage_of_zaqar_and_a_hook_that_is_cleared_by_hand_do_no_harm(tenant, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("bootstrapper"), "propagate", True)
    control.kill("zaqar")
    hooks = {"resource_registry": {"resources": {"*": {"hooks": "post-create"}}}}
    stack = tenant.stack({name: {"type": "OS::Heat::None"} for name in ("ours", "theirs")}, environment=hooks)
    source = HeatHooks(Heat(stack=stack.name, resource="ours", zaqar="events", poll=0.5))
    wait_until(
        lambda: len(paused_hooks(stack)) == 2 and source.pending(1) and "polling goes on" in caplog.text, 60
    )
    [event] = source.pending(0)
    assert source.snapshot() == GroupSnapshot([], frozenset([event.member]))

    stack.signal("ours", {"unset_hook": "post-create"})
    wait_until(lambda: len(paused_hooks(stack)) == 1)
    source.finish(event, go_on=True)
    assert source.pending(1) == []
    stack.signal("theirs", {"unset_hook": "post-create"})
    stack.ends("CREATE_COMPLETE")
    stack.delete().ends("DELETE_COMPLETE")


def group_status(stack):
    return control.sql(f"SELECT status FROM heat.stack WHERE name LIKE '{stack.name}%'")


def paused_hooks(stack):
    query = (
        "SELECT d.key FROM heat.resource_data d JOIN heat.resource r ON r.id = d.resource_id"
        f" WHERE d.key IN ('post-create', 'pre-delete') AND r.root_stack_id = '{stack.path.split('/')[-1]}'"
    )
    return control.sql(query).split()
