"""Which actions the resource still owes, and how a stack's operations add to them."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from bootstrapper._control.heat.properties import Definition
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.checkpoint import for_next_action, from_start, remember
from bootstrapper._shared.protocol.events import Event
from bootstrapper._shared.protocol.order import Memory
from bootstrapper._shared.protocol.result import SUCCESS, Result


class Task(Struct, frozen=True):
    action: Action
    definition: Definition
    # Its run, once it has one, and how many attempts that has had.
    run: str | None = None
    attempts: int = 0


class Agenda(Struct, frozen=True):
    # What the appliance has been given, in whole or in part, and so what DELETE must take away.
    applied: Definition | None = None
    # Empty unless the resource is in progress or has failed.
    tasks: list[Task] = []
    memory: Memory = Memory()

    def create(self, wanted: Definition) -> "Agenda":
        return Agenda(None, [Task(Action.CREATE, wanted)])

    def update(self, wanted: Definition, *, unhealthy: bool) -> "Agenda":
        if self.tasks:
            return self._resume(wanted)
        if self.applied is None:
            return self.create(wanted)
        if wanted.names_another_thing_than(self.applied):
            old = replace(self.applied, actions=wanted.actions)
            return replace(self, tasks=[Task(Action.DELETE, old), Task(Action.CREATE, wanted)])
        if unhealthy or wanted.differs_from(self.applied):
            return replace(self, tasks=[Task(Action.UPDATE, wanted)])
        return replace(self, applied=wanted)

    def _resume(self, wanted: Definition) -> "Agenda":
        """The failed action goes on, with whatever the update has corrected."""
        failed = self.tasks[0]
        if failed.action is Action.DELETE:
            old = replace(failed, definition=replace(failed.definition, actions=wanted.actions))
            return replace(self, tasks=[old, Task(Action.CREATE, wanted)])
        if wanted.names_another_thing_than(failed.definition):
            # No step has been taken on that thing. The one before may never have existed, so no DELETE.
            return self.create(wanted)
        tasks = [replace(failed, definition=wanted)]
        if failed.action in (Action.SUSPEND, Action.RESUME) and wanted.differs_from(failed.definition):
            tasks.append(Task(Action.UPDATE, wanted))
        return replace(self, tasks=tasks)

    def perform(self, action: Action) -> "Agenda":
        """SUSPEND, RESUME or DELETE. It goes on if it has failed before, and drops another failed action."""
        if self.tasks and self.tasks[0].action is action:
            return replace(self, tasks=self.tasks[:1])
        tasks = [Task(action, self.applied)] if self.applied else []
        return replace(self, tasks=tasks, memory=from_start(self.memory))

    def remembering(self, adjust: Callable[[Memory], Memory]) -> "Agenda":
        return replace(self, memory=adjust(self.memory))

    def begun(self, run: str) -> "Agenda":
        task = replace(self.tasks[0], run=run, attempts=self.tasks[0].attempts + 1)
        return replace(self, applied=task.definition, tasks=[task, *self.tasks[1:]])

    def passed_over(self) -> "Agenda":
        """The first task is not among the resource's actions, or its failure is accepted."""
        return self._without_first(self.memory, succeeded=False)

    def after(self, events: list[Event], result: Result) -> "Agenda":
        return self.ended(remember(self.memory, events), succeeded=result.status == SUCCESS)

    def ended(self, memory: Memory, *, succeeded: bool) -> "Agenda":
        return self._without_first(memory, succeeded=True) if succeeded else replace(self, memory=memory)

    def _without_first(self, memory: Memory, *, succeeded: bool) -> "Agenda":
        task, *rest = self.tasks
        if task.action is Action.DELETE:
            return Agenda(None, rest)
        return Agenda(task.definition, rest, for_next_action(memory, task.definition.inputs, succeeded))
