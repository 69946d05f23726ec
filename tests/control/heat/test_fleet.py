"""What the updates of a resource with `each` come to, row by row."""

import msgspec
import pytest

from bootstrapper._control.heat.fleet import FleetQueue
from bootstrapper._control.heat.properties import read_definition
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.events import StepName, StepStarted
from bootstrapper._shared.protocol.result import Result

JOB = """
version: 1
inputs: {name: {type: string, identity: true}, mtu: {type: number, default: 1500}}
appliances: {box: {driver: frr, host: x}}
steps: [{run: x, actions: [CREATE, UPDATE, DELETE]}]
"""


def wanted(each, job=JOB):
    return read_definition(
        dict.fromkeys(["input_values", "secrets", "actions", "rerun"]) | {"job": job, "each": each}
    )


def created(definition):
    return FleetQueue().update(definition, unhealthy=False)


def work_through(fleet, failing=()):
    """The fleet afterwards, and what each worker was given."""
    workers = []
    while fleet.tasks:
        names = list(fleet.next_queues())
        workers.append((fleet.tasks[0].action, names))
        rows = [
            Result("r", "FAILURE" if name in failing else "SUCCESS", "", None, "", name=name)
            for name in names
        ]
        begun = [StepStarted(StepName(0, "x", "box"), row=number) for number, _ in enumerate(names, 1)]
        fleet = fleet.started("r").after(begun, Result("r", "", "", None, "", rows=rows))
        fleet = msgspec.json.decode(msgspec.json.encode(fleet), type=FleetQueue)
        if set(names) & set(failing):
            break
    return fleet, workers


def test_rows_are_created_updated_and_deleted_each_for_itself():
    fleet, workers = work_through(created(wanted("name\na\nb\nc")))
    assert workers == [("CREATE", ["a", "b", "c"])]
    rows = [{"name": "a"}, {"name": "b", "mtu": 9000}, {"name": "d"}]
    fleet, workers = work_through(fleet.update(wanted(rows), unhealthy=False))
    assert workers == [("DELETE", ["c"]), ("UPDATE", ["b"]), ("CREATE", ["d"])]
    assert list(fleet.results) == ["a", "b", "d"]
    fleet, workers = work_through(fleet.update(wanted(rows, JOB + "# changed"), unhealthy=False))
    assert (workers, len(fleet.texts)) == ([("UPDATE", ["a", "b", "d"])], 1)
    assert work_through(fleet.perform(Action.DELETE)) == (FleetQueue(), [("DELETE", ["a", "b", "d"])])


def test_after_a_failure_only_the_failed_rows_go_on_and_one_that_is_dropped_is_deleted():
    fleet, _ = work_through(created(wanted("name\na\nb\nc")), failing="bc")
    assert work_through(fleet.update(wanted("name\na\nb"), unhealthy=False))[1] == [
        ("DELETE", ["c"]),
        ("CREATE", ["b"]),
    ]


def test_more_rows_than_one_resource_takes_are_refused():
    with pytest.raises(Mistake, match="ResourceGroup"):
        wanted([{"name": number} for number in range(201)])


def test_rows_cannot_share_a_rotated_secret():
    job = JOB + "secrets: {admin: {from: 'barbican:admin', rotate: true}}"
    with pytest.raises(Mistake, match="cannot share"):
        wanted("name\na\nb", job)
    assert len(wanted("name\na\nb", job.replace(":admin", ":admin-{{ inputs.name }}")).rows) == 2


@pytest.mark.parametrize("as_text", [False, True])
def test_a_row_with_a_new_generation_is_created_again_and_the_others_are_left_alone(as_text):
    def rows(generation):
        listed = [{"generation": generation, "name": "a"}, {"generation": 1, "name": "b"}]
        return wanted(f"generation,name\n{generation},a\n1,b\n" if as_text else listed)

    fleet, _ = work_through(created(rows(1)))
    assert work_through(fleet.update(rows(2), unhealthy=False))[1] == [(Action.CREATE, ["a"])]
