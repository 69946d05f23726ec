"""What the executor needs of Heat's engine, for one resource."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from heat.objects.resource import Resource
from heat.objects.stack import Stack
from msgspec.structs import replace
from oslo_config import cfg

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.heat.clients import cloud_of
from bootstrapper._control.heat.exchange import HeatExchange
from bootstrapper._control.heat.siblings import Sibling
from bootstrapper._control.heat.storage import STATE, Storage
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
        self._cloud = cache(lambda: cloud_of(resource.stack.stored_context()))

    def lifecycle(self, record: EventLog) -> Lifecycle:
        return Lifecycle(
            record,
            NovaLauncher(self._cloud, reads_signals=False),
            HeatExchange(self._resource, self._cloud),
            lambda _: Barbican(self.requesters_cloud()),
        )

    def requesters_cloud(self) -> Cloud:
        """As whoever asks, so that updating a stack gives no access to its creator's secrets or consoles."""
        return cloud_of(self._resource.context)

    def add_event(self, text: str) -> None:
        self._resource._add_event(self._resource.action, self._resource.IN_PROGRESS, text)

    def fingerprint_key(self) -> bytes:
        return _key_for(self._resource.uuid)

    def state_key(self) -> bytes:
        """The jobs of a root stack read each other's states, and take them over."""
        return _key_for(self._resource.root_stack_id)

    def siblings(self) -> list[Sibling]:
        """In the resource's own stack."""
        return self._siblings({"stack_id": self._resource.stack.id})

    def all_siblings(self) -> list[Sibling]:
        """In the root stack, and all below it."""
        return self._siblings({})

    def _siblings(self, filters: dict[str, str]) -> list[Sibling]:
        own, stack = self._resource, self._resource.stack
        staying = self._jobs_in_template() if stack.action in (stack.UPDATE, stack.ROLLBACK) else set()
        siblings = []
        for row in Resource.get_all_by_root_stack(own.context, own.root_stack_id, filters).values():
            stored = _StoredResource(row.name, row.uuid, {each.key: each.value for each in row.data})
            is_beside = row.stack_id == stack.id
            is_staying = is_beside and row.name in staying
            has_job_data = row.physical_resource_id == row.uuid and STATE in stored.values
            if row.id == own.id or not (is_staying or has_job_data):
                continue
            is_leaving = is_beside and row.name not in stack.defn.enabled_rsrc_names()
            is_awaited = is_staying and not self._is_complete(row)
            siblings.append(Sibling(row.name, Storage(stored), is_staying, is_leaving, is_awaited))
        return siblings

    def unfinished(self) -> list[str]:
        """The resources of its own stack that an update has yet to complete."""
        own, stack = self._resource, self._resource.stack
        if not stack.convergence or stack.action != stack.UPDATE:
            return []
        rows = Resource.get_all_by_root_stack(own.context, own.root_stack_id, {"stack_id": stack.id}).values()
        complete = {row.name for row in rows if self._is_complete(row)}
        return sorted(set(stack.defn.enabled_rsrc_names()) - complete)

    def _is_complete(self, row: Any) -> bool:
        """Whether the stack's operation has brought a resource to the present template."""
        own = self._resource
        is_current = row.current_template_id == own.stack.t.id
        return bool(is_current and row.action != own.INIT and row.status == own.COMPLETE)

    def is_operation_on(self) -> bool:
        stack = self._resource.stack
        now = Stack.get_by_id(self._resource.context, stack.id, eager_load=False)
        return bool(now.status == stack.IN_PROGRESS and now.current_traversal == stack.current_traversal)

    def _jobs_in_template(self) -> set[str]:
        """Heat's old engine, without convergence, does not say which template a resource is at."""
        stack, jobs = self._resource.stack, set()
        for name in stack.defn.enabled_rsrc_names() if stack.convergence else ():
            kind = stack.defn.resource_definition(name).resource_type
            if stack.env.get_resource_info(kind, name).value is type(self._resource):
                jobs.add(name)
        return jobs

    def secret_inputs(self, job: Job) -> dict[str, str]:
        """Only a stack from before they were refused has any. An update may owe its old job a DELETE."""
        declared = {name: each for name, each in job.inputs.items() if each.secret}
        if not declared:
            return {}
        values = (self._resource.properties["input_values"] or {}) | (self._properties["input_values"] or {})
        given = {name: value for name, value in values.items() if name in declared}
        return convert_inputs(replace(job, inputs=declared), given, is_stored=True)


@dataclass
class _StoredResource:
    """Another resource's data, as it was at one moment."""

    name: str
    uuid: str
    values: dict[str, str]

    def data(self) -> dict[str, str]:
        return self.values


def _key_for(purpose: str) -> bytes:
    """From the key that Heat keeps out of its database, unless that is the one which everybody has."""
    key = cfg.CONF.auth_encryption_key
    return b"" if key == _PUBLISHED_KEY else derive_key(key.encode(), purpose)
