"""A driver's ensure.yaml, format version 1: cases that take its rules through the planner."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from msgspec import Meta

from bootstrapper._shared.drivers.command_line.blocks import config_lines
from bootstrapper._shared.drivers.command_line.operations import Ensure
from bootstrapper._shared.drivers.command_line.spec import Spec
from bootstrapper._shared.errors import Failure, Mistake
from bootstrapper._shared.job import yaml_loader
from bootstrapper._shared.job.binding import Model, bind, under
from bootstrapper._shared.job.load import check_version
from bootstrapper._shared.job.values import Pattern
from bootstrapper._worker.ensure.converge import Convergence
from bootstrapper._worker.ensure.ownership import Books
from bootstrapper._worker.ensure.parse import ShownLines
from bootstrapper._worker.ensure.plan import Goal
from bootstrapper._worker.ensure.shown import Edit
from bootstrapper._worker.ensure.targets.command_line import Target
from bootstrapper._worker.steps.declared_steps import with_sections

FORMAT = 1
FILE = "ensure.yaml"


class Case(Model, frozen=True, kw_only=True):
    # What the appliance shows before the job comes.
    shown: str = ""
    # What an earlier run has declared, and what the appliance has shown since, if not just those lines more.
    before: Ensure = Ensure()
    then_shown: str | None = None
    declared: Ensure = Ensure()
    sent: str = ""
    refused: Pattern | None = None


class Cases(Model, frozen=True, kw_only=True):
    version: Annotated[int, Meta(ge=1, le=FORMAT)]
    cases: dict[str, Case]


@dataclass
class _Appliance:
    """It does just what the rules say, unless it is told what to show next."""

    shown: ShownLines
    next_shown: ShownLines | None = None
    sent: list[str] = field(default_factory=list)

    def read(self) -> ShownLines:
        return self.shown

    def send(self, edits: Sequence[Edit]) -> None:
        self.sent += "\n".join(self.shown.lines_for(edits)).split("\n")
        self.shown, self.next_shown = self.next_shown or self.shown.after(edits), None


def check_cases(spec: object, file: Path) -> list[Mistake]:
    """One for each case that fails. A file that cannot be read raises its own."""
    with yaml_loader.in_file(file):
        tree = yaml_loader.parse(yaml_loader.read_text(file))
        check_version(tree, "case", FORMAT)
        cases = bind(tree, Cases).cases
        if not (isinstance(spec, Spec) and "ensure" in spec.operations()):
            raise Mistake("these cases are for a command-line driver that has 'ensure'")
    mistakes = []
    for name, written in zip(tree["cases"] or (), cases.values(), strict=True):
        try:
            with yaml_loader.in_file(file), under(name):
                _check_case(spec, name, written)
        except Mistake as mistake:
            mistakes.append(mistake)
    return mistakes


def _check_case(spec: Spec, name: str, case: Case) -> None:
    appliance, books = _Appliance(_parse(spec, case.shown)), Books()
    appliance.next_shown = None if case.then_shown is None else _parse(spec, case.then_shown)
    try:
        _converge(spec, case.before, appliance, books)
        appliance = _Appliance(appliance.next_shown or appliance.shown)
        _converge(spec, case.declared, appliance, books)
    except Failure as failure:
        if case.refused and re.search(case.refused, failure.reason):
            return
        raise Mistake(f"case '{name}' is refused: {failure.reason}") from None
    if case.refused or _stripped(appliance.sent) != _stripped(case.sent.splitlines()):
        instead = "is not refused" if case.refused else "does not send what 'sent' has"
        lines = "".join(f"\n    {line}" for line in appliance.sent) or " nothing"
        raise Mistake(f"case '{name}' {instead}; it sends{lines}")


def _converge(spec: Spec, ensure: Ensure, appliance: _Appliance, books: Books) -> None:
    """As a job with this one step does."""
    spec.check_operation(ensure, next(iter(spec.transports)))
    target, shown = Target(spec), appliance.shown
    wanted = target.declared(ensure, shown)
    kept = with_sections(edit.item for edit in wanted)
    leaving = [item for item, line in books.owned.items() if item not in kept and not line.is_incidental]
    purges = target.exclusive(ensure, shown)
    goal = Goal(wanted, leaving, kept, unseen=target.unseen(ensure, wanted, shown), purges=purges)
    goal.is_exclusive = purges or goal.is_exclusive
    books.adopt("", goal, shown)
    Convergence(goal, books).run(appliance)
    books.guarded.clear()


def _parse(spec: Spec, text: str) -> ShownLines:
    assert spec.config
    ignored = spec.config.ignore
    lines = [line for line in text.splitlines() if not any(re.search(each, line) for each in ignored)]
    return ShownLines.parse(config_lines(lines, spec.blocks), spec.config)


def _stripped(lines: list[str]) -> list[str]:
    return [line.strip() for line in lines if line.strip()]
