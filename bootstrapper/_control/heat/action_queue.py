"""Which actions the resource still owes, and how a stack's operations add to them."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from bootstrapper._control.heat.properties import Definition
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.checkpoint import apply_events, for_next_action, from_start
from bootstrapper._shared.protocol.events import Event
from bootstrapper._shared.protocol.order import Checkpoint
from bootstrapper._shared.protocol.result import SUCCESS, Result


class QueuedAction(Struct, frozen=True):
    action: Action
    definition: Definition
    # Its run, once it has one, and how many attempts that has had.
    run: str | None = None
    attempts: int = 0


class ActionQueue(Struct, frozen=True):
    # What the appliance has been given, in whole or in part, and so what DELETE must take away.
    applied: Definition | None = None
    # Empty unless the resource is in progress or has failed.
    tasks: list[QueuedAction] = []
    memory: Checkpoint = Checkpoint()

    def create(self, wanted: Definition) -> "ActionQueue":
        return ActionQueue(None, [QueuedAction(Action.CREATE, wanted)])

    def update(self, wanted: Definition, *, unhealthy: bool) -> "ActionQueue":
        if self.tasks:
            return self._resume(wanted)
        if self.applied is None:
            return self.create(wanted)
        if wanted.names_another_thing_than(self.applied):
            old = replace(self.applied, actions=wanted.actions)
            return replace(
                self, tasks=[QueuedAction(Action.DELETE, old), QueuedAction(Action.CREATE, wanted)]
            )
        if unhealthy or wanted.differs_from(self.applied):
            return replace(self, tasks=[QueuedAction(Action.UPDATE, wanted)])
        return replace(self, applied=wanted)

    def _resume(self, wanted: Definition) -> "ActionQueue":
        """The failed action goes on, with whatever the update has corrected."""
        failed = self.tasks[0]
        if failed.action is Action.DELETE:
            old = replace(failed, definition=replace(failed.definition, actions=wanted.actions))
            return replace(self, tasks=[old, QueuedAction(Action.CREATE, wanted)])
        if wanted.names_another_thing_than(failed.definition):
            # No step has been taken on that thing. The one before may never have existed, so no DELETE.
            return self.create(wanted)
        tasks = [replace(failed, definition=wanted)]
        if failed.action in (Action.SUSPEND, Action.RESUME) and wanted.differs_from(failed.definition):
            tasks.append(QueuedAction(Action.UPDATE, wanted))
        return replace(self, tasks=tasks)

    def perform(self, action: Action) -> "ActionQueue":
        """SUSPEND, RESUME or DELETE. It goes on if it has failed before, and drops another failed action."""
        if self.tasks and self.tasks[0].action is action:
            return replace(self, tasks=self.tasks[:1])
        tasks = [QueuedAction(action, self.applied)] if self.applied else []
        return replace(self, tasks=tasks, memory=from_start(self.memory))

    def with_checkpoint(self, adjust: Callable[[Checkpoint], Checkpoint]) -> "ActionQueue":
        return replace(self, memory=adjust(self.memory))

    def started(self, run: str) -> "ActionQueue":
        task = replace(self.tasks[0], run=run, attempts=self.tasks[0].attempts + 1)
        return replace(self, applied=task.definition, tasks=[task, *self.tasks[1:]])

    def skipped(self) -> "ActionQueue":
        """The first task is not among the resource's actions, or its failure is accepted."""
        return self._without_first(self.memory, succeeded=False)

    def after(self, events: list[Event], result: Result) -> "ActionQueue":
        return self.ended(apply_events(self.memory, events), succeeded=result.status == SUCCESS)

    def ended(self, memory: Checkpoint, *, succeeded: bool) -> "ActionQueue":
        return self._without_first(memory, succeeded=True) if succeeded else replace(self, memory=memory)

    def _without_first(self, memory: Checkpoint, *, succeeded: bool) -> "ActionQueue":
        task, *rest = self.tasks
        if task.action is Action.DELETE:
            return ActionQueue(None, rest)
        return ActionQueue(task.definition, rest, for_next_action(memory, task.definition.inputs, succeeded))
