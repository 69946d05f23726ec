"""Heat would store a secret input, so both resource types refuse one before it does."""

import pytest

from tests.lab.openstack import control
from tests.system.cloud.tenant import Stack, job_resource

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]

HEAD = "inputs:\n  name: {type: string, identity: true}\n  pin: {secret: true}"
STEP = "- {run: '{{ action }} {{ inputs.name }} {{ inputs.pin }}', actions: [CREATE, UPDATE, DELETE]}"


@pytest.mark.parametrize("kind", ["Bootstrapper::Job", "Bootstrapper::PortableJob"])
def test_it_is_refused_before_heat_stores_it(tenant, fake, kind):
    values = {"name": "a", "pin": "Never-st0red"}
    with pytest.raises(AssertionError, match="under the job's 'secrets'"):
        Stack(tenant).create({"job": job_resource(fake.job(head=HEAD), STEP, kind=kind, input_values=values)})
    assert "Never-st0red" not in control.dump_database("heat")


@pytest.mark.parametrize("is_updated", [True, False])
@pytest.mark.long
def test_a_stack_that_has_one_can_be_made_safe_or_deleted(tenant, fake, is_updated):
    head = (
        f"inputs: {{name: {{identity: true}}}}\nsecrets: {{pin: 'barbican:{tenant.store('kept-safe')[0]}'}}"
    )
    safe = fake.job(head=head), STEP.replace("inputs.pin", "secrets.pin")
    stack = tenant.stack({"job": job_resource(*safe, input_values={"name": "a"})})
    stack.ends("CREATE_COMPLETE")
    # Validation does not see a text that comes from another resource. That gives the state of an old stack.
    text = {"type": "OS::Heat::Value", "properties": {"value": fake.job(head=HEAD) + STEP}}
    old = job_resource("", input_values={"name": "a", "pin": "in-clear"})
    old["properties"]["job"] = {"get_attr": ["text", "value"]}
    stack.update({"text": text, "job": old}).ends("UPDATE_COMPLETE")
    if is_updated:
        stack.update({"job": job_resource(*safe, input_values={"name": "b"})}).ends("UPDATE_COMPLETE")
    stack.delete().ends("DELETE_COMPLETE")
    later = ["CREATE b kept-safe", "DELETE b kept-safe"] if is_updated else []
    assert fake.commands[2:] == ["DELETE a in-clear", *later]
