"""What a job may not ask of Bootstrapper::PortableJob, which has no code on the control side."""

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.known_hosts import refuse_known_hosts
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.values import Action, to_action


def check_portable(job: Job) -> None:
    if job.files:
        reason = "PortableJob cannot carry 'files'; write their text into the job, or use Bootstrapper::Job"
        raise Mistake(reason, job.files[0])
    refuse_known_hosts(job, {})
    for step in job.steps:
        if step.is_ensure:
            reason = (
                "PortableJob has nowhere to keep the state of 'ensure'; use 'config', or Bootstrapper::Job"
            )
            raise Mistake(reason, step.operation)
    for appliance in job.appliances.values():
        if appliance.server:
            reason = "PortableJob cannot ask Nova for a console; give a 'host', or use Bootstrapper::Job"
            raise Mistake(reason, appliance.transport)
    for name, declared in job.inputs.items():
        if declared.secret:
            raise Mistake(f"PortableJob would put secret input '{name}' in user-data; use 'secrets'", name)
    for name, secret in job.secrets.items():
        if secret.rotate or secret.captured:
            reason = f"PortableJob cannot store a secret, so '{name}' cannot be rotated or captured"
            raise Mistake(reason, name)


def actions_of(job: Job, named: list[str]) -> set[Action]:
    """Steps that would never run are refused, unless the template's author has named the actions."""
    actions = {to_action(word) for word in named if word} or job.actions
    if unsupported := sorted(actions - {Action.CREATE, Action.UPDATE}):
        raise Mistake(f"PortableJob cannot run {unsupported[0]}; 'actions: [CREATE, UPDATE]' goes without it")
    return actions
