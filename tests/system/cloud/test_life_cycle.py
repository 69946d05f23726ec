"""Bootstrapper::Job through a stack's life. The fake appliance records each command that it is sent."""

import json

import pytest

from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import Stack, job_resource

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(400)]

HEAD = "inputs: {name: {identity: true, default: a}, colour: {default: red}}"
EVERY_ACTION = """\
    - run: "{{ action }} {{ inputs.name }} {{ inputs.colour }} after {{ previous.colour }}"
      actions: [CREATE, UPDATE, SUSPEND, RESUME, DELETE]
"""


@pytest.mark.long
def test_two_resources_each_run_for_their_own_actions_once(tenant, fake):
    job = fake.job(head=HEAD), EVERY_ACTION
    stack = tenant.stack(
        {
            "one": job_resource(*job, actions=["CREATE", "DELETE"], input_values={"name": "one"}),
            "two": job_resource(
                *job, actions=["CREATE", "UPDATE", "SUSPEND", "RESUME"], input_values={"name": "two"}
            ),
        }
    )
    stack.ends("CREATE_COMPLETE")
    assert tenant.leftovers() == {}
    stack.act("suspend").ends("SUSPEND_COMPLETE")
    stack.act("resume").ends("RESUME_COMPLETE")
    stack.delete().ends("DELETE_COMPLETE")
    ran = [command.removesuffix(" red after red") for command in fake.commands]
    assert sorted(ran[:2]) + ran[2:] == [
        "CREATE one",
        "CREATE two",
        "SUSPEND two",
        "RESUME two",
        "DELETE one",
    ]


def test_updates_follow_the_table(tenant, fake):
    properties = {"networks": [{"allocate_network": "auto"}]}
    others = {}

    def update(status="UPDATE_COMPLETE", **changes):
        properties.update(changes)
        fake.commands.clear()
        resources = {"job": job_resource(fake.job(head=HEAD), EVERY_ACTION, **properties), **others}
        reason = stack.update(resources).ends(status)
        return list(fake.commands) if status == "UPDATE_COMPLETE" else reason

    stack = tenant.stack({"job": job_resource(fake.job(head=HEAD), EVERY_ACTION, **properties)})
    stack.ends("CREATE_COMPLETE")
    others["unrelated"] = {"type": "OS::Heat::None"}
    assert update() == []
    assert update(input_values={"colour": "blue"}) == ["UPDATE a blue after red"]
    assert update(rerun="1") == ["UPDATE a blue after blue"]
    assert update(input_values={"name": "b"}) == ["DELETE a blue after blue", "CREATE b red after red"]
    assert update(networks=[{"allocate_network": "none"}], timeout=200, image="other-process") == []
    assert "no network" in update("UPDATE_FAILED", rerun="2")
    assert update(networks=[{"allocate_network": "auto"}], image="bootstrapper-process") == [
        "UPDATE b red after red"
    ]
    assert update(actions=["CREATE", "DELETE"], rerun="3") == []
    stack.update(others).ends("UPDATE_COMPLETE")
    assert fake.commands == ["DELETE b red after red"]
    stack.delete().ends("DELETE_COMPLETE")


def test_a_failed_job_is_explained_and_an_update_resumes_it_without_its_delete(tenant, fake):
    fake.on("first", "id 7")
    fake.on("second", "% Not today")
    steps = """\
        - {name: one, run: first, capture: {id: '\\d+'}}
        - {name: two, run: "second {{ captured.id }}"}
        - {run: "undo {{ captured.id }}", actions: DELETE}
    """
    resources = {"job": job_resource(fake.job(head="outputs: {id: '{{ captured.id }}'}"), steps)}
    outputs = {"id": {"value": {"get_attr": ["job", "outputs", "id"]}}}
    stack = tenant.stack(resources, outputs=outputs)
    assert "rejected: box, step 'two': `second 7` was rejected: \"% Not today\"" in stack.ends(
        "CREATE_FAILED"
    )
    failed = stack.attributes("job")
    assert [step["status"] for step in failed["steps"]] == ["done", "failed"]
    assert "Not today" in failed["reason"]
    assert "fake# second 7" in failed["log"]
    assert any(event.startswith("box: one: done") for event in stack.events("job"))

    del fake.handlers["second"]
    stack.update(resources, outputs=outputs).ends("UPDATE_COMPLETE")
    assert fake.commands == ["first", "second 7", "second 7"]
    assert (stack.attributes("job")["run"], stack.output("id")) == (failed["run"], "7")
    stack.delete().ends("DELETE_COMPLETE")
    assert fake.commands[3:] == ["undo 7"]


