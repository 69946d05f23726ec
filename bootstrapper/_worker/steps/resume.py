"""Decides what a rerun does about a step that an earlier attempt has sent."""

from dataclasses import dataclass
from typing import Any

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.model import Step
from bootstrapper._shared.protocol import fingerprints
from bootstrapper._shared.protocol.events import StepName, fingerprint_of, identity_of, text_of
from bootstrapper._shared.protocol.order import Checkpoint
from bootstrapper._shared.rendering.render import uses_in
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import OperationContext
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.captures import Captures
from bootstrapper._worker.steps.change_detector import ChangeDetector
from bootstrapper._worker.steps.secrets import Secrets

_LOST = "it was not saved, and the appliance has lost it"


@dataclass
class ResumePolicy:
    memory: Checkpoint
    secrets: Secrets
    captures: Captures
    deadline: Deadline

    def __post_init__(self) -> None:
        self._done = {identity_of(key): key for key in self.memory.done}
        self._unknown = set(map(identity_of, self.memory.unknown))

    def is_done(self, name: StepName) -> bool:
        return identity_of(name.key) in self._done

    def has_same_text(self, name: StepName) -> bool:
        return text_of(self._done.get(identity_of(name.key), "")) == text_of(name.key)

    def is_unknown(self, name: StepName) -> bool:
        return identity_of(name.key) in self._unknown

    def is_unsaved(self, name: StepName) -> bool:
        return identity_of(name.key) in self.memory.unsaved

    def captured_by(self, step: Step, name: StepName) -> dict[str, Any]:
        """In the earlier attempts."""
        identity = identity_of(name.key)
        if identity in self.memory.captured_by:
            return self.memory.captured_by[identity]
        if self._old_fingerprint(name) and identity not in self.memory.waived:
            return {}
        return {str(key): self.memory.captured[key] for key in step.capture if key in self.memory.captured}

    def may_be_stale(self, name: StepName) -> bool:
        """For a step that is done: it reads a secret, and nothing tells whether that has changed."""
        old, new = self._old_fingerprint(name), fingerprint_of(name.key)
        if not old and fingerprints.is_public(new):
            return False
        return not (fingerprints.are_comparable(old, new) or identity_of(name.key) in self.memory.waived)

    def why_again(
        self,
        step: Step,
        name: StepName,
        operation: Operation,
        appliance: ApplianceConnection,
        survey: ChangeDetector,
    ) -> str | None:
        """For a step that is done."""
        if not self.has_same_text(name) or self._sends_otherwise(step, name):
            return "it has changed"
        if not set(step.capture) <= {*self.captured_by(step, name), *self.secrets.values}:
            return "what it captured holds a secret and was not kept"
        driver = appliance.setting.driver
        if not driver.spec.is_idempotent(operation):
            can_tell = self.is_unsaved(name) and handle.is_tracking(driver)
            return _LOST if can_tell and self._missing(operation, appliance) else None
        if self.may_be_stale(name):
            return "a secret that it reads may have changed"
        if driver.spec.only_reads(operation) or operation.is_empty():
            return None
        if {use.key for use in uses_in(step.arguments) if use.root == "secrets"} & set(
            self.secrets.pending()
        ):
            return "its secret is still being rotated"
        # Otherwise a corrected step would go unsaved, or undo what a later one had set.
        if appliance.was_changed and not step.reconnect:
            return "a step before it was"
        return self._why_lost(operation, appliance, survey) if self.is_unsaved(name) else None

    def _old_fingerprint(self, name: StepName) -> str:
        """Empty if it is not done, or was recorded without one."""
        return fingerprint_of(self._done.get(identity_of(name.key), ""))

    def _sends_otherwise(self, step: Step, name: StepName) -> bool:
        old, new = self._old_fingerprint(name), fingerprint_of(name.key)
        if fingerprints.are_comparable(old, new):
            return old != new
        return bool(self.captures.read_by(step.arguments) & self.captures.renewed)

    def _why_lost(
        self, operation: Operation, appliance: ApplianceConnection, survey: ChangeDetector
    ) -> str | None:
        if survey.is_as_left(self.memory.digests.get(appliance.name), self.deadline):
            return None
        missing = self._missing(operation, appliance)
        if missing is None:
            return "it was not saved, and may have been lost"
        return _LOST if missing else None

    def _missing(self, operation: Operation, appliance: ApplianceConnection) -> list[str] | None:
        try:
            return handle.preview(
                appliance.session(self.deadline), operation, OperationContext(self.deadline, appliance)
            )
        except Failure as failure:
            if failure.kind is not Kind.REJECTED:
                raise
            return None
