"""Takes one step, with all its common keys. It knows no operation by name."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from bootstrapper._deadline import Deadline
from bootstrapper._driver.operations import Operation, Reply
from bootstrapper._errors import Failure, Kind
from bootstrapper._job.model import Call, Step
from bootstrapper._job.templates import Scope
from bootstrapper._run.events import Status, StepEnded, StepName, StepStarted, identity_of
from bootstrapper._run.order import Memory
from bootstrapper._transport.contract import ConnectionLost
from bootstrapper._worker.appliance import Appliance
from bootstrapper._worker.replies import Judge
from bootstrapper._worker.reporter import Reporter
from bootstrapper._worker.secrets import Secrets

# After these the conversation is at a prompt, and the outcome is known.
_ANSWERED = (Kind.REJECTED, Kind.BUSY, Kind.EXPECTATION_FAILED)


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


class _NotYet(Failure):
    """The reply does not show what `until` waits for."""


@dataclass
class StepRun:
    step: Step
    name: StepName
    appliance: Appliance
    scope: Scope
    run: Surroundings
    _started: bool = False
    _unconfirmed: bool = False
    _captured: dict[str, Any] = field(default_factory=dict)

    def take(self) -> None:
        began = time.monotonic()
        try:
            status, note = self._take()
        except Failure as failure:
            self._end(Status.OUTCOME_UNKNOWN if self._unconfirmed else Status.FAILED, "", began)
            raise in_step(self.name, failure) from None
        self._end(status, note, began)

    def _end(self, status: Status, note: str, began: float) -> None:
        log = self.appliance.transcript.take()
        if self._captures_secret:
            # Until it is captured, the redactor does not know the secret.
            log = "[this step captures a secret, so its conversation is not kept]"
        seconds = round(time.monotonic() - began, 3)
        self.run.reporter.report(StepEnded(self.name, status, seconds, note, self._captured, log))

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
                self._move()
                return Status.DONE, "in an earlier attempt"
            note = f"repeated, because {why}"
        if operation.is_empty():
            return Status.SKIPPED, "there is nothing to send"
        if self._was_in(self.run.memory.unknown):
            if not (operation.idempotent or step.unless):
                reason = "it was sent, but never confirmed; give it an 'unless', or rerun with '--unknown'"
                raise Failure(Kind.OUTCOME_UNKNOWN, reason)
            note = "repeated, because its outcome was unknown"
        self.appliance.session(self.run.deadline)
        if step.unless and self._passes(step.unless):
            return Status.SKIPPED, "'unless' passed"
        self._capture(self._perform_with_retries(operation))
        return Status.DONE, note

    def _why_again(self, operation: Operation) -> str | None:
        if self.name.key not in self.run.memory.done:
            return "it has changed"
        if not set(self.step.capture) <= {*self.run.captured, *self.run.secrets.values}:
            return "what it captured holds a secret and was not kept"
        # Otherwise a corrected step would go unsaved, or undo what a later one had set.
        if operation.idempotent and self.appliance.was_sent_a_step:
            return "a step before it was"
        return None

    def _was_in(self, keys: list[str]) -> bool:
        return identity_of(self.name.key) in map(identity_of, keys)

    def _passes(self, probe: Call) -> bool:
        operation = self.appliance.prepare(probe, self.scope)
        try:
            with self._conversation():
                session = self.appliance.session(self.run.deadline)
                reply = session.perform(operation, self.run.deadline.within(self.step.timeout))
            self._judge(reply).require("expect", probe.expect)
        except Failure as failure:
            if failure.kind in (Kind.REJECTED, Kind.EXPECTATION_FAILED):
                return False
            raise
        return True

    def _perform_with_retries(self, operation: Operation) -> Judge:
        tries = 0

        def again(failure: Failure) -> bool:
            nonlocal tries
            tries += 1
            safe = operation.idempotent if self._unconfirmed else failure.kind in _ANSWERED
            return safe and tries <= self.step.retries

        def tell(failure: Failure) -> None:
            self.run.reporter.note(f"{self.name.appliance}: retry {tries} of {self.step.retries}: {failure}")

        return self.run.deadline.retry(lambda: self._poll(operation), when=again, tell=tell, first_pause=0.5)

    def _poll(self, operation: Operation) -> Judge:
        """One try. It waits out a lock, and for `until`, within the step's own time."""
        self.appliance.session(self.run.deadline)

        def limit() -> Deadline:
            """Anew for each reply, so that the last poll is not cut off and left unconfirmed."""
            return self.run.deadline.within(self.step.timeout)

        def waits(failure: Failure) -> bool:
            return isinstance(failure, _NotYet) or failure.kind is Kind.BUSY

        judge = limit().retry(lambda: self._perform(operation, limit()), when=waits, first_pause=0.25)
        judge.require("expect", self.step.expect)
        return judge

    def _perform(self, operation: Operation, deadline: Deadline) -> Judge:
        step, session = self.step, self.appliance.session(deadline)
        if not self._started:
            self.run.reporter.report(StepStarted(self.name))
            self._started = self.appliance.was_sent_a_step = True
        self._unconfirmed = False
        try:
            with self._conversation():
                if step.reconnect and step.reconnect.enabled:
                    moving = bool(step.reconnect.host or step.reconnect.port)
                    reply = session.perform_and_part(operation, deadline, moving=moving)
                else:
                    reply = session.perform(operation, deadline, patient=step.timeout is not None)
        except Failure as failure:
            self._unconfirmed = failure.kind in (Kind.TIMEOUT, Kind.UNREACHABLE, Kind.OUTCOME_UNKNOWN)
            if isinstance(failure, ConnectionLost):
                failure.kind = Kind.OUTCOME_UNKNOWN
            if self._captures_secret:
                failure.reason = "it failed, and its reply is withheld because it may hold the secret"
            raise
        if self._move():
            self._unconfirmed = True
            self.appliance.session(deadline)
            self._unconfirmed = False
        judge = self._judge(reply)
        try:
            judge.require("until", step.until)
        except Failure as failure:
            raise _NotYet(failure.kind, failure.reason) from None
        return judge

    @contextmanager
    def _conversation(self) -> Iterator[None]:
        """Hang up on a conversation that has lost its place, so that nothing answers an open question."""
        try:
            yield
        except Failure as failure:
            if failure.kind not in _ANSWERED:
                self.appliance.disconnect()
            raise

    def _move(self) -> bool:
        if not (self.step.reconnect and self.step.reconnect.enabled):
            return False
        self.appliance.move(self.step.reconnect)
        return True

    def _judge(self, reply: Reply) -> Judge:
        return Judge(reply, self.scope, may_quote=not self._captures_secret)

    def _capture(self, judge: Judge) -> None:
        for name, value in judge.capture(self.step.capture).items():
            if name not in self.run.captured_secrets:
                self._captured[name] = self.run.captured[name] = value
            elif isinstance(value, str) and value:
                self.run.secrets.keep(name, value)
            else:
                raise Failure(Kind.EXPECTATION_FAILED, f"the capture of secret '{name}' is empty, or no text")
