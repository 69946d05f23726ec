"""The `drivers` property, as the engine sees it. tests/system/cloud/test_drivers.py has the worker's side."""

import pytest

from bootstrapper._control.heat.action_queue import ActionQueue
from bootstrapper._control.heat.properties import read_definition
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import Action

JOB = "{version: 1, appliances: {a: {driver: acme, host: h}}, steps: [{run: x}]}"


def wanted(drivers):
    return read_definition(
        {"job": JOB, "drivers": drivers} | dict.fromkeys(("input_values", "secrets", "actions", "rerun"))
    )


def test_a_changed_driver_is_an_update_and_its_text_is_not_parsed():
    created = ActionQueue(wanted({"acme": "[not yaml"}))
    assert created.update(wanted({"acme": "[not yaml"}), unhealthy=False).tasks == []
    [task] = created.update(wanted({"acme": "[other"}), unhealthy=False).tasks
    assert (task.action, task.definition.drivers) == (Action.UPDATE, {"acme": "[other"})


@pytest.mark.parametrize(
    ("drivers", "words"),
    [
        ({"acme/driver.py": "import os"}, "is no name"),
        ({"acme\n": "x"}, "is no name"),
        ({"acme": {"version": 1}}, "must be the text"),
        ({"acme": None}, "must be the text"),
        ({"a": "x" * 200_000, "b": "x" * 200_000}, "256 KiB"),
        ({f"d{number}": "x" for number in range(21)}, "limit of 20"),
    ],
)
def test_code_and_what_is_too_large_are_refused(drivers, words):
    with pytest.raises(Mistake, match=words):
        wanted(drivers)
