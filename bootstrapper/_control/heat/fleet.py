"""The actions of a resource with `each`: a queue for each row. Rows with the same action share a worker."""

import hashlib
from collections.abc import Callable, Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bootstrapper._control.heat.action_queue import ActionQueue, QueuedAction
from bootstrapper._control.heat.properties import Definition
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.events import Event, by_row
from bootstrapper._shared.protocol.order import Checkpoint
from bootstrapper._shared.protocol.result import Result


class FleetQueue(Struct, frozen=True):
    rows: dict[str, ActionQueue] = {}
    # A row's definition has a digest in place of its job, drivers and files, which are here once.
    texts: dict[str, tuple[str, dict[str, str]]] = {}
    # Of each row's last run.
    results: dict[str, Result] = {}
    # By the same digests as `texts`.
    files: dict[str, dict[str, str]] = {}

    @property
    def has_failed(self) -> bool:
        return any(queue.has_failed for queue in self.rows.values())

    def queues(self) -> dict[str, ActionQueue]:
        """By row, with their texts."""

        def with_text(definition: Definition) -> Definition:
            job, drivers = self.texts[definition.job]
            return replace(definition, job=job, drivers=drivers, files=self.files.get(definition.job, {}))

        return {name: queue.with_definitions(with_text) for name, queue in self.rows.items()}

    def with_queues(self, queues: Mapping[str, ActionQueue]) -> "FleetQueue":
        texts: dict[str, tuple[str, dict[str, str]]] = {}
        files: dict[str, dict[str, str]] = {}

        def with_digest(definition: Definition) -> Definition:
            text = (definition.job, definition.drivers)
            whole = (text, definition.files)
            digest = next((digest for digest in texts if (texts[digest], files[digest]) == whole), None)
            digest = digest or hashlib.sha256(msgspec.json.encode(whole)).hexdigest()[:16]
            texts[digest], files[digest] = whole
            return replace(definition, job=digest, drivers={}, files={})

        rows = {name: queue.with_definitions(with_digest) for name, queue in queues.items() if queue.latest}
        results = {name: self.results[name] for name in rows if name in self.results}
        return FleetQueue(rows, texts, results, files)

    def next_queues(self) -> dict[str, ActionQueue]:
        """Rows that owe the same action of the same job. What leaves goes before what comes."""
        pending = {
            name: (each.tasks[0].action, each.tasks[0].definition.job)
            for name, each in self.rows.items()
            if each.tasks
        }
        first = min(pending.values(), key=lambda each: each[0] is not Action.DELETE, default=None)
        return {name: queue for name, queue in self.queues().items() if first and pending.get(name) == first}

    @property
    def tasks(self) -> list[QueuedAction]:
        """The next worker's, if there is one."""
        group = [queue.tasks[0] for queue in self.next_queues().values()]
        if not group:
            return []
        last = max(group, key=lambda task: task.attempts)
        return [replace(last, definition=replace(last.definition, inputs={}, references={}))]

    def update(self, wanted: Definition, *, unhealthy: bool) -> "FleetQueue":
        """A new row gets CREATE, one that has gone DELETE, and one that has changed UPDATE."""
        before = self.queues()
        rows = {
            name: before.get(name, ActionQueue()).update(definition, unhealthy=unhealthy)
            for name, definition in wanted.by_row().items()
        }
        for name, queue in before.items():
            if name not in rows and queue.applied:
                leaving = replace(queue, applied=replace(queue.applied, actions=wanted.actions))
                rows[name] = leaving.perform(Action.DELETE)
        return self.with_queues(rows)

    def perform(self, action: Action) -> "FleetQueue":
        return self._changed(self.queues(), lambda queue: queue.perform(action))

    def with_checkpoint(self, adjust: Callable[[Checkpoint], Checkpoint]) -> "FleetQueue":
        return self._changed(self.queues(), lambda queue: queue.with_checkpoint(adjust))

    def started(self, run: str) -> "FleetQueue":
        return self._changed(self.next_queues(), lambda queue: queue.started(run))

    def skipped(self) -> "FleetQueue":
        return self._changed(self.next_queues(), ActionQueue.skipped)

    def after(self, events: list[Event], result: Result) -> "FleetQueue":
        rows, results, grouped = self.queues(), dict(self.results), by_row(events)
        for number, ended in enumerate(result.rows or [], 1):
            name = str(ended.name)
            rows[name] = rows[name].after(grouped.get(number, []), ended)
            results[name] = ended
        return replace(self, results=results).with_queues(rows)

    def _changed(
        self, some: Mapping[str, ActionQueue], change: Callable[[ActionQueue], ActionQueue]
    ) -> "FleetQueue":
        return self.with_queues(self.queues() | {name: change(queue) for name, queue in some.items()})
