"""The property `files`."""

import pytest

from bootstrapper._control.heat.properties import read_definition
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import Action
from tests.control.heat.test_fleet import JOB, created, work_through


def wanted(files, declared="parts/*.j2", each=None):
    given = {"job": f"{JOB}files: {declared}", "files": files, "each": each}
    given["input_values"] = {} if each else {"name": "a"}
    return read_definition(dict.fromkeys(["secrets", "actions", "rerun"]) | given)


def test_only_a_declared_file_is_carried_and_counts_as_a_change():
    first = wanted({"./parts/a.j2": "a", "parts/.b.j2": "b", "other": "c"})
    assert first.files == {"parts/a.j2": "a"}
    assert not wanted({"parts/a.j2": "a"}).differs_from(first)
    assert wanted({"parts/a.j2": "b"}).differs_from(first)


@pytest.mark.parametrize(
    ("files", "declared", "reason"),
    [
        (None, "parts/*.j2", "matches no file .in Heat, the property 'files'"),
        ({"a": ""}, "/etc/hostname", "inside the job's folder"),
        ({"a": ""}, "pyproject.toml", "does not exist"),
        ({"../a": ""}, "a", "inside the job's folder"),
        ({"a": {"b": "c"}}, "a", "must be a text"),
        ({"a": "\ud800"}, "a", "not valid Unicode"),
        ({"a": "", "./a": ""}, "a", "twice"),
        ({"a": "é" * 300_000}, "a", "limit of 512 KiB"),
        ({"a": "-----BEGIN PRIVATE KEY-----\n" + "A" * 64}, "a", "private key"),
        ({f"{number}/a": "" for number in range(201)}, "0/a", "limit of 200 folders"),
    ],
    ids=range(10),
)
def test_wrong_files_are_refused(files, declared, reason):
    with pytest.raises(Mistake, match=reason):
        wanted(files, declared)


def test_a_fleet_keeps_its_files_once_and_a_row_that_leaves_has_its_own():
    fleet, _ = work_through(created(wanted({"parts/a.j2": "old"}, each="name\na\nb")))
    assert list(fleet.files.values()) == [{"parts/a.j2": "old"}]
    fleet = fleet.update(wanted({"parts/a.j2": "new"}, each="name\na"), unhealthy=False)
    [task] = fleet.tasks
    assert (task.action, task.definition.files) == (Action.DELETE, {"parts/a.j2": "old"})
    fleet, workers = work_through(fleet)
    assert workers == [("DELETE", ["b"]), ("UPDATE", ["a"])]
    assert list(fleet.files.values()) == [{"parts/a.j2": "new"}]
