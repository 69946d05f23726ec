"""Takes one step, with all its common keys. It knows no operation by name."""

import time
from dataclasses import dataclass, field
from typing import Any

from bootstrapper._deadline import Deadline
from bootstrapper._driver.contract import Operation
from bootstrapper._errors import Failure, Kind
from bootstrapper._job.model import Step
from bootstrapper._job.templates import Scope, uses_in
from bootstrapper._run.events import Status, StepEnded, StepName, StepStarted, identity_of
from bootstrapper._run.order import Memory
from bootstrapper._worker.appliance import Appliance
from bootstrapper._worker.performance import Performance
from bootstrapper._worker.replies import Judge
from bootstrapper._worker.reporter import Reporter
from bootstrapper._worker.secrets import Secrets

# The note tells how many were applied. A signal has room for the text of the last ones.
_APPLIED_CHARACTERS = 8000


@dataclass(frozen=True)
class Surroundings:
    """What all the steps of a run share."""

    reporter: Reporter
    secrets: Secrets
    captured_secrets: frozenset[str]
    captured: dict[str, Any]
    memory: Memory
    deadline: Deadline


def in_step(name: StepName, failure: Failure) -> Failure:
    return Failure(failure.kind, f"{name.appliance}, step '{name.name}': {failure}")


@dataclass
class StepRun:
    step: Step
    name: StepName
    appliance: Appliance
    scope: Scope
    run: Surroundings
    _started: bool = False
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
            status, note = self._take()
        except Failure as failure:
            self._end(Status.OUTCOME_UNKNOWN if self._performance.unconfirmed else Status.FAILED, "", began)
            raise in_step(self.name, failure) from None
        self._end(status, note, began)

    def _start(self) -> None:
        if not self._started:
            self.run.reporter.report(StepStarted(self.name))
            self._started = self.appliance.was_sent_a_step = True

    def _end(self, status: Status, note: str, began: float) -> None:
        log, effect = self.appliance.setting.transcript.take(), self._performance.effect
        if self._captures_secret:
            # Until it is captured, the redactor does not know the secret.
            log = "[this step captures a secret, so its conversation is not kept]"
        seconds = round(time.monotonic() - began, 3)
        note = "; ".join(filter(None, (note, effect.note)))
        applied = _last_of(effect.applied)
        self.run.reporter.report(StepEnded(self.name, status, seconds, note, self._captured, log, applied))

    @property
    def _captures_secret(self) -> bool:
        return not self.run.captured_secrets.isdisjoint(self.step.capture)

    def _take(self) -> tuple[Status, str]:
        step, note = self.step, ""
        if step.when is not None and not self.scope.condition(step.when):
            return Status.SKIPPED, "'when' is false"
        operation = self.appliance.prepare(step, self.scope)
        if self._was_in(self.run.memory.done):
            if not (why := self._why_again(operation)):
                if step.reconnect and step.reconnect.enabled:
                    self.appliance.has_moved(step.reconnect)
                return Status.DONE, "in an earlier attempt"
            note = f"repeated, because {why}"
        if operation.is_empty():
            return Status.SKIPPED, "there is nothing to send"
        if self._was_in(self.run.memory.unknown):
            if not (self.appliance.setting.driver.spec.is_idempotent(operation) or step.unless):
                reason = "it was sent, but never confirmed; give it an 'unless', or rerun with '--unknown'"
                raise Failure(Kind.OUTCOME_UNKNOWN, reason)
            note = "repeated, because its outcome was unknown"
        self.appliance.session(self.run.deadline)
        if step.unless and self._performance.probe(
            self.appliance.prepare(step.unless, self.scope), step.unless.expect
        ):
            return Status.SKIPPED, "'unless' passed"
        self._capture(self._performance.perform(operation))
        return Status.DONE, note

    def _why_again(self, operation: Operation) -> str | None:
        if self.name.key not in self.run.memory.done:
            return "it has changed"
        if not set(self.step.capture) <= {*self.run.captured, *self.run.secrets.values}:
            return "what it captured holds a secret and was not kept"
        secrets = {use.key for use in uses_in(self.step.arguments) if use.root == "secrets"}
        spec = self.appliance.setting.driver.spec
        repeatable = spec.is_idempotent(operation) and not spec.only_reads(operation)
        if repeatable and secrets & set(self.run.secrets.pending()):
            return "its secret is still being rotated"
        # Otherwise a corrected step would go unsaved, or undo what a later one had set.
        if repeatable and self.appliance.was_sent_a_step:
            return "a step before it was"
        return None

    def _was_in(self, keys: list[str]) -> bool:
        return identity_of(self.name.key) in map(identity_of, keys)

    def _capture(self, judge: Judge) -> None:
        for name, value in judge.capture(self.step.capture).items():
            if name not in self.run.captured_secrets:
                self._captured[name] = self.run.captured[name] = value
            elif isinstance(value, str) and value:
                self.run.secrets.keep(name, value)
            else:
                raise Failure(Kind.EXPECTATION_FAILED, f"the capture of secret '{name}' is empty, or no text")


def _last_of(lines: list[str]) -> list[str]:
    size = 0
    for count, line in enumerate(reversed(lines)):
        if (size := size + len(line)) > _APPLIED_CHARACTERS:
            return [f"[{len(lines) - count:,} earlier lines]", *lines[len(lines) - count :]]
    return lines
