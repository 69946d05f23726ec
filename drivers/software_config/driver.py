"""Applies a software config of Heat's, as heat-agents' hooks do on a server that has them."""

import json
import re
from typing import ClassVar

import yaml

from bootstrapper.driver import (
    Appliance,
    BadStatus,
    Mistake,
    Operation,
    Reply,
    Style,
    log_streams,
    require_program,
)

from .ansible import ANSIBLE
from .deployment import Deployment, Outcome, SoftwareConfig, read_config
from .salt import SALT
from .script import SCRIPT

_HOOKS = {"script": SCRIPT, "ansible": ANSIBLE, "salt": SALT}
# What a reason has room for.
_QUOTED_CHARACTERS = 160


class Deploy(Operation, frozen=True, kw_only=True):
    """Apply a software config. The reply is JSON, with its outputs and the hooks' own three."""

    shorthand = "config"
    styles: ClassVar[dict[str, Style]] = {"config": "data", "secrets": "data"}

    config: str
    secrets: dict[str, str] = {}
    become: bool = False

    def check(self) -> None:
        config = read_config(self.config)
        if config.group not in _HOOKS:
            raise Mistake(
                f"the config's group must be script, ansible or salt, and not {config.group[:80]!r}"
            )
        if not _text_of(config).strip():
            raise Mistake("the config is empty, so there is nothing to apply")
        _HOOKS[config.group].check(self._deployment(config, "CREATE"))

    def check_worker(self) -> None:
        for program in _HOOKS[read_config(self.config).group].programs:
            require_program(program)

    def perform(self, appliance: Appliance) -> Reply:
        config = read_config(self.config)
        outcome = _HOOKS[config.group].apply(self._deployment(config, appliance.action), appliance)
        stdout, stderr = appliance.redact(outcome.stdout), appliance.redact(outcome.stderr)
        log_streams(appliance, stdout, stderr)
        values = {each.name: outcome.outputs.get(each.name) for each in config.outputs or ()}
        values |= {"deploy_stdout": stdout, "deploy_stderr": stderr, "deploy_status_code": outcome.status}
        reply = Reply(json.dumps(values), outcome.status)
        if outcome.status and not appliance.judges_status:
            words = _end_of(appliance.redact(outcome.complaint) or stderr or stdout)
            raise BadStatus(f"it ended with exit code {outcome.status}{words}", reply)
        if name := _error_output(config, outcome):
            words = _end_of(appliance.redact(str(outcome.outputs[name])))
            raise BadStatus(f"it made its error output '{name}'{words}", reply)
        return reply

    def _deployment(self, config: SoftwareConfig, action: str) -> Deployment:
        inputs = {each.name: each.given for each in config.inputs or () if each.name not in self.secrets}
        return Deployment(
            id=config.id,
            text=_text_of(config),
            inputs=inputs | {"deploy_action": action},
            secrets={str(name): str(value) for name, value in self.secrets.items()},
            outputs=[each.name for each in config.outputs or ()],
            options=config.options or {},
            become=self.become,
        )


def _text_of(config: SoftwareConfig) -> str:
    """Without what an editor or a template may have put before its first line and after each."""
    if not isinstance(config.config, str):
        return yaml.safe_dump(config.config, sort_keys=False) if config.config else ""
    text = config.config.removeprefix("\ufeff")
    if "\r" in text.partition("\n")[0]:
        text = re.sub("\r\n?", "\n", text)
    return text.lstrip() if text.lstrip().startswith("#!") else text


def _error_output(config: SoftwareConfig, outcome: Outcome) -> str | None:
    made = (each.name for each in config.outputs or () if each.error_output and each.name in outcome.outputs)
    return next(made, None)


def _end_of(text: str) -> str:
    words = " ".join(text.split())
    if len(words) > _QUOTED_CHARACTERS:
        words = "..." + words[-_QUOTED_CHARACTERS:]
    return f': "{words}"' if words else ""


OPERATIONS = {"deploy": Deploy}
