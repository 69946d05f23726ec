"""The client for OpenStack's services."""

from bootstrapper._control.clouds.openstack.cloud import Cloud, openstack_client
from bootstrapper._control.clouds.openstack.endpoints import (
    CLOUDFORMATION,
    COMPUTE,
    IDENTITY,
    IMAGE,
    KEY_MANAGER,
    NETWORK,
)

__all__ = [
    "CLOUDFORMATION",
    "COMPUTE",
    "IDENTITY",
    "IMAGE",
    "KEY_MANAGER",
    "NETWORK",
    "Cloud",
    "openstack_client",
]
