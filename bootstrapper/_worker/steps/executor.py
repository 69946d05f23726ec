"""Performs a step's operation: polls, waits out locks, retries, and follows an appliance that goes away."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import BadStatus, NotSent, Operation, Reply, Undone
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind
from bootstrapper._shared.job.model import Step
from bootstrapper._shared.protocol.events import StepName, identity_of
from bootstrapper._shared.rendering.render import uses_in
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import Disconnect, Effect, OperationContext, TaskWait
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.expectations import ReplyMatcher

# After these the conversation is at a prompt, and the outcome is known.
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
    deadline: Deadline
    judge: Callable[[Reply], ReplyMatcher]
    # Called before anything of the step is sent.
    starting: Callable[[], None]
    may_quote: bool
    effect: Effect = field(default_factory=Effect)
    # Something was sent, and what came of it is not known.
    unconfirmed: bool = False
    changed: bool | None = None
    task_wait: TaskWait = TaskWait.ALWAYS
    # An earlier attempt was cut off in this step.
    is_resumed: bool = False
    _reconnections: int = 0
    # The appliance has taken a change that would do more if it were sent again.
    _is_spent: bool = False

    def probe(self, operation: Operation, conditions: tuple[str, ...]) -> bool:
        """Whether a read-only operation is accepted, and its reply as expected."""
        try:
            self.look(operation, conditions).require("expect", conditions)
        except Failure as failure:
            if failure.kind in (Kind.REJECTED, Kind.EXPECTATION_FAILED):
                return False
            raise
        return True

    def look(self, operation: Operation, conditions: tuple[str, ...]) -> ReplyMatcher:
        self.appliance.setting.driver.spec.check_read(operation)

        def once() -> Reply:
            context = OperationContext(self._limit(), self.appliance, judges_status=_reads_status(conditions))
            with self._conversation():
                return handle.perform(self.appliance.session(self.deadline), operation, context)

        return self.judge(
            self.deadline.retry(
                lambda: self._reconnecting(operation, once, idempotent=True),
                when=lambda f: f.kind is Kind.BUSY,
            )
        )

    def perform(self, operation: Operation) -> ReplyMatcher:
        tries, idempotent = 0, self.appliance.setting.driver.spec.is_idempotent(operation)

        def again(failure: Failure) -> bool:
            nonlocal tries
            tries += 1
            safe = idempotent if self.unconfirmed else failure.kind in _ANSWERED
            return safe and not self._is_spent and tries <= self.step.retries

        def notify(failure: Failure) -> None:
            self.appliance.setting.notify(f"retry {tries} of {self.step.retries}: {failure}")

        try:
            return self.deadline.retry(
                lambda: self._poll(operation, idempotent), when=again, notify=notify, first_pause=0.5
            )
        except Failure as failure:
            if self._is_spent and isinstance(failure, _NotYet):
                # What it has begun may yet end as the step wants, so a rerun must not begin it again.
                self.unconfirmed = True
            would_poll = self._is_not_yet(failure) and not (idempotent or operation.can_poll())
            if would_poll or (self._is_spent and self.step.retries):
                failure.within("not sent again, since it is not 'idempotent' (poll in a step that reads)")
            raise

    def _limit(self) -> Deadline:
        """Anew for each reply, so that the last poll is not cut off and left unconfirmed."""
        return self.deadline.within(self.step.timeout)

    def _poll(self, operation: Operation, idempotent: bool) -> ReplyMatcher:
        """One try. It waits out a lock, and for `until`, within the step's own time."""
        self.appliance.session(self.deadline)

        can_poll = idempotent or operation.can_poll()

        def waits(failure: Failure) -> bool:
            if failure.kind is Kind.BUSY:
                return idempotent or not self.effect.applied
            return can_poll and self._is_not_yet(failure)

        def once() -> ReplyMatcher:
            reply = self._reconnecting(operation, lambda: self._send(operation), idempotent=idempotent)
            self._is_spent = not can_poll and not _is_refusal(reply)
            judge = self._judge_of(reply)
            try:
                judge.require("until", self.step.until)
            except Failure as failure:
                raise _NotYet(failure.kind, failure.reason) from None
            return judge

        judge = self._limit().retry(once, when=waits, first_pause=0.25)
        judge.require("expect", self.step.expect)
        return judge

    def _is_not_yet(self, failure: Failure) -> bool:
        return bool(self.step.until) and isinstance(failure, BadStatus | _NotYet)

    def _judge_of(self, reply: Reply) -> ReplyMatcher:
        """A step may be about the reply that announces a task, or about the task's last."""
        if reply.outcome is None:
            return self.judge(reply)
        outcome = replace(reply.outcome, headers={**reply.headers, **reply.outcome.headers})
        for each in (outcome, reply) if self.step.until else (reply,):
            with suppress(Failure):
                judge = self.judge(each)
                judge.require("expect", (*self.step.until, *self.step.expect))
                judge.capture(self.step.capture)
                return judge
        return self.judge(outcome)

    def _is_awaited(self, reply: Reply) -> bool:
        try:
            self.judge(reply).require("until", self.step.until)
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
                self.appliance.hang_up()
                self.appliance.unsaved.in_doubt = True
                safe = isinstance(lost, NotSent) or (idempotent and self._disconnect is Disconnect.NONE)
                if not safe or self._reconnections == _RECONNECTIONS:
                    raise
                self._reconnections += 1
                self.appliance.setting.notify(f"connecting again: {lost}")
                try:
                    self.appliance.session(self.deadline)
                except Failure as failure:
                    kind = lost.kind if self.unconfirmed else failure.kind
                    raise Failure(kind, f"{lost}; and then: {failure}") from None

    @property
    def _disconnect(self) -> Disconnect:
        if not ((reconnect := self.step.reconnect) and reconnect.enabled):
            return Disconnect.NONE
        return Disconnect.NEW_ADDRESS if reconnect.host or reconnect.port else Disconnect.SAME_ADDRESS

    def _send(self, operation: Operation) -> Reply:
        step, appliance, deadline = self.step, self.appliance, self._limit()
        session = appliance.session(deadline)
        self.starting()
        self.effect = Effect()
        context = OperationContext(
            deadline,
            appliance,
            self.effect,
            step=identity_of(self.name.key),
            slow=step.timeout is not None,
            disconnect=self._disconnect,
            judges_status=_reads_status([*step.expect, *step.until]),
            task_wait=self.task_wait,
            until=self._is_awaited if step.until else None,
            is_resumed=self.is_resumed or self.unconfirmed,
        )
        appliance.destination = None if context.disconnect is Disconnect.NONE else step.reconnect
        try:
            with self._conversation():
                reply = handle.perform(session, operation, context)
        except Failure as failure:
            appliance.destination = None
            if not isinstance(failure, NotSent):
                self.unconfirmed = failure.kind in _UNANSWERED and not isinstance(failure, Undone)
            if isinstance(failure, ConnectionLost):
                failure.kind = Kind.OUTCOME_UNKNOWN
            if not self.may_quote:
                failure.reason = "it failed, and its reply is withheld because it may hold the secret"
            raise
        if appliance.destination:
            self.unconfirmed = True
            appliance.reconnect(deadline)
        self.unconfirmed, self.changed = False, self.changed or reply.changed
        appliance.unsaved.after(self.name.name, operation, context)
        return reply

    @contextmanager
    def _conversation(self) -> Iterator[None]:
        """Hang up on a conversation that has lost its place, so that nothing answers an open question."""
        try:
            yield
        except Failure as failure:
            if failure.kind not in _ANSWERED:
                self.appliance.hang_up()
                self.appliance.unsaved.in_doubt = True
            raise


def _is_refusal(reply: Reply) -> bool:
    """By an exit code or an HTTP status that the step judges itself."""
    return bool(reply.status) and reply.status not in (*range(200, 209), *range(300, 309), 502, 504)


def _reads_status(conditions: Iterable[str]) -> bool:
    return any((use.root, use.key) == ("reply", "status") for use in uses_in(list(conditions)))
