"""The group `script`: it runs on the appliance, with its inputs in its environment."""

import json
import re
from shlex import join, quote

from bootstrapper.driver import Appliance, Mistake, Output

from .deployment import Deployment, Hook, Outcome
from .host import Host


def _check(deployment: Deployment) -> None:
    for name in deployment.secrets:
        if not _is_shell_name(name):
            raise Mistake(f"secret input {name!r} of a script must be named with letters, digits and '_'")
    for name, value in _variables(deployment).items():
        if "=" in name or name.startswith("-") or "\0" in name + value:
            raise Mistake(f"input {name!r} cannot be put in a script's environment")
    if "\0" in deployment.text:
        raise Mistake("the script holds a null character; save it as text in UTF-8")


def _apply(deployment: Deployment, appliance: Appliance) -> Outcome:
    host, stdout, stderr = Host(appliance, become=deployment.become), Output(), Output()
    with host.with_folder():
        status = host.run(_commands(deployment, host), stdout, stderr)
        return Outcome(status, stdout.end, stderr.end, host.read_outputs(deployment.outputs))


def _commands(deployment: Deployment, host: Host) -> str:
    file = f"{host.folder}/script"
    variables = _variables(deployment) | {"heat_outputs_path": host.outputs_path}
    command = [*_interpreter(deployment.text), file]
    # A shell cannot export these.
    if others := [f"{name}={value}" for name, value in variables.items() if not _is_shell_name(name)]:
        command = ["/usr/bin/env", *others, *command]
    exports = [f"export {name}={quote(value)}" for name, value in variables.items() if _is_shell_name(name)]
    lines = [f"printf %s {quote(deployment.text)} > {file}", f"chmod 700 {file}", *exports]
    return " &&\n".join([*lines, f"exec {join(command)}"])


def _interpreter(script: str) -> list[str]:
    """As the kernel would read the first line. It would refuse a file in a folder that is mounted noexec."""
    first = script.partition("\n")[0]
    words = first[2:].strip().split(None, 1) if first.startswith("#!") else []
    return words or ["/bin/sh"]


def _variables(deployment: Deployment) -> dict[str, str]:
    values = deployment.inputs | deployment.secrets
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}


def _is_shell_name(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name))


SCRIPT = Hook(_apply, _check)
