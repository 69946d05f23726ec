"""The JSON Schema of a job file, for editors, made from the same models that read one."""

from typing import Any

import msgspec

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.catalog import built_in
from bootstrapper._shared.job import model
from bootstrapper._shared.job.binding import Model
from bootstrapper._shared.job.values import Action

_SCALAR = ["string", "number", "boolean"]
_NOTES = ("description", "default")
_TEMPLATE = {"type": "string", "pattern": "[{][{%]"}


def job_schema() -> dict[str, Any]:
    """It knows the operations of the built-in drivers."""
    [job], definitions = _described([model.Job], "")
    definitions["Action"] = {
        "enum": [spell(a) for spell in (str.upper, str.lower, str.title) for a in Action]
    }
    operations: dict[str, list[Any]] = {}
    for number, (name, kind) in enumerate(_operations()):
        # Two drivers may each have a class of one name.
        [reference], own = _described([kind], f"{number}.")
        definitions |= {key: _with_templates(definition) for key, definition in own.items()}
        operations.setdefault(name, [_TEMPLATE]).append(reference)
    for name in ("Step", "Call"):
        definition = definitions[name]
        del definition["properties"]["operations"]
        definition["required"].remove("operations")
        definition["properties"] |= {name: {"anyOf": each} for name, each in operations.items()}
        definition["oneOf"] = [{"required": [name]} for name in operations]
    definitions["Job"]["properties"]["version"] = {"const": model.FORMAT}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **job, "$defs": definitions}


def _operations() -> list[tuple[str, type[Operation]]]:
    drivers = (folder.load() for folder in built_in().values())
    return list(dict.fromkeys(pair for driver in drivers for pair in driver.operations.items()))


def _described(kinds: list[type[Model]], prefix: str) -> tuple[list[Any], dict[str, Any]]:
    references, found = msgspec.json.schema_components(kinds, ref_template=f"#/$defs/{prefix}{{name}}")
    definitions = {name: _as_written(definition) for name, definition in found.items()}
    for kind in _models(msgspec.inspect.multi_type_info(kinds)):
        if kind.shorthand:
            definition = definitions[kind.__name__]
            short = {"allOf": [definition["properties"][kind.shorthand], {"not": {"type": "object"}}]}
            definitions[kind.__name__] = {
                "description": definition.get("description", ""),
                "anyOf": [short, definition],
            }
    return list(references), {prefix + name: definition for name, definition in definitions.items()}


def _with_templates(definition: dict[str, Any]) -> dict[str, Any]:
    """In an operation, a template may stand for an argument of any type."""
    if "anyOf" in definition:
        return definition | {"anyOf": list(map(_with_templates, definition["anyOf"]))}
    if "properties" not in definition:
        return definition
    arguments = {
        name: {note: each[note] for note in _NOTES if note in each} | {"anyOf": [each, _TEMPLATE]}
        for name, each in definition["properties"].items()
    }
    return definition | {"properties": arguments}


def _models(tree: Any) -> set[type[Model]]:
    if isinstance(tree, tuple):
        return set().union(*map(_models, tree))
    if isinstance(tree, msgspec.inspect.StructType) and issubclass(tree.cls, Model):
        return {tree.cls} | _models(tree.fields)
    return _models(msgspec.structs.astuple(tree)) if isinstance(tree, msgspec.Struct) else set()


def _as_written(schema: Any) -> Any:
    """An editor reads `22` as a number where we keep text, and we take one value for a list of one."""
    if isinstance(schema, list):
        return [_as_written(member) for member in schema]
    if not isinstance(schema, dict):
        return schema
    schema = {key: value if key == "default" else _as_written(value) for key, value in schema.items()}
    if schema.get("type") == "string":
        schema["type"] = _SCALAR
    elif schema.get("type") in ("boolean", "number", "integer"):
        schema["type"] = [schema["type"], "string"]
    elif schema.get("type") == "array":
        notes = {key: schema.pop(key) for key in _NOTES if key in schema}
        return {**notes, "anyOf": [schema, schema["items"]]}
    elif schema.get("type") == "object" and "properties" not in schema:
        schema["type"] = ["object", "null"]
    return schema
