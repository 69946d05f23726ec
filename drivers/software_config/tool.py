"""What Ansible and Salt have in common: each runs on the worker, and reaches the appliance by `ssh`."""

from bootstrapper.driver import Appliance, Failure, Kind, Output, Workspace

from .deployment import Deployment


def secret_variables(deployment: Deployment) -> dict[str, str]:
    """By the input's name, the environment variable that has its value. So no file needs to."""
    return {name: f"BOOTSTRAPPER_SECRET_{number}" for number, name in enumerate(deployment.secrets)}


def run_tool(
    command: list[str],
    variables: dict[str, str],
    deployment: Deployment,
    appliance: Appliance,
    space: Workspace,
    stdout: Output,
    stderr: Output,
) -> int:
    secrets = {variable: deployment.secrets[name] for name, variable in secret_variables(deployment).items()}
    locale = space.environment.get("LC_ALL") or space.environment["LANG"]
    if not locale.upper().endswith(("UTF-8", "UTF8")):  # Ansible would not start.
        variables = variables | {"LC_ALL": "C.UTF-8"}
    status = space.run(command, variables | secrets, appliance, stdout, stderr)
    if status is None:
        appliance.log(stdout.end + stderr.end)
        raise Failure(Kind.TIMEOUT, f"`{command[0]}` was ended, because the time ran out")
    return status
