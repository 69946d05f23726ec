"""Takes the steps of the run's action in order, and works out the outputs."""

from contextlib import ExitStack
from typing import Any

from bootstrapper._deadline import Deadline
from bootstrapper._driver.catalog import find_driver
from bootstrapper._driver.link import HostKeys, Setting
from bootstrapper._errors import Failure, Mistake
from bootstrapper._job.binding import under
from bootstrapper._job.check import check_job
from bootstrapper._job.load import load_job
from bootstrapper._job.model import Job, Step
from bootstrapper._job.rehearsal import rehearse
from bootstrapper._job.templates import Scope, scope_of, uses_in
from bootstrapper._job.values import Action
from bootstrapper._run.events import Finished, HostKeySeen, Planned, Status, StepEnded
from bootstrapper._run.order import Handover, Work
from bootstrapper._secrets.redactor import Redactor
from bootstrapper._worker.appliance import Appliance
from bootstrapper._worker.naming import Naming
from bootstrapper._worker.reporter import Reporter
from bootstrapper._worker.secrets import Secrets
from bootstrapper._worker.step import StepRun, Surroundings, in_step


class Unreadable(Mistake):
    """The job has a mistake, or needs a newer worker. Nothing has been sent."""


def carry_out(
    work: Work, handover: Handover, reporter: Reporter, redactor: Redactor, deadline: Deadline
) -> Finished:
    with Secrets(work, handover, redactor, reporter, deadline) as secrets:
        try:
            job = _read(work)
            captured_secrets = frozenset(name for name, secret in job.secrets.items() if secret.captured)
            captured = dict(work.memory.captured)
            run = Surroundings(reporter, secrets, captured_secrets, captured, work.memory, deadline)
            runner = _Runner(job, work, handover.inputs, run, redactor)
        except Mistake as mistake:
            raise Unreadable(str(mistake)) from None
        return Finished(outputs=runner.run())


def _read(work: Work) -> Job:
    job = load_job(work.job)
    if not work.checked:
        rehearse(job, check_job(job, work.drivers), work.action, work.inputs, work.memory.previous)
    return job


class _Runner:
    def __init__(
        self, job: Job, work: Work, secret_inputs: dict[str, str], run: Surroundings, redactor: Redactor
    ) -> None:
        self._job = job
        self._action = work.action
        self._run = run
        self._naming = Naming(job, work.inputs, redactor)
        self._scope = scope_of(
            job,
            work.action.value,
            work.inputs | secret_inputs,
            work.memory.previous,
            secrets=run.secrets.values,
            captured=run.captured,
        )
        self._appliances = {name: self._appliance(str(name), work, redactor) for name in job.appliances}

    def _appliance(self, name: str, work: Work, redactor: Redactor) -> Appliance:
        written, reporter = self._job.appliances[name], self._run.reporter
        setting = Setting(
            find_driver(written.driver, work.drivers),
            host_keys=HostKeys(
                dict(work.memory.host_keys), lambda *seen: reporter.report(HostKeySeen(*seen))
            ),
            tell=lambda text: reporter.note(f"{name}: {text}"),
            conceal=redactor.conceal,
            action=work.action.value,
            inputs=work.inputs,
        )
        return Appliance(name, written, setting, self._scope, self._run.secrets)

    def run(self) -> dict[str, Any]:
        steps = self._job.steps_for(self._action)
        self._run.reporter.report(Planned([self._naming.planned(*each) for each in enumerate(steps)]))
        self._run.secrets.fetch(self._job)
        with ExitStack() as connections:
            for appliance in self._appliances.values():
                connections.callback(appliance.hang_up)
            self._take_all(steps)
            self._settle_passwords({self._job.appliance_of(step) for step in steps})
        return self._outputs()

    def _take_all(self, steps: list[Step]) -> None:
        """DELETE goes on to the other appliances, since each one cleaned up is one less to do by hand."""
        failures: dict[str, Failure] = {}
        for index, step in enumerate(steps):
            appliance = self._job.appliance_of(step)
            if appliance in failures:
                continue
            try:
                self._take(index, step, self._appliances[appliance])
            except Failure as failure:
                if self._action is not Action.DELETE:
                    raise
                failures[appliance] = failure
        if failures:
            raise next(iter(failures.values()))

    def _take(self, index: int, step: Step, appliance: Appliance) -> None:
        scopes: list[Scope] = [self._scope]
        if step.for_each is not None:
            planned = self._naming.planned(index, step)
            try:
                scopes = self._scope.each(step.for_each)
            except Failure as failure:
                self._run.reporter.report(StepEnded(planned, Status.FAILED))
                raise in_step(planned, failure) from None
            if not scopes:
                self._run.reporter.report(StepEnded(planned, Status.SKIPPED, note="'for_each' is empty"))
        for scope in scopes:
            StepRun(step, self._naming.taken(index, step, scope.names), appliance, scope, self._run).take()

    def _settle_passwords(self, used: set[str]) -> None:
        pending = self._run.secrets.pending()
        for name in filter(used.__contains__, self._appliances):
            self._appliances[name].prove_password(pending, self._run.deadline)
        for name in pending if used else ():
            self._run.secrets.promote(name)

    def _outputs(self) -> dict[str, Any]:
        """An output is null if it needs a capture that no step of this action, or an earlier one, made."""
        outputs = {}
        for name, written in self._job.outputs.items():
            needs = {use.key for use in uses_in(written) if use.root == "captured" and use.key}
            try:
                with under(name):
                    outputs[str(name)] = self._scope.plain(written)
            except Failure as failure:
                if needs <= set(self._run.captured):
                    raise failure.within(f"output '{name}'") from None
                outputs[str(name)] = None
        return outputs
