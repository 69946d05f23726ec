"""Bootstrapper::Deployment on real Heat, against real OpenSSH."""

import platform
from dataclasses import dataclass

import pytest

from tests.lab.machine import Machine, User
from tests.lab.openstack import control
from tests.system.cloud.tenant import PROCESS, Stack
from tests.system.cloud.test_examples import launch

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(900)]

API_KEY = "Api-k3y-of-the-test"
SCRIPT = """#!/bin/sh -x
echo "$deploy_action $word $site" >> calls
printf %s "$api_key" > key
[ $deploy_action != CREATE ] || printf %s "$word for $deploy_server_id" > $heat_outputs_path.result
echo said $word
[ $word != broken ] || { echo no disk >&2; exit 3; }
"""


@dataclass
class Host:
    user: User
    appliance: dict

    @property
    def calls(self):
        return (self.user.home / "calls").read_text().splitlines()


@pytest.fixture
def host(tenant, address):
    with Machine() as machine:
        user, sshd = machine.user(), machine.sshd(address=address)
        password = f"barbican:{tenant.store(user.password)[0]}"
        yield Host(user, {"host": address, "port": sshd.port, "username": user.name, "password": password})


def resources(host, name="deployment", group="script", **properties):
    inputs = [{"name": "word"}, {"name": "site", "default": "a", "replace_on_change": True}]
    config = {"group": group, "config": SCRIPT, "inputs": inputs, "outputs": [{"name": "result"}]}
    usual = {"config": {"get_resource": "config"}, "appliance": host.appliance, "image": PROCESS}
    usual |= {"flavor": "worker", "networks": [{"network": "private"}]}
    return {
        "config": {"type": "OS::Heat::SoftwareConfig", "properties": config},
        name: {"type": "Bootstrapper::Deployment", "properties": usual | properties},
    }


@pytest.mark.long
def test_a_script_and_a_playbook_run_on_create_and_delete_in_worker_vms(tenant, host):
    given = {key: host.appliance[key] for key in ("port", "username")}
    given |= {"address": host.appliance["host"], "password_secret": host.appliance["password"].split(":")[1]}
    stack = launch(tenant, "deployment.yaml", greeting="it's {{ 6 * 7 }}", **given)
    files = [host.user.home / name for name in ("from-script", "from-playbook")]
    assert [file.read_text() for file in files] == ["it's {{ 6 * 7 }}\n"] * 2
    assert stack.output("kernel") == platform.release()
    assert stack.output("file") == f"/home/{host.user.name}/from-playbook"
    assert "failed=0" in stack.output("recap")
    stack.delete().ends("DELETE_COMPLETE", 400)
    assert [file.exists() for file in files] == [False, False]


@pytest.mark.long
@pytest.mark.timeout(1800)
def test_a_salt_state_is_applied_from_a_worker_vm(tenant, host):
    given = {"image": control.upload_salt_image(), "secrets": {"api_key": tenant.store(API_KEY)[1]}}
    template = resources(host, group="salt", input_values={"word": "hello"}, **given)
    contents = "{{ opts.deploy_action }} {{ opts.word }} {{ opts.api_key }}"
    state = f"/home/{host.user.name}/calls:\n  file.managed:\n    - contents: {contents}\n"
    template["config"]["properties"]["config"] = state
    stack = tenant.stack(template)
    stack.ends("CREATE_COMPLETE", 1200)
    assert host.calls == [f"CREATE hello {API_KEY}"]
    assert "result: true" in stack.attributes("deployment")["deploy_stdout"]
    stack.delete().ends("DELETE_COMPLETE")


def test_a_failure_has_its_cause_and_an_update_runs_it_again_and_no_secret_is_kept(tenant, host, cli):
    given = {"secrets": {"api_key": tenant.store(API_KEY)[1]}, "server": "server-1"}
    outputs = {"result": {"value": {"get_attr": ["deployment", "result"]}}}
    stack = tenant.stack(resources(host, input_values={"word": "broken"}, **given), outputs=outputs)
    assert "exit code 3" in stack.ends("CREATE_FAILED")
    assert "no disk" in stack.show()["stack_status_reason"]
    attributes = stack.attributes("deployment")
    assert (attributes["deploy_stdout"], attributes["deploy_status_code"]) == ("said broken\n", 3)
    assert "no disk" in cli("show", f"{stack.name}/deployment").out

    stack.update(resources(host, input_values={"word": "hello"}, **given), outputs=outputs)
    stack.ends("UPDATE_COMPLETE")
    assert stack.output("result") == "hello for server-1"
    assert (host.user.home / "key").read_text() == API_KEY
    assert "[redacted]" in stack.attributes("deployment")["deploy_stderr"]
    seen = [control.dump_database("heat"), control.dump_database("nova"), control.log("heat-engine")]
    assert [API_KEY in each or host.user.password in each for each in seen] == [False] * 3
    stack.delete().ends("DELETE_COMPLETE")
    assert host.calls == ["CREATE broken a", "CREATE hello a"]


@pytest.mark.long
def test_updates_a_replacement_and_a_rename(tenant, host):
    def deployment(name="deployment", **values):
        return resources(host, name, input_values=values, actions=["CREATE", "UPDATE", "DELETE"])

    stack = tenant.stack(deployment(word="one"))
    stack.ends("CREATE_COMPLETE")
    for changed, calls in [
        (deployment(word="one"), []),
        (deployment(word="two"), ["UPDATE two a"]),
        (deployment(word="two", site="b"), ["DELETE two a", "CREATE two b"]),
        (deployment("renamed", word="two", site="b"), ["CREATE two b"]),
        (deployment("another", word="three", site="b"), ["CREATE three b", "DELETE two b"]),
    ]:
        before = len(host.calls)
        stack.update(changed).ends("UPDATE_COMPLETE")
        assert host.calls[before:] == calls
        if calls == ["UPDATE two a"]:
            assert stack.attributes("deployment")["outputs"]["result"].startswith("one for ")
    stack.delete().ends("DELETE_COMPLETE")
    assert host.calls[-1] == "DELETE three b"


def test_a_mistake_refuses_the_stack_before_anything_is_made(tenant, host):
    for template, words in [
        (resources(host, group="puppet"), "hand-over.yaml"),
        (resources(host, appliance=host.appliance | {"password": "in clear"}), "must be a Barbican secret"),
        (resources(host, appliance=host.appliance | {"user": "x"}), "did you mean 'username'"),
        (resources(host, secrets={"a": "barbican:a"}, input_values={"a": "b"}), "cannot give it too"),
    ]:
        with pytest.raises(AssertionError, match=words):
            Stack(tenant).create(template)
