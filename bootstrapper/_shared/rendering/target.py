"""An appliance's address and credentials, once its templates are rendered."""

import base64
import hashlib
import posixpath
import re
import shlex
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from msgspec.structs import replace

from bootstrapper._shared.errors import Mistake, WrongType
from bootstrapper._shared.job.binding import Model, bind
from bootstrapper._shared.job.model import KNOWN_HOSTS, ApplianceEntry
from bootstrapper._shared.job.servers import to_server_id
from bootstrapper._shared.job.values import CONTROL, as_list, describe, reads, to_duration, to_text
from bootstrapper._shared.job.yaml_loader import Scalar
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._shared.rendering.template_text import is_template

FIRST_SEEN = "first_seen"

_MOST_JUMP_HOSTS = 8
_LONGEST_SOCKET_PATH = 107
_LABEL = r"[A-Za-z0-9_-]{1,63}"
_HOST = re.compile(rf"{_LABEL}(\.{_LABEL})*\.?|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*(%[\w.-]+)?")
_OCTET = r"(0*[0-7]|[1-9][0-9]*)"
_PLAIN_IPV4 = re.compile(rf"{_OCTET}(\.{_OCTET}){{3}}")
_JUMP = re.compile(r"(?:(?P<username>\S+)@)?(?P<host>\[[^\]]+\]|[^:@]+)(?::(?P<port>[0-9]+))?")


def fingerprint(public_key: bytes) -> str:
    """Of an SSH key's bytes, or of a certificate in DER."""
    return _format_digest(hashlib.sha256(public_key).digest())


def _format_digest(digest: bytes) -> str:
    return "SHA256:" + base64.b64encode(digest).decode().rstrip("=")


def _to_fingerprint(value: object) -> str:
    """From `ssh-keygen -l`, a .pub file, a line of `ssh-keyscan` or known_hosts, or `openssl x509`."""
    text = to_text(value)
    if (word := text.strip().lower()) in (FIRST_SEEN, KNOWN_HOSTS):
        return word
    if found := re.fullmatch(r"(?i)(?:sha-?256(?: fingerprint)?[:=])?((?:[0-9a-f]{2}:?){32})", text.strip()):
        return _format_digest(bytes.fromhex(found[1].replace(":", "")))
    if found := re.search(r"SHA256:[A-Za-z0-9+/]{43}(?![A-Za-z0-9+/])", text):
        return found[0]
    found = re.search(r"(?<!\S)AAAA[A-Za-z0-9+/]{60,}={0,2}(?!\S)", text)
    if found and len(found[0]) % 4 == 0:
        return fingerprint(base64.b64decode(found[0]))
    forms = "SHA256:... as 'ssh-keygen -l' prints it, the whole public key, a SHA-256 in hex"
    raise WrongType(f"expected {forms}, {KNOWN_HOSTS} or {FIRST_SEEN}", value)


def is_socket_path(host: str | None) -> bool:
    return host is not None and host.startswith("/")


def to_host(value: object) -> str:
    """An appliance's host: a name, an address, or the path of a unix socket."""
    path = to_text(value).strip()
    if not is_socket_path(path):
        return _to_network_host(value)
    if CONTROL.search(path) or ".." in path.split("/") or len(path.encode()) > _LONGEST_SOCKET_PATH:
        rule = f"one line of at most {_LONGEST_SOCKET_PATH} bytes, without '..'"
        raise WrongType(f"expected a socket's path to be {rule}, not {describe(value)}", value)
    return posixpath.normpath("/" + path.lstrip("/"))


def _to_network_host(value: object) -> str:
    host = to_text(value).strip().removeprefix("[").removesuffix("]")
    if len(host) > 253 or not _HOST.fullmatch(host):
        raise WrongType(f"expected a name or an address, without a port, not {describe(value)}", value)
    # The resolver takes 10.1.1 for 10.1.0.1, and 10.1.1.010 for 10.1.1.8: another appliance.
    if re.fullmatch(r"[0-9.]+", host) and not _PLAIN_IPV4.fullmatch(host):
        rule = "four numbers without leading zeros, since 010 may be 10 or 8"
        raise WrongType(f"expected an IPv4 address to be {rule}, not {describe(value)}", value)
    return host


def _to_line(value: object) -> str:
    if CONTROL.search(text := to_text(value)):
        raise WrongType("expected one line, but it holds a line break or a control character", value)
    return text


def _to_timeout(value: object) -> float | None:
    """A blank one means none, so that a job can take it from an optional input."""
    return to_duration(value) if to_text(value).strip() else None


