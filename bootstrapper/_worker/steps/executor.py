"""Performs a step's operation: polls, waits out locks, retries, and follows an appliance that goes away."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import BadStatus, NotSent, Operation, Reply, Undone
from bootstrapper._shared.drivers.render import table_parser
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind
from bootstrapper._shared.job.model import Step
from bootstrapper._shared.protocol.events import StepName, StepStarted, identity_of
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import Disconnect, Effect, OperationContext, TaskWait
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.expectations import ReplyMatcher, Unreadable
from bootstrapper._worker.steps.run_context import RunContext
from bootstrapper._worker.steps.templates import names_read
from bootstrapper._worker.transports.upload_file import NotReplaced

if TYPE_CHECKING:
    from bootstrapper._shared.drivers.tables.parser import TableParser

# After these the session is at a prompt, and the outcome is known.
_ANSWERED = (Kind.REJECTED, Kind.BUSY, Kind.EXPECTATION_FAILED)
_UNANSWERED = (Kind.TIMEOUT, Kind.UNREACHABLE, Kind.OUTCOME_UNKNOWN)
# An operation that itself cuts the connection would otherwise be sent for ever.
_RECONNECTIONS = 2


class _NotYet(Failure):
    """The reply does not show what `until` waits for."""


@dataclass
class StepExecutor:
    step: Step
    name: StepName
    appliance: ApplianceConnection
    run: RunContext
    scope: Scope
    deadline: Deadline
    effect: Effect = field(default_factory=Effect)
    has_started: bool = False
    # Something was sent, and what came of it is not known.
    unconfirmed: bool = False
    changed: bool | None = None
    # An earlier attempt was cut off in this step.
    is_resumed: bool = False
    # Does the step's own operation, where that is more than a session can do.
    act: Callable[[OperationContext], Reply] | None = None
    _parser: "TableParser | None" = None
    _reconnections: int = 0
    # The appliance has taken a change that would do more if it were sent again.
    _must_not_repeat: bool = False

    @property
    def captures_secret(self) -> bool:
        """If so, no message may quote the reply."""
        return not self.run.captured_secrets.isdisjoint(self.step.capture)

    def matcher(self, reply: Reply) -> ReplyMatcher:
        may_quote = not self.captures_secret
        return ReplyMatcher(reply, self.step.conditions, self.scope, self._parser, may_quote=may_quote)

    def _choose_parser(self, operation: Operation) -> None:
        """Before the operation is sent, since there may be no template for it."""
        self._parser = table_parser(self.step, operation, self.appliance.driver)

    def unless_passes(self) -> bool:
        if not (unless := self.step.unless):
            return False
        operation = self.appliance.prepare(unless, self.scope)
        parser = table_parser(unless, operation, self.appliance.driver)
        try:
            reply = self._read(operation, unless.expect)
            matcher = ReplyMatcher(reply, unless.expect, self.scope, parser, may_quote=False)
            matcher.require("expect", unless.expect)
        except Unreadable as failure:  # It does not show that the step is needed.
            raise Failure(Kind.INCOMPATIBLE, f"unless: {failure}") from None
        except Failure as failure:
            if failure.kind not in (Kind.REJECTED, Kind.EXPECTATION_FAILED):
                raise
            self._reconnections = 0  # The step's own operation has its own count.
            return False
        return True

    def read(self, operation: Operation) -> ReplyMatcher:
        """Send the step's operation, which only reads. The step does not count as started."""
        self._choose_parser(operation)
        return self.matcher(self._read(operation, (*self.step.expect, *self.step.until)))

    def _read(self, operation: Operation, conditions: Sequence[str]) -> Reply:
        self.appliance.spec.check_read(operation)

        def send() -> Reply:
            slow, judges_status = self.step.timeout is not None, _reads_status(conditions)
            context = OperationContext(self._limit(), self.appliance, slow=slow, judges_status=judges_status)
            return self._perform_in_session(operation, context)

        attempt = partial(self._reconnecting, operation, send, idempotent=True)
        return self.deadline.retry(attempt, when=lambda failure: failure.kind is Kind.BUSY)

    def perform(self, operation: Operation) -> ReplyMatcher:
        """Send the operation until its reply is as expected, or the step's `retries` are used up."""
        self._choose_parser(operation)
        idempotent = self.appliance.spec.is_idempotent(operation)
        tries = 0

        def should_retry(failure: Failure) -> bool:
            nonlocal tries
            tries += 1
            was_cut_off = self.unconfirmed or isinstance(failure, NotSent | NotReplaced)
            safe = idempotent if was_cut_off else failure.kind in _ANSWERED
            return safe and not self._must_not_repeat and tries <= self.step.retries

        def notify(failure: Failure) -> None:
            self.appliance.context.notify(f"retry {tries} of {self.step.retries}: {failure}")

        attempt = partial(self._poll, operation, idempotent)
        try:
            return self.deadline.retry(attempt, when=should_retry, notify=notify, first_pause=0.5)
        except Failure as failure:
            if self._must_not_repeat and isinstance(failure, _NotYet):
                # What it has begun may yet end as the step wants, so a rerun must not begin it again.
                self.unconfirmed = True
            would_poll = self._is_not_yet(failure) and not (idempotent or operation.can_poll())
            if would_poll or (self._must_not_repeat and self.step.retries):
                failure.within("not sent again, since it is not 'idempotent' (poll in a step that reads)")
            raise

    def _limit(self) -> Deadline:
        """The step's timeout, anew for each reply, so that the last poll is not cut off unconfirmed."""
        return self.deadline.within(self.step.timeout)

    def _poll(self, operation: Operation, idempotent: bool) -> ReplyMatcher:
        """One try. It waits out a lock, and for `until`, within the step's own time."""
        self.appliance.session(self.deadline)
        can_poll = idempotent or operation.can_poll()

        def should_wait(failure: Failure) -> bool:
            if failure.kind is Kind.BUSY:
                return idempotent or not self.effect.applied
            return can_poll and self._is_not_yet(failure)

        def send_and_match() -> ReplyMatcher:
            reply = self._reconnecting(operation, lambda: self._send(operation), idempotent=idempotent)
            self._must_not_repeat = not can_poll and not _is_refusal(reply)
            matcher = self._matcher_for_task(reply)
            try:
                matcher.require("until", self.step.until)
            except Failure as failure:
                raise _NotYet(failure.kind, failure.reason) from None
            return matcher

        matcher = self._limit().retry(send_and_match, when=should_wait, first_pause=0.25)
        matcher.require("expect", self.step.expect)
        return matcher

    def _is_not_yet(self, failure: Failure) -> bool:
        return bool(self.step.until) and isinstance(failure, BadStatus | _NotYet)

    def _matcher_for_task(self, reply: Reply) -> ReplyMatcher:
        """A step may be about the reply that announces a task, or about the task's last."""
        if reply.outcome is None:
            return self.matcher(reply)
        outcome = replace(reply.outcome, headers={**reply.headers, **reply.outcome.headers})
        candidates = [outcome, reply] if self.step.until else [reply]
        for each in candidates:
            with suppress(Failure):
                matcher = self.matcher(each)
                matcher.require("expect", (*self.step.until, *self.step.expect))
                matcher.capture(self.step.capture)
                return matcher
        return self.matcher(outcome)

    def _satisfies_until(self, reply: Reply) -> bool:
        try:
            self.matcher(reply).require("until", self.step.until)
        except Failure:
            return False
        return True

    def _reconnecting(self, operation: Operation, attempt: Callable[[], Reply], *, idempotent: bool) -> Reply:
        """An appliance may restart by itself. What is safe to send again is sent once it is back."""
        while True:
            try:
                self.appliance.unsaved.before(operation, self.appliance, self.deadline)
                reply = attempt()
                self._reconnections = 0
                return reply
            except (NotSent, ConnectionLost) as lost:
                self.appliance.drop_session()
                safe = isinstance(lost, NotSent) or (idempotent and self._disconnect is Disconnect.NONE)
                if not safe or self._reconnections == _RECONNECTIONS:
                    raise
                self._reconnections += 1
                self.appliance.context.notify(f"connecting again: {lost}")
                try:
                    self.appliance.session(self.deadline)
                except Failure as failure:
                    kind = lost.kind if self.unconfirmed else failure.kind
                    raise Failure(kind, f"{lost}; and then: {failure}") from None
            except Failure as failure:
                is_cause = failure.kind is Kind.REJECTED and self.appliance.has_restarted
                if not (is_cause and idempotent) or self._reconnections == _RECONNECTIONS:
                    raise
                self._reconnections += 1
                self.appliance.context.notify(f"trying again, since a part has restarted: {failure}")

    @property
    def _disconnect(self) -> Disconnect:
        reconnect = self.step.reconnect
        if not (reconnect and reconnect.enabled):
            return Disconnect.NONE
        return Disconnect.NEW_ADDRESS if reconnect.host or reconnect.port else Disconnect.SAME_ADDRESS

    def _progress(self, path: str, doing: str, total: int | None) -> Callable[[int], None]:
        # Without a ledger there is no terminal either, and Heat has room for few events.
        if self.run.work.leftovers is None:
            return lambda count: None
        reporter = self.run.reporter
        return reporter.pace.meter(f"{self.name.appliance}: {doing} {path}", total, reporter.report)

    def _send(self, operation: Operation) -> Reply:
        step, appliance = self.step, self.appliance
        deadline = self._limit()
        appliance.session(deadline)
        if not self.has_started:
            self.run.reporter.report(StepStarted(self.name))
            self.has_started = True
        self.effect = Effect()
        context = OperationContext(
            deadline,
            appliance,
            self.effect,
            step=identity_of(self.name.key),
            slow=step.timeout is not None,
            disconnect=self._disconnect,
            judges_status=_reads_status([*step.expect, *step.until]),
            task_wait=_task_wait(step, self.name, self.run),
            until=self._satisfies_until if step.until else None,
            is_resumed=self.is_resumed or self.unconfirmed,
            progress=self._progress,
        )
        appliance.destination = None if context.disconnect is Disconnect.NONE else step.reconnect
        try:
            reply = self._perform_in_session(operation, context, self.act)
        except Failure as failure:
            appliance.destination = None
            if not isinstance(failure, NotSent):
                self.unconfirmed = failure.kind in _UNANSWERED and not isinstance(failure, Undone)
            if isinstance(failure, ConnectionLost):
                failure.kind = Kind.OUTCOME_UNKNOWN
            if self.captures_secret:
                failure.reason = "it failed, and its reply is withheld because it may hold the secret"
            raise
        if appliance.destination:
            self.unconfirmed = True
            appliance.reconnect(deadline)
        self.unconfirmed = False
        self.changed = self.changed or reply.changed
        appliance.unsaved.after(self.name.name, operation, context)
        return reply

    def _perform_in_session(
        self,
        operation: Operation,
        context: OperationContext,
        act: Callable[[OperationContext], Reply] | None = None,
    ) -> Reply:
        try:
            if act:
                return act(context)
            return handle.perform(self.appliance.session(self.deadline), operation, context)
        except Failure as failure:
            if failure.kind not in _ANSWERED:  # A later command must not answer an open question.
                self.appliance.drop_session()
            raise


def _is_refusal(reply: Reply) -> bool:
    """Whether its exit code or HTTP status, which the step checks itself, says that nothing was done."""
    return bool(reply.status) and reply.status not in (*range(200, 209), *range(300, 309), 502, 504)


def _task_wait(step: Step, name: StepName, run: RunContext) -> TaskWait:
    """Who waits for a task that the step begins: the session, or a later step that polls."""
    later = [each for each in run.steps[name.index + 1 :] if run.job.appliance_of(each) == name.appliance]
    polls = [each.arguments for each in later if each.until or (each.expect and each.retries)]
    if not names_read("captured", polls).isdisjoint(step.capture):
        return TaskWait.BY_JOB
    return TaskWait.IF_POSSIBLE if polls else TaskWait.ALWAYS


def _reads_status(conditions: Sequence[str]) -> bool:
    return "status" in names_read("reply", list(conditions))
