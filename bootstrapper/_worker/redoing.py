"""Decides what a rerun does about a step that an earlier attempt has sent."""

from dataclasses import dataclass

from bootstrapper._deadline import Deadline
from bootstrapper._driver import facade
from bootstrapper._driver.contract import Operation, Turn
from bootstrapper._errors import Failure, Kind
from bootstrapper._job.model import Step
from bootstrapper._job.templates import uses_in
from bootstrapper._run.events import StepName, identity_of
from bootstrapper._run.order import Memory
from bootstrapper._worker.appliance import Appliance
from bootstrapper._worker.secrets import Secrets
from bootstrapper._worker.survey import Survey


@dataclass
class Past:
    memory: Memory
    secrets: Secrets
    deadline: Deadline

    def __post_init__(self) -> None:
        self._done = {identity_of(key): key for key in self.memory.done}
        self._unknown = set(map(identity_of, self.memory.unknown))

    def is_done(self, name: StepName) -> bool:
        return identity_of(name.key) in self._done

    def is_unchanged(self, name: StepName) -> bool:
        return self._done.get(identity_of(name.key)) == name.key

    def is_unknown(self, name: StepName) -> bool:
        return identity_of(name.key) in self._unknown

    def is_unsaved(self, name: StepName) -> bool:
        return identity_of(name.key) in self.memory.unsaved

    def why_again(
        self,
        step: Step,
        name: StepName,
        operation: Operation,
        appliance: Appliance,
        survey: Survey,
        captured: set[str],
    ) -> str | None:
        """For a step that is done."""
        if not self.is_unchanged(name):
            return "it has changed"
        if not set(step.capture) <= {*captured, *self.secrets.values}:
            return "what it captured holds a secret and was not kept"
        spec = appliance.setting.driver.spec
        if not spec.is_idempotent(operation) or spec.only_reads(operation) or operation.is_empty():
            return None
        if {use.key for use in uses_in(step.arguments) if use.root == "secrets"} & set(
            self.secrets.pending()
        ):
            return "its secret is still being rotated"
        # Otherwise a corrected step would go unsaved, or undo what a later one had set.
        if appliance.was_changed and not step.reconnect:
            return "a step before it was"
        return self._why_lost(operation, appliance, survey) if self.is_unsaved(name) else None

    def _why_lost(self, operation: Operation, appliance: Appliance, survey: Survey) -> str | None:
        if survey.is_as_left(self.memory.digests.get(appliance.name), self.deadline):
            return None
        try:
            missing = facade.preview(
                appliance.session(self.deadline), operation, Turn(self.deadline, appliance)
            )
        except Failure as failure:
            if failure.kind is not Kind.REJECTED:
                raise
            missing = None
        if missing is None:
            return "it was not saved, and may have been lost"
        return "it was not saved, and the appliance has lost it" if missing else None
