"""What a resource's type stands for. Heat's API gives the name in the template, whatever it is mapped to."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import quote

from bootstrapper._control.clouds.openstack import ORCHESTRATION, Cloud

_TEMPLATES = (".yaml", ".template")
_BUILT_IN = ("OS::", "AWS::")


class ResourceTypes:
    """For the resources of a stack, and of those below it. It remembers what it has read."""

    def __init__(self, cloud: Cloud, root: str) -> None:
        self._cloud = cloud
        self._root = root
        self._registries: dict[str, Mapping[str, Any]] = {}
        self._schemas: dict[str, Any] = {}

    def is_a(self, resource: Mapping[str, Any], wanted: str) -> bool:
        """`wanted` is a plugin's type, or a name that is mapped to a template."""
        registry = self._registry(self._root)
        # A nested stack has the same registry, but for the section on single resources.
        if registry.get("resources"):
            registry = self._registry(stack_path(resource, "stack"))
        names = self._chain(registry, resource["resource_name"], [resource["resource_type"]])
        if not names:
            return False
        if names[-1].endswith(_TEMPLATES):
            return wanted in names and self._schema(wanted) is None
        if names[-1] == wanted or names[-1].startswith(_BUILT_IN):
            return names[-1] == wanted
        # The cloud's own registry, which no call shows, may map it further.
        schema = self._schema(names[-1])
        return schema is not None and schema == self._schema(wanted)

    def _chain(self, registry: Mapping[str, Any], resource: str, names: list[str]) -> list[str]:
        """The names that lead to a type which exists. Heat passes over a mapping that leads nowhere."""
        name = names[-1]
        if name.endswith(_TEMPLATES):
            return names
        for mapped in _mappings(registry, resource, name):
            if mapped not in names and (chain := self._chain(registry, resource, [*names, mapped])):
                return chain
        return names if len(names) == 1 or self._schema(name) else []

    def _registry(self, stack: str) -> Mapping[str, Any]:
        if stack not in self._registries:
            found = self._cloud.call(
                ORCHESTRATION, "GET", f"{stack}/environment", "read the registry", allow=(404,)
            )
            self._registries[stack] = found.json().get("resource_registry", {}) if found.ok else {}
        return self._registries[stack]

    def _schema(self, name: str) -> Any:
        if name not in self._schemas:
            path = f"/resource_types/{quote(name, safe='')}"
            found = self._cloud.call(
                ORCHESTRATION, "GET", path, "read a resource type", allow=(400, 403, 404)
            )
            self._schemas[name] = (
                (found.json()["properties"], found.json()["attributes"]) if found.ok else None
            )
        return self._schemas[name]


def stack_path(resource: Mapping[str, Any], relation: str) -> str:
    """/stacks/NAME/ID, of the resource's `stack` or of its `nested` one. Empty if it has none."""
    href = next((link["href"] for link in resource["links"] if link["rel"] == relation), "")
    found = re.search(r"/stacks/[^/]+/[^/]+$", href)
    return found[0] if found else ""


def _mappings(registry: Mapping[str, Any], resource: str, name: str) -> Iterator[str]:
    """In Heat's order: the resource's own, and then the others by their keys."""
    if own := registry.get("resources", {}).get(resource, {}).get(name):
        yield own
    for key, mapped in sorted(registry.items()):
        if key == name:
            yield mapped
        elif key.endswith("*") and name.startswith(key[:-1]) and not mapped.endswith(_TEMPLATES):
            yield mapped[:-1] + name[len(key) - 1 :] if mapped.endswith("*") else mapped
