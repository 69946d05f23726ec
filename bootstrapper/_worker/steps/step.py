"""Runs one step: decides whether to send it, captures from its reply, and reports how it ended."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import BadStatus, Operation
from bootstrapper._shared.drivers.blanks import NothingNamed
from bootstrapper._shared.drivers.command_line.operations import Save, SetPassword
from bootstrapper._shared.drivers.spec import CONSOLES
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.model import ImpliedStep, Step
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.events import Finding, Status, StepEnded, StepName
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._worker.reporting.outbox import RunClosed
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import Effect, OperationContext
from bootstrapper._worker.steps.appliance import ApplianceConnection, NoAnswer
from bootstrapper._worker.steps.change_detector import ChangeDetector
from bootstrapper._worker.steps.executor import StepExecutor
from bootstrapper._worker.steps.expectations import ReplyMatcher
from bootstrapper._worker.steps.fingerprint import step_fingerprint
from bootstrapper._worker.steps.leftovers import Leftovers
from bootstrapper._worker.steps.resume import ResumePolicy
from bootstrapper._worker.steps.rotation import Rotation
from bootstrapper._worker.steps.run_context import RunContext
from bootstrapper._worker.steps.templates import when_is_false

_STALE_SECRET = (
    "it is done, but a secret that it reads may have changed since, and it is not safe to repeat; "
    "rerun with '--unknown repeat' or '--unknown skip'"
)

# What a signal has room for, of the lines that a step has applied or would change.
_APPLIED_CHARACTERS = 8000
_DIFF_CHARACTERS = 32_000
_LOGIN_SECONDS = 30


class ApplianceState:
    """The connection to an appliance, and what the run tracks about it from step to step."""

    def __init__(self, name: str, run: RunContext) -> None:
        self.connection = ApplianceConnection(name, run)
        self.changes = ChangeDetector(self.connection, run)
        self.leftovers = Leftovers(self.connection, run)
        self.resume = ResumePolicy(self.connection, self.changes, run)
        self._run = run
        # The steps of this attempt that have sent a change: those of `ensure`, and those that nothing undoes.
        self.declared: list[StepName] = []
        self.lasting: list[StepName] = []
        self.has_withdrawn = False
        # An `ensure` has changed it since the last login.
        self.needs_login = False
        # A step that has failed may have left a part of its lines.
        self.has_half_change = False
        # What has saved the change of an `ensure`, or may have, though it has failed.
        self.saved_by: Operation | None = None

    @property
    def needs_implied_save(self) -> bool:
        """A DELETE that is run again may have withdrawn everything before."""
        work = self._run.work
        return self.has_withdrawn or (work.action is Action.DELETE and bool(work.ownership.states))

    def prove_login(self, deadline: Deadline) -> None:
        """Before a save, so that a lock-out is never saved. A console has only one seat."""
        if self.needs_login and self.connection.session(deadline).link.transport not in CONSOLES:
            try:
                limit = deadline.within(min(_LOGIN_SECONDS, deadline.remaining / 2))
                self.connection.try_login_before_save(limit)
            except Failure as failure:
                raise failure.within("not saved, because a fresh login failed") from None
        self.needs_login = False

    def save_again(self, save: Operation, context: OperationContext) -> None:
        self.needs_login = True
        self.prove_login(context.deadline)
        if not self.connection.is_connected:
            raise Failure(Kind.UNREACHABLE, "the session in which it was undone has been lost")
        session = self.connection.session(context.deadline)
        session.link.has_restarted = False
        handle.perform(session, save, context)
        session.check_saved([], context)


def in_step(name: StepName, failure: Failure) -> Failure:
    return Failure(failure.kind, f"{name.appliance}, step '{name.name}': {failure}")


@dataclass
class StepRun:
    """One step, or one item of its `for_each`. It knows the keys that all steps have, and no operation."""

    step: Step
    name: StepName
    scope: Scope
    state: ApplianceState
    run: RunContext
    rotations: list[Rotation]

    def __post_init__(self) -> None:
        self._appliance = self.state.connection
        run = self.run
        self._executor = StepExecutor(self.step, self.name, self._appliance, run, self.scope, run.deadline)
        self._captured: dict[str, Any] = {}
        self._diff: list[str] = []
        self._finding: Finding | None = None
        self._keep_back = 0.0
        # Without the fingerprint, since a step that is put off is executed again.
        self._key = self.name.key

    def execute(self, keep_back: float = 0) -> None:
        """An operation that is safe to cut off ends `keep_back` seconds before the run's deadline."""
        began = time.monotonic()
        self._keep_back = keep_back
        try:
            status, note = self._execute()
        except NothingNamed as blank:
            status, note = Status.SKIPPED, f"nothing was sent, because {blank.reason}"
        except Failure as failure:
            self._capture_from_refusal(failure)
            status = Status.OUTCOME_UNKNOWN if self._executor.unconfirmed else Status.FAILED
            self._report_end(status, "", began)
            raise in_step(self.name, failure) from None
        except Exception as error:
            if isinstance(error, RunClosed | NoAnswer) or not self._executor.captures_secret:
                raise
            reason = f"{type(error).__name__}, whose text may hold the secret that the step captures"
            raise RuntimeError(reason).with_traceback(error.__traceback__) from None
        if status is Status.SKIPPED:
            self.run.captures.fall_back_on(self.state.resume.captured_by(self.step, self.name))
        self._report_end(status, note, began)
        for rotation in self.rotations:
            rotation.after_item(status, note, self.name.key)

    def _execute(self) -> tuple[Status, str]:
        """Returns the step's status, and a note for the result."""
        step, resume, appliance = self.step, self.state.resume, self._appliance
        if skipped := self._why_not_due():
            return Status.SKIPPED, skipped
        operation = appliance.prepare(step, self.scope)
        if note := self._taken_over(operation):
            return Status.SKIPPED, note
        if appliance.spec.is_idempotent(operation):
            self._executor.deadline = Deadline(self.run.deadline.at - self._keep_back)
        fingerprint = step_fingerprint(step, operation, appliance, self.scope, self.run)
        self.name = self._executor.name = replace(self.name, key=f"{self._key}/{fingerprint}")
        if resume.is_done(self.name):
            if why := resume.why_repeat(step, self.name, operation):
                note = f"repeated, because {why}"
            elif not resume.may_be_stale(self.name):
                self._restore_from_checkpoint(operation)
                return Status.DONE, "in an earlier attempt"
            elif step.unless:
                note = "repeated, because a secret that it reads may have changed"
            else:
                self._executor.unconfirmed = True
                raise Failure(Kind.OUTCOME_UNKNOWN, _STALE_SECRET)
        if operation.is_empty():
            return Status.SKIPPED, "there is nothing to send"
        if resume.is_unknown(self.name):
            if not (appliance.spec.is_idempotent(operation) or step.unless):
                reason = "it was sent, but never confirmed; give it an 'unless', or rerun with '--unknown'"
                raise Failure(Kind.OUTCOME_UNKNOWN, reason)
            note = "repeated, because its outcome was unknown"
            self._executor.is_resumed = True
        appliance.session(self.run.deadline)
        if self._executor.unless_passes():
            return Status.SKIPPED, "'unless' passed"
        operation.check_worker()
        self._capture(self._perform(operation))
        return Status.DONE, note

    def _why_not_due(self) -> str:
        if when_is_false(self.step, self.scope):
            return "'when' is false"
        if isinstance(self.step, ImpliedStep) and not self.state.needs_implied_save:
            return "nothing was withdrawn"
        return ""

    def _taken_over(self, operation: Operation) -> str:
        """Why the step is another member's now. Empty if it is not, or only reads."""
        member = self.run.work.taken_over.get(self.name.index)
        if member is None or operation.never_changes or self._appliance.spec.only_reads(operation):
            return ""
        return f"what it names belongs to the member {member} now"

    def _perform(self, operation: Operation) -> ReplyMatcher:
        appliance, executor = self._appliance, self._executor
        changes, leftovers = self.state.changes, self.state.leftovers
        if not appliance.spec.only_reads(operation):
            leftovers.check(self.name, operation)
            appliance.was_changed = True
        saves = leftovers.saves(operation)
        if saves:
            self.state.prove_login(self.run.deadline)
        for rotation in self.rotations:
            rotation.before_sending()
        changes.before(operation)
        session = appliance.session(self.run.deadline)
        leftovers.step_starting(self.name, operation, session)
        matcher = None
        try:
            matcher = executor.perform(operation)
        except Failure:
            applied: list[str] | None = executor.effect.applied
            if executor.effect.unsaved or (executor.unconfirmed and session.may_leave_half(operation)):
                applied = None  # Any of its lines may be in force.
            left = session.left_by(operation, applied, changes.first_snapshot)
            leftovers.step_failed(self.name, left)
            self.state.has_half_change |= left != []
            raise
        finally:
            if executor.has_started:
                changes.after(operation, executor.changed)
            may_be_saved = executor.effect.saved or executor.unconfirmed or appliance.has_restarted
            if saves and self.state.declared and executor.has_started and (matcher or may_be_saved):
                self.state.saved_by = Save() if isinstance(operation, SetPassword) else operation
        leftovers.step_done(self.name, operation, executor.effect)
        if not (
            appliance.spec.only_reads(operation) or operation.never_changes or self.step.operation == "save"
        ):
            self.state.lasting += [] if executor.changed is False else [self.name]
        return matcher

    def _restore_from_checkpoint(self, operation: Operation) -> None:
        """Go on as if this attempt had done what an earlier one did."""
        self._captured = self.state.resume.captured_by(self.step, self.name)
        self.run.captures.restore(self._captured)
        self.state.leftovers.step_done(self.name, operation, Effect())
        if self.state.resume.is_unsaved(self.name):
            if handle.is_tracking(self._appliance.driver):
                context = OperationContext(self.run.deadline, self._appliance)
                handle.track(self._appliance.session(context.deadline), operation, context)
            self._appliance.unsaved.add(self.name.name, operation)

    def _capture(self, matcher: ReplyMatcher) -> None:
        for name, value in matcher.capture(self.step.capture).items():
            if name not in self.run.captured_secrets:
                self._captured[name] = value
                self.run.captures.add(name, value)
                self.run.redact_passwords(only_captured=True)
            elif isinstance(value, str) and value:
                # If the store fails, the step has had its effect all the same, and is not repeated unasked.
                self._executor.unconfirmed = True
                self.run.secrets.store_captured(name, value)
                self._executor.unconfirmed = False
            else:
                raise Failure(Kind.EXPECTATION_FAILED, f"the capture of secret '{name}' is empty, or no text")

    def _capture_from_refusal(self, failure: Failure) -> None:
        if isinstance(failure, BadStatus) and failure.reply and not self._executor.captures_secret:
            with suppress(Failure):
                self._capture(self._executor.matcher(failure.reply))

    def _report_end(self, status: Status, note: str, began: float) -> None:
        effect = self._executor.effect
        log = self._appliance.context.session_log.take()
        if self._executor.captures_secret:
            # Until it is captured, the redactor does not know the secret.
            log = "[this step captures a secret, so its conversation is not kept]"
        seconds = round(time.monotonic() - began, 3)
        note = "; ".join(part for part in (note, effect.note) if part)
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
            outputs=self.run.outputs.updates(has_captured=bool(self.step.capture)),
        )
        self.run.reporter.report(ended)


def _last_of(lines: list[str], room: int) -> list[str]:
    size = 0
    for count, line in enumerate(reversed(lines)):
        size += len(line)
        if size > room:
            return [f"[{len(lines) - count:,} earlier lines]", *lines[len(lines) - count :]]
    return lines
