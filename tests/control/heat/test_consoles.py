"""What the executor does before it launches a job at a console. Heat's engine and Nova's API are fakes."""

import pytest

from bootstrapper._control.heat.executor import RunFailed
from bootstrapper._control.heat.properties import read_definition
from bootstrapper._control.heat.siblings import Sibling
from bootstrapper._control.heat.storage import Storage
from bootstrapper._control.launchers.base import WorkerStatus
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.events import Finished
from tests.control.heat.test_executor import SETTINGS, FakeEngine

JOB = """
version: 1
inputs: {server: string}
appliances: {box: {driver: frr, transport: nova_console, server: "{{ inputs.server }}"}}
steps: [{run: show version, actions: [CREATE, DELETE]}]
"""


class FakeLauncher:
    """Its workers run until the test ends them."""

    def __init__(self):
        self.launched = []

    def launch(self, attempt, order):
        self.launched.append(order)

    def status(self, attempt):
        return WorkerStatus()

    def remove(self, attempt):
        return True


class Job(FakeEngine):
    def __init__(self, nova, server, stack):
        super().__init__(JOB)
        self.requesters_cloud = nova.cloud
        self._launcher = FakeLauncher()
        self.launched = self._launcher.launched
        self.stack = stack
        stack.append(self)
        unset = dict.fromkeys(("secrets", "actions", "rerun"))
        wanted = read_definition({"job": JOB, "input_values": {"server": server}, **unset})
        self.creating = self.executor.apply(wanted, SETTINGS, unhealthy=False)

    def all_siblings(self):
        return [Sibling("other", Storage(each.resource)) for each in self.stack if each is not self]

    def take_turns_until_launched(self):
        while not self.launched:
            next(self.creating)

    def succeed(self):
        self.executor._lifecycle(self.executor.state().attempt).record.append(Finished())
        self.finish(self.creating)


def test_the_engine_is_not_held_while_a_server_builds(nova):
    server = nova.add_server(statuses=["BUILD"])
    job = Job(nova, server, [])
    next(job.creating)
    assert (job.events, job.launched) == ([f"waiting for server {server} to start"], [])
    nova.servers[server].statuses = ["ACTIVE"]
    job.take_turns_until_launched()
    job.succeed()
    [token] = nova.tokens
    assert token not in repr([job.launched, job.events, job.executor.state()])


def test_the_jobs_of_a_stack_take_turns_at_a_console(nova):
    server, stack = nova.add_server(), []
    first, second, elsewhere = (Job(nova, each, stack) for each in (server, server, nova.add_server()))
    for job in stack * 3:
        next(job.creating)
    assert [len(job.launched) for job in stack] == [1, 0, 1]
    first.succeed()
    second.take_turns_until_launched()
    for job in (second, elsewhere):
        job.succeed()
        assert list(job.resource.data()) == ["state"]


def test_a_delete_whose_server_is_gone_fails_without_a_worker_and_can_be_passed_over(nova):
    job = Job(nova, server := nova.add_server(), [])
    job.take_turns_until_launched()
    job.succeed()
    del nova.servers[server]
    with pytest.raises(RunFailed, match=f"^unreachable: there is no server {server}"):
        job.finish(job.executor.perform(Action.DELETE))
    job.executor.let_delete_continue(True)
    job.delete()
    assert len(job.launched) == 1
    assert job.executor.state().pending.applied is None
