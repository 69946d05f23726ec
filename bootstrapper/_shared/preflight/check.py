"""Checks what `load` may not: the job against its drivers, and the names that its templates read."""

from collections.abc import Iterable, Mapping
from typing import Any

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.catalog import Driver, drivers_of
from bootstrapper._shared.drivers.command_line.put import Put, declared_name
from bootstrapper._shared.drivers.render import reads_table
from bootstrapper._shared.drivers.spec import WITHOUT_HOST
from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job import binding, load, passwords, values
from bootstrapper._shared.job.binding import Model, bind, under
from bootstrapper._shared.job.file_texts import files_of
from bootstrapper._shared.job.model import ApplianceEntry, Call, Job, Step
from bootstrapper._shared.job.servers import NEEDS_SERVER, NOVA_CONSOLE
from bootstrapper._shared.rendering.render import scope_of
from bootstrapper._shared.rendering.target import (
    JumpTarget,
    Target,
    check_hop_count,
    is_socket_path,
    written_keys,
)
from bootstrapper._shared.rendering.template_text import as_expression, is_template, strings_in, uses_in
from bootstrapper._shared.rendering.uses import Use

_ALWAYS = ("inputs", "previous", "secrets", "captured", "action", "files")
_EXPLAINED = {
    "item": "'item' is only known in a step with 'for_each'",
    "reply": "'reply' is only known in 'expect', 'until' and 'capture'",
    "lookup": "the one lookup is lookup('template', NAME); for others, use 'files', 'inputs' or 'secrets'",
}
# For the keys that an appliance may need, while their templates are not rendered yet.
_STAND_INS = dict.fromkeys(("host", "username", "password", "private_key", "token", "command"), "later")
_STAND_INS["port"] = "1"
_STAND_INS["server"] = "00000000-0000-0000-0000-000000000000"


def check_job(job: Job, brought: Mapping[str, str]) -> dict[str, Driver]:
    """Check the job, and return each appliance's driver."""
    names = _NameChecker(job)
    drivers = drivers_of(job, brought)
    for name, appliance in job.appliances.items():
        with under(name):
            _check_appliance(appliance, drivers[name], names)
    for step in job.steps:
        with under(step.operation):
            driver = drivers[job.appliance_of(step)]
            _check_step(step, driver, names)
            if driver.operations[str(step.operation)] is Put:
                _check_put(step, job)
    for use in names.check(job.outputs):
        if names.is_secret(use):
            raise use.mistake("an output cannot hold a secret; store it with 'captured: true'")
    return drivers


class _NameChecker:
    def __init__(self, job: Job) -> None:
        self.is_secret = scope_of(job, "", {}, {}).is_secret
        captures = {name for step in job.steps for name in step.capture}
        self._captured_secrets = {name for name, secret in job.secrets.items() if secret.captured}
        self.rotated_secrets = {name for name, secret in job.secrets.items() if secret.rotate}
        self._keys: dict[str, tuple[str, Iterable[str]]] = {
            "inputs": ("input", job.inputs),
            "previous": ("input", job.inputs),
            "secrets": ("secret", job.secrets),
            "captured": ("capture", captures - self._captured_secrets),
            "reply": ("part of the reply", ("text", "json", "table", "status", "headers")),
        }

    def check(self, tree: Any, *also: str) -> list[Use]:
        uses = list(uses_in(tree))
        if any(use.root == "files" for use in uses):
            _check_data_files(tree)
        for use in uses:
            # A file that a computed name matches may be meant for another step, which sets the name.
            if use.root not in (*_ALWAYS, *also) and use.is_certain:
                if use.file and use.root not in _EXPLAINED:
                    raise use.mistake(self._undeclared(use, uses))
                raise use.mistake(self._unknown_root(use.root, (*_ALWAYS, *also)))
            if use.root == "captured" and use.key in self._captured_secrets:
                raise use.mistake(f"'{use.key}' is a secret; read it as secrets.{use.key}")
            what, known = self._keys.get(use.root, ("", ()))
            if what and use.key is not None and use.key not in known:
                raise use.mistake(unknown(what, use.key, known).reason)
        return uses

    def _undeclared(self, first: Use, uses: list[Use]) -> str:
        """A variable of the inventory that the job did not declare would be left out without a word."""
        roots = dict.fromkeys(use.root for use in uses if use.file)
        others = [root for root in roots if root not in (*_ALWAYS, *_EXPLAINED, first.root)]
        reason = self._unknown_root(first.root, [*_ALWAYS, *self._keys["inputs"][1]])
        if not reason.endswith("?"):
            reason = f"unknown name '{first.root}'."
        reason += f" Declare a file's variable under 'inputs': '{first.root}: {{type: any, required: false}}'"
        return f"{reason}. These are unknown too: {', '.join(others)}" if others else reason

    def _unknown_root(self, root: str, known: Iterable[str]) -> str:
        if root in _EXPLAINED:
            return _EXPLAINED[root]
        for namespace, (_, keys) in self._keys.items():
            if root in keys:
                return f"unknown name '{root}'; did you mean '{namespace}.{root}'?"
        return unknown("name", root, known).reason


def _check_data_files(tree: Any) -> None:
    for text in strings_in(tree):
        for use in uses_in(text):
            if use.root == "files" and use.key is not None and use.is_certain:
                try:
                    files_of(text).text(use.key)
                except Mistake as mistake:
                    raise use.mistake(str(mistake)) from None


