"""What a launch does in Barbican and Keystone, tried without a worker. Each raises what a launch would."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.launchers.openstack import credentials
from bootstrapper._control.launchers.openstack.handover import BarbicanHandover
from bootstrapper._shared.protocol.order import Handover

_SECONDS = 300


def probe_handover(cloud: Cloud) -> None:
    """The cloud has Barbican, and the user's roles let it store a handover."""
    with _test_handover(cloud):
        pass


def probe_reader(cloud: Cloud) -> None:
    """The user can also make the credential of `--on openstack` and `grant`, and that reads the handover."""
    with _test_handover(cloud) as (name, payload):
        credentials.create_reader(cloud, name, [payload], time.time() + _SECONDS)
        credentials.delete_reader(cloud, name)


@contextmanager
def _test_handover(cloud: Cloud) -> Iterator[tuple[str, str]]:
    name = f"bootstrapper-check-{secrets.token_hex(6)}"
    copy = BarbicanHandover(cloud, name)
    try:
        [part] = copy.store(Handover(), [], time.time() + _SECONDS)
        yield name, f"{part}/payload"
    finally:
        copy.delete()
