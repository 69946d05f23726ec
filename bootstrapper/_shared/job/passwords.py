"""Where a job uses a value as a password. An input that it uses so is never stored.

Heat's plugin needs this, and has no template engine, so the names are read from the templates' text.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.file_texts import INCLUSION
from bootstrapper._shared.job.model import ApplianceEntry, Job, Step
from bootstrapper._shared.job.values import Action

CREDENTIALS = ("password", "enable_password", "private_key", "passphrase", "token")

_INPUT = re.compile(r"""\b(?:inputs|previous)(?:\.|\[\\?["'])(\w+)""")
# As in `{{ inputs.pin or secrets.pin }}`, and unlike `{{ secrets[inputs.user] }}`.
_ALTERNATIVE = re.compile(r"(?:^\{\{|\bor|\belse|\bdefault\()\s*inputs\.(\w+)\s*(?:or\b|if\b|\||\)|\}\}$)")


class Password(NamedTuple):
    key: str
    written: str
    # None for an appliance's.
    step: Step | None = None


def credentials_of(appliance: ApplianceEntry, keys: Iterable[str] = CREDENTIALS) -> Iterator[tuple[str, str]]:
    """Each key that the appliance or a jump host has, with its text."""
    for key in keys:
        for written in appliance.values_of(key):
            if written and isinstance(written, str):
                yield key, written


def passwords_of(job: Job) -> Iterator[Password]:
    for appliance in job.appliances.values():
        for key, text in credentials_of(appliance, (*CREDENTIALS, "factory_password")):
            yield Password(key, text)
    for step in job.steps:
        for operation, arguments in step.operations.items():
            written = arguments if operation == "set_password" else None
            if isinstance(arguments, dict):
                written = arguments.get("password")
            if written and isinstance(written, str):
                yield Password(operation, written, step)


def refuse_inclusions(job: Job) -> None:
    """The inputs that another file reads could not be kept from being stored."""
    for key, written, _ in passwords_of(job):
        if INCLUSION.search(written):
            raise Mistake(f"'{key}' takes a password, so it cannot include or import a file", written)


def with_secret_inputs(job: Job, *, except_factory: bool) -> Job:
    """Each input that is a password is made secret, unless the job needs it stored.

    A factory's password may be a server's id, which only an input can bring, and the run replaces it.
    """
    commands = [appliance.command for appliance in job.appliances.values()]
    shown = set(_INPUT.findall(repr([job.outputs, job.secrets, commands])))
    inputs = dict(job.inputs)
    for password in passwords_of(job):
        if except_factory and password.key == "factory_password":
            continue
        for name in _inputs_in(password.written, password.step, job):
            declared = inputs[name]
            # A rerun that is not given it again would set the default instead.
            falls_back = declared.default is not None and password.key != "factory_password"
            if declared.type in ("string", "text") and not (declared.identity or name in shown or falls_back):
                inputs[name] = replace(declared, secret=True)
    return replace(job, inputs=inputs)


def refuse_stored_passwords(job: Job, action: Action) -> None:
    if action is Action.DELETE:  # What an earlier release made must stay deletable, and is stored already.
        return
    for key, written, step in passwords_of(job):
        if key == "factory_password" or (step and action not in step.actions):
            continue
        for name in _inputs_in(written, step, job):
            if not job.inputs[name].secret:
                reason = f"input '{name}' would be stored with the run, and '{key}' takes a password from it"
                advice = "give that under 'secrets', or as an input of its own with 'secret: true'"
                raise Mistake(f"{reason}; {advice}", written)


def _inputs_in(written: str, step: Step | None, job: Job) -> list[str]:
    """The inputs that give a password. Beside a secret or a capture, an input only selects or extends it."""
    text = str(written)
    if step and re.search(r"\{\{.*\bitem\b", text):
        text += repr(step.for_each)
    names = _INPUT.findall(text)
    is_secret = any(job.inputs[name].secret for name in names if name in job.inputs)
    if is_secret or re.search(r"\b(secrets|captured)\s*[.\[]", text):
        names = _ALTERNATIVE.findall(written)
    return [name for name in names if name in job.inputs]
