"""Refuses `host_key: known_hosts` in a stack. Heat's plugin needs this, and has no template engine."""

from collections.abc import Mapping
from typing import Any

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.model import Job, is_known_hosts
from bootstrapper._shared.job.secret_refs import INPUT

NO_FILE = "a stack has no ~/.ssh/known_hosts; give 'host_key' the key or its fingerprint, or leave it out"


def refuse_known_hosts(job: Job, inputs: Mapping[str, Any]) -> None:
    """A template that is more than an input is left to the worker."""
    for appliance in job.appliances.values():
        for written in filter(None, appliance.values_of("host_key")):
            if is_known_hosts(INPUT.sub(lambda found: str(inputs.get(found[1])), str(written))):
                raise Mistake(NO_FILE, written)
