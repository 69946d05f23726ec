"""Renders all that can be rendered before a launch, so that a bad value is found while nothing is changed."""

from collections.abc import Mapping
from typing import Any

from bootstrapper._driver.catalog import Driver
from bootstrapper._driver.preparing import prepare
from bootstrapper._job.binding import bind, under
from bootstrapper._job.model import Job, Step
from bootstrapper._job.target import render_target
from bootstrapper._job.templates import Scope, as_expression, scope_of, uses_in
from bootstrapper._job.values import Action


def rehearse(
    job: Job, drivers: Mapping[str, Driver], action: Action, inputs: dict[str, Any], previous: dict[str, Any]
) -> None:
    """Whatever reads a capture, a secret or an input that `inputs` lacks is left to the worker."""
    stand_ins = dict.fromkeys(job.secrets, "secret")
    scope = scope_of(job, action.value, inputs, previous, secrets=stand_ins, captured={})
    steps = job.steps_for(action)
    transports = {}
    for name in dict.fromkeys(map(job.appliance_of, steps)):
        appliance = job.appliances[name]
        known = {
            key: getattr(appliance, key)
            for key in appliance.__struct_fields__
            if _is_known(getattr(appliance, key), job, inputs, secrets=False)
        }
        with under(name):
            target = render_target(type(appliance)(**known), scope)
            if "options" in known:
                bind(target.options, drivers[name].options)
            if "transport" in known:
                transports[name] = drivers[name].spec.transport(target.transport)
    for step in steps:
        with under(step.operation):
            name = job.appliance_of(step)
            for each in _scopes(step, scope, job, inputs):
                for call in (step, step.unless):
                    if call and name in transports and _is_known(call.arguments, job, inputs, secrets=True):
                        prepare(call, each, drivers[name], transports[name])
    for name, written in job.outputs.items():
        if _is_known(written, job, inputs, secrets=False):
            with under(name):
                scope.value(written)


def _scopes(step: Step, scope: Scope, job: Job, inputs: dict[str, Any]) -> list[Scope]:
    when = None if step.when is None else as_expression(step.when)
    if not _is_known([when, step.for_each], job, inputs, secrets=False):
        return []
    scopes = [scope] if step.for_each is None else scope.each(step.for_each)
    return [each for each in scopes if step.when is None or each.condition(step.when)]


def _is_known(tree: Any, job: Job, inputs: dict[str, Any], *, secrets: bool) -> bool:
    """With `secrets`, a secret that is only substituted counts as known, since a stand-in will do."""
    for use in uses_in(tree):
        if use.root in ("inputs", "previous") and not {*([use.key] if use.key else job.inputs)} <= set(
            inputs
        ):
            return False
        if use.root == "captured" or (use.root == "secrets" and not (secrets and use.is_alone)):
            return False
    return True
