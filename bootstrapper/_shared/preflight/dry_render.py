"""Renders all that can be rendered before a launch, so that a bad value is found while nothing is changed."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from functools import cache
from typing import Any

from msgspec import json
from msgspec.structs import asdict, replace

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.blanks import NothingNamed
from bootstrapper._shared.drivers.catalog import Driver
from bootstrapper._shared.drivers.render import prepare, render_arguments, table_parser
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.binding import Unknown, as_far_as_known, bind, under
from bootstrapper._shared.job.model import ApplianceEntry, Call, Job, Step
from bootstrapper._shared.job.passwords import refuse_stored_passwords
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.preflight.check import stand_ins_for
from bootstrapper._shared.rendering.render import Scope, scope_of
from bootstrapper._shared.rendering.target import render_target
from bootstrapper._shared.rendering.template_text import as_expression, uses_in, written_out

# In these styles a secret is quoted, so any secret leaves the argument with the same structure.
_QUOTED_STYLES = ("command", "url", "xml", "json")


class DryRenderer:
    """Renders one run, or each row of a fleet. A step that rows render alike is rendered once."""

    def __init__(
        self, job: Job, drivers: Mapping[str, Driver], action: Action, *, is_stored: bool = False
    ) -> None:
        """With `is_stored`, nobody can correct the inputs any more."""
        refuse_stored_passwords(job, action)
        self._job, self._drivers, self._action, self._is_stored = job, drivers, action, is_stored
        self._steps = [(step, _inputs_read(step, job)) for step in job.steps_for(action)]
        self._passed: set[bytes] = set()
        self._known_part = cache(self._make_known_part)

    def run(self, inputs: dict[str, Any], previous: dict[str, Any]) -> None:
        """Whatever reads a capture, a secret or an input that `inputs` lacks is left to the worker."""
        job = self._job
        scope = scope_of(job, self._action, inputs, previous)
        appliances = job.appliances_for(self._action)
        transports = {name: self._check_appliance(name, scope, inputs) for name in appliances}
        for index, (step, read) in enumerate(self._steps):
            transport = transports[job.appliance_of(step)]
            case = json.encode([index, transport, [(inputs.get(name), previous.get(name)) for name in read]])
            if case not in self._passed:
                with under(step.operation):
                    self._render_step(step, scope, inputs, transport)
                self._passed.add(case)
        for name, written in job.outputs.items():
            if _is_known(written, job, inputs):
                with under(name):
                    scope.value(written)

    def _check_appliance(self, name: str, scope: Scope, inputs: dict[str, Any]) -> str | None:
        """Checks the appliance's keys. None if its transport is not known yet."""
        driver = self._drivers[name]
        known, unknown = self._known_part(name, frozenset(inputs))
        with under(name):
            target = render_target(known, scope)
            if "options" not in unknown:
                bind(target.options, driver.options)
            if "transport" in unknown:
                return None
            transport = driver.spec.transport(target.transport)
            driver.spec.check_target(replace(target, **stand_ins_for(unknown)), transport)
        return transport

    def _make_known_part(self, name: str, inputs: frozenset[str]) -> tuple[ApplianceEntry, set[str]]:
        """The appliance with the keys that can be rendered, and the names of the others."""
        keys = asdict(self._job.appliances[name])
        known = {key: value for key, value in keys.items() if _is_known(value, self._job, inputs)}
        return ApplianceEntry(**known), keys.keys() - known.keys()

    def _render_step(self, step: Step, scope: Scope, inputs: dict[str, Any], transport: str | None) -> None:
        job = self._job
        for each in _scopes(step, scope, job, inputs):
            for call in step.calls:
                if not (transport and _is_known(call.arguments, job, inputs, secrets=True)):
                    continue
                try:
                    _render_call(call, each, job, self._drivers[job.appliance_of(step)], transport)
                except NothingNamed:
                    reads_previous = any(use.root == "previous" for use in uses_in(call.arguments))
                    if not (self._is_stored or reads_previous):
                        raise


def _inputs_read(step: Step, job: Job) -> list[str]:
    """The inputs that a step depends on. A program may also read any of them from its environment."""
    written = [step.when and as_expression(step.when), step.for_each, step.arguments]
    written += [step.unless and step.unless.arguments, job.appliances[job.appliance_of(step)].options]
    read = {use.key for use in uses_in(written) if use.root in ("inputs", "previous")}
    reads_all = None in read or any("BOOTSTRAPPER_INPUT" in text for text in written_out(written))
    return [name for name in job.inputs if reads_all or name in read]


def _render_call(call: Call, scope: Scope, job: Job, driver: Driver, transport: str) -> None:
    """A mistake counts only if it would be one whatever the secrets hold."""
    number = scope.with_names(secrets=dict.fromkeys(job.secrets, "1234"))
    word = scope.with_names(secrets=dict.fromkeys(job.secrets, "word"))
    try:
        table_parser(call, prepare(call, number, driver, transport), driver)
    except Mistake:
        with suppress(Mistake):
            table_parser(call, prepare(call, word, driver, transport), driver)
            return
        if not (free := _free_arguments(call, scope, driver)):
            raise
        _check_without(free, call, number, driver, transport)


def _free_arguments(call: Call, scope: Scope, driver: Driver) -> set[str]:
    """The arguments whose form a secret decides, such as a key in PEM. No stand-in can have every form."""
    kind = driver.operations[call.operation]
    free = set()
    for key, written in _by_key(call.arguments, kind).items():
        secrets = {use.key for use in uses_in(written) if use.root == "secrets"}
        style = kind.styles.get(key)
        # A value at the start of a URL is a link, and so is not quoted.
        is_quoted = style in _QUOTED_STYLES and not (style == "url" and str(written).startswith("{{"))
        if secrets & scope.text_secrets or (secrets and not is_quoted):
            free.add(key)
    return free


def _check_without(free: set[str], call: Call, scope: Scope, driver: Driver, transport: str) -> None:
    with under(call.operation, call.arguments):
        given = render_arguments(call, scope, driver)
        given = _by_key(given, driver.operations[call.operation]) | dict.fromkeys(free, Unknown())
        with as_far_as_known():
            operation = bind(given, driver.operations[call.operation])
            with as_far_as_known():
                operation.check()
            driver.spec.check_operation(operation, transport)


def _by_key(arguments: Any, kind: type[Operation]) -> dict[str, Any]:
    if isinstance(arguments, dict):
        return arguments
    return {kind.shorthand: arguments} if kind.shorthand else {}


def _scopes(step: Step, scope: Scope, job: Job, inputs: dict[str, Any]) -> list[Scope]:
    when = None if step.when is None else as_expression(step.when)
    if not _is_known([when, step.for_each], job, inputs):
        return []
    scopes = scope.each(step.for_each)
    return [each for each in scopes if step.when is None or each.condition(step.when)]


def _is_known(tree: Any, job: Job, inputs: Collection[str], *, secrets: bool = False) -> bool:
    """With `secrets`, a secret that is only substituted counts as known, since a stand-in will do."""
    for use in uses_in(tree):
        read = [use.key] if use.key else job.inputs
        if use.root in ("inputs", "previous") and not all(name in inputs for name in read):
            return False
        if use.root == "captured" or (use.root == "secrets" and not (secrets and use.is_alone)):
            return False
    return True
