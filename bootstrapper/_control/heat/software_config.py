"""Makes the properties of a Job from those of a Deployment and its software config."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bootstrapper._control.heat.properties import MAX_JOB, barbican_reference
from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.known_hosts import NO_FILE
from bootstrapper._shared.job.model import FORMAT, is_known_hosts
from bootstrapper._shared.job.passwords import CREDENTIALS
from bootstrapper._shared.job.values import Action

GROUPS = ("script", "ansible", "salt")
STANDARD_OUTPUTS = ("deploy_stdout", "deploy_stderr", "deploy_status_code")

_LOGIN_KEYS = (
    *("host", "port", "username", "password", "private_key", "passphrase", "certificate"),
    *("host_key", "legacy_ssh"),
)
# A job's appliance has these, and here they can have only one value.
_IMPLIED = {"driver": "linux", "transport": "ssh"}


@dataclass
class _Values:
    """The job's inputs and secrets. A value that stood in the job's own text would be rendered."""

    declared: dict[str, Any] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    secrets: dict[str, str] = field(default_factory=dict)

    def add_input(self, name: str, value: object, *, identity: bool = False) -> str:
        self.declared[name] = {"type": "text", "identity": identity}
        self.inputs[name] = value if isinstance(value, str) else json.dumps(value)
        return f"{{{{ inputs.{name} }}}}"

    def add_secret(self, name: str, reference: object) -> str:
        reference = barbican_reference(name, reference)
        name = re.sub(r"\W", "_", name, flags=re.ASCII)[:80]
        while name in self.secrets or not re.match("[A-Za-z_]", name):
            name = f"_{name}"
        self.secrets[name] = reference
        return f"{{{{ secrets['{name}'] }}}}"


def check_group(group: object) -> None:
    if group not in GROUPS:
        raise Mistake(
            f"the config's group must be script, ansible or salt, and not {str(group)[:40]!r}. "
            "To hand the host over to a configuration server, as for Puppet or Chef, "
            "use a Bootstrapper::Job such as templates/jobs/hand-over.yaml"
        )


def check_appliance(appliance: Mapping[str, Any]) -> None:
    """A value that is blank may be one that another resource has yet to give."""
    _check_login(appliance, ("jump_host", "connect_timeout", *_IMPLIED))
    for key, only in _IMPLIED.items():
        if appliance.get(key) not in (None, "", only):
            raise Mistake(f"a deployment needs a POSIX shell over SSH, so its '{key}' can only be '{only}'")
    for hop in _hops(appliance):
        if isinstance(hop, Mapping):
            _check_login(hop, ())


def check_secrets(secrets: Mapping[str, Any], input_values: Mapping[str, Any]) -> None:
    for name, reference in secrets.items():
        if name in input_values:
            raise Mistake(f"input '{name}' is under 'secrets', so 'input_values' cannot give it too")
        if reference:
            barbican_reference(name, reference)


def job_properties(
    given: Mapping[str, Any], config: Mapping[str, Any], stack: str, name: str
) -> dict[str, Any]:
    """`given` are the Deployment's properties, and `config` is as Heat shows it."""
    appliance, secrets = given["appliance"], given["secrets"] or {}
    check_group(config.get("group"))
    check_appliance(appliance)
    check_secrets(secrets, given["input_values"] or {})
    for key in ("host", "username"):
        if not appliance.get(key):
            raise Mistake(f"'appliance' needs a '{key}'")
    inputs = _inputs(config, given["input_values"] or {}, secrets)
    content = {key: config.get(key) for key in ("group", "config", "outputs", "options")} | {"inputs": inputs}
    standard = {
        "deploy_server_id": given["server"] or appliance["host"],
        "deploy_stack_id": stack,
        "deploy_resource_name": name,
    }
    whole = [*inputs, *({"name": key, "value": value} for key, value in standard.items())]
    values = _Values()
    deploy = {
        "config": values.add_input("config", content | {"id": config["id"], "inputs": whole}),
        "secrets": {key: values.add_secret(key, reference) for key, reference in secrets.items()},
        "become": given["become"],
    }
    if len(values.inputs["config"]) > MAX_JOB:
        raise Mistake(f"the config and its inputs are larger than the limit of {MAX_JOB >> 10} KiB")
    replacing = {each["name"]: each.get("value") for each in inputs if each.get("replace_on_change")}
    for key, value in replacing.items():
        values.add_input(f"replaces_{_digest(key)}", [value], identity=True)
    outputs = [*(each["name"] for each in config.get("outputs") or ()), *STANDARD_OUTPUTS]
    job = _job(_entry(appliance, values), deploy, outputs, values)
    # A job without a name is known by its text. So only the same deployment can take over in a rename.
    job["description"] = f"Software config {_digest([content, appliance.get('port'), secrets])}"
    return dict(given) | {
        "parallel": 1,
        "max_failures": None,
        "job": json.dumps(job),
        "input_values": values.inputs,
        "secrets": values.secrets,
        "generation": given["generation"] or given["server"],
    }


