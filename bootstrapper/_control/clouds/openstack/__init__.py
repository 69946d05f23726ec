"""The client for OpenStack's services."""

from bootstrapper._control.clouds.openstack.cloud import Cloud, openstack_client
from bootstrapper._control.clouds.openstack.endpoints import (
    BLOCK_STORAGE,
    CLOUDFORMATION,
    COMPUTE,
    IDENTITY,
    IMAGE,
    KEY_MANAGER,
    NETWORK,
    ORCHESTRATION,
)

__all__ = [
    "BLOCK_STORAGE",
    "CLOUDFORMATION",
    "COMPUTE",
    "IDENTITY",
    "IMAGE",
    "KEY_MANAGER",
    "NETWORK",
    "ORCHESTRATION",
    "Cloud",
    "openstack_client",
]
