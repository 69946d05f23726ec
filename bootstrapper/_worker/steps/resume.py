"""Decides what a rerun does about a step that an earlier attempt has sent."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.model import Step
from bootstrapper._shared.protocol import fingerprints
from bootstrapper._shared.protocol.events import StepName, fingerprint_of, identity_of, text_of
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import OperationContext
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.change_detector import ChangeDetector
from bootstrapper._worker.steps.run_context import RunContext
from bootstrapper._worker.steps.templates import names_read, when_is_false

_LOST = "it was not saved, and the appliance has lost it"


@dataclass
class ResumePolicy:
    appliance: ApplianceConnection
    changes: ChangeDetector
    run: RunContext

    def __post_init__(self) -> None:
        self._checkpoint = self.run.checkpoint
        self._done = {identity_of(key): key for key in self._checkpoint.done}
        self._unknown = set(map(identity_of, self._checkpoint.unknown))

    def is_done(self, name: StepName) -> bool:
        return identity_of(name.key) in self._done

    def has_same_text(self, name: StepName) -> bool:
        return text_of(self._done.get(identity_of(name.key), "")) == text_of(name.key)

    def is_unknown(self, name: StepName) -> bool:
        return identity_of(name.key) in self._unknown

    def is_unsaved(self, name: StepName) -> bool:
        return identity_of(name.key) in self._checkpoint.unsaved

    def captured_by(self, step: Step, name: StepName) -> dict[str, Any]:
        """What the step captured in earlier attempts."""
        identity = identity_of(name.key)
        if identity in self._checkpoint.captured_by:
            return self._checkpoint.captured_by[identity]
        if self._old_fingerprint(name) and identity not in self._checkpoint.waived:
            return {}
        captured = self._checkpoint.captured
        return {str(key): captured[key] for key in step.capture if key in captured}

    def may_be_stale(self, name: StepName) -> bool:
        """Whether a step that is done reads a secret of which nothing tells if it has changed."""
        old = self._old_fingerprint(name)
        new = fingerprint_of(name.key)
        if not old and fingerprints.is_public(new):
            return False
        is_waived = identity_of(name.key) in self._checkpoint.waived
        return not (is_waived or fingerprints.are_comparable(old, new))

    def why_repeat(self, step: Step, name: StepName, operation: Operation) -> str | None:
        """Why a step that is done must be sent again. None if it need not be."""
        spec = self.appliance.spec
        if not self.has_same_text(name) or self._has_new_content(step, name):
            return "it has changed"
        if not set(step.capture) <= {*self.captured_by(step, name), *self.run.secrets.values}:
            return "what it captured holds a secret and was not kept"
        if not spec.is_idempotent(operation):
            can_tell = self.is_unsaved(name) and handle.is_tracking(self.appliance.driver)
            return _LOST if can_tell and self._missing(operation) else None
        if self.may_be_stale(name):
            return "a secret that it reads may have changed"
        if spec.only_reads(operation):
            # One that a change follows may test or capture what that change has since replaced.
            is_stale = self.appliance.was_changed and name.index > self._last_change
            return "a step before it was" if is_stale else None
        if operation.is_empty():
            return None
        if not names_read("secrets", step.arguments).isdisjoint(self.run.secrets.pending()):
            return "its secret is still being rotated"
        # Otherwise a corrected step would go unsaved, or undo what a later one had set.
        if self.appliance.was_changed and not step.reconnect:
            return "a step before it was"
        if not self.is_unsaved(name) or self.changes.is_as_left():
            return None
        missing = self._missing(operation)
        if missing is None:
            return "it was not saved, and may have been lost"
        return _LOST if missing else None

    @cached_property
    def _last_change(self) -> int:
        """The index of the last step that may change the appliance, saves aside."""
        run, appliance = self.run, self.appliance
        for index, step in reversed(list(enumerate(run.steps))):
            if run.job.appliance_of(step) != appliance.name or step.operation == "save":
                continue
            try:
                scopes = [each for each in run.scope.each(step.for_each) if not when_is_false(step, each)]
                if not all(appliance.spec.only_reads(appliance.prepare(step, each)) for each in scopes):
                    return index
            except Failure:
                return index
        return -1

    def _old_fingerprint(self, name: StepName) -> str:
        """Empty if it is not done, or was recorded without one."""
        return fingerprint_of(self._done.get(identity_of(name.key), ""))

    def _has_new_content(self, step: Step, name: StepName) -> bool:
        old = self._old_fingerprint(name)
        new = fingerprint_of(name.key)
        if fingerprints.are_comparable(old, new):
            return old != new
        return bool(self.run.captures.read_by(step.arguments) & self.run.captures.renewed)

    def _missing(self, operation: Operation) -> list[str] | None:
        """The lines of the operation that the appliance lacks. None if that cannot be told."""
        context = OperationContext(self.run.deadline, self.appliance)
        try:
            return handle.preview(self.appliance.session(context.deadline), operation, context)
        except Failure as failure:
            if failure.kind is not Kind.REJECTED:
                raise
            return None
