"""What a job would send, worked out with stand-ins for its secrets and for captures to come."""

import json
import re
from typing import Any

import msgspec

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.catalog import Driver, find_driver
from bootstrapper._shared.drivers.command_line.put import without_credentials
from bootstrapper._shared.drivers.render import prepare
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.model import Call, ImpliedStep, Job, Step
from bootstrapper._shared.preflight.step_keys import StepKeys
from bootstrapper._shared.protocol.order import Work
from bootstrapper._shared.redaction.redactor import MASK, Redactor
from bootstrapper._shared.rendering.render import Scope, scope_of
from bootstrapper._shared.rendering.template_text import as_expression, uses_in, written_out

# Every driver takes these characters as they are.
_STAND_IN = re.compile(r"xxCAPTUREDxx(\w+?)xxENDxx")
_SECRET = "xxSECRETxxMASKEDxx"


class PlannedStep(msgspec.Struct, frozen=True):
    name: str
    appliance: str
    operation: str
    lines: list[str]
    note: str = ""


def plan_of(job: Job, work: Work) -> list[PlannedStep]:
    job = job.with_withdrawals((state.appliance for state in work.own_states()), work.action)
    return _Planner(job, work).plan()


class _Planner:
    def __init__(self, job: Job, work: Work) -> None:
        self._job, self._work = job, work
        self._redactor = Redactor()
        self._redactor.add_secret(_SECRET)
        self._step_keys = StepKeys(job, work.inputs, self._redactor)
        missing = {name for step in job.steps for name in step.capture} - set(work.memory.captured)
        future = missing | {name for step in job.steps_for(work.action) for name in step.capture}
        self._future_captures = future
        inputs = work.inputs | {name: _SECRET for name, declared in job.inputs.items() if declared.secret}
        secrets = dict.fromkeys(job.secrets, _SECRET)
        captured = work.memory.captured | {name: f"xxCAPTUREDxx{name}xxENDxx" for name in future}
        scope = scope_of(job, work.action, inputs, work.memory.previous, self._redactor)
        self._scope = scope.with_names(secrets=secrets, captured=captured)

    def plan(self) -> list[PlannedStep]:
        planned = []
        for index, step in enumerate(self._job.steps_for(self._work.action)):
            if step.for_each is not None and self._is_unknown(step.for_each):
                name = self._step_keys.planned(index, step)
                note = f"for each of {step.for_each}, which only a run can tell"
                lines = _as_written(step)
                planned.append(PlannedStep(name.name, name.appliance, step.operation, lines, note))
            else:
                planned += [self._step(index, step, scope) for scope in self._scope.each(step.for_each)]
        return planned

    def _step(self, index: int, step: Step, scope: Scope) -> PlannedStep:
        name = self._step_keys.taken(index, step, scope.names)
        notes = []
        if step.when is not None and self._is_unknown(as_expression(step.when)):
            notes.append(f"only if {step.when}")
        elif step.when is not None and not scope.condition(step.when):
            return PlannedStep(name.name, name.appliance, str(step.operation), [], "skipped: 'when' is false")
        driver = find_driver(self._job.appliances[name.appliance].driver, self._work.drivers)
        if step.unless:
            guard = "; ".join(self._lines(step.unless, scope, driver, name.appliance))
            notes.append(f"unless `{guard}` passes")
        lines = self._lines(step, scope, driver, name.appliance)
        if step.is_ensure:
            what = (
                "what the job has declared is withdrawn"
                if isinstance(step, ImpliedStep)
                else "only the difference is sent"
            )
            notes.append(f"{what}; 'run --check' shows it")
        elif not lines:
            notes.append("there is nothing to send")
        return PlannedStep(name.name, name.appliance, str(step.operation), lines, "; ".join(notes))

    def _lines(self, call: Call, scope: Scope, driver: Driver, appliance: str) -> list[str]:
        written = self._job.appliances[appliance].transport
        try:
            transport = driver.spec.transport(scope.value(written))
            operation = prepare(call, scope, driver, transport)
        except Mistake:
            if not self._is_unknown([call.arguments, written]):
                raise
            return _as_written(call)  # A stand-in is not the number or the map that it needs.
        lines = [] if operation.is_empty() else driver.spec.describe(operation)
        if lines is None:
            lines = _arguments(call.operation, operation)
        text = self._redactor.text("\n".join(lines).replace(_SECRET, MASK))
        text = _STAND_IN.sub(r"<captured.\1>", text)
        return text.split("\n") if text else []

    def _is_unknown(self, tree: Any) -> bool:
        uses = list(uses_in(tree))
        captures = {use.key for use in uses if use.root == "captured"}
        return any(map(self._scope.is_secret, uses)) or bool(captures & {None, *self._future_captures})


def _masked(operation: str, key: str, value: Any) -> Any:
    if operation == "put" and key == "url" and isinstance(value, str):
        return without_credentials(value)
    return value


def _as_written(call: Call) -> list[str]:
    if isinstance(call.arguments, dict):
        written = {key: _masked(call.operation, key, value) for key, value in call.arguments.items()}
        return [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in written.items()]
    return [line for text in written_out(call.arguments) for line in text.splitlines()]


def _arguments(name: str, operation: Operation) -> list[str]:
    lines = [str(name)]
    for field in msgspec.structs.fields(operation):
        value = _masked(name, field.encode_name, getattr(operation, field.name))
        if value not in (None, {}, (), []):
            shown = msgspec.to_builtins(value, enc_hook=str)
            text = shown if isinstance(shown, str) else json.dumps(shown, ensure_ascii=False)
            lines.append(f"  {field.encode_name}: {text}")
    return lines
