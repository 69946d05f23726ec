"""The JSON Schema of a job file, for editors, made from the same models that read one."""

from typing import Any

import msgspec

from bootstrapper._driver.operations import OPERATIONS
from bootstrapper._job import model
from bootstrapper._job.binding import Model
from bootstrapper._job.values import Action

_SCALAR = ["string", "number", "boolean"]


def job_schema() -> dict[str, Any]:
    (job, *operations), definitions = msgspec.json.schema_components([model.Job, *OPERATIONS.values()])
    definitions["Action"] = {
        "enum": [spell(a) for spell in (str.upper, str.lower, str.title) for a in Action]
    }
    definitions = {name: _as_written(definition) for name, definition in definitions.items()}
    for kind in _models():
        if (definition := definitions.get(kind.__name__)) is None:
            continue
        if kind.rest:
            del definition["properties"][kind.rest]
            definition["required"].remove(kind.rest)
            definition["properties"] |= dict(zip(OPERATIONS, operations, strict=True))
            definition["oneOf"] = [{"required": [name]} for name in OPERATIONS]
        if kind.shorthand:
            short = {"allOf": [definition["properties"][kind.shorthand], {"not": {"type": "object"}}]}
            definitions[kind.__name__] = {
                "description": definition["description"],
                "anyOf": [short, definition],
            }
    definitions["Job"]["properties"]["version"] = {"const": model.FORMAT}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **job, "$defs": definitions}


def _models() -> list[type[Model]]:
    found = [kind for kind in vars(model).values() if isinstance(kind, type) and issubclass(kind, Model)]
    return [*found, *OPERATIONS.values()]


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
        notes = {key: schema.pop(key) for key in ("description", "default") if key in schema}
        return {**notes, "anyOf": [schema, schema["items"]]}
    elif schema.get("type") == "object" and "properties" not in schema:
        schema["type"] = ["object", "null"]
    return schema
