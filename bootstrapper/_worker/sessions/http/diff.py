"""What a request would change, from what a GET of the same path shows."""

import json
from collections.abc import Iterator
from typing import Any

from bootstrapper._shared.drivers.http.messages import Response
from bootstrapper._shared.drivers.http.operations import HttpRequest
from bootstrapper._shared.drivers.http.selectors import parsed


def can_preview(request: HttpRequest) -> bool:
    return request.verb == "DELETE" or (request.verb in ("PUT", "PATCH") and isinstance(request.json, dict))


def difference(request: HttpRequest, now: Response) -> list[str] | None:
    if now.status == 404 and request.verb != "PATCH":
        return [] if request.verb == "DELETE" else [f"+ {request.path}"]
    if now.status != 200:
        return None
    if request.verb == "DELETE":
        return [f"- {request.path}"]
    if not isinstance(present := parsed(now), dict):
        return None
    lines = list(_changes(f"{request.path} ", present, request.json))
    # A PUT may also reset what it leaves out.
    return lines if lines or request.verb == "PATCH" or present == request.json else None


def _changes(prefix: str, present: dict[str, Any], wanted: dict[str, Any]) -> Iterator[str]:
    for key, value in wanted.items():
        if isinstance(value, dict) and isinstance(present.get(key), dict):
            yield from _changes(f"{prefix}{key}.", present[key], value)
        elif key not in present or present[key] != value:
            if key in present:
                yield f"- {prefix}{key}: {json.dumps(present[key])}"
            yield f"+ {prefix}{key}: {json.dumps(value)}"
