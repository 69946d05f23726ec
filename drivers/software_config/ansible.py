"""The group `ansible`: the playbook runs on the worker, with the appliance as the inventory's one host."""

import json
import re
from contextlib import nullcontext
from pathlib import Path
from shlex import join
from typing import Any

import yaml

from bootstrapper.driver import Appliance, Mistake, OpenSsh, Output, Workspace

from .deployment import OUTPUT_BYTES, Deployment, Hook, Outcome, decode_outputs
from .host import Host
from .tool import run_tool, secret_variables

_LOCALHOST = ("localhost", "127.0.0.1")
_FLAGS = {"tags": "--tags", "skip_tags": "--skip-tags", "modulepath": "--module-path"}
_SETTINGS = {
    "ANSIBLE_NOCOLOR": "true",
    "ANSIBLE_HOST_KEY_CHECKING": "true",
    # Otherwise a module's arguments, and so a secret, would be in a file and in the log of the appliance.
    "ANSIBLE_PIPELINING": "true",
    "ANSIBLE_NO_TARGET_SYSLOG": "true",
}


def _check(deployment: Deployment) -> None:
    if deployment.options.get("inventory"):
        raise Mistake("the config's option 'inventory' cannot be used, since the appliance is the one host")
    _plays(deployment.text)


def _apply(deployment: Deployment, appliance: Appliance) -> Outcome:
    local_name = _local_name(_plays(deployment.text))
    host, stdout, stderr = Host(appliance, become=deployment.become), Output(), Output()
    with (
        Workspace() as space,
        appliance.open_ssh(space) as ssh,
        host.with_folder() if local_name else nullcontext(),
    ):
        outputs_path = host.outputs_path if local_name else str(space.folder / "output")
        name = local_name or "appliance"
        inventory = {"all": {"hosts": {name: _host_variables(deployment, appliance, ssh, space, local_name)}}}
        extra = _extra_variables(deployment, outputs_path)
        command = [
            "ansible-playbook",
            f"--inventory={space.write('inventory.yml', _to_yaml(inventory))}",
            f"--extra-vars=@{space.write('inputs.yml', _to_yaml(extra))}",
            *_flags(deployment.options),
            str(space.write(space.start_folder / "playbook.yml", deployment.text)),
        ]
        variables = _SETTINGS | ssh.variables | {"ANSIBLE_LOCAL_TEMP": str(space.folder / "ansible")}
        if plugins := deployment.options.get("callback_plugins"):
            variables["ANSIBLE_CALLBACK_PLUGINS"] = str(plugins)
        status = run_tool(command, variables, deployment, appliance, space, stdout, stderr)
        if local_name:
            outputs = host.read_outputs(deployment.outputs)
        else:
            outputs = _read_outputs(outputs_path, deployment.outputs)
    # Ansible's exit code is 0 when no play is for our host.
    if (
        not status
        and "skipping: no hosts matched" in stdout.end
        and not re.search(rf"(?m)^{name} +: ok=", stdout.end)
    ):
        return Outcome(1, stdout.end, stderr.end, outputs, "no play is for the appliance; write 'hosts: all'")
    failures = re.findall(r"(?m)^(?:fatal|failed): \[.*?\]\W*(.*)", stdout.end)
    return Outcome(status, stdout.end, stderr.end, outputs, _message_in(failures[-1]) if failures else "")


class _Template(str):
    """Ansible renders this text. All other text is marked as data."""


class _Dumper(yaml.SafeDumper):
    pass


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.Node:
    is_data = type(text) is str and re.search(r"\{[{%#]|^#jinja2:", text)
    return dumper.represent_scalar("!unsafe" if is_data else "tag:yaml.org,2002:str", str(text), style='"')


_Dumper.add_multi_representer(str, _represent_text)
_Dumper.add_representer(str, _represent_text)


def _to_yaml(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper)


def _from_environment(variable: str) -> _Template:
    return _Template(f"{{{{ lookup('env', '{variable}') }}}}")


def _plays(playbook: str) -> list[dict[str, Any]]:
    try:
        # This loader takes Ansible's own tags.
        plays = yaml.load(playbook, yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise Mistake(f"the playbook is not YAML: {error}") from None
    if not (isinstance(plays, list) and plays and all(isinstance(play, dict) for play in plays)):
        raise Mistake("a playbook is a list of plays")
    return plays


def _local_name(plays: list[dict[str, Any]]) -> str | None:
    """A playbook for an agent has only local plays, and means the server by them. This is its name for it."""
    hosts = [play.get("hosts") for play in plays]
    names = [each[0] if isinstance(each, list) and len(each) == 1 else each for each in hosts]
    for play, name in zip(plays, names, strict=True):
        if name not in _LOCALHOST and play.get("connection") != "local":
            return None
    return next((name for name in names if name in _LOCALHOST), _LOCALHOST[0])


def _host_variables(
    deployment: Deployment, appliance: Appliance, ssh: OpenSsh, space: Workspace, local_name: str | None
) -> dict[str, Any]:
    variables = {
        "ansible_host": appliance.host,
        "ansible_port": appliance.port,
        "ansible_user": appliance.username,
        "ansible_ssh_args": join([*ssh.arguments, "-oControlMaster=auto", "-oControlPersist=20s"]),
        "ansible_control_path": str(space.folder / "control").replace("%", "%%"),
    }
    if local_name:  # It overrules a play's `connection`.
        variables["ansible_connection"] = "ssh"
    if appliance.password:
        variables["ansible_become_password"] = _from_environment("BOOTSTRAPPER_PASSWORD")
    if deployment.become:
        variables["ansible_become"] = True
    return variables


def _extra_variables(deployment: Deployment, outputs_path: str) -> dict[str, Any]:
    secrets = {name: _from_environment(variable) for name, variable in secret_variables(deployment).items()}
    return {
        "heat_config_id": deployment.id,
        **deployment.inputs,
        **secrets,
        "heat_outputs_path": outputs_path,
    }


def _flags(options: dict[str, Any]) -> list[str]:
    given = {flag: options[name] for name, flag in _FLAGS.items() if options.get(name)}
    values = {flag: value if isinstance(value, list) else [value] for flag, value in given.items()}
    return [f"{flag}={value}" for flag in values for value in values[flag]]


def _read_outputs(path: str, names: list[str]) -> dict[str, str]:
    files = {}
    for name in names:
        if (file := Path(f"{path}.{name}")).is_file():
            with file.open("rb") as opened:
                files[name] = opened.read(OUTPUT_BYTES + 1)
    return decode_outputs(files)


def _message_in(failure: str) -> str:
    """Ansible tells of a failed task on standard output, with the task's result in JSON."""
    try:
        result = json.loads(failure[failure.index("{") :])
        return str(result.get("stderr") or f"{result.get('stdout', '')} {result['msg']}")
    except (ValueError, KeyError):
        return failure


ANSIBLE = Hook(_apply, _check, ("ansible-playbook", "ssh"))
