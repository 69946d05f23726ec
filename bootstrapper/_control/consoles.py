"""The serial consoles that a run's worker will hold."""

from collections.abc import Callable

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.clouds.serial_consoles import ask_for_consoles, is_starting
from bootstrapper._shared.errors import Failure, Mistake
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.servers import server_of
from bootstrapper._shared.protocol.order import Consoles, Work

# The first URL must still be good when the last has been asked for and the worker has booted.
MOST_CONSOLES = 200


def servers_of(job: Job, work: Work) -> list[str]:
    servers = sorted(filter(None, _places_of(job, work)))
    if len(servers) > MOST_CONSOLES:
        raise Mistake(f"one run holds {MOST_CONSOLES} consoles; divide these {len(servers)} among several")
    return servers


def consoles_for(job: Job, work: Work, cloud: Callable[[], Cloud]) -> Consoles | None:
    """A console that cannot be had fails the steps that need it, and the launch if they all do."""
    if not (servers := servers_of(job, work)):
        return None
    consoles = ask_for_consoles(cloud(), servers)
    if not consoles.urls and None not in _places_of(job, work):
        raise Failure(*consoles.refusals[servers[0]])
    return consoles


def still_starting(servers: list[str], cloud: Cloud) -> list[str]:
    """From the first that is. The others are asked about when it is no longer."""
    for at, server in enumerate(servers):
        if is_starting(cloud, server):
            return servers[at:]
    return []


def _places_of(job: Job, work: Work) -> set[str | None]:
    """The servers that have steps. None stands for the appliances that are reached in other ways."""
    places: set[str | None] = set()
    for row in work.rows() if job.has_servers else ():
        own = work.of(row)
        whole = job.with_withdrawals((state.appliance for state in own.own_states()), work.action)
        for step in whole.steps_for(work.action):
            if step.is_ensure or not work.only_ensure:
                written = job.appliances[job.appliance_of(step)].server
                places.add(written and server_of(written, own.inputs))
    return places
