"""Takes one step, with all its common keys. It knows no operation by name."""

import time
from dataclasses import dataclass, field
from typing import Any

from bootstrapper._deadline import Deadline
from bootstrapper._driver import facade
from bootstrapper._driver.contract import Operation, Turn
from bootstrapper._errors import Failure, Kind
from bootstrapper._job.model import Step
from bootstrapper._job.templates import Scope, as_expression, uses_in
from bootstrapper._run.events import Status, StepEnded, StepName, StepStarted
from bootstrapper._worker.appliance import Appliance
from bootstrapper._worker.performance import Performance
from bootstrapper._worker.redoing import Past
from bootstrapper._worker.replies import Judge
from bootstrapper._worker.reporter import Reporter
from bootstrapper._worker.secrets import Secrets
from bootstrapper._worker.survey import Survey

NEEDS_CAPTURE = "it cannot be checked without a capture that only a run makes"

# What a signal has room for, of the lines that a step has applied or would change.
_APPLIED_CHARACTERS = 8000
_DIFF_CHARACTERS = 32_000


@dataclass(frozen=True)
class Surroundings:
    """What all the steps of a run share."""

    reporter: Reporter
    secrets: Secrets
    captured_secrets: frozenset[str]
    captured: dict[str, Any]
    past: Past
    deadline: Deadline
    # Only show what would change.
    check: bool

    def lacks_capture(self, tree: Any) -> bool:
        needed = {
            use.key for use in uses_in(tree) if use.root == "captured" or use.key in self.captured_secrets
        }
        return not needed <= {None, *self.captured, *self.secrets.values}


def in_step(name: StepName, failure: Failure) -> Failure:
    return Failure(failure.kind, f"{name.appliance}, step '{name.name}': {failure}")


