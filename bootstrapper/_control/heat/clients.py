"""The cloud, as Heat's engine reaches it."""

from typing import Any

from bootstrapper._control.clouds.openstack import Cloud


def cloud_of(context: Any) -> Cloud:
    return Cloud(context.clients.client("openstack"))
