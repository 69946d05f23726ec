"""The agenda of a resource with `each`: one for each row, worked through a worker's worth at a time."""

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
        for name, agenda in self.rows.items():
            if name not in rows and agenda.applied:
                leaving = replace(agenda, applied=replace(agenda.applied, actions=wanted.actions))
                rows[name] = leaving.perform(Action.DELETE)
        return self._with(rows, {digest: text})

    def perform(self, action: Action) -> "FleetQueue":
        return self._with({name: agenda.perform(action) for name, agenda in self.rows.items()})

    def remembering(self, adjust: Callable[[Checkpoint], Checkpoint]) -> "FleetQueue":
        return self._with({name: agenda.remembering(adjust) for name, agenda in self.rows.items()})

    @property
    def tasks(self) -> list[QueuedAction]:
        """The next worker's, if there is one."""
        if not (group := [self.rows[name].tasks[0] for name in self._group()]):
            return []
        last = max(group, key=lambda task: task.attempts)
        job, drivers = self.texts[last.definition.job]
        return [
            replace(
                last, definition=replace(last.definition, job=job, drivers=drivers, inputs={}, references={})
            )
        ]

    def next_rows(self) -> list[Row]:
        return [
            Row(number, name, wanted.inputs, wanted.references, self.rows[name].memory)
            for number, name in enumerate(self._group(), 1)
            for wanted in [self.rows[name].tasks[0].definition]
        ]

    def begun(self, run: str) -> "FleetQueue":
        return self._with(self.rows | {name: self.rows[name].begun(run) for name in self._group()})

    def passed_over(self) -> "FleetQueue":
        return self._with(self.rows | {name: self.rows[name].passed_over() for name in self._group()})

    def after(self, events: list[Event], result: Result) -> "FleetQueue":
        rows, results, grouped = dict(self.rows), dict(self.results), by_row(events)
        for number, ended in enumerate(result.rows or [], 1):
            agenda = rows[name := str(ended.name)]
            memory = apply_events(agenda.memory, grouped.get(number, []))
            rows[name], results[name] = agenda.ended(memory, succeeded=ended.status == SUCCESS), ended
        return replace(self, results=results)._with(rows)

    def _group(self) -> list[str]:
        """Rows that owe the same action of the same job. What leaves goes before what comes."""
        owed = {
            name: (each.tasks[0].action, each.tasks[0].definition.job)
            for name, each in self.rows.items()
            if each.tasks
        }
        first = min(owed.values(), key=lambda each: each[0] is not Action.DELETE, default=None)
        return [name for name, each in owed.items() if each == first]

    def _with(
        self, rows: dict[str, ActionQueue], texts: dict[str, tuple[str, dict[str, str]]] | None = None
    ) -> "FleetQueue":
        rows = {name: agenda for name, agenda in rows.items() if agenda.applied or agenda.tasks}
        definitions = (
            each
            for agenda in rows.values()
            for each in (agenda.applied, *(t.definition for t in agenda.tasks))
        )
        known = self.texts | (texts or {})
        results = {name: self.results[name] for name in rows if name in self.results}
        return FleetQueue(rows, {each.job: known[each.job] for each in definitions if each}, results)
