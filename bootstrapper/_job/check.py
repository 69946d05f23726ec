"""Checks what `load` may not: the job against its drivers, and the names that its templates read."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from bootstrapper._driver.catalog import find_driver
from bootstrapper._driver.operations import Operation, offered_by
from bootstrapper._driver.spec import Driver
from bootstrapper._errors import Mistake, unknown
from bootstrapper._job.binding import bind, keys_of, under
from bootstrapper._job.load import CREDENTIALS, stored_credential
from bootstrapper._job.model import Appliance, Call, Job, Step
from bootstrapper._job.sandbox import Use
from bootstrapper._job.target import Target
from bootstrapper._job.templates import as_expression, is_template, strings_in, uses_in
from bootstrapper._job.values import BOOLEANS, to_pattern

_ALWAYS = ("inputs", "previous", "secrets", "captured", "action")


def check_job(job: Job, brought: Mapping[str, str]) -> dict[str, Driver]:
    """Returns each appliance's driver."""
    names = _Names(job)
    drivers = {name: find_driver(appliance.driver, brought) for name, appliance in job.appliances.items()}
    for name, appliance in job.appliances.items():
        with under(name):
            _check_appliance(appliance, drivers[name], names)
    for step in job.steps:
        with under(step.operation):
            _check_step(step, drivers[job.appliance_of(step)], names)
    for use in names.check(job.outputs):
        if names.is_secret(use):
            raise Mistake("an output cannot hold a secret; store it with 'captured: true'", line=use.line)
    return drivers


class _Names:
    def __init__(self, job: Job) -> None:
        self._job = job
        captures = {name for step in job.steps for name in step.capture}
        self._captured_secrets = {name for name, secret in job.secrets.items() if secret.captured}
        self._keys: dict[str, tuple[str, Iterable[str]]] = {
            "inputs": ("input", job.inputs),
            "previous": ("input", job.inputs),
            "secrets": ("secret", job.secrets),
            "captured": ("capture", captures - self._captured_secrets),
            "reply": ("part of the reply", ("text", "json", "status")),
        }

    def check(self, tree: Any, *also: str) -> list[Use]:
        uses = list(uses_in(tree))
        for use in uses:
            if use.root not in (*_ALWAYS, *also):
                raise Mistake(self._unknown_root(use.root, (*_ALWAYS, *also)), line=use.line)
            if use.root == "captured" and use.key in self._captured_secrets:
                raise Mistake(f"'{use.key}' is a secret; read it as secrets.{use.key}", line=use.line)
            what, known = self._keys.get(use.root, ("", ()))
            if what and use.key is not None and use.key not in known:
                raise Mistake(unknown(what, use.key, known).reason, line=use.line)
        return uses

    def is_secret(self, use: Use) -> bool:
        secret_inputs = {name for name, declared in self._job.inputs.items() if declared.secret}
        if use.root in ("inputs", "previous"):
            return bool(secret_inputs) if use.key is None else use.key in secret_inputs
        return use.root == "secrets"

    def _unknown_root(self, root: str, known: Iterable[str]) -> str:
        if root == "item":
            return "'item' is only known in a step with 'for_each'"
        if root == "reply":
            return "'reply' is only known in 'expect', 'until' and 'capture'"
        qualified = [f"{space}.{root}" for space, (_, keys) in self._keys.items() if root in keys]
        return (
            f"unknown name '{root}'; did you mean '{qualified[0]}'?"
            if qualified
            else unknown("name", root, known).reason
        )


def _check_appliance(appliance: Appliance, driver: Driver, names: _Names) -> None:
    written = msgspec.structs.asdict(appliance)
    for key in CREDENTIALS:
        if written[key] and not any(map(names.is_secret, names.check(written[key]))):
            raise stored_credential(key, written[key])
    names.check(list(written.values()))
    bind({"host": "later"} | {key: value for key, value in written.items() if not is_template(value)}, Target)
    transport = None if is_template(appliance.transport) else driver.transport(appliance.transport)
    if transport == "ssh" and not appliance.username:
        raise Mistake("an appliance needs a 'username' for SSH")


def _check_step(step: Step, driver: Driver, names: _Names) -> None:
    item = () if step.for_each is None else ("item",)
    _check_call(step, driver, names, item)
    if step.unless and not _check_call(step.unless, driver, names, item).can_read:
        raise Mistake("'unless' takes an operation that only reads, such as 'run'", step.unless.operation)
    if step.when is not None and step.when.lower() not in BOOLEANS:
        names.check(as_expression(step.when), *item)
    names.check(step.for_each)
    if item and not isinstance(step.for_each, list) and not is_template(step.for_each):
        raise Mistake("'for_each' is a list, or a template such as \"{{ inputs.NAME }}\"", step.for_each)
    if step.reconnect:
        names.check([step.reconnect.host, step.reconnect.port])
    _check_patterns([*step.until, *step.capture.values()], names, item)


def _check_call(call: Call, driver: Driver, names: _Names, item: tuple[str, ...]) -> type[Operation]:
    offered = offered_by(driver)
    if call.operation not in offered:
        raise unknown("operation", call.operation, offered)
    operation = offered[call.operation]
    names.check(call.arguments, *item)
    if not any(map(is_template, strings_in(call.arguments))):
        with under(call.operation):
            bind(call.arguments, operation).lines_to_send()
    elif isinstance(call.arguments, dict):
        for key in call.arguments:
            if key not in keys_of(operation):
                raise unknown("key", key, keys_of(operation))
    _check_patterns(call.expect, names, item)
    return operation


def _check_patterns(patterns: Iterable[str], names: _Names, item: tuple[str, ...]) -> None:
    for pattern in patterns:
        names.check(pattern, "reply", *item)
        if not is_template(pattern):
            to_pattern(pattern)
