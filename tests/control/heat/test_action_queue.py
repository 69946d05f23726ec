"""What a stack's operations make the resource do, for the turns that the lab's tests do not take."""

import pytest

from bootstrapper._control.heat.action_queue import ActionQueue
from bootstrapper._control.heat.properties import read_definition
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.events import HostKeySeen, Status, StepEnded, StepName, StepStarted
from bootstrapper._shared.protocol.order import Checkpoint
from bootstrapper._shared.protocol.result import Result

JOB = """\
version: 1
inputs: {name: {identity: true}, colour: {default: red}, pin: {secret: true}}
secrets: {s: "barbican:{{ inputs.name }}"}
appliances: {a: {driver: frr, host: h}}
steps: [{run: x, actions: [CREATE, UPDATE, RESUME, DELETE]}]
"""
FIRST = StepName(0, "first", "a", "first")
HALF_DONE = [
    HostKeySeen("h:22", "old"),
    StepStarted(FIRST),
    StepEnded(FIRST, Status.DONE, captured={"id": "7"}),
]


def wanted(name="a", job=JOB, secrets=None, generation=None, **inputs):
    values = {"name": name, "pin": "4711", **inputs}
    given = {"job": job, "input_values": values, "secrets": secrets, "generation": generation}
    return read_definition(given | {"actions": None, "rerun": None})


def owed(queue):
    return [f"{task.action} {task.definition.inputs['name']}" for task in queue.tasks]


def succeed(queue):
    return queue.started("run").after(HALF_DONE, Result("run", "SUCCESS", "", None, ""))


def fail(queue, events=HALF_DONE, error="rejected"):
    return queue.started("run").after(events, Result("run", "FAILURE", "", error, ""))


def create(**keys):
    return ActionQueue().update(wanted(**keys), unhealthy=False)


@pytest.fixture
def created():
    return succeed(create())


def test_a_definition_holds_no_secret_input_and_no_secret_given_by_value():
    assert (wanted().inputs, wanted().references) == ({"name": "a", "colour": "red"}, {"s": "barbican:a"})
    with pytest.raises(Mistake) as refusal:
        wanted(secrets={"s": "hunter2"})
    assert "hunter2" not in str(refusal.value)


def test_a_corrected_identity_after_a_failed_create_starts_afresh_with_no_delete():
    queue = fail(create()).update(wanted("b"), unhealthy=False)
    assert (owed(queue), queue.memory) == (["CREATE b"], Checkpoint())


def test_a_failed_create_stays_a_create_and_keeps_what_is_done():
    queue = fail(create()).update(wanted(colour="blue"), unhealthy=False)
    assert (owed(queue), queue.tasks[0].run, queue.memory.done) == (["CREATE a"], "run", ["first"])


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


def test_a_run_that_has_begun_no_step_leaves_nothing_more_to_delete(created):
    assert owed(fail(create(), [], "launch_failed").perform(Action.DELETE)) == []
    queue = fail(created.update(wanted(colour="blue"), unhealthy=False), [], "launch_failed")
    assert queue.perform(Action.DELETE).tasks[0].definition.inputs["colour"] == "red"


@pytest.mark.parametrize(
    ("events", "colour", "previous"),
    [(HALF_DONE, "red", "blue"), (HALF_DONE, "green", "red"), ([], "red", "red")],
)
def test_only_a_rollback_of_what_was_begun_has_the_failed_inputs_as_previous(
    created, events, colour, previous
):
    failed = fail(created.update(wanted(colour="blue"), unhealthy=False), events)
    assert failed.update(wanted(colour=colour), unhealthy=False).memory.previous["colour"] == previous


def test_a_generation_counts_only_from_one_value_to_another(created):
    first = created.update(wanted(generation="1"), unhealthy=False)
    assert (owed(first), owed(first.update(wanted(), unhealthy=False))) == ([], [])
    second = first.update(wanted(generation="2"), unhealthy=False)
    assert (owed(second), second.memory) == (["CREATE a"], Checkpoint())
    assert second.thing != first.thing


def test_the_generation_before_is_found_again_unless_it_shows_another_host_key():
    first = succeed(create(generation="1"))
    back = fail(first.update(wanted(generation="2"), unhealthy=False)).update(
        wanted(generation="1"), unhealthy=False
    )
    assert (owed(back), back.thing, back.memory) == (["UPDATE a"], first.thing, first.memory)
    rebuilt = fail(back, [], "host_key_mismatch")
    assert (owed(rebuilt), rebuilt.memory, rebuilt.has_failed) == (["CREATE a"], Checkpoint(), False)
    assert rebuilt.thing != first.thing
    later = succeed(back).update(wanted(generation="1"), unhealthy=True)
    assert fail(later, [], "host_key_mismatch").has_failed
