"""What the worker for a queue's first task is told."""

from msgspec.structs import replace

from bootstrapper._control.heat.action_queue import ActionQueue
from bootstrapper._control.heat.fleet import FleetQueue
from bootstrapper._control.heat.properties import Settings
from bootstrapper._control.heat.states import StatesByThing
from bootstrapper._control.heat.storage import Pending
from bootstrapper._shared.job.files import JobFile
from bootstrapper._shared.job.model import ImpliedStep, Job
from bootstrapper._shared.protocol.order import Fleet, Ownership, Row, Work, share_inputs
from bootstrapper._shared.protocol.state import State


def has_work(job: Job, pending: Pending, states: StatesByThing) -> bool:
    task = pending.tasks[0]
    # A DELETE that has withdrawn everything and then failed may still owe its save.
    declared = [
        state
        for queue in pending.next_queues().values()
        for state in states.get(queue.thing, ())
        if state.lines or state.guarded or task.attempts
    ]
    steps = job.with_withdrawals((state.appliance for state in declared), task.action).steps_for(task.action)
    if not declared:
        steps = [step for step in steps if not isinstance(step, ImpliedStep)]
    return task.action in task.definition.actions and bool(steps)


def work_for(job: Job, pending: Pending, states: StatesByThing, settings: Settings) -> Work:
    task, queues = pending.tasks[0], pending.next_queues()
    own = [state for queue in queues.values() for state in states.get(queue.thing, ())]
    # A fleet's other rows may be on the same appliance.
    others = [queue for name, queue in pending.queues().items() if name not in queues]
    shared = [state for queue in others for state in states.get(queue.thing, ()) if job.has_ensure or own]
    rows = [
        _row(number, name, queue, states.get(queue.thing, []))
        for number, (name, queue) in enumerate(queues.items(), 1)
    ]
    work = Work(
        task.definition.job,
        task.action,
        drivers=task.definition.drivers,
        files={name: JobFile.holding(text.encode()) for name, text in task.definition.files.items()},
        validated=False,
        detect_changes=True,
        states=[*own, *shared],
        takes_turns=bool(job.has_ensure or own),
    )
    if not isinstance(pending, FleetQueue):
        return work.of(rows[0])
    common, rows = share_inputs(rows)
    fleet = Fleet(rows, settings.parallel, job.timeout, settings.max_failures)
    return replace(work, inputs=common, fleet=fleet)


def _row(number: int, name: str, queue: ActionQueue, states: list[State]) -> Row:
    wanted, ownership = queue.tasks[0].definition, Ownership([state.id for state in states])
    return Row(number, name, wanted.inputs, wanted.references, queue.memory, ownership)
