"""What the `ensure` steps of a job declare on one appliance, as far as that is known before their turn.

By it, a line that has moved to a later step is not withdrawn by the earlier one.
"""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property

from msgspec import to_builtins

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.errors import Failure, Mistake
from bootstrapper._shared.job.model import ImpliedStep, Step
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._shared.rendering.template_text import uses_of_step
from bootstrapper._worker.ensure.shown import Edit, Item, Shown
from bootstrapper._worker.ensure.targets.base import BaseTarget
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.run_context import RunContext
from bootstrapper._worker.steps.templates import when_is_false


class DeclaredSteps:
    """A tag is STEP/ITEM. It names a step, or one item of its `for_each`, from run to run."""

    def __init__(self, appliance: ApplianceConnection, run: RunContext) -> None:
        self._appliance, self._run = appliance, run
        job = run.job
        own = [step for step in job.steps if step.is_ensure and job.appliance_of(step) == appliance.name]
        self._steps = [step for step in own if not isinstance(step, ImpliedStep)]
        self._names = dict(zip(map(id, self._steps), _lasting_names(self._steps), strict=True))
        # For each step of this action, how many steps of other kinds come before it.
        self._blocks: dict[str, int] = {}
        others = 0
        for step in run.steps:
            others += not step.is_ensure
            if id(step) in self._names:
                self._blocks[self._names[id(step)]] = others
        # By tag: the lines, with their sections.
        self._lines: dict[str, set[Item]] = {}
        # The lines of the tags that are sure to be taken in this action.
        self.certain: dict[str, list[Item]] = {}
        self._to_come: dict[str, None] = {}
        self._taken: set[str] = set()
        self._left_alone: set[str] = set()
        # The steps whose turn is over, and those whose lines cannot be told before it, or that have none.
        self._passed: set[str] = set()
        self._unknown: set[str] = set()

    def tag(self, step: Step, scope: Scope) -> str:
        item = self._run.redactor.value(scope.names.get("item"))
        return f"{self._names.get(id(step), '')}/{'' if step.for_each is None else _digest(item)}"

    def operations(self) -> list[Operation]:
        return [operation for _, _, operation in self._rendered]

    def foresee(self, target: BaseTarget, shown: Shown) -> None:
        """A DELETE wants nothing."""
        if self._run.work.action is Action.DELETE:
            return
        for step in self._steps:
            if self._names[id(step)] not in self._blocks or self._reads_captures(step):
                self._unknown.add(self._names[id(step)])
        for step, scope, operation in self._rendered:
            try:
                self._foresee_item(step, scope, target.declared(operation, shown))
            except Mistake:  # Its own turn will tell why.
                self._unknown.add(self._names[id(step)])

    def sent_by_other_steps(self, target: BaseTarget, shown: Shown) -> set[Item]:
        """What this action's `config` steps put there. A DELETE leaves nothing to them."""
        run, edits = self._run, []
        for step in () if run.work.action is Action.DELETE else run.steps:
            if step.operation == "config" and run.job.appliance_of(step) == self._appliance.name:
                with suppress(Failure):  # Its own turn will tell why.
                    for _, _, operation in self._render(step):
                        edits += target.sent_by(operation, shown)
        return with_sections(edit.item for edit in edits)

    @cached_property
    def _rendered(self) -> list[tuple[Step, Scope, Operation]]:
        rendered = []
        for step in self._steps:
            try:
                rendered += self._render(step)
            except Failure:
                if self._run.work.action is not Action.DELETE:
                    self._unknown.add(self._names[id(step)])
        return rendered

    def _render(self, step: Step) -> list[tuple[Step, Scope, Operation]]:
        scopes = [each for each in self._run.scope.each(step.for_each) if not when_is_false(step, each)]
        return [(step, scope, self._appliance.prepare(step, scope)) for scope in scopes]

    def _foresee_item(self, step: Step, scope: Scope, wanted: list[Edit]) -> None:
        tag = self.tag(step, scope)
        self._lines[tag] = with_sections(edit.item for edit in wanted)
        if self._run.work.action in step.actions and tag not in self._taken:
            self._to_come[tag] = None
            if not (step.unless or _step_in(tag) in self._unknown):
                self.certain[tag] = [edit.item for edit in wanted]

    def _reads_captures(self, step: Step) -> bool:
        return any(
            use.root == "captured" or use.key in self._run.captured_secrets for use in uses_of_step(step)
        )

    def take(self, tag: str, wanted: Sequence[Edit]) -> bool:
        """True if its lines are other than were foreseen."""
        items = [edit.item for edit in wanted]
        is_news = bool(items) and self.certain.get(tag) != items
        self._lines[tag], self.certain[tag] = with_sections(items), items
        self._taken.add(tag)
        self._to_come.pop(tag, None)
        return is_news

    def leave_alone(self, tag: str) -> None:
        self._taken.add(tag)
        self._left_alone.add(tag)
        self._to_come.pop(tag, None)

    def end(self, step: Step) -> None:
        """All of its items have had their turn."""
        self._passed.add(self._names.get(id(step), ""))

    def is_over(self) -> bool:
        """Whether no step that is yet to come can want a line."""
        return not self._awaited()

    def is_due(self, tag: str) -> bool:
        """Whether the lines that this tag has given up are to be withdrawn now.

        Steps that follow each other directly add all their lines first, since an old line of one may still be
        in use by an old line of the next.
        """
        awaited = self._awaited()
        if not awaited:
            return True
        present = max(
            (self._blocks.get(step, 0) for step in (*map(_step_in, self._taken), *self._passed)), default=0
        )
        if any(self._blocks[step] <= present for step in awaited):
            return False
        if _step_in(tag) in self._blocks:
            return self._blocks[_step_in(tag)] <= present
        return awaited.isdisjoint(self._unknown)

    def _awaited(self) -> set[str]:
        to_come = {_step_in(tag) for tag in self._to_come} | (self._unknown & self._blocks.keys())
        return to_come - self._passed

    def is_to_come(self, tag: str) -> bool:
        return tag not in self._taken

    def is_protected(self, tag: str) -> bool:
        """Whether its lines stay as they are, whatever the job's text has now."""
        step = _step_in(tag)
        is_unknown = step in self._unknown and step not in self._passed and tag not in self._taken
        return is_unknown or tag in self._left_alone

    def wants(self, tag: str, item: Item) -> bool:
        return item in self._lines.get(tag, ()) and self._is_live(tag)

    def wanted(self) -> dict[Item, str]:
        """Each line that a step wants, and the tag of one that does."""
        return {item: tag for tag, items in self._lines.items() if self._is_live(tag) for item in items}

    def _is_live(self, tag: str) -> bool:
        return tag in self._taken or _step_in(tag) not in self._passed


def with_sections(items: Iterable[Item]) -> set[Item]:
    found = set(items)
    headers = {Item(path[:-1], path[-1]) for path in {item.path for item in found} if path}
    return found.union(headers, *(header.parents() for header in headers))


def _lasting_names(steps: list[Step]) -> list[str]:
    """One without a name is not known by its lines, which change, but by when it runs."""
    occurrences: Counter[str] = Counter()
    names = []
    for step in steps:
        conditions = [sorted(step.actions), step.when, step.for_each, to_builtins(step.unless, enc_hook=str)]
        name = _digest(step.name or conditions)
        occurrences[name] += 1
        names.append(f"{name}.{occurrences[name]}")
    return names


def _step_in(tag: str) -> str:
    return tag.partition("/")[0]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]
