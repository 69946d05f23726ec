"""The plugin's executor, with a real worker process. Heat's engine and its database are fakes."""

import queue
import time

import pytest
from msgspec.structs import replace

from bootstrapper._control.heat.executor import ActionExecutor, RunFailed
from bootstrapper._control.heat.properties import Settings, read_definition
from bootstrapper._control.heat.storage import Storage
from bootstrapper._control.launchers.host.exchange import Receiver
from bootstrapper._control.launchers.host.local import LocalLauncher
from bootstrapper._control.launchers.openstack.networks import ServerNetwork
from bootstrapper._control.launchers.openstack.placement import ServerPlacement
from bootstrapper._control.lifecycle import Lifecycle
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.values import Action
from tests.lab.fake_heat import FakeResource

SETTINGS = Settings(ServerPlacement("image", None, [ServerNetwork("private")]), None, False)
HEAD = "inputs: {vlan: {identity: true}, name: {default: blue}}"
STEPS = """\
- run: add {{ inputs.vlan }}
- run: name {{ inputs.name }}
- {run: "remove {{ inputs.vlan }}", actions: DELETE}
"""


class Launcher(LocalLauncher):
    def launch(self, attempt, order):
        super().launch(replace(attempt, settings={"directory": "/"}), order)


class FakeEngine:
    """As in Heat, a signal is taken between the resource's turns, by an executor of its own."""

    def __init__(self, job):
        self.job = job
        self.resource = FakeResource({})
        self.events = []
        self._signals = queue.Queue()
        self._launcher = Launcher()
        self._exchanges = {}

    def lifecycle(self, record):
        exchange = self._exchanges.setdefault(record.attempt.worker, Receiver(self._deliver))
        return Lifecycle(record, self._launcher, exchange, None)

    def requesters_cloud(self):
        raise AssertionError("a job without a console needs no cloud")

    def add_event(self, text):
        self.events.append(text)

    def fingerprint_key(self):
        return b""

    def secret_inputs(self, job):
        return {}

    def siblings(self):
        return []

    @property
    def executor(self):
        return ActionExecutor(self.resource, self)

    def _deliver(self, signal):
        receipt = queue.Queue()
        self._signals.put((signal, receipt))
        return receipt.get()

    def finish(self, turns):
        for _ in turns:
            while not self._signals.empty():
                signal, receipt = self._signals.get()
                receipt.put(self.executor.accept(signal))
            time.sleep(0.005)

    def update(self, each=None, **inputs):
        unset = dict.fromkeys(("secrets", "actions", "rerun"))
        wanted = read_definition({"job": self.job, "input_values": inputs, "each": each, **unset})
        self.finish(self.executor.apply(wanted, SETTINGS, unhealthy=False))

    def delete(self):
        self.finish(self.executor.perform(Action.DELETE))


@pytest.fixture
def heat(fake, tmp_path, monkeypatch):
    monkeypatch.setenv("BOOTSTRAPPER_HOME", str(tmp_path))
    yield FakeEngine(fake.job(head=HEAD) + STEPS)
    assert list(tmp_path.glob("workers/*")) == []


def test_a_new_identity_deletes_the_old_thing_first_and_an_unchanged_update_launches_nothing(heat, fake):
    heat.update(vlan="1")
    heat.update(vlan="1")
    heat.update(vlan="2")
    assert fake.commands == ["add 1", "name blue", "remove 1", "add 2", "name blue"]
    assert sum(" on bootstrapper-" in event for event in heat.events) == 3
    assert list(heat.resource.data()) == ["state"]


@pytest.mark.parametrize(("choice", "sent"), [(None, []), ("from_start", ["add 1"])])
def test_a_failed_create_goes_on_as_the_same_run(heat, fake, choice, sent):
    fake.on("name blue", "% Unknown command")
    with pytest.raises(RunFailed, match=r"^rejected: "):
        heat.update(vlan="1")
    failed = heat.executor.state()
    assert "% Unknown command" in failed.log
    if choice:
        assert heat.executor.choose_for_rerun(choice)
    heat.update(vlan="1", name="red")
    result = heat.executor.state().result
    assert (result.run, result.attempt, result.status) == (failed.result.run, 2, "SUCCESS")
    assert fake.commands == ["add 1", "name blue", *sent, "name red"]


def test_a_failed_delete_stops_the_stack_until_the_operator_lets_it_continue(heat, fake):
    heat.update(vlan="1")
    fake.on("remove 1", "% Unknown command")
    with pytest.raises(RunFailed):
        heat.delete()
    heat.executor.let_delete_continue(True)
    heat.delete()
    assert heat.events[-1].startswith("DELETE failed, and is passed over")
    assert heat.executor.state().pending.applied is None


def test_rows_that_leave_are_deleted_before_those_that_join_are_created(heat, fake):
    heat.update(each=[{"vlan": "1"}, {"vlan": "2"}])
    before = len(fake.commands)
    heat.update(each=[{"vlan": "2"}, {"vlan": "3"}])
    assert fake.commands[before:] == ["remove 1", "add 3", "name blue"]
    assert list(heat.executor.state().fleet.results) == ["2", "3"]


@pytest.mark.parametrize(("damage", "words"), [("1:AAAA", "damaged"), ({"version": 2}, "upgrade the plugin")])
def test_a_state_of_ensure_that_cannot_be_read_stops_the_launch_and_is_kept(heat, fake, damage, words):
    heat.update(vlan="1")
    if isinstance(damage, str):
        heat.resource.data_set("ensure", damage)
    else:
        Storage(heat.resource).set("ensure", damage)
    stored = heat.resource.data()["ensure"]
    for operation in (lambda: heat.update(vlan="1", name="red"), heat.delete):
        with pytest.raises(Failure, match=words):
            operation()
    assert (fake.commands, heat.resource.data()["ensure"]) == (["add 1", "name blue"], stored)
    heat.executor.let_delete_continue(True)
    heat.delete()
    assert heat.events[-1].startswith("DELETE failed, and is passed over")
