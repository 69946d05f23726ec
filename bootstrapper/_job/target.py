"""An appliance's address and credentials, once its templates are rendered."""

import base64
import hashlib
import re
from typing import Annotated

import msgspec
from msgspec import Meta

from bootstrapper._errors import Mistake
from bootstrapper._job.binding import Model, bind
from bootstrapper._job.document import Scalar
from bootstrapper._job.model import Appliance
from bootstrapper._job.templates import Scope
from bootstrapper._job.values import CONTROL, describe, reads, to_text

_LABEL = r"[A-Za-z0-9_-]{1,63}"
_HOST = re.compile(rf"{_LABEL}(\.{_LABEL})*\.?|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*(%[\w.-]+)?")


def fingerprint(public_key: bytes) -> str:
    return "SHA256:" + base64.b64encode(hashlib.sha256(public_key).digest()).decode().rstrip("=")


def _to_fingerprint(value: object) -> str:
    """From `ssh-keygen -l`, a .pub file, or a line of `ssh-keyscan` or known_hosts."""
    text = to_text(value)
    if found := re.search(r"SHA256:[A-Za-z0-9+/]{43}(?![A-Za-z0-9+/])", text):
        return found[0]
    if (found := re.search(r"(?<!\S)AAAA[A-Za-z0-9+/]{60,}={0,2}(?!\S)", text)) and len(found[0]) % 4 == 0:
        return fingerprint(base64.b64decode(found[0]))
    raise Mistake("expected SHA256:... as 'ssh-keygen -l' prints it, or the whole public key", value)


def _to_host(value: object) -> str:
    host = to_text(value).strip().removeprefix("[").removesuffix("]")
    if len(host) > 253 or not _HOST.fullmatch(host):
        raise Mistake(f"expected a name or an address, without a port, not {describe(value)}", value)
    return host


def _to_line(value: object) -> str:
    if CONTROL.search(text := to_text(value)):
        raise Mistake("expected one line, but it holds a line break or a control character", value)
    return text


Port = Annotated[int, Meta(ge=1, le=65535)]
_Line = Annotated[str, reads(_to_line)]


class Target(Model, frozen=True, kw_only=True):
    driver: str
    host: Annotated[str, reads(_to_host)]
    transport: str | None = None
    port: Port | None = None
    username: _Line | None = None
    password: _Line | None = None
    private_key: str | None = None
    enable_password: _Line | None = None
    factory_password: _Line | None = None
    host_key: Annotated[str, reads(_to_fingerprint)] | None = None

    def __repr__(self) -> str:
        return f"Target({self.host})"


def render_target(appliance: Appliance, scope: Scope) -> Target:
    rendered = {}
    for key, written in msgspec.structs.asdict(appliance).items():
        rendered[Scalar.at(key, written)] = scope.value(written)
    return bind(rendered, Target)
