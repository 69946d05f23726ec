"""Keeps a placement that cannot launch a worker from standing in the way of a later DELETE."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from bootstrapper._control.clouds.openstack import COMPUTE, Cloud
from bootstrapper._control.heat.properties import Settings
from bootstrapper._control.heat.storage import STATE, State, Storage
from bootstrapper._control.launchers.openstack.placement import ServerPlacement, server_fields
from bootstrapper._shared.errors import Failure, Kind, Passing


def check_placement(cloud: Cloud, placement: ServerPlacement) -> None:
    """Raises for what the cloud lacks. `allocate_network: none` is refused only by a launch."""
    networks = [each for each in placement.networks if not each.allocate_network]
    server_fields(cloud, replace(placement, networks=networks))
    # An administrator may go on to a host, as ZONE:HOST.
    if zone := (placement.availability_zone or "").partition(":")[0]:
        _check_zone(cloud, zone)


def refuse_unusable(storage: Storage, settings: Settings, cloud: Callable[[], Cloud]) -> None:
    """Before an update, which may launch no worker and so would not notice. Its other settings are taken."""
    state = storage.state()
    if state is None or state.settings.placement == settings.placement:
        return
    try:
        with suppress(Passing):
            check_placement(cloud(), settings.placement)
    except Failure:
        _store(storage, replace(state, settings=settings), state.settings.placement)
        raise


def fall_back(storage: Storage, earlier: Callable[[], ServerPlacement], cloud: Callable[[], Cloud]) -> None:
    """Before a DELETE. If an update has launched no worker, the placement from before it is used."""
    state = storage.state()
    if not (state and state.result and state.pending.has_failed):
        return
    if state.result.error != Kind.LAUNCH_FAILED.value:
        return
    with suppress(Failure):
        placement = earlier()
        if placement != state.settings.placement:
            placement.require_network()
            check_placement(cloud(), placement)
            _store(storage, state, placement)


def _store(storage: Storage, state: State, placement: ServerPlacement) -> None:
    storage.set(STATE, replace(state, settings=replace(state.settings, placement=placement)))


def _check_zone(cloud: Cloud, zone: str) -> None:
    found = cloud.call(COMPUTE, "GET", "/os-availability-zone", "list the availability zones", (403,))
    if found.ok and zone not in [each["zoneName"] for each in found.json()["availabilityZoneInfo"]]:
        raise Failure(Kind.LAUNCH_FAILED, f"the cloud has no availability zone {zone!r}")
