"""The actions of a resource with `each`: a queue for each row. Rows with the same action share a worker."""

import hashlib
from collections.abc import Callable

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bootstrapper._control.heat.action_queue import ActionQueue, QueuedAction
from bootstrapper._control.heat.properties import Definition
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.checkpoint import apply_events
from bootstrapper._shared.protocol.events import Event, by_row
from bootstrapper._shared.protocol.order import Checkpoint, Row
from bootstrapper._shared.protocol.result import SUCCESS, Result


class FleetQueue(Struct, frozen=True):
    rows: dict[str, ActionQueue] = {}
    # A row's definition has a digest in place of its job and drivers, which are here once.
    texts: dict[str, tuple[str, dict[str, str]]] = {}
    # Of each row's last run.
    results: dict[str, Result] = {}

    def create(self, wanted: Definition) -> "FleetQueue":
        return FleetQueue().update(wanted, unhealthy=False)

    def update(self, wanted: Definition, *, unhealthy: bool) -> "FleetQueue":
        """A new row gets CREATE, one that has gone DELETE, and one that has changed UPDATE."""
        text = (wanted.job, wanted.drivers)
        digest = hashlib.sha256(msgspec.json.encode(text)).hexdigest()[:16]
        common = replace(wanted, job=digest, drivers={}, rows=None)
        rows = {
            row.name: self.rows.get(row.name, ActionQueue()).update(
                replace(common, inputs=row.inputs, references=row.references, identity=row.identity),
                unhealthy=unhealthy,
            )
            for row in wanted.rows or []
        }
        for name, queue in self.rows.items():
            if name not in rows and queue.applied:
                leaving = replace(queue, applied=replace(queue.applied, actions=wanted.actions))
                rows[name] = leaving.perform(Action.DELETE)
        return self._with(rows, {digest: text})

    def perform(self, action: Action) -> "FleetQueue":
        return self._with({name: queue.perform(action) for name, queue in self.rows.items()})

    def with_checkpoint(self, adjust: Callable[[Checkpoint], Checkpoint]) -> "FleetQueue":
        return self._with({name: queue.with_checkpoint(adjust) for name, queue in self.rows.items()})

    @property
    def tasks(self) -> list[QueuedAction]:
        """The next worker's, if there is one."""
        group = [self.rows[name].tasks[0] for name in self._group()]
        if not group:
            return []
        last = max(group, key=lambda task: task.attempts)
        job, drivers = self.texts[last.definition.job]
        definition = replace(last.definition, job=job, drivers=drivers, inputs={}, references={})
        return [replace(last, definition=definition)]

    def next_rows(self) -> list[Row]:
        rows = []
        for number, name in enumerate(self._group(), 1):
            wanted = self.rows[name].tasks[0].definition
            rows.append(Row(number, name, wanted.inputs, wanted.references, self.rows[name].memory))
        return rows

    def started(self, run: str) -> "FleetQueue":
        return self._with(self.rows | {name: self.rows[name].started(run) for name in self._group()})

    def skipped(self) -> "FleetQueue":
        return self._with(self.rows | {name: self.rows[name].skipped() for name in self._group()})

    def after(self, events: list[Event], result: Result) -> "FleetQueue":
        rows, results, grouped = dict(self.rows), dict(self.results), by_row(events)
        for number, ended in enumerate(result.rows or [], 1):
            name = str(ended.name)
            checkpoint = apply_events(rows[name].memory, grouped.get(number, []))
            rows[name] = rows[name].ended(checkpoint, succeeded=ended.status == SUCCESS)
            results[name] = ended
        return replace(self, results=results)._with(rows)

    def _group(self) -> list[str]:
        """Rows that owe the same action of the same job. What leaves goes before what comes."""
        pending = {
            name: (each.tasks[0].action, each.tasks[0].definition.job)
            for name, each in self.rows.items()
            if each.tasks
        }
        first = min(pending.values(), key=lambda each: each[0] is not Action.DELETE, default=None)
        return [name for name, each in pending.items() if each == first]

    def _with(
        self, rows: dict[str, ActionQueue], texts: dict[str, tuple[str, dict[str, str]]] | None = None
    ) -> "FleetQueue":
        rows = {name: queue for name, queue in rows.items() if queue.applied or queue.tasks}
        definitions = [queue.applied for queue in rows.values()]
        definitions += [task.definition for queue in rows.values() for task in queue.tasks]
        known = self.texts | (texts or {})
        results = {name: self.results[name] for name in rows if name in self.results}
        return FleetQueue(rows, {each.job: known[each.job] for each in definitions if each}, results)
