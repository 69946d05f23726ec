"""The manual's recipe for a password that is in a hidden parameter or a RandomString."""

import json
import threading

import pytest
import yaml

from bootstrapper._shared.paths import shipped
from tests.lab.openstack import control
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import PROCESS, Stack, job_resource

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]

HIDDEN = "Hidden-passw0rd"


def test_it_reaches_the_appliance_and_is_in_nothing_of_the_jobs(tenant, cli, fake):
    template = yaml.safe_load((shipped("templates") / "heat/password.yaml").read_text())
    template["heat_template_version"] = str(template["heat_template_version"])
    resources = template["resources"]
    resources["random"] = {"type": "OS::Heat::RandomString"}
    resources["second"] = resources["secret"] | {"properties": {"payload": {"get_attr": ["random", "value"]}}}
    secrets = resources["bootstrap"]["properties"]["secrets"] | {"pin": {"get_resource": "second"}}
    head = "secrets: {admin: 'env:ADMIN', pin: 'env:PIN'}"
    step = "- run: 'key {{ secrets.admin }} {{ secrets.pin }}'"
    resources["bootstrap"] = job_resource(fake.job(head=head), step, secrets=secrets)
    release = threading.Event()
    fake.on("key", lambda line: release.wait(100))
    parameters = {"address": "unused", "password": HIDDEN, "image": PROCESS}
    stack = Stack(tenant).create({}, template=template, parameters=parameters)

    [command] = wait_until(lambda: fake.commands, 60)
    _, hidden, random = command.split()
    worker = tenant.worker()
    seen = [tenant.order(worker), tenant.console(worker)]
    release.set()
    stack.ends("CREATE_COMPLETE")
    assert (hidden, random) == (HIDDEN, stack.attributes("random")["value"])

    def events(resource):
        path = f"{stack.path}/resources/{resource}/events"
        return [
            stack.call("GET", f"{path}/{each['id']}").text
            for each in stack.call("GET", path).json()["events"]
        ]

    seen += [stack.show(resolve_outputs=True), stack.attributes("bootstrap"), events("bootstrap")]
    seen += [stack.call("GET", f"{stack.path}/{part}").text for part in ("events", "environment", "template")]
    seen += [cli(command, f"{stack.name}/bootstrap").succeeded().out for command in ("show", "logs")]
    seen += [
        control.log(name) for name in ("heat-engine", "heat-api", "heat-api-cfn", "nova-api", "barbican")
    ]
    assert [hidden in json.dumps(each) or random in json.dumps(each) for each in seen] == [False] * len(seen)
    # What the manual says that Heat itself keeps and shows.
    assert hidden in control.dump_database("heat")
    assert hidden in "".join(events("secret"))
    assert hidden in stack.call("GET", f"{stack.path}/resources/secret?with_attr=decrypted_payload").text
    stack.delete().ends("DELETE_COMPLETE")
