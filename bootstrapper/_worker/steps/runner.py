"""Takes the steps of the run's action in order, and works out the outputs."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.model import Job, Step
from bootstrapper._shared.job.unquoted import meanings
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.preflight.step_keys import StepKeys
from bootstrapper._shared.protocol.events import (
    Finding,
    Finished,
    Planned,
    Status,
    StepEnded,
    StepName,
    Surveyed,
)
from bootstrapper._shared.protocol.order import Work
from bootstrapper._shared.protocol.result import any_changed
from bootstrapper._shared.redaction.redactor import texts_in
from bootstrapper._shared.rendering.render import Scope, scope_of
from bootstrapper._worker.reporting.reporter import Reporter
from bootstrapper._worker.sessions.link import ApplianceContext, HostKeys
from bootstrapper._worker.steps.address import ApplianceAddress
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.captures import Captures
from bootstrapper._worker.steps.change_detector import ChangeDetector
from bootstrapper._worker.steps.fingerprint import Fingerprinter
from bootstrapper._worker.steps.leftovers import Leftovers, Steps
from bootstrapper._worker.steps.outputs import Outputs
from bootstrapper._worker.steps.passwords import conceal_passwords
from bootstrapper._worker.steps.resume import ResumePolicy
from bootstrapper._worker.steps.rotation import begin_rotations
from bootstrapper._worker.steps.secrets import Secrets
from bootstrapper._worker.steps.step import NEEDS_CAPTURE, RunContext, StepRun, in_step
from bootstrapper._worker.steps.task_waits import awaiting_of

# For an `unless` that is tried before its turn, when its appliance may not be up yet.
_LOOK_AHEAD_SECONDS = 15


def run_steps(
    job: Job,
    work: Work,
    secrets: Secrets,
    reporter: Reporter,
    deadline: Deadline,
    take_turn: Callable[[str], None] = lambda address: None,
) -> Finished:
    """`take_turn` returns once no other row of the fleet is at an address."""
    return _Runner(job, work, secrets, reporter, deadline, take_turn).run()


class _Runner:
    def __init__(
        self,
        job: Job,
        work: Work,
        secrets: Secrets,
        reporter: Reporter,
        deadline: Deadline,
        take_turn: Callable[[str], None],
    ) -> None:
        self._job = job
        self._work = work
        self._action = work.action
        self._inputs = work.inputs
        self._naming = StepKeys(job, work.inputs, reporter.redactor)
        captures = Captures(work.memory, reporter.redactor)
        self._scope = scope_of(
            job,
            work.action.value,
            work.inputs | secrets.inputs,
            work.memory.previous,
            reporter.redactor,
            secrets=secrets.values,
            captured=captures.latest,
        )
        reporter.redactor.public.update(texts_in(work.inputs))
        captures.on_capture = lambda: conceal_passwords(
            job, self._scope, reporter.redactor, only_captured=True
        )
        rotates = work.action in (Action.CREATE, Action.UPDATE)
        self._run = RunContext(
            reporter=reporter,
            secrets=secrets,
            captured_secrets=frozenset(name for name, secret in job.secrets.items() if secret.captured),
            rotated_secrets=frozenset(name for name, each in job.secrets.items() if each.rotate and rotates),
            captures=captures,
            outputs=Outputs(job.outputs, self._scope, captures),
            fingerprinter=Fingerprinter(secrets.fingerprint_key, work.drivers, captures),
            past=ResumePolicy(work.memory, secrets, captures, deadline),
            task_wait=lambda step: awaiting_of(step, job, work.action),
            deadline=deadline,
            check=work.dry_run,
        )
        self._appliances = {name: self._appliance(str(name), work, take_turn) for name in job.appliances}
        self._surveys = {
            name: ChangeDetector(
                appliance,
                reporter.redactor.text,
                secrets.fingerprint_key,
                enabled=work.detect_changes and not work.dry_run,
            )
            for name, appliance in self._appliances.items()
        }
        self._leftovers = {
            name: Leftovers(work, appliance, reporter.report, partial(self._steps_until_save, appliance))
            for name, appliance in self._appliances.items()
        }

    def _appliance(self, name: str, work: Work, take_turn: Callable[[str], None]) -> ApplianceConnection:
        written, reporter = self._job.appliances[name], self._run.reporter
        setting = ApplianceContext(
            find_driver(written.driver, work.drivers),
            host_keys=HostKeys(
                dict(work.memory.host_keys), reporter.report, has_ledger=work.leftovers is not None
            ),
            notify=lambda text: reporter.note(f"{name}: {text}"),
            add_secret=reporter.redactor.add_secret,
            action=work.action.value,
            inputs=meanings(work.inputs),
        )
        reporter.redactor.recognise(setting.driver.spec.secrets)
        address = ApplianceAddress(
            name,
            written,
            setting,
            self._scope,
            work.references,
            reporter.report,
            take_turn=None if work.dry_run else take_turn,
        )
        return ApplianceConnection(
            name, written, setting, self._scope, self._run.secrets, address, look_only=work.dry_run
        )

    def run(self) -> Finished:
        steps = self._job.steps_for(self._action)
        self._run.reporter.report(Planned([self._naming.planned(*each) for each in enumerate(steps)]))
        changed: list[bool | None] = []
        try:
            self._run.secrets.fetch(self._job)
            conceal_passwords(self._job, self._scope, self._run.reporter.redactor)
            self._follow_moves(steps)
            self._run.rotations.extend(
                begin_rotations(
                    self._job, self._work, self._scope, self._run.secrets, self._appliances, self._is_needless
                )
            )
            with ExitStack() as connections:
                for appliance in self._appliances.values():
                    connections.callback(appliance.hang_up)
                try:
                    self._take_all(steps)
                except Failure:
                    changed = self._conclude(failed=True)
                    raise
                changed = self._conclude(failed=False)
                if not self._run.check:
                    self._settle_passwords({self._job.appliance_of(step) for step in steps})
            reason = "; ".join(self._run.secrets.notes)
            return Finished(None, reason, self._run.outputs.complete(), any_changed(changed))
        except Failure as failure:
            return Finished(
                failure.kind.value, str(failure), self._run.outputs.so_far(), any_changed(changed)
            )

    def _follow_moves(self, steps: list[Step]) -> None:
        """Those of earlier attempts, first of all: a step before a move may need the appliance again."""
        past, naming = self._run.past, StepKeys(self._job, self._inputs, self._run.reporter.redactor)
        if not any(step.reconnect for step in steps):
            return
        for index, step in enumerate(steps):
            with suppress(Failure):  # A `for_each` may need a capture that is yet to be made.
                for scope in self._scopes_of(step):
                    name, move = naming.taken(index, step, scope.names), step.reconnect
                    was_sent = past.is_done(name) or past.is_unknown(name)
                    if was_sent and move and move.enabled and (move.host or move.port):
                        self._appliances[name.appliance].has_moved(move, surely=past.has_same_text(name))

    def _steps_until_save(self, appliance: ApplianceConnection) -> Steps | None:
        """None if no save is sure to come, or a step before it may change what only sending it tells."""
        naming = StepKeys(self._job, self._inputs, self._run.reporter.redactor)
        spec = appliance.setting.driver.spec
        steps: list[tuple[StepName, Operation]] = []
        for index, step in enumerate(self._job.steps_for(self._action)):
            if self._job.appliance_of(step) != appliance.name:
                continue
            with suppress(Failure):  # It needs a capture that is yet to be made.
                for scope in self._scopes_of(step):
                    if step.when is None or scope.condition(step.when):
                        operation = appliance.prepare(step, scope)
                        if self._leftovers[appliance.name].saves(operation):
                            return None if step.unless else steps
                        if not (spec.only_reads(operation) or spec.is_in_snapshot(operation)):
                            return None
                        steps.append((naming.taken(index, step, scope.names), operation))
                continue
            return None
        return None

    def _scopes_of(self, step: Step) -> list[Scope]:
        return [self._scope] if step.for_each is None else self._scope.each(step.for_each)

    def _conclude(self, *, failed: bool) -> list[bool | None]:
        answers = []
        for name, survey in self._surveys.items():
            changed, digest = survey.result(self._run.deadline)
            answers.append(changed)
            self._leftovers[name].conclude(self._run.deadline, changed=changed)
            if failed and digest:
                self._run.reporter.report(Surveyed(str(name), digest))
        return answers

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

    def _take(self, index: int, step: Step, appliance: ApplianceConnection) -> None:
        scopes = [self._scope.with_names(captured=self._run.captures.so_far)]
        for rotation in self._run.rotations:
            rotation.before_step(step, scopes[0])
        if step.for_each is not None:
            planned = self._naming.planned(index, step)
            try:
                scopes = scopes[0].each(step.for_each)
            except Failure as failure:
                if self._run.check and self._run.lacks_capture(step.for_each):
                    self._surveys[appliance.name].predict(None)
                    ended = StepEnded(planned, Status.SKIPPED, note=NEEDS_CAPTURE, finding=Finding.UNCHECKED)
                    self._run.reporter.report(ended)
                    return
                self._run.reporter.report(StepEnded(planned, Status.FAILED))
                raise in_step(planned, failure) from None
            if not scopes:
                self._run.reporter.report(StepEnded(planned, Status.SKIPPED, note="'for_each' is empty"))
        for scope in scopes:
            name = self._naming.taken(index, step, scope.names)
            survey, leftovers = self._surveys[appliance.name], self._leftovers[appliance.name]
            StepRun(step, name, appliance, survey, leftovers, scope, self._run).take()

    def _is_needless(self, step: Step, scope: Scope) -> bool:
        name = self._naming.planned(0, step)
        run = replace(self._run, deadline=self._run.deadline.within(_LOOK_AHEAD_SECONDS))
        appliance, survey = self._appliances[name.appliance], self._surveys[name.appliance]
        return StepRun(
            step, name, appliance, survey, self._leftovers[name.appliance], scope, run
        ).is_needless()

    def _settle_passwords(self, used: set[str]) -> None:
        for rotation in self._run.rotations:
            rotation.finish(self._run.deadline)
        for name in filter(used.__contains__, self._appliances):
            self._appliances[name].prove_password(self._run.deadline)
        self._run.secrets.promote_own()