def _check_appliance(appliance: ApplianceEntry, driver: Driver, names: _NameChecker) -> None:
    written = written_keys(appliance)
    for key, value in passwords.credentials_of(appliance):
        if not any(map(names.is_secret, names.check(value))):
            raise load.stored_credential(key, value)
    names.check(list(written.values()))
    for read in uses_in(appliance.values_of("passphrase")):
        if read.root == "secrets" and read.key in names.rotated_secrets:
            raise read.mistake("a 'passphrase' cannot be rotated, since the key keeps its old one")
    with under("jump_host", appliance.jump_host):
        check_hop_count(appliance.hops)
        for hop in filter(_has_templates, appliance.hops):
            _check_arguments(hop, JumpTarget)
    if use := next(filter(names.is_secret, uses_in(appliance.command)), None):
        raise use.mistake("a secret cannot stand in 'command', where other programs could see it")
    plain = {key: value for key, value in written.items() if not _has_templates(value)}
    target = bind(stand_ins_for(written) | plain, Target)
    _check_arguments(appliance.options, driver.options)
    if not is_template(appliance.transport):
        check_target(target, driver)


def stand_ins_for(keys: Iterable[str]) -> dict[str, Any]:
    return {key: _STAND_INS[key] for key in keys if key in _STAND_INS}


def check_target(target: Target, driver: Driver) -> str:
    """Check an appliance's keys against its driver, and return its transport."""
    transport = driver.spec.transport(target.transport)
    if (target.transport or "").lower() == NOVA_CONSOLE and not target.server:
        raise Mistake(NEEDS_SERVER)
    needs_host = transport not in WITHOUT_HOST and not target.server
    if needs_host and not target.host:
        raise Mistake("the key 'host' is missing")
    if is_socket_path(target.host):
        if not driver.spec.takes_socket_path(transport):
            reason = f"driver '{driver.name}' cannot use a unix socket over '{transport}'"
            raise Mistake(f"'host' is a path, and {reason}; give a name or an address")
    elif needs_host and not (target.port or driver.spec.port(transport)):
        raise Mistake(f"the key 'port' is missing; transport '{transport}' has no usual one")
    if (transport == "command") != bool(target.command):
        raise Mistake("'transport: command' and the key 'command' go together")
    if target.certificate and not target.private_key:
        raise Mistake("'certificate' goes with a 'private_key'; for a key in the agent, add it there too")
    driver.spec.check_target(target, transport)
    return transport


def _has_templates(tree: Any) -> bool:
    return any(map(is_template, strings_in(tree)))


def _check_arguments(written: Any, model: type[Model]) -> Model | None:
    """Check the arguments' keys. If they have no template, return them bound."""
    if not _has_templates(written):
        return bind(written, model)
    if isinstance(written, dict):
        for key in written:
            if key not in binding.keys_of(model):
                raise unknown("key", key, binding.keys_of(model))
        binding.check_required(written, model)
    return None


def _check_step(step: Step, driver: Driver, names: _NameChecker) -> None:
    item = () if step.for_each is None else ("item",)
    _check_call(step, driver, names, item)
    if step.unless:
        if not _check_call(step.unless, driver, names, item).can_read:
            raise Mistake("'unless' takes an operation that only reads, such as 'run'", step.unless.operation)
        _check_read(step.unless, driver)
    if step.when is not None and step.when.lower() not in values.BOOLEANS:
        names.check(as_expression(step.when), *item)
    names.check(step.for_each)
    if item and not isinstance(step.for_each, list) and not is_template(step.for_each):
        raise Mistake("'for_each' is a list, or a template such as \"{{ inputs.NAME }}\"", step.for_each)
    if step.reconnect:
        names.check([step.reconnect.host, step.reconnect.port])
    _check_patterns([*step.until, *step.capture.values()], names, item)


def _without_templates(arguments: dict[str, Any]) -> dict[str, Any]:
    templated = [key for key, value in arguments.items() if _has_templates(value)]
    return arguments | dict.fromkeys(templated, binding.Unknown())


def _check_put(call: Call, job: Job) -> None:
    if isinstance(call.arguments, dict):
        put = bind(_without_templates(call.arguments), Put)
        with binding.as_far_as_known():
            put.check()
        if isinstance(put.file, str):
            declared_name(put.file, job.files)


def _check_read(call: Call, driver: Driver) -> None:
    if isinstance(call.arguments, dict):
        given = _without_templates(call.arguments)
        with under(call.operation), binding.as_far_as_known():
            driver.spec.check_read(bind(given, driver.operations[call.operation]))


def _check_call(call: Call, driver: Driver, names: _NameChecker, item: tuple[str, ...]) -> type[Operation]:
    if call.operation not in driver.operations:
        raise unknown("operation", call.operation, driver.operations)
    operation = driver.operations[call.operation]
    names.check(call.arguments, *item)
    with under(call.operation):
        if isinstance(bound := _check_arguments(call.arguments, operation), Operation):
            bound.check()
    _check_patterns(call.expect, names, item)
    if call.textfsm is not None or reads_table(call.conditions):
        from bootstrapper._shared.drivers.tables.choice import check_table

        check_table(call, driver)
    return operation


def _check_patterns(patterns: Iterable[str], names: _NameChecker, item: tuple[str, ...]) -> None:
    for pattern in patterns:
        names.check(pattern, "reply", *item)
        if not is_template(pattern):
            values.to_pattern(pattern)
