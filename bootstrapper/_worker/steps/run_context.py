"""What all the steps of a run share. In a fleet, each row has its own."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.passwords import passwords_of
from bootstrapper._shared.preflight.step_keys import StepKeys
from bootstrapper._shared.protocol.order import Work
from bootstrapper._shared.redaction.redactor import texts_in
from bootstrapper._shared.rendering.render import scope_of
from bootstrapper._shared.rendering.template_text import is_template, uses_in
from bootstrapper._worker.reporting.reporter import Reporter
from bootstrapper._worker.steps.captures import Captures
from bootstrapper._worker.steps.outputs import Outputs
from bootstrapper._worker.steps.secrets import Secrets
from bootstrapper._worker.steps.templates import names_read

# The part of a run's time in which its `ensure` steps can be taken back.
_KEPT_FOR_UNDO = 0.2


@dataclass
class RunContext:
    job: Job
    work: Work
    secrets: Secrets
    reporter: Reporter
    deadline: Deadline
    # Returns once no other row of the fleet is at an address.
    lock_address: Callable[[str], None] = lambda address: None

    def __post_init__(self) -> None:
        work = self.work
        self.job = job = self.job.with_withdrawals(
            (state.appliance for state in work.own_states()), work.action
        )
        self.steps = [step for step in job.steps_for(work.action) if step.is_ensure or not work.only_ensure]
        self.undo_deadline = self.deadline
        if any(step.is_ensure for step in self.steps) and not work.dry_run:
            self.deadline = self.deadline.within(self.deadline.remaining * (1 - _KEPT_FOR_UNDO))
        self.checkpoint = work.memory
        self.redactor = self.reporter.redactor
        self.redactor.public.update(texts_in(work.inputs))
        self.captures = Captures(self.checkpoint, self.redactor)
        self.captured_secrets = {name for name, secret in job.secrets.items() if secret.captured}
        inputs = work.inputs | self.secrets.inputs
        names = {"secrets": self.secrets.values, "captured": self.captures.latest}
        self.scope = scope_of(job, work.action, inputs, work.memory.previous, self.redactor, **names)
        self.outputs = Outputs(job.outputs, self.scope, self.captures)

    def new_step_keys(self) -> StepKeys:
        """It counts the steps that it has named, so each pass over the steps needs its own."""
        return StepKeys(self.job, self.work.inputs, self.redactor)

    def lacks_capture(self, templates: Any) -> bool:
        uses = uses_in(templates)
        needed = {use.key for use in uses if use.root == "captured" or use.key in self.captured_secrets}
        return not needed <= {None, *self.captures.so_far, *self.secrets.values}

    def redact_passwords(self, *, only_captured: bool = False) -> None:
        """Tell the redactor of whatever the job uses as a password, as far as it can be known by now."""
        for key, written, step in passwords_of(self.job):
            # A vendor's well-known word, such as admin, is also in every prompt.
            if key == "factory_password" and not is_template(written) and written.isalpha():
                continue
            for_each = step.for_each if step else None
            # It may need a capture that is yet to be made. If anything else is wrong, its step will say so.
            with suppress(Failure):
                if only_captured and not names_read("captured", [written, for_each]):
                    continue
                for scope in self.scope.each(for_each):
                    password = scope.value(written)
                    if isinstance(password, dict):
                        password = password.get("password")
                    if password and str(password) not in self.redactor.names:
                        self.redactor.add_secret(str(password))
