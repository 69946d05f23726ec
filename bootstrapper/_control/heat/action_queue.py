"""Which actions the resource still owes, and how a stack's operations add to them."""

import secrets
from collections.abc import Callable, Mapping

from msgspec import Struct
from msgspec.structs import replace

from bootstrapper._control.heat.properties import Definition
from bootstrapper._shared.errors import Kind
from bootstrapper._shared.job.inputs import is_unchanged
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.checkpoint import apply_events, for_next_action, from_start
from bootstrapper._shared.protocol.events import Event, StepStarted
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
    # The id of what is configured, under which its states of `ensure` are kept. It outlasts a rename.
    thing: str = ""
    # Of the resources that have the thing, the one with the highest number is in charge of it.
    handovers: int = 0
    # That of the generation before.
    former: "ActionQueue | None" = None
    # It has come back to an earlier generation, and the appliance has yet to show its old host key.
    may_be_rebuilt: bool = False

    @property
    def latest(self) -> Definition | None:
        return self.tasks[-1].definition if self.tasks else self.applied

    @property
    def has_failed(self) -> bool:
        return bool(self.tasks and self.tasks[0].attempts)

    def queues(self) -> dict[str, "ActionQueue"]:
        """By row, as for a fleet."""
        return {"": self} if self.latest else {}

    def with_queues(self, queues: Mapping[str, "ActionQueue"]) -> "ActionQueue":
        return queues.get("", ActionQueue())

    def next_queues(self) -> dict[str, "ActionQueue"]:
        """Those whose first task the next worker has."""
        return {"": self}

    def with_definitions(self, change: Callable[[Definition], Definition]) -> "ActionQueue":
        tasks = [replace(task, definition=change(task.definition)) for task in self.tasks]
        former = self.former and self.former.with_definitions(change)
        return replace(self, applied=self.applied and change(self.applied), tasks=tasks, former=former)

    def update(self, wanted: Definition, *, unhealthy: bool) -> "ActionQueue":
        """It is a CREATE if there is nothing yet."""
        if self.latest and wanted.is_another_generation_than(self.latest):
            return replace(self._for_generation(wanted), former=replace(self, former=None))
        if self.tasks:
            return self._resume(wanted)
        if self.applied is None:
            return self._create(wanted)
        if wanted.names_another_thing_than(self.applied):
            old = replace(self.applied, actions=wanted.actions)
            return replace(
                self, tasks=[QueuedAction(Action.DELETE, old), QueuedAction(Action.CREATE, wanted)]
            )
        if unhealthy or wanted.differs_from(self.applied):
            return replace(self, tasks=[QueuedAction(Action.UPDATE, wanted)])
        return replace(self, applied=wanted)

    def _create(self, wanted: Definition) -> "ActionQueue":
        """The thing keeps its id, so that the CREATE withdraws what a failed run has declared."""
        tasks = [QueuedAction(Action.CREATE, wanted)]
        return replace(self, applied=None, tasks=tasks, memory=Checkpoint(), thing=self.thing or _new_id())

    def _for_generation(self, wanted: Definition) -> "ActionQueue":
        former = self.former
        if not (former and former.latest) or wanted.is_another_generation_than(former.latest):
            return ActionQueue()._create(wanted)
        # Only a run can tell the old server from one that has been rebuilt with the old image.
        action = Action.UPDATE if Action.UPDATE in wanted.actions else Action.CREATE
        if not former.tasks and not wanted.names_another_thing_than(former.latest):
            former = replace(former, tasks=[QueuedAction(action, wanted)])
        return replace(former.update(wanted, unhealthy=False), may_be_rebuilt=True)

    def _resume(self, wanted: Definition) -> "ActionQueue":
        """The failed action goes on, with whatever the update has corrected."""
        failed, memory = self.tasks[0], self.memory
        if failed.action is Action.DELETE:
            old = replace(failed, definition=replace(failed.definition, actions=wanted.actions))
            return replace(self, tasks=[old, QueuedAction(Action.CREATE, wanted)])
        if wanted.names_another_thing_than(failed.definition):
            # No step has been taken on that thing. The one before may never have existed, so no DELETE.
            return self._create(wanted)
        tasks = [replace(failed, definition=wanted)]
        if failed.action in (Action.SUSPEND, Action.RESUME) and wanted.differs_from(failed.definition):
            tasks.append(QueuedAction(Action.UPDATE, wanted))
        is_rollback = failed.action is Action.UPDATE and is_unchanged(wanted.inputs, memory.previous)
        if is_rollback and self.applied:
            memory = replace(memory, previous=self.applied.inputs)
        return replace(self, tasks=tasks, memory=memory)

    def taken_over(self, action: Action) -> "ActionQueue":
        """By another resource, which owes the thing this action."""
        assert self.latest
        memory = replace(from_start(self.memory), previous=self.applied.inputs if self.applied else {})
        tasks = [QueuedAction(action if self.applied else Action.CREATE, self.latest)]
        return replace(self, tasks=tasks, memory=memory, handovers=self.handovers + 1)

    def perform(self, action: Action) -> "ActionQueue":
        """With what is applied. The action goes on if it has failed before, and drops another failed one."""
        if self.tasks and self.tasks[0].action is action:
            return replace(self, tasks=self.tasks[:1])
        tasks = [QueuedAction(action, self.applied)] if self.applied else []
        return replace(self, tasks=tasks, memory=from_start(self.memory))

    def with_checkpoint(self, adjust: Callable[[Checkpoint], Checkpoint]) -> "ActionQueue":
        return replace(self, memory=adjust(self.memory))

    def started(self, run: str) -> "ActionQueue":
        task = replace(self.tasks[0], run=run, attempts=self.tasks[0].attempts + 1)
        return replace(self, tasks=[task, *self.tasks[1:]])

    def skipped(self) -> "ActionQueue":
        """The first task is not among the resource's actions, or its failure is accepted."""
        return self._without_first(self.memory, succeeded=False)

    def after(self, events: list[Event], result: Result) -> "ActionQueue":
        """A step is recorded before it is sent. So a run that has recorded none leaves nothing to delete."""
        task, memory = self.tasks[0], apply_events(self.memory, events)
        if result.status == SUCCESS:
            return self._without_first(memory, succeeded=True)
        if any(isinstance(event, StepStarted) for event in events):
            return replace(self, applied=task.definition, memory=memory, may_be_rebuilt=False)
        if self.may_be_rebuilt and result.error == Kind.HOST_KEY_MISMATCH.value:
            last, new = self.tasks[-1], ActionQueue(former=self.former)
            return new if last.action is Action.DELETE else new._create(last.definition)
        return replace(self, memory=memory)

    def _without_first(self, memory: Checkpoint, *, succeeded: bool) -> "ActionQueue":
        task, *rest = self.tasks
        if task.action is Action.DELETE:
            return ActionQueue(None, rest, thing=_new_id(), former=self.former)
        memory = for_next_action(memory, task.definition.inputs, succeeded)
        is_unproven = self.may_be_rebuilt and not succeeded
        return replace(self, applied=task.definition, tasks=rest, memory=memory, may_be_rebuilt=is_unproven)


def _new_id() -> str:
    return secrets.token_hex(8)