Port = Annotated[int, Meta(ge=1, le=65535)]
_Line = Annotated[str, reads(_to_line)]
_Host = Annotated[str, reads(to_host)]
_Server = Annotated[str, reads(to_server_id)]
_Fingerprint = Annotated[str, reads(_to_fingerprint)]


class Login(Model, frozen=True, kw_only=True):
    """The keys that an appliance and its jump hosts have in common."""

    host: _Host | None = None
    username: _Line | None = None
    password: _Line | None = None
    private_key: str | None = None
    passphrase: _Line | None = None
    certificate: str | None = None
    ssh_agent: bool | None = None
    host_key: _Fingerprint | None = None
    legacy_ssh: bool = False

    @property
    def has_key(self) -> bool:
        return bool(self.private_key or self.ssh_agent)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.host})"


class JumpTarget(Login, frozen=True, kw_only=True):
    host: Annotated[str, reads(_to_network_host)]
    port: Port = 22


def check_hop_count(hops: list[Any]) -> None:
    if len(hops) > _MOST_JUMP_HOSTS:
        raise WrongType(f"expected at most {_MOST_JUMP_HOSTS} jump hosts, not {len(hops)}", hops)


def _to_jumps(value: object) -> tuple[JumpTarget, ...]:
    hops = list(as_list(value)) if value else []
    check_hop_count(hops)
    return tuple(filter(None, map(_to_jump, hops)))


def _to_jump(value: object) -> JumpTarget | None:
    """A blank host means none, so that a job can take it from an optional input."""
    host = value.get("host") if isinstance(value, dict) else value
    if isinstance(host, str) and not host.strip():
        return None
    if isinstance(value, str) and (found := _JUMP.fullmatch(value.strip())):
        value = {key: Scalar.at(part, value) for key, part in found.groupdict().items() if part}
    return bind(value, JumpTarget)


class Target(Login, frozen=True, kw_only=True):
    driver: str
    transport: str | None = None
    port: Port | None = None
    token: _Line | None = None
    enable_password: _Line | None = None
    factory_password: _Line | None = None
    ca_cert: str | None = None
    legacy_tls: bool = False
    connect_timeout: Annotated[float, reads(_to_timeout)] | None = None
    jump_host: Annotated[tuple[JumpTarget, ...], reads(_to_jumps)] = ()
    command: tuple[_Line, ...] = ()
    server: _Server | None = None
    options: dict[str, Any] = {}


def written_keys(appliance: ApplianceEntry) -> dict[str, Any]:
    keys = {Scalar.at(key, value): value for key, value in msgspec.structs.asdict(appliance).items()}
    if isinstance(appliance.command, str):
        keys[Scalar.at("command", appliance.command)] = _split_command(appliance.command)
    return {key: value for key, value in keys.items() if value is not None}


def render_target(appliance: ApplianceEntry, scope: Scope) -> Target:
    given = scope.without_omitted(written_keys(appliance))
    target = bind({key: scope.value(written) for key, written in given.items()}, Target)
    return replace(target, jump_host=tuple(_with_defaults(hop, target) for hop in target.jump_host))


def _with_defaults(hop: JumpTarget, target: Target) -> JumpTarget:
    """A jump host takes the appliance's user and keys, unless it has its own. It never takes the password."""
    hop = replace(hop, username=hop.username or target.username)
    if target.host_key == KNOWN_HOSTS:
        hop = replace(hop, host_key=hop.host_key or KNOWN_HOSTS)
    if hop.password or hop.private_key:
        return hop
    return replace(
        hop,
        private_key=target.private_key,
        passphrase=hop.passphrase or target.passphrase,
        certificate=hop.certificate or target.certificate,
        ssh_agent=target.ssh_agent if hop.ssh_agent is None else hop.ssh_agent,
    )


def _split_command(command: str) -> list[str] | str:
    """It is split before it is rendered, so that a value is never more than one argument."""
    tags = re.findall(r"\{\{.*?\}\}", command)
    masked = re.sub(r"\{\{.*?\}\}", "\0", command)
    if masked.strip() == "\0":
        return command
    try:
        if is_template(masked) or masked.count("\0") != len(tags):
            raise ValueError("it has more than substitutions")
        words = shlex.split(masked)
    except ValueError as error:
        raise Mistake(f"'command' cannot be split into words ({error}); give a list", command) from None
    return [Scalar.at(re.sub("\0", lambda _: tags.pop(0), word), command) for word in words]
