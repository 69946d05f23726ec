"""Finds how a job itself waits for what one of its steps has begun."""

from bootstrapper._shared.job.model import Job, Step
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.rendering.render import uses_in
from bootstrapper._worker.sessions.base import TaskWait


def awaiting_of(step: Step, job: Job, action: Action) -> TaskWait:
    steps = job.steps_for(action)
    at = next(index for index, each in enumerate(steps) if each is step)
    polls = [
        later
        for later in steps[at + 1 :]
        if job.appliance_of(later) == job.appliance_of(step)
        and (later.until or (later.expect and later.retries))
    ]
    used = {use.key for later in polls for use in uses_in(later.arguments) if use.root == "captured"}
    if not used.isdisjoint(step.capture):
        return TaskWait.BY_JOB
    return TaskWait.IF_POSSIBLE if polls else TaskWait.ALWAYS
