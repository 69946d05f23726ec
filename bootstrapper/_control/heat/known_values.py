"""What can be told of a resource's properties while its stack is validated.

Heat then gives a placeholder for whatever comes from another resource, even in an update.
"""

import json
from collections.abc import Mapping
from typing import Any

from heat.engine import function
from heat.engine.resources.stack_resource import StackResource
from heat.objects.resource import Resource

# The properties by which a resource names what it makes.
_NAMING = ("name", "id", "flavorid", "availability_zone")


def is_known(resource: Any, key: str) -> bool:
    return _is_settled(resource.properties.data.get(key))


def known_members(resource: Any, key: str) -> dict[Any, Any]:
    """Of a map by name, or of a list by position."""
    written, value = resource.properties.data.get(key), resource.properties[key] or {}
    if _is_settled(written):
        return _members(value)
    # A function hides which member is from where, and an `if` that drops a member moves the later ones.
    if isinstance(written, function.Function) or (isinstance(value, list) and len(value) != len(written)):
        return {}
    return {name: member for name, member in _members(value).items() if _is_settled(written[name])}


def written_names(resource: Any, key: str) -> list[str] | None:
    """Those of a map's members that may have a value. None if not even the names are known."""
    written = resource.properties.data.get(key)
    if isinstance(written, function.Function) and not _is_settled(written):
        return None
    return list(resource.properties[key] or {})


def has_changed(resource: Any, keys: tuple[str, ...]) -> bool:
    """Whether the resource is new, or an update changes any of these properties."""
    # For an update, Heat validates a new stack with the old one's id.
    stack_id = resource.stack.parameters.get("OS::stack_id", "")
    row = Resource.get_by_name_and_stack(resource.context, resource.name, stack_id)
    stored = row.properties_data if row else None
    if not stored:
        return True
    return any(function.resolve(resource.properties.data.get(key)) != stored.get(key) for key in keys)


def may_make(stack: Any, types: tuple[str, ...], name: str) -> bool:
    """Whether a resource of one of these types, in the stack or below it, may come to have the name."""
    for each in stack.values():
        if isinstance(each, StackResource):
            if _mentions(stack, each, types):
                return True
        elif any(map(each.has_interface, types)):
            keys = [key for key in _NAMING if key in each.properties]
            if any(not is_known(each, key) or each.properties[key] == name for key in keys):
                return True
    return False


def _mentions(stack: Any, nested: Any, types: tuple[str, ...]) -> bool:
    """A nested stack's names are not known before it is made."""
    texts = [nested.t.render_hot(), stack.env.registry.as_dict(), *stack.t.files.values()]
    text = json.dumps(texts, default=str)
    return any(each in text for each in types)


def _is_settled(written: Any) -> bool:
    return next(iter(function.dependencies(written)), None) is None


def _members(value: Any) -> dict[Any, Any]:
    return dict(value) if isinstance(value, Mapping) else dict(enumerate(value))
