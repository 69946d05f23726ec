"""`vault:PATH#KEY`, a key in HashiCorp Vault's KV version 2."""

import json
import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

import hvac
import requests
from hvac import exceptions
from msgspec.structs import replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.protocol.order import VaultAccess
from bootstrapper._shared.secrets.store import SecretStore, unavailable
from bootstrapper._shared.secrets.vault_proxy import ProxyAdapter

T = TypeVar("T")

_RETRY_SECONDS = 20
_TRANSIENT = (
    *(exceptions.VaultDown, exceptions.InternalServerError, exceptions.BadGateway),
    *(exceptions.RateLimitExceeded, requests.ConnectionError, requests.Timeout),
)


def grant_access(environment: Mapping[str, str], lifetime: float, until: ExitStack) -> VaultAccess:
    """On the control side: trade the operator's credential for a token that can be unwrapped once.

    It is revoked when `until` closes, since a worker that is killed cannot see to that.
    """
    settings = {name[6:]: value for name, value in environment.items() if name.startswith("VAULT_") and value}
    if "ADDR" not in settings:
        raise unavailable("the job has a vault: secret, and VAULT_ADDR is not set")
    try:
        ca_cert = Path(settings["CACERT"]).read_text() if "CACERT" in settings else None
    except (OSError, UnicodeError) as error:
        raise unavailable(f"cannot read VAULT_CACERT: {error}") from None
    proxy = settings.get("PROXY_ADDR") or settings.get("HTTP_PROXY")
    access = VaultAccess(settings["ADDR"], "", settings.get("NAMESPACE"), ca_cert, proxy=proxy)
    mount = settings.get("APPROLE_PATH", "approle")
    if "WRAPPED_TOKEN" in settings:
        token = settings["WRAPPED_TOKEN"]
        return replace(access, wrapped_token=token, role_id=settings.get("ROLE_ID"), approle_path=mount)
    api = _VaultApi(access, Deadline.after(lifetime))
    ttl = f"{int(lifetime) + 1}s"
    if "ROLE_ID" in settings:
        reply = api.log_in(mount, settings["ROLE_ID"], settings.get("SECRET_ID"))
    elif "TOKEN" in settings:
        api.client.token = settings["TOKEN"]
        child = {"explicit_max_ttl": ttl, "renewable": False, "display_name": "bootstrapper"}
        reply = api.call("make a child token", "post", "auth/token/create", json=child)
    else:
        raise unavailable("set VAULT_ROLE_ID and VAULT_SECRET_ID, or VAULT_WRAPPED_TOKEN, or VAULT_TOKEN")
    if not reply or not reply.get("auth"):
        raise unavailable(f"{settings['ADDR']} did not answer as Vault does")
    api.client.token = token = reply["auth"]["client_token"]
    until.callback(api.revoke)
    if reply["auth"].get("renewable"):  # A role's own lifetime may be weeks.
        api.if_allowed("auth/token/renew-self", json={"increment": ttl})
    if wrapped := api.if_allowed("sys/wrapping/wrap", json={"token": token}, wrap_ttl=ttl):
        return replace(access, wrapped_token=wrapped["wrap_info"]["token"])
    return replace(access, wrapped_token=token, is_wrapped=False)


class _VaultApi:
    def __init__(self, access: VaultAccess, deadline: Deadline) -> None:
        self._deadline = deadline
        self._address = access.address
        verify: str | bool = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE") or True
        if access.ca_cert:
            self._ca_file = tempfile.NamedTemporaryFile("w", buffering=1)  # noqa: SIM115 (lives as long as we do)
            self._ca_file.write(access.ca_cert + "\n")
            verify = self._ca_file.name
        self.client = hvac.Client(access.address, "", verify=verify, timeout=10, namespace=access.namespace)
        session = self.client.adapter.session
        # Otherwise it would choose a proxy by its own rules, and send a password from ~/.netrc.
        session.trust_env = False
        for scheme in ("http://", "https://"):
            session.mount(scheme, ProxyAdapter(access.proxy))

    def call(self, purpose: str, method: str, path: str, **options: Any) -> Any:
        """The reply's JSON, or None if there is nothing at `path`."""

        def once() -> Any:
            try:
                reply = self.client.adapter.request(method, f"/v1/{quote(path)}", **options)
            except exceptions.InvalidPath:
                return None
            except requests.exceptions.SSLError:
                reason = f"the certificate of {self._address} is not trusted; set VAULT_CACERT"
                raise unavailable(reason) from None
            except requests.exceptions.ProxyError:
                reason = f"the proxy does not lead to Vault at {self._address}; check it, or set NO_PROXY"
                raise Passing(Kind.SECRET_UNAVAILABLE, reason) from None
            except _TRANSIENT as error:
                cause = "no connection" if isinstance(error, OSError) else _error_text(error)
                raise Passing(Kind.SECRET_UNAVAILABLE, f"Vault at {self._address} is down: {cause}") from None
            except exceptions.VaultError as error:
                kind = _WriteConflict if "check-and-set" in str(error) else Failure
                reason = f"Vault refused to {purpose}: {_error_text(error)}"
                raise kind(Kind.SECRET_UNAVAILABLE, reason) from None
            except (requests.RequestException, ValueError):
                reason = "VAULT_ADDR is not a URL, or its proxy is not, or a VAULT_ variable has a line break"
                raise unavailable(reason) from None
            return reply if isinstance(reply, dict) else None

        return self.retry(once, Passing)

    def log_in(self, mount: str, role_id: str, secret_id: str | None) -> Any:
        body = {"role_id": role_id, "secret_id": secret_id}
        return self.call("log in with AppRole", "post", f"auth/{mount}/login", json=body)

    def if_allowed(self, path: str, **options: Any) -> Any:
        """Post what Vault's default policy allows. None if the role has left that policy out."""
        try:
            return self.call(path, "post", path, **options)
        except Passing:
            raise
        except Failure:
            return None

    def revoke(self) -> None:
        with suppress(exceptions.VaultError, requests.RequestException):  # It expires in any case.
            self.client.auth.token.revoke_self()

    def retry(self, attempt: Callable[[], T], kind: type[Failure]) -> T:
        deadline = self._deadline.within(_RETRY_SECONDS)
        return deadline.retry(attempt, when=lambda failure: isinstance(failure, kind))


