"""Jobs and servers under the names that a resource registry gives them."""

import json

import pytest

from bootstrapper._control.watch.config import Heat
from bootstrapper._control.watch.heat import HeatHooks
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import PROCESS, job_resource

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]

REGISTRY = {
    "Acme::Day1": "Bootstrapper::Job",
    "Acme::Chained": "Acme::Day1",
    "Wild::*": "Bootstrapper::*",
    "Acme::Portable": "Bootstrapper::PortableJob",
    "Bootstrapper::PortableJob": "job.yaml",
    "Acme::Wrapper": "wrapper.yaml",
    "Acme::Nothing": "OS::Heat::None",
    "resources": {
        "own": {"Acme::Own": "Bootstrapper::Job"},
        "wrapper": {"second": {"Acme::Second": "Acme::Day1"}},
    },
}


def test_the_commands_find_a_job_by_any_name(tenant, cli, fake):
    def idle(kind):
        return job_resource(fake.job(), "- run: x", kind=kind, actions=["RESUME"])

    inner = {"first": idle("Acme::Day1"), "second": idle("Acme::Second")}
    files = {"wrapper.yaml": json.dumps({"heat_template_version": "2018-08-31", "resources": inner})}
    resources = {
        "chained": idle("Acme::Chained"),
        "wild": idle("Wild::Job"),
        "own": idle("Acme::Own"),
        "nothing": idle("Acme::Nothing"),
        "wrapper": {"type": "Acme::Wrapper"},
        "day1": job_resource(fake.job(), "- run: first", kind="Acme::Day1"),
        "portable": job_resource(fake.job(), "- run: x", kind="Acme::Portable") | {"depends_on": "day1"},
    }
    resources["day1"]["depends_on"] = ["chained", "wild", "own", "wrapper"]
    fake.on("first", "% No licence")
    stack = tenant.stack(resources, files=files, environment={"resource_registry": REGISTRY})
    stack.ends("CREATE_FAILED")

    listed = {each["job"].partition("/")[2] for each in cli("list", stack.name, "--json").succeeded().json}
    assert listed == {"chained", "wild", "own", "wrapper/first", "wrapper/second", "day1", "portable"}
    assert "% No licence" in cli("logs", f"{stack.name}/day1").out
    stack.delete().ends("DELETE_COMPLETE")


def test_a_portable_job_is_found_by_its_file(tenant, cli, fake):
    """Its worker is held back by a hook."""
    hooks = {"resource_registry": {"resources": {"job": {"run": {"hooks": "pre-create"}}}}}
    stack = tenant.stack({"job": job_resource(fake.job(), "- run: x", kind="job.yaml")}, environment=hooks)
    [listed] = wait_until(lambda: cli("list", stack.name, "--json").json, 60, 0.5)
    assert listed["job"] == f"{stack.name}/job"
    stack.delete().ends("DELETE_COMPLETE")


def test_the_watch_knows_a_server_by_any_name(tenant):
    properties = {"image": PROCESS, "flavor": "worker", "networks": [{"network": "private"}]}
    registry = {"resource_registry": {"Acme::*": "OS::Nova::*"}}
    stack = tenant.stack({"web": {"type": "Acme::Server", "properties": properties}}, environment=registry)
    stack.ends("CREATE_COMPLETE")
    [server] = tenant.servers()
    [member] = HeatHooks(Heat(stack=stack.name, resource="web")).snapshot().stable
    assert (member.id, member.address) == (server.id, server.addresses["private"][0]["addr"])
    stack.delete().ends("DELETE_COMPLETE")
