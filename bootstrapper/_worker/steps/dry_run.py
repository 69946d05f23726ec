"""One step in a dry run, which sends only what the driver knows to be a read, and `unless`."""

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.events import Finding, Status
from bootstrapper._shared.rendering.template_text import as_expression
from bootstrapper._worker.sessions import handle
from bootstrapper._worker.sessions.base import Effect, OperationContext
from bootstrapper._worker.steps.leftovers import WouldSaveHalf
from bootstrapper._worker.steps.secret_uses import rotated_secrets
from bootstrapper._worker.steps.step import StepRun
from bootstrapper._worker.steps.templates import reads_secret

NEEDS_CAPTURE = "it cannot be checked without a capture that only a run makes"


class StepDryRun(StepRun):
    def _execute(self) -> tuple[Status, str]:
        step, appliance = self.step, self._appliance
        when = step.when and as_expression(step.when)
        unless = step.unless and [step.unless.arguments, step.unless.expect]
        if self.run.lacks_capture([when, step.arguments, unless, appliance.templates]):
            return self._with_finding(Finding.UNCHECKED, Status.SKIPPED, NEEDS_CAPTURE)
        if why := self._why_not_due():
            return Status.SKIPPED, why
        operation = appliance.prepare(step, self.scope)
        if operation.is_empty():
            return Status.SKIPPED, "there is nothing to send"
        appliance.session(self.run.deadline)
        if self._executor.unless_passes():
            return Status.SKIPPED, "'unless' passed"
        only_reads = operation.never_changes or appliance.spec.only_reads(operation)
        if only_reads and not step.reconnect:
            return self._read(operation)
        return self._preview(operation, only_reads)

    def _read(self, operation: Operation) -> tuple[Status, str]:
        """What it looks for may be what an earlier step would have made, so its absence is no failure."""
        step = self.step
        if self.run.lacks_capture([step.expect, step.until]):
            return self._with_finding(Finding.UNCHECKED, Status.SKIPPED, NEEDS_CAPTURE)
        try:
            matcher = self._executor.read(operation)
            matcher.require("until", step.until)
            matcher.require("expect", step.expect)
            self._capture(matcher)
        except Failure as failure:
            if failure.kind not in (Kind.REJECTED, Kind.EXPECTATION_FAILED):
                raise
            return self._with_finding(Finding.WOULD_FAIL, Status.CHECKED, f"as things are, {failure}")
        return Status.DONE, ""

    def _preview(self, operation: Operation, only_reads: bool) -> tuple[Status, str]:
        step, deadline = self.step, self.run.deadline
        try:
            self.state.leftovers.check(self.name, operation)
        except WouldSaveHalf as refusal:
            return self._with_finding(Finding.WOULD_FAIL, Status.CHECKED, str(refusal))
        self.state.leftovers.step_done(self.name, operation, Effect())
        session = self._appliance.session(deadline)
        context = OperationContext(deadline, self._appliance, self._executor.effect)
        diff = handle.preview(session, operation, context)
        if diff:
            self.state.changes.add_preview(operation, session)
            self._diff = diff
            return Status.CHECKED, "it would change the appliance"
        rotated = rotated_secrets(self.run.job, self.run.work.action)
        if diff is None or only_reads:
            note = "it would be sent; the driver cannot tell what that would change"
        elif rotated and reads_secret([step.arguments, step.for_each], rotated):
            note = "it would be sent with a new secret, so a check cannot tell what that would change"
        elif step.expect or step.until:
            note = "it would change nothing, but a check cannot tell whether its reply would be as expected"
        else:
            return Status.CHECKED, "no change"
        return self._with_finding(Finding.UNCHECKED, Status.CHECKED, note)

    def _with_finding(self, finding: Finding, status: Status, note: str) -> tuple[Status, str]:
        """After either finding, nobody knows that a run would change nothing."""
        self._finding = finding
        self.state.changes.add_unknown()
        return status, note