class _WriteConflict(Failure):
    """Another writer came between our read and our write."""


def _error_text(error: Exception) -> str:
    messages = getattr(error, "errors", None) or [type(error).__name__]
    return " ".join(" ".join(messages).split())


class Vault(SecretStore, AbstractContextManager["Vault"]):
    """On the worker. Use it in a `with` block, at whose end its token is revoked."""

    def __init__(self, access: VaultAccess, deadline: Deadline, add_secret: Callable[[str], None]) -> None:
        self._api = api = _VaultApi(access, deadline)
        add_secret(access.wrapped_token)
        api.client.token = access.wrapped_token
        if not access.is_wrapped:
            return
        reply = api.call("unwrap the token (it is used or expired)", "post", "sys/wrapping/unwrap") or {}
        if secret_id := (reply.get("data") or {}).get("secret_id"):
            add_secret(secret_id)
            if not access.role_id:
                raise unavailable("VAULT_WRAPPED_TOKEN wraps a secret id, which needs VAULT_ROLE_ID too")
            api.client.token = ""
            reply = api.log_in(access.approle_path, access.role_id, secret_id) or {}
        token = (reply.get("auth") or {}).get("client_token") or (reply.get("data") or {}).get("token")
        if not isinstance(token, str):
            raise unavailable("the wrapped token holds neither a token nor an AppRole secret id")
        api.client.token = token
        add_secret(token)

    def __exit__(self, *_: object) -> None:
        self._api.revoke()

    def read(self, path: str) -> str | None:
        location, key = self._locate(path)
        value = self._fetch(location)[0].get(key)
        return value if value is None or isinstance(value, str) else json.dumps(value)

    def create(self, path: str, value: str) -> str:
        return str(self._change(path, value, only_if_missing=True))

    def write(self, path: str, value: str | None) -> None:
        self._change(path, value)

    def _change(self, path: str, value: str | None, *, only_if_missing: bool = False) -> Any:
        """Check-and-set, so that the secret's other keys survive concurrent runs."""
        location, key = self._locate(path)

        def once() -> Any:
            data, version = self._fetch(location)
            stored = data.pop(key, None)
            if stored is None or not only_if_missing:
                stored = value
            if stored is not None:
                data[key] = stored
            body = {"options": {"cas": version}, "data": data}
            if not self._api.call("write it", "post", location, json=body):
                raise unavailable("Vault has no KV engine there")
            return stored

        return self._api.retry(once, _WriteConflict)

    def _fetch(self, location: str) -> tuple[dict[str, Any], int]:
        reply = self._api.call("read it", "get", location)
        return (reply["data"]["data"], reply["data"]["metadata"]["version"]) if reply else ({}, 0)

    def _locate(self, reference: str) -> tuple[str, str]:
        """As `vault kv get` does, ask which part of the path is the mount."""
        path, _, key = reference.strip("/").partition("#")
        mount = (self._api.call("read it", "get", f"sys/internal/ui/mounts/{path}") or {}).get("data") or {}
        if (mount.get("options") or {}).get("version") != "2":
            raise unavailable("the path does not start with the mount of a KV version 2 engine")
        return f"{mount['path']}data/{path.removeprefix(mount['path']).removeprefix('data/')}", key