@pytest.mark.parametrize("by", ["update", "signal"])
def test_delete_runs_after_a_failed_create_and_its_failure_can_be_passed_over(tenant, fake, by):
    fake.on("CREATE|DELETE", "% Broken")
    stack = tenant.stack({"job": job_resource(fake.job(head=HEAD), EVERY_ACTION)})
    stack.ends("CREATE_FAILED")
    if by == "update":
        resource = job_resource(fake.job(head=HEAD), EVERY_ACTION, on_delete_failure="continue")
        stack.update({"job": resource}).ends("UPDATE_FAILED")
    else:
        assert "`DELETE a red after red` was rejected" in stack.delete().ends("DELETE_FAILED")
        stack.signal("job", {"on_delete_failure": "continue"})
        wait_until(lambda: "Signal: on_delete_failure is now continue" in stack.events("job"), 30, 0.3)
    stack.delete().ends("DELETE_COMPLETE")
    assert fake.commands[-1].startswith("DELETE")
    assert any("DELETE failed, and is passed over" in event for event in stack.events("job"))


@pytest.mark.parametrize(
    ("head", "properties", "words"),
    [
        ("timeuot: 1", {}, "job:2: unknown key 'timeuot'; did you mean 'timeout'?"),
        ("secrets: {s: 'file:/etc/shadow'}", {}, "Heat cannot read secret 's' from file:"),
        ("secrets: {s: 'env:OS_PASSWORD'}", {}, "Heat cannot read secret 's' from env:"),
        (HEAD, {"input_values": {"color": "x"}}, "did you mean 'colour'?"),
        ("", {"actions": ["CRATE"]}, "did you mean 'CREATE'?"),
        ("a0: &a0 x\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), {}, "500,000"),
    ],
    ids=range(6),
)
def test_a_job_of_the_wrong_shape_is_refused_before_there_is_a_stack(tenant, fake, head, properties, words):
    with pytest.raises(AssertionError) as refusal:
        Stack(tenant).create({"job": job_resource(fake.job(head=head), "- run: x", **properties)})
    assert words in str(refusal.value)


def test_the_worker_not_the_engine_renders_the_job_and_finds_its_driver(tenant, fake):
    resources = {
        "bomb": job_resource(fake.job(), "- run: first\n- run: \"{{ 'x' * 10**10 }}\""),
        "driver": job_resource(fake.job().replace("frr", "fr"), "- run: x"),
    }
    stacks = {name: tenant.stack({name: resource}) for name, resource in resources.items()}
    assert "invalid_job: line 11: the template makes more than" in stacks["bomb"].ends("CREATE_FAILED")
    assert "did you mean 'frr'?" in stacks["driver"].ends("CREATE_FAILED")
    assert fake.lines == []
    for stack in stacks.values():
        stack.delete().ends("DELETE_COMPLETE")


def test_a_nested_member_runs_delete_when_its_group_shrinks(tenant, fake):
    unit = {
        "heat_template_version": "2018-08-31",
        "resources": {"job": job_resource(fake.job(head=HEAD), EVERY_ACTION)},
    }
    group = {"min_size": 0, "max_size": 1, "desired_capacity": 1, "resource": {"type": "unit.yaml"}}
    policy = {"auto_scaling_group_id": {"get_resource": "group"}, "adjustment_type": "exact_capacity"}
    resources = {
        "group": {"type": "OS::Heat::AutoScalingGroup", "properties": group},
        "shrink": {"type": "OS::Heat::ScalingPolicy", "properties": {**policy, "scaling_adjustment": 0}},
    }
    stack = tenant.stack(resources, files={"unit.yaml": json.dumps(unit)})
    stack.ends("CREATE_COMPLETE")
    stack.signal("shrink", {})
    wait_until(lambda: "Unknown" in stack.events("shrink"), 90, 0.5)
    assert [command.split()[0] for command in fake.commands] == ["CREATE", "DELETE"]
    stack.delete().ends("DELETE_COMPLETE")


def test_an_unhealthy_resource_is_updated_not_replaced(tenant, fake):
    resources = {"job": job_resource(fake.job(head=HEAD), EVERY_ACTION)}
    stack = tenant.stack(resources)
    stack.ends("CREATE_COMPLETE")
    stack.call("PATCH", f"{stack.path}/resources/job", json={"mark_unhealthy": True})
    stack.update(resources).ends("UPDATE_COMPLETE")
    assert [command.split()[0] for command in fake.commands] == ["CREATE", "UPDATE"]
    stack.delete().ends("DELETE_COMPLETE")
