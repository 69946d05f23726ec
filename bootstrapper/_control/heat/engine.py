"""What the executor needs of Heat's engine, for one resource."""

from collections.abc import Mapping
from functools import cache
from typing import Any

from msgspec.structs import replace
from oslo_config import cfg

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.heat.exchange import HeatExchange
from bootstrapper._control.launchers.openstack.launcher import NovaLauncher
from bootstrapper._control.lifecycle import Lifecycle
from bootstrapper._control.stores.barbican import Barbican
from bootstrapper._shared.job.inputs import convert_inputs
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.protocol.attempt import EventLog
from bootstrapper._shared.protocol.fingerprints import derive_key

_PUBLISHED_KEY = "notgood but just long enough i t"


class HeatEngine:
    def __init__(self, resource: Any, properties: Mapping[str, Any]) -> None:
        """During an update, `properties` are the new ones."""
        self._resource = resource
        self._properties = properties
        # The request's token may expire before the clean-up. The stored trust does not.
        self._cloud = cache(lambda: _cloud_of(resource.stack.stored_context()))

    def lifecycle(self, record: EventLog) -> Lifecycle:
        return Lifecycle(
            record,
            NovaLauncher(self._cloud, reads_signals=False),
            HeatExchange(self._resource, self._cloud),
            # As whoever asks, so that updating a stack gives no access to its creator's private secrets.
            lambda _: Barbican(_cloud_of(self._resource.context)),
        )

    def add_event(self, text: str) -> None:
        self._resource._add_event(self._resource.action, self._resource.IN_PROGRESS, text)

    def fingerprint_key(self) -> bytes:
        """From the key that Heat keeps out of its database, unless that is the one which everybody has."""
        key = cfg.CONF.auth_encryption_key
        return b"" if key == _PUBLISHED_KEY else derive_key(key.encode(), self._resource.uuid)

    def secret_inputs(self, job: Job) -> dict[str, str]:
        """Only a stack from before they were refused has any. An update may owe its old job a DELETE."""
        declared = {name: each for name, each in job.inputs.items() if each.secret}
        if not declared:
            return {}
        values = (self._resource.properties["input_values"] or {}) | (self._properties["input_values"] or {})
        given = {name: value for name, value in values.items() if name in declared}
        return convert_inputs(replace(job, inputs=declared), given, is_stored=True)


def _cloud_of(context: Any) -> Cloud:
    return Cloud(context.clients.client("openstack"))
