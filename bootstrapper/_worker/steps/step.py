"""Takes one step, with all its common keys. It knows no operation by name."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from msgspec.structs import replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.blanks import NothingNamed
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.model import Step
from bootstrapper._shared.protocol.events import Finding, Status, StepEnded, StepName, StepStarted
from bootstrapper._shared.rendering.render import Scope, as_expression, uses_in
from bootstrapper._worker.reporting.reporter import Reporter
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import Effect, OperationContext, TaskWait
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.captures import Captures
from bootstrapper._worker.steps.change_detector import ChangeDetector
from bootstrapper._worker.steps.executor import StepExecutor
from bootstrapper._worker.steps.expectations import ReplyMatcher
from bootstrapper._worker.steps.fingerprint import Fingerprinter
from bootstrapper._worker.steps.leftovers import Leftovers, WouldSaveHalf
from bootstrapper._worker.steps.outputs import Outputs
from bootstrapper._worker.steps.resume import ResumePolicy
from bootstrapper._worker.steps.rotation import Rotation
from bootstrapper._worker.steps.secrets import Secrets

NEEDS_CAPTURE = "it cannot be checked without a capture that only a run makes"
_IN_DOUBT = (
    "it is done, but a secret that it reads may have changed since, and it is not safe to repeat; "
    "rerun with '--unknown repeat' or '--unknown skip'"
)

# What a signal has room for, of the lines that a step has applied or would change.
_APPLIED_CHARACTERS = 8000
_DIFF_CHARACTERS = 32_000


@dataclass(frozen=True)
class RunContext:
    """What all the steps of a run share."""

    reporter: Reporter
    secrets: Secrets
    captured_secrets: frozenset[str]
    # Those to which a run of this action gives a new value.
    rotated_secrets: frozenset[str]
    captures: Captures
    outputs: Outputs
    fingerprinter: Fingerprinter
    past: ResumePolicy
    task_wait: Callable[[Step], TaskWait]
    deadline: Deadline
    # Only show what would change.
    check: bool
    rotations: list[Rotation] = field(default_factory=list)

    def lacks_capture(self, tree: Any) -> bool:
        needed = {
            use.key for use in uses_in(tree) if use.root == "captured" or use.key in self.captured_secrets
        }
        return not needed <= {None, *self.captures.so_far, *self.secrets.values}


def in_step(name: StepName, failure: Failure) -> Failure:
    return Failure(failure.kind, f"{name.appliance}, step '{name.name}': {failure}")


@dataclass
class StepRun:
    step: Step
    name: StepName
    appliance: ApplianceConnection
    survey: ChangeDetector
    leftovers: Leftovers
    scope: Scope
    run: RunContext
    _started: bool = False
    _diff: list[str] = field(default_factory=list)
    _captured: dict[str, Any] = field(default_factory=dict)
    _finding: Finding | None = None
    # An earlier attempt has done it, perhaps with a secret that has changed since.
    _is_in_doubt: bool = False

    def __post_init__(self) -> None:
        step = self.step
        self._executor = self._performance_for((*step.expect, *step.until, *step.capture.values()))

    def _performance_for(self, conditions: tuple[str, ...]) -> StepExecutor:
        may_quote = not self._captures_secret
        return StepExecutor(
            self.step,
            self.name,
            self.appliance,
            self.run.deadline,
            lambda reply: ReplyMatcher(reply, conditions, self.scope, may_quote=may_quote),
            self._start,
            may_quote,
            task_wait=self.run.task_wait(self.step),
        )

    def take(self) -> None:
        began = time.monotonic()
        try:
            status, note = self._check() if self.run.check else self._take()
        except NothingNamed as blank:
            status, note = Status.SKIPPED, f"nothing was sent, because {blank.reason}"
        except Failure as failure:
            is_unknown = self._executor.unconfirmed or self._is_in_doubt
            self._end(Status.OUTCOME_UNKNOWN if is_unknown else Status.FAILED, "", began)
            raise in_step(self.name, failure) from None
        if status is Status.SKIPPED:
            self.run.captures.fall_back_on(self.run.past.captured_by(self.step, self.name))
        self._end(status, note, began)
        for rotation in self.run.rotations:
            rotation.after_item(status, note, self.name.key)

    def _start(self) -> None:
        if not self._started:
            self.run.reporter.report(StepStarted(self.name))
            self._started = True

    def _end(self, status: Status, note: str, began: float) -> None:
        log, effect = self.appliance.setting.transcript.take(), self._executor.effect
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
            settles=effect.saved,
            finding=self._finding,
            outputs=self.run.outputs.news(has_captured=bool(self.step.capture)),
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
        fingerprint = self.run.fingerprinter.of(step, operation, appliance, self.scope)
        self.name = replace(self.name, key=f"{self.name.key}/{fingerprint}")
        if past.is_done(self.name):
            if why := past.why_again(step, self.name, operation, appliance, self.survey):
                note = f"repeated, because {why}"
            elif not past.may_be_stale(self.name):
                self._pass_over(operation)
                return Status.DONE, "in an earlier attempt"
            elif step.unless:
                note = "repeated, because a secret that it reads may have changed"
            else:
                self._is_in_doubt = True
                raise Failure(Kind.OUTCOME_UNKNOWN, _IN_DOUBT)
        if operation.is_empty():
            return Status.SKIPPED, "there is nothing to send"
        if past.is_unknown(self.name):
            if not (appliance.setting.driver.spec.is_idempotent(operation) or step.unless):
                reason = "it was sent, but never confirmed; give it an 'unless', or rerun with '--unknown'"
                raise Failure(Kind.OUTCOME_UNKNOWN, reason)
            note = "repeated, because its outcome was unknown"
            self._executor.is_resumed = True
        appliance.session(self.run.deadline)
        if self.is_needless():
            return Status.SKIPPED, "'unless' passed"
        self._capture(self._perform(operation))
        return Status.DONE, note

    def _perform(self, operation: Operation) -> ReplyMatcher:
        appliance, executor, deadline = self.appliance, self._executor, self.run.deadline
        if not appliance.setting.driver.spec.only_reads(operation):
            self.leftovers.check(self.name, operation, deadline)
            appliance.was_changed = True
        for rotation in self.run.rotations:
            rotation.before_sending()
        self.survey.before(operation, deadline)
        session = appliance.session(deadline)
        self.leftovers.begin(self.name, operation, session)
        try:
            judge = executor.perform(operation)
        except Failure:
            effect = executor.effect
            is_whole = effect.unsaved or (executor.unconfirmed and session.may_leave_half(operation))
            applied = None if is_whole else effect.applied
            self.leftovers.failed(
                self.name, session, session.left_by(operation, applied, self.survey.first_snapshot)
            )
            raise
        finally:
            if self._started:
                self.survey.after(operation, executor.changed)
        self.leftovers.done(self.name, operation, executor.effect)
        return judge

    def _pass_over(self, operation: Operation) -> None:
        self._captured = self.run.past.captured_by(self.step, self.name)
        self.run.captures.restore(self._captured)
        self.leftovers.done(self.name, operation, Effect())
        if self.run.past.is_unsaved(self.name):
            if handle.is_tracking(self.appliance.setting.driver):
                context = OperationContext(self.run.deadline, self.appliance)
                handle.track(self.appliance.session(context.deadline), operation, context)
            self.appliance.unsaved.add(self.name.name, operation)

    def is_needless(self) -> bool:
        if not (unless := self.step.unless):
            return False
        operation = self.appliance.prepare(unless, self.scope)
        return self._performance_for(unless.expect).probe(operation, unless.expect)

    def _check(self) -> tuple[Status, str]:
        """Sends only what the driver knows to be a read, and `unless`."""
        step, appliance = self.step, self.appliance
        unless = step.unless and [step.unless.arguments, step.unless.expect]
        if self.run.lacks_capture(
            [step.when and as_expression(step.when), step.arguments, unless, appliance.keys]
        ):
            return Status.SKIPPED, self._found(Finding.UNCHECKED, NEEDS_CAPTURE)
        if step.when is not None and not self.scope.condition(step.when):
            return Status.SKIPPED, "'when' is false"
        if (operation := appliance.prepare(step, self.scope)).is_empty():
            return Status.SKIPPED, "there is nothing to send"
        appliance.session(self.run.deadline)
        if self.is_needless():
            return Status.SKIPPED, "'unless' passed"
        only_reads = operation.never_changes or appliance.setting.driver.spec.only_reads(operation)
        if only_reads and not step.reconnect:
            return self._look(operation)
        try:
            self.leftovers.check(self.name, operation, self.run.deadline)
        except WouldSaveHalf as refusal:
            return Status.CHECKED, self._found(Finding.WOULD_FAIL, str(refusal))
        self.leftovers.done(self.name, operation, Effect())
        session = appliance.session(self.run.deadline)
        diff = handle.preview(
            session, operation, OperationContext(self.run.deadline, appliance, self._executor.effect)
        )
        if diff:
            self.survey.foresee_change(operation, session)
            self._diff = diff
            return Status.CHECKED, "it would change the appliance"
        if diff is None or only_reads:
            note = "it would be sent; the driver cannot tell what that would change"
        elif self._reads_rotated_secret():
            note = "it would be sent with a new secret, so a check cannot tell what that would change"
        elif step.expect or step.until:
            note = "it would change nothing, but a check cannot tell whether its reply would be as expected"
        else:
            return Status.CHECKED, "no change"
        return Status.CHECKED, self._found(Finding.UNCHECKED, note)

    def _reads_rotated_secret(self) -> bool:
        rotated = self.run.rotated_secrets
        uses = uses_in([self.step.arguments, self.step.for_each])
        return bool(rotated) and any(use.root == "secrets" and use.key in {None, *rotated} for use in uses)

    def _found(self, finding: Finding, note: str) -> str:
        """After either finding, nobody knows that a run would change nothing."""
        self._finding = finding
        self.survey.predict(None)
        return note

    def _look(self, operation: Operation) -> tuple[Status, str]:
        """What it looks for may be what an earlier step would have made, so its absence is no failure."""
        step = self.step
        if self.run.lacks_capture([step.expect, step.until]):
            return Status.SKIPPED, self._found(Finding.UNCHECKED, NEEDS_CAPTURE)
        try:
            judge = self._executor.look(operation, (*step.expect, *step.until))
            judge.require("until", step.until)
            judge.require("expect", step.expect)
            self._capture(judge)
        except Failure as failure:
            if failure.kind not in (Kind.REJECTED, Kind.EXPECTATION_FAILED):
                raise
            return Status.CHECKED, self._found(Finding.WOULD_FAIL, f"as things are, {failure}")
        return Status.DONE, ""

    def _capture(self, judge: ReplyMatcher) -> None:
        for name, value in judge.capture(self.step.capture).items():
            if name not in self.run.captured_secrets:
                self._captured[name] = value
                self.run.captures.add(name, value)
            elif isinstance(value, str) and value:
                # If the store fails, the step has had its effect all the same, and is not repeated unasked.
                self._executor.unconfirmed = True
                self.run.secrets.keep(name, value)
                self._executor.unconfirmed = False
            else:
                raise Failure(Kind.EXPECTATION_FAILED, f"the capture of secret '{name}' is empty, or no text")


def _last_of(lines: list[str], room: int) -> list[str]:
    size = 0
    for count, line in enumerate(reversed(lines)):
        if (size := size + len(line)) > room:
            return [f"[{len(lines) - count:,} earlier lines]", *lines[len(lines) - count :]]
    return lines
