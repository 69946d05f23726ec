"""Turns a request's arguments into what is sent."""

import json
from collections.abc import Mapping
from urllib.parse import urlencode

from urllib3 import encode_multipart_formdata

from bootstrapper import __version__
from bootstrapper._shared.drivers.http.messages import Outgoing
from bootstrapper._shared.drivers.http.operations import HttpRequest
from bootstrapper._shared.drivers.quoting import in_url
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.unquoted import NULL, meaning_of
from bootstrapper._shared.job.values import decode_base64
from bootstrapper._worker.sessions.http.origin import Origin

_HEADERS = {"User-Agent": f"bootstrapper/{__version__}", "Accept": "application/json, */*;q=0.5"}


def compose(request: HttpRequest, origin: Origin, api_headers: Mapping[str, str]) -> Outgoing:
    if (target := origin.target_of(request.path)) is None:
        raise Mistake(f"the link leads away from {origin}, so it was not followed: {request.path}")
    for name, values in request.query.items():
        for value in values:
            target += "&" if "?" in target else "?"
            target += in_url(name, "?") + "=" + in_url(value, "?name=")
    usual = merged({"Host": origin.authority}, _HEADERS, api_headers)
    body, kind = _body(request)
    typed = {"Content-Type": kind} if kind else {}
    is_raw = request.body is not None or request.base64 is not None
    defaults = merged(typed, usual) if is_raw else merged(usual, typed)
    headers = merged(defaults, request.headers)
    is_opaque = request.base64 is not None or bool(request.files)
    return Outgoing(request.verb, target, headers, body, request.only_reads, is_opaque)


def merged(*layers: Mapping[str, str]) -> dict[str, str]:
    """The last wins, whatever the case of its name. Some appliances mind the case, so it is kept."""
    return dict({name.lower(): (name, value) for layer in layers for name, value in layer.items()}.values())


def _body(request: HttpRequest) -> tuple[bytes | None, str | None]:
    if meaning_of(request.json) is not None:
        return json.dumps(request.json).encode(), "application/json"
    if request.files:
        fields = [(name, value) for name, values in (request.form or {}).items() for value in values]
        files = [(name, (file.name or name, file.data(), file.type)) for name, file in request.files.items()]
        return encode_multipart_formdata([*fields, *files])
    if request.form is not None:
        return urlencode(request.form, doseq=True).encode(), "application/x-www-form-urlencoded"
    if request.body is not None:
        return request.body.encode(), "text/plain; charset=utf-8"
    if request.base64 is not None:
        return decode_base64(request.base64), "application/octet-stream"
    if request.json is NULL and request.verb not in ("GET", "HEAD"):
        return b"null", "application/json"
    return None, None