def _job(
    entry: dict[str, Any], deploy: dict[str, Any], outputs: list[str], values: _Values
) -> dict[str, Any]:
    captures = {f"output_{_digest(name)}": name for name in outputs}
    step = {
        "name": "deploy",
        "actions": [action.value for action in Action],
        "deploy": deploy,
        "capture": {capture: _capture(name, capture) for capture, name in captures.items()},
    }
    return {
        "version": FORMAT,
        "timeout": "30m",
        "inputs": values.declared,
        "secrets": {name: {"from": reference, "type": "text"} for name, reference in values.secrets.items()},
        "appliances": {"host": entry},
        "steps": [step],
        "outputs": {name: f"{{{{ captured.{capture} }}}}" for capture, name in captures.items()},
    }


def _capture(output: str, capture: str) -> str:
    """As in a SoftwareDeployment, an output that this action has not made keeps its earlier value."""
    made = f"reply.json[{output!r}]"
    return f"{{{{ {made} if {made} is not none else captured.{capture} | default(none) }}}}"


def _inputs(
    config: Mapping[str, Any], given: Mapping[str, Any], secrets: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """As a SoftwareDeployment derives them: a value need not have been declared."""
    declared = {each["name"]: each for each in config.get("inputs") or ()}
    inputs = []
    for name in dict.fromkeys([*declared, *sorted(given)]):
        each = declared.get(name, {"name": name})
        if name not in secrets:
            inputs.append(each | {"value": given.get(name, each.get("default"))})
    return inputs


def _entry(appliance: Mapping[str, Any], values: _Values) -> dict[str, Any]:
    entry = {"driver": "software_config", **_login(appliance, "", values)}
    if seconds := appliance.get("connect_timeout"):
        entry["connect_timeout"] = values.add_input("connect_timeout", seconds)
    hops = [
        _login(hop, f"jump{number}_", values)
        if isinstance(hop, Mapping)
        else values.add_input(f"jump{number}", hop)
        for number, hop in enumerate(_hops(appliance), 1)
    ]
    return entry | {"jump_host": hops} if hops else entry


def _login(keys: Mapping[str, Any], prefix: str, values: _Values) -> dict[str, Any]:
    login = {}
    for key in _LOGIN_KEYS:
        if keys.get(key) in (None, ""):
            continue
        if key in CREDENTIALS:
            login[key] = values.add_secret(prefix + key, keys[key])
        else:
            login[key] = values.add_input(prefix + key, keys[key], identity=prefix + key == "host")
    return login


def _check_login(keys: Mapping[str, Any], others: tuple[str, ...]) -> None:
    for key, value in keys.items():
        if key not in (*_LOGIN_KEYS, *others):
            raise unknown("key", str(key), (*_LOGIN_KEYS, *others)).within("appliance")
        if key in CREDENTIALS and value:
            barbican_reference(key, value)
    if is_known_hosts(keys.get("host_key")):
        raise Mistake(NO_FILE)


def _hops(appliance: Mapping[str, Any]) -> list[Any]:
    written = appliance.get("jump_host")
    return [hop for hop in (written if isinstance(written, list) else [written]) if hop]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
