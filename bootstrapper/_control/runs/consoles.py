"""Gets a run's serial consoles from the operator's cloud, wherever its worker runs."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Kind, Passing
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.protocol.order import Consoles, Work

log = logging.getLogger(__name__)


def wait_for_servers(job: Job, work: Work, settings: Mapping[str, str]) -> Callable[[], Consoles | None]:
    """Returns the call that asks for their consoles, which reports one that has not started in time."""
    if not job.has_servers:
        return lambda: None
    # Imported only then, since it would slow the start of every other run.
    from bootstrapper._control.clouds.openstack import openstack_client
    from bootstrapper._control.consoles import consoles_for, servers_of, still_starting

    cloud = partial(openstack_client, settings.get("cloud"))
    starting, announced = servers_of(job, work), ""

    def check() -> None:
        nonlocal starting, announced
        if starting := starting and still_starting(starting, cloud()):
            if starting[0] != announced:
                announced = starting[0]
                log.info("waiting for server %s to start", announced)
            raise Passing(Kind.UNREACHABLE, "a server is starting")

    with suppress(Passing):
        Deadline.after(job.timeout).retry(check, first_pause=0.5)
    return partial(consoles_for, job, work, cloud)
