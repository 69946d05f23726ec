"""The jobs of a root stack take turns at a server's console, which has only one seat.

A worker holds its consoles from its start, so two that ran at once could each hold what the other waits for.
"""

import time
from collections.abc import Callable, Sequence

from msgspec import Struct

from bootstrapper._control.heat.event_log import RECORDS
from bootstrapper._control.heat.siblings import Sibling
from bootstrapper._control.heat.storage import Storage
from bootstrapper._shared.protocol.order import GRACE_SECONDS

# It is deleted with the attempt's record.
_KEY = f"{RECORDS}consoles"
# A claim comes before its attempt, which an engine that is killed never stores.
_SECONDS_WITHOUT_ATTEMPT = 60


class _Claim(Struct, frozen=True):
    servers: frozenset[str]
    at: float


def take_consoles(
    storage: Storage, servers: frozenset[str], siblings: Callable[[], Sequence[Sibling]]
) -> bool:
    """Heat offers no lock. So the claim is stored first: of two who ask at once, one sees the other."""
    if any(_is_using(each, servers) for each in siblings()):
        return False
    storage.set(_KEY, _Claim(servers, time.time()))
    if any(_is_using(each, servers) for each in siblings()):
        storage.delete(_KEY)
        return False
    return True


def _is_using(sibling: Sibling, servers: frozenset[str]) -> bool:
    claim = sibling.storage.get(_KEY, _Claim)
    if not claim or claim.servers.isdisjoint(servers):
        return False
    if not (record := sibling.record):
        return time.time() < claim.at + _SECONDS_WITHOUT_ATTEMPT
    return not record.has_ended() and record.attempt.now() <= record.attempt.deadline + GRACE_SECONDS
