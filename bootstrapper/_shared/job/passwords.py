"""Where a job uses a value as a password. An input that it uses so is never stored.

Heat's plugin needs this, and has no template engine, so the names are read from the templates' text.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.model import Job, Step
from bootstrapper._shared.job.values import Action

CREDENTIALS = ("password", "enable_password", "private_key", "token")

_INPUT = re.compile(r"""\b(?:inputs|previous)(?:\.|\[\\?["'])(\w+)""")
# As in `{{ inputs.pin or secrets.pin }}`, and unlike `{{ secrets[inputs.user] }}`.
_ALTERNATIVE = re.compile(r"(?:^\{\{|\bor|\belse|\bdefault\()\s*inputs\.(\w+)\s*(?:or\b|if\b|\||\)|\}\}$)")


class Password(NamedTuple):
    key: str
    written: str
    # None for an appliance's.
    step: Step | None = None


def passwords_of(job: Job) -> Iterator[Password]:
    for appliance in job.appliances.values():
        jump = appliance.jump_host if isinstance(appliance.jump_host, dict) else {}
        for key in (*CREDENTIALS, "factory_password"):
            for written in (getattr(appliance, key), jump.get(key)):
                if written and isinstance(written, str):
                    yield Password(key, written)
    for step in job.steps:
        for operation, arguments in step.operations.items():
            written = arguments if operation == "set_password" else None
            if isinstance(arguments, dict):
                written = arguments.get("password")
            if written and isinstance(written, str):
                yield Password(operation, written, step)


def with_secret_inputs(job: Job, *, but_for_factory: bool) -> Job:
    """Each input that is a password is made secret, unless the job needs it stored.

    A factory's password may be a server's id, which only an input can bring, and the run replaces it.
    """
    commands = [appliance.command for appliance in job.appliances.values()]
    shown = set(_INPUT.findall(repr([job.outputs, job.secrets, commands])))
    inputs = dict(job.inputs)
    for password in passwords_of(job):
        if but_for_factory and password.key == "factory_password":
            continue
        for name in _inputs_in(password, job):
            declared = inputs[name]
            # A rerun that is not given it again would set the default instead.
            falls_back = declared.default is not None and password.key != "factory_password"
            if declared.type in ("string", "text") and not (declared.identity or name in shown or falls_back):
                inputs[name] = replace(declared, secret=True)
    return replace(job, inputs=inputs)


def refuse_stored_passwords(job: Job, action: Action) -> None:
    """What an earlier release has made can still be deleted, and its inputs are stored already."""
    for password in passwords_of(job) if action is not Action.DELETE else ():
        if password.key != "factory_password" and (password.step is None or action in password.step.actions):
            for name in _inputs_in(password, job):
                if not job.inputs[name].secret:
                    reason = (
                        f"input '{name}' would be stored with the run, and '{password.key}' takes a password"
                    )
                    advice = "give that under 'secrets', or as an input of its own with 'secret: true'"
                    raise Mistake(f"{reason} from it; {advice}", password.written)


def _inputs_in(password: Password, job: Job) -> list[str]:
    """Beside a secret or a capture, an input only chooses or adorns it."""
    text = str(password.written)
    if password.step and re.search(r"\{\{.*\bitem\b", text):
        text += repr(password.step.for_each)
    names = _INPUT.findall(text)
    is_secret = any(job.inputs[name].secret for name in names if name in job.inputs)
    if is_secret or re.search(r"\b(secrets|captured)\s*[.\[]", text):
        names = _ALTERNATIVE.findall(password.written)
    return [name for name in names if name in job.inputs]
