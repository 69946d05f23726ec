"""What a stack's operations make the resource do, for the turns that the lab's tests do not take."""

import pytest

from bootstrapper._control.heat.action_queue import ActionQueue
from bootstrapper._control.heat.properties import read_definition
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.order import Checkpoint

JOB = """\
version: 1
inputs: {name: {identity: true}, colour: {default: red}, pin: {secret: true}}
secrets: {s: "barbican:{{ inputs.name }}"}
appliances: {a: {driver: frr, host: h}}
steps: [{run: x, actions: [CREATE, UPDATE, RESUME, DELETE]}]
"""
HALF_DONE = Checkpoint(captured={"id": "7"}, done=["first"])


def wanted(name="a", job=JOB, secrets=None, **inputs):
    values = {"name": name, "pin": "4711", **inputs}
    return read_definition(
        {"job": job, "input_values": values, "secrets": secrets, "actions": None, "rerun": None}
    )


def owed(queue):
    return [f"{task.action} {task.definition.inputs['name']}" for task in queue.tasks]


def succeed(queue):
    return queue.started("run").ended(HALF_DONE, succeeded=True)


def fail(queue):
    return queue.started("run").ended(HALF_DONE, succeeded=False)


@pytest.fixture
def created():
    return succeed(ActionQueue().create(wanted()))


def test_a_definition_holds_no_secret_input_and_no_secret_given_by_value():
    assert (wanted().inputs, wanted().references) == ({"name": "a", "colour": "red"}, {"s": "barbican:a"})
    with pytest.raises(Mistake) as refusal:
        wanted(secrets={"s": "hunter2"})
    assert "hunter2" not in str(refusal.value)


def test_a_corrected_identity_after_a_failed_create_starts_afresh_with_no_delete():
    queue = fail(ActionQueue().create(wanted())).update(wanted("b"), unhealthy=False)
    assert (owed(queue), queue.memory) == (["CREATE b"], Checkpoint())


def test_a_failed_create_stays_a_create_and_keeps_what_is_done():
    queue = fail(ActionQueue().create(wanted())).update(wanted(colour="blue"), unhealthy=False)
    assert (owed(queue), queue.tasks[0].run, queue.memory) == (["CREATE a"], "run", HALF_DONE)


def test_a_move_whose_delete_failed_goes_on_to_the_newest_identity(created):
    queue = fail(created.update(wanted("b"), unhealthy=False)).update(wanted("c"), unhealthy=False)
    assert owed(queue) == ["DELETE a", "CREATE c"]
    assert owed(queue.perform(Action.DELETE)) == ["DELETE a"]


def test_what_is_deleted_is_not_deleted_again(created):
    between = succeed(created.update(wanted("b"), unhealthy=False))
    assert (owed(between.perform(Action.DELETE)), between.memory) == ([], Checkpoint())


def test_delete_after_a_failed_update_has_its_inputs_and_captures_but_not_its_done_steps(created):
    queue = fail(created.update(wanted(colour="blue"), unhealthy=False)).perform(Action.DELETE)
    assert queue.tasks[0].definition.inputs["colour"] == "blue"
    assert (queue.memory.captured, queue.memory.done) == ({"id": "7"}, [])


def test_a_failed_resume_is_finished_before_an_update(created):
    queue = fail(created.perform(Action.RESUME)).update(wanted(colour="blue"), unhealthy=False)
    assert owed(queue) == ["RESUME a", "UPDATE a"]


def test_an_unhealthy_resource_is_updated_and_a_new_identity_mark_deletes_nothing(created):
    assert owed(created.update(wanted(), unhealthy=True)) == ["UPDATE a"]
    marked = JOB.replace("{default: red}", "{default: red, identity: true}")
    assert owed(created.update(wanted(job=marked), unhealthy=False)) == ["UPDATE a"]