@dataclass
class StepRun:
    step: Step
    name: StepName
    appliance: Appliance
    survey: Survey
    scope: Scope
    run: Surroundings
    _started: bool = False
    _diff: list[str] = field(default_factory=list)
    _captured: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        may_quote = not self._captures_secret
        self._performance = Performance(
            self.step,
            self.name,
            self.appliance,
            self.run.deadline,
            lambda reply: Judge(reply, self.scope, may_quote=may_quote),
            self._start,
            may_quote,
        )

    def take(self) -> None:
        began = time.monotonic()
        try:
            status, note = self._check() if self.run.check else self._take()
        except Failure as failure:
            self._end(Status.OUTCOME_UNKNOWN if self._performance.unconfirmed else Status.FAILED, "", began)
            raise in_step(self.name, failure) from None
        self._end(status, note, began)

    def _start(self) -> None:
        if not self._started:
            self.run.reporter.report(StepStarted(self.name))
            self._started = True

    def _end(self, status: Status, note: str, began: float) -> None:
        log, effect = self.appliance.setting.transcript.take(), self._performance.effect
        if self._captures_secret:
            # Until it is captured, the redactor does not know the secret.
            log = "[this step captures a secret, so its conversation is not kept]"
        seconds = round(time.monotonic() - began, 3)
        note = "; ".join(filter(None, (note, effect.note)))
        ended = StepEnded(
            self.name,
            status,
            seconds,
            note,
            self._captured,
            log,
            applied=_last_of(effect.applied, _APPLIED_CHARACTERS),
            diff=_last_of(self._diff, _DIFF_CHARACTERS),
            unsaved=effect.unsaved and not self.step.reconnect,
            settles=effect.saved or effect.rebooted,
        )
        self.run.reporter.report(ended)

    @property
    def _captures_secret(self) -> bool:
        return not self.run.captured_secrets.isdisjoint(self.step.capture)

    def _take(self) -> tuple[Status, str]:
        step, past, appliance, note = self.step, self.run.past, self.appliance, ""
        if step.when is not None and not self.scope.condition(step.when):
            return Status.SKIPPED, "'when' is false"
        operation = appliance.prepare(step, self.scope)
        if past.is_done(self.name):
            why = past.why_again(step, self.name, operation, appliance, self.survey, set(self.run.captured))
            if not why:
                self._pass_over(operation)
                return Status.DONE, "in an earlier attempt"
            note = f"repeated, because {why}"
        if operation.is_empty():
            return Status.SKIPPED, "there is nothing to send"
        if past.is_unknown(self.name):
            if not (appliance.setting.driver.spec.is_idempotent(operation) or step.unless):
                reason = "it was sent, but never confirmed; give it an 'unless', or rerun with '--unknown'"
                raise Failure(Kind.OUTCOME_UNKNOWN, reason)
            note = "repeated, because its outcome was unknown"
        appliance.session(self.run.deadline)
        if self._is_needless():
            return Status.SKIPPED, "'unless' passed"
        self.survey.before(operation, self.run.deadline)
        appliance.was_changed |= not appliance.setting.driver.spec.only_reads(operation)
        try:
            judge = self._performance.perform(operation)
        finally:
            if self._started:
                self.survey.after(operation, self._performance.changed)
        self._capture(judge)
        return Status.DONE, note

    def _pass_over(self, operation: Operation) -> None:
        if self.run.past.is_unsaved(self.name):
            self.appliance.unsaved.add(self.name.name, operation)

    def _is_needless(self) -> bool:
        unless = self.step.unless
        return bool(
            unless and self._performance.probe(self.appliance.prepare(unless, self.scope), unless.expect)
        )

    def _check(self) -> tuple[Status, str]:
        """Sends only what the driver knows to be a read, and `unless`."""
        step, appliance = self.step, self.appliance
        unless = step.unless and [step.unless.arguments, step.unless.expect]
        if self.run.lacks_capture(
            [step.when and as_expression(step.when), step.arguments, unless, appliance.keys]
        ):
            self.survey.foresee(None)
            return Status.SKIPPED, NEEDS_CAPTURE
        if step.when is not None and not self.scope.condition(step.when):
            return Status.SKIPPED, "'when' is false"
        if (operation := appliance.prepare(step, self.scope)).is_empty():
            return Status.SKIPPED, "there is nothing to send"
        appliance.session(self.run.deadline)
        if self._is_needless():
            return Status.SKIPPED, "'unless' passed"
        only_reads = operation.never_changes or appliance.setting.driver.spec.only_reads(operation)
        if only_reads and not step.reconnect:
            return self._look(operation)
        diff = facade.preview(
            appliance.session(self.run.deadline), operation, Turn(self.run.deadline, appliance)
        )
        self.survey.foresee(None if diff is None else bool(diff))
        self._diff = diff or []
        if diff is None:
            return Status.CHECKED, "it would be sent; the driver cannot tell what that would change"
        return Status.CHECKED, "it would change the appliance" if diff else "no change"

    def _look(self, operation: Operation) -> tuple[Status, str]:
        """What it looks for may be what an earlier step would have made, so its absence is no failure."""
        try:
            judge = self._performance.look(operation, (*self.step.expect, *self.step.until))
            judge.require("expect", (*self.step.expect, *self.step.until))
            self._capture(judge)
        except Failure as failure:
            if failure.kind not in (Kind.REJECTED, Kind.EXPECTATION_FAILED):
                raise
            return Status.CHECKED, f"as things are, {failure}"
        return Status.DONE, ""

    def _capture(self, judge: Judge) -> None:
        for name, value in judge.capture(self.step.capture).items():
            if name not in self.run.captured_secrets:
                self._captured[name] = self.run.captured[name] = value
            elif isinstance(value, str) and value:
                # If the store fails, the step has had its effect all the same, and is not repeated unasked.
                self._performance.unconfirmed = True
                self.run.secrets.keep(name, value)
                self._performance.unconfirmed = False
            else:
                raise Failure(Kind.EXPECTATION_FAILED, f"the capture of secret '{name}' is empty, or no text")


def _last_of(lines: list[str], room: int) -> list[str]:
    size = 0
    for count, line in enumerate(reversed(lines)):
        if (size := size + len(line)) > room:
            return [f"[{len(lines) - count:,} earlier lines]", *lines[len(lines) - count :]]
    return lines
