"""The group `salt`: salt-ssh renders the state on the worker, and applies it on the appliance."""

import json
import re
import shutil
from shlex import join
from typing import Any

import yaml

from bootstrapper.driver import Appliance, Failure, Kind, OpenSsh, Output, Workspace

from .deployment import Deployment, Hook, Outcome
from .host import Host
from .tool import run_tool, secret_variables

_LARGEST_RETURN = 16 * 2**20
# An agent's hook has the inputs in `opts`. As options of the minion, salt-ssh would put them in an argument.
_INPUTS = "{% set opts = dict(opts, **opts['__master_opts__']['heat_inputs']) %}"


def _apply(deployment: Deployment, appliance: Appliance) -> Outcome:
    host, stdout, stderr = Host(appliance, become=deployment.become), Output(_LARGEST_RETURN), Output()
    with Workspace() as space, appliance.open_ssh(space) as ssh, host.with_folder():
        _write_files(deployment, appliance, space, host)
        variables = ssh.variables | {"PATH": _path_with(ssh, space)}
        command = ["salt-ssh", f"--config-dir={space.folder}/etc", "--static", "--out=json"]
        command += ["appliance", "state.sls", "deployment"]
        status = run_tool(command, variables, deployment, appliance, space, stdout, stderr)
    if stdout.is_cut:
        raise Failure(Kind.REJECTED, f"it has run, but its return is over {_LARGEST_RETURN >> 20} MiB")
    return _outcome(status, stdout, stderr, deployment.outputs)


def _write_files(deployment: Deployment, appliance: Appliance, space: Workspace, host: Host) -> None:
    secrets = {
        name: f"sdb://environment/{variable}" for name, variable in secret_variables(deployment).items()
    }
    master = {
        "root_dir": str(space.folder / "salt"),
        "file_roots": {"base": [str(space.start_folder)]},
        "pillar_roots": {"base": [str(space.folder / "pillar")]},
        "environment": {"driver": "env"},
        "heat_inputs": deployment.inputs | secrets,
        # Otherwise it makes a key pair. `ssh` has the worker's credentials already.
        "ssh_priv": "agent-forwarding",
        "job_cache": False,
    }
    target = {
        "host": appliance.host,
        "user": appliance.username,
        "priv": "agent-forwarding",
        "sudo": deployment.become,
        "thin_dir": f"{host.folder}/salt",
        "timeout": int(appliance.remaining) + 1,
    }
    if host.sudo_asks:
        target["tty"] = True
        master["ssh_passwd"] = "sdb://environment/BOOTSTRAPPER_PASSWORD"
    space.write("etc/master", json.dumps(master))
    space.write("etc/roster", "#!json\n" + json.dumps({"appliance": target}))
    # So that `config.get` finds them. A pillar goes to the appliance, so it has no secret.
    space.write("pillar/top.sls", "base: {'*': [inputs]}")
    space.write("pillar/inputs.sls", "#!json\n" + json.dumps(deployment.inputs))
    space.write(space.start_folder / "deployment.sls", _with_inputs(deployment.text))


def _with_inputs(state: str) -> str:
    """The lines keep their numbers."""
    first, _, rest = state.partition("\n")
    if not first.startswith("#!"):
        return _INPUTS + state
    return f"{first}\n{_INPUTS}{rest}" if re.match(r"#!\s*jinja\b", first) else state


def _path_with(ssh: OpenSsh, space: Workspace) -> str:
    """Salt would put our options after its own, where they count for nothing."""
    for name in ("ssh", "scp"):
        space.write(
            f"bin/{name}", f'#!/bin/sh\nexec {join([str(shutil.which(name)), *ssh.arguments])} "$@"\n'
        )
    return f"{space.folder}/bin:{space.environment.get('PATH', '')}"


def _outcome(status: int, stdout: Output, stderr: Output, names: list[str]) -> Outcome:
    """As the agent's hook has it: the return is standard output, or standard error if a state has failed."""
    try:
        returned = json.loads(stdout.text)["appliance"]
    except (ValueError, KeyError, TypeError):
        return Outcome(status or 1, stdout.end, stderr.end)
    complaint = _complaint(returned)
    status = (status or 1) if complaint else 0
    shown = Output()
    shown.add(yaml.safe_dump(returned).encode())
    known = {"return": returned, "retcode": status}
    outputs = {name: known[name] for name in names if name in known}
    if complaint:
        return Outcome(status, "", shown.end, outputs, complaint)
    return Outcome(status, shown.end, "", outputs)


def _complaint(returned: Any) -> str:
    """Empty if every state holds. Salt's exit code does not always tell."""
    if isinstance(returned, list):
        return " ".join(map(str, returned)) or "it returned nothing"
    if not isinstance(returned, dict):
        return str(returned)
    if not all(isinstance(each, dict) and "result" in each for each in returned.values()):
        return str(returned.get("stderr") or returned.get("stdout") or returned)
    failed = [each for each in returned.values() if not each["result"]]
    if not failed:
        return ""
    first = min(failed, key=lambda each: each.get("__run_num__", 0))
    errors = first.get("changes", {}).get("stderr")
    return f"{first.get('__id__')}: {errors or first.get('comment')}"


SALT = Hook(_apply, programs=("salt-ssh", "ssh"))
