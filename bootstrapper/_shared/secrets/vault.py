"""`vault:PATH#KEY`, a key in HashiCorp Vault's KV engine."""

import json
import os
import tempfile
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import quote

import hvac
import requests
from msgspec.structs import replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.protocol.order import VaultAccess
from bootstrapper._shared.secrets.store import SecretStore, unavailable
from bootstrapper._shared.secrets.vault_proxy import ProxyAdapter

T = TypeVar("T")

_RETRY_SECONDS = 20
_REVOKE_SECONDS = 3
# With these, Vault has not acted. 412 is from a server that has yet to catch up with the active one.
_TURNED_AWAY = (412, 429, 503)
# With these, it may have.
_UNANSWERED = (500, 502, 504)
_NO_CONNECTION = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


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
        self.client = hvac.Client(
            access.address,
            "",
            verify=verify,
            timeout=10,
            namespace=access.namespace,
            adapter=hvac.adapters.RawAdapter,
        )
        session = self.client.adapter.session
        # Otherwise it would choose a proxy by its own rules, and send a password from ~/.netrc.
        session.trust_env = False
        for scheme in ("http://", "https://"):
            session.mount(scheme, ProxyAdapter(access.proxy))

    def call(self, purpose: str, method: str, path: str, **options: Any) -> Any:
        """As `call_once`, for what is safe to repeat. A token whose reply is lost is known to nobody."""
        return self.retry(lambda: self.call_once(purpose, method, path, **options))

    def spend(self, purpose: str, path: str, **options: Any) -> Any:
        """Post a credential that may work only once. To repeat that is harmless, but may be too late."""
        lost: list[Failure] = []

        def once() -> Any:
            try:
                return self.call_once(purpose, "post", path, **options)
            except _Unanswered as failure:
                lost.append(failure)
                raise
            except Failure as failure:
                if lost and not isinstance(failure, Passing):
                    failure.reason += f"; an earlier try may have used it up and lost the reply ({lost[0]})"
                raise

        return self.retry(once)

    def call_once(self, purpose: str, method: str, path: str, **options: Any) -> Any:
        """The reply's JSON, or None if there is nothing at `path`."""
        response = self._send(method, path, **options)
        status = response.status_code
        try:
            reply = response.json()
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            reply = {}
        if status == 404:  # For a version that is deleted or destroyed, it still has the metadata.
            return reply if reply.get("data") else None
        if response.ok:
            return reply
        cause = " ".join(" ".join(map(str, reply.get("errors") or [f"HTTP status {status}"])).split())
        if status in _TURNED_AWAY + _UNANSWERED:
            transient = _Unanswered if status in _UNANSWERED else Passing
            raise transient(Kind.SECRET_UNAVAILABLE, f"Vault at {self._address} is down: {cause}")
        # Another writer has come between our read and our write, or the engine is changing its version.
        kind = Passing if "check-and-set" in cause or "Upgrading from non-versioned" in cause else Failure
        raise kind(Kind.SECRET_UNAVAILABLE, f"Vault refused to {purpose}: {cause}")

    def _send(self, method: str, path: str, **options: Any) -> requests.Response:
        try:
            url = f"/v1/{quote(path)}"
            response: requests.Response = self.client.adapter.request(
                method, url, raise_exception=False, **options
            )
        except requests.exceptions.SSLError:
            reason = f"the certificate of {self._address} is not trusted; set VAULT_CACERT"
            raise unavailable(reason) from None
        except requests.exceptions.ProxyError:
            reason = f"the proxy does not lead to Vault at {self._address}; check it, or set NO_PROXY"
            raise Passing(Kind.SECRET_UNAVAILABLE, reason) from None
        except _NO_CONNECTION:
            reason = f"Vault at {self._address} is down: no connection"
            raise _Unanswered(Kind.SECRET_UNAVAILABLE, reason) from None
        except (requests.RequestException, ValueError):
            reason = "VAULT_ADDR is not a URL, or its proxy is not, or a VAULT_ variable has a line break"
            raise unavailable(reason) from None
        return response

    def log_in(self, mount: str, role_id: str, secret_id: str | None) -> Any:
        body = {"role_id": role_id, "secret_id": secret_id}
        return self.spend("log in with AppRole", f"auth/{mount}/login", json=body)

    def if_allowed(self, path: str, **options: Any) -> Any:
        """Post what Vault's default policy allows. None if the role has left that policy out."""
        try:
            return self.call(path, "post", path, **options)
        except Passing:
            raise
        except Failure:
            return None

    def revoke(self) -> None:
        """It has time of its own, since the run's may be up."""
        with suppress(Failure):  # It expires in any case.
            deadline = Deadline.after(_REVOKE_SECONDS)
            deadline.retry(lambda: self.call_once("revoke the token", "post", "auth/token/revoke-self"))

    def retry(self, attempt: Callable[[], T]) -> T:
        return self._deadline.within(_RETRY_SECONDS).retry(attempt)


class _Unanswered(Passing):
    """The request may have been carried out."""


class _Location(NamedTuple):
    path: str
    key: str
    is_versioned: bool


class Vault(SecretStore, AbstractContextManager["Vault"]):
    """On the worker. Use it in a `with` block, at whose end its token is revoked."""

    def __init__(self, access: VaultAccess, deadline: Deadline, add_secret: Callable[[str], None]) -> None:
        self._api = api = _VaultApi(access, deadline)
        add_secret(access.wrapped_token)
        api.client.token = access.wrapped_token
        if not access.is_wrapped:
            return
        reply = api.spend("unwrap the token (it is used or expired)", "sys/wrapping/unwrap") or {}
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
        location = self._locate(path)
        data, _ = self._api.retry(lambda: self._fetch(location))
        value = data.get(location.key)
        return value if value is None or isinstance(value, str) else json.dumps(value)

    def create(self, path: str, value: str) -> str:
        return str(self._change(path, value, only_if_missing=True))

    def write(self, path: str, value: str | None) -> None:
        self._change(path, value)

    def _change(self, path: str, value: str | None, *, only_if_missing: bool = False) -> Any:
        """Each try reads anew, so a write whose reply was lost is not repeated over another's."""
        location = self._locate(path)

        def once() -> Any:
            data, version = self._fetch(location)
            stored = data.pop(location.key, None)
            if stored == value or (only_if_missing and stored is not None):
                return stored
            if value is not None:
                data[location.key] = value
            self._put(location, data, version)
            # Version 1 has no check-and-set, so the last writer wins.
            if not location.is_versioned and self._fetch(location)[0].get(location.key) != value:
                raise Passing(Kind.SECRET_UNAVAILABLE, "others keep changing it")
            return value

        return self._api.retry(once)

    def _fetch(self, location: _Location) -> tuple[dict[str, Any], int]:
        """The keys, and the version that a write must name, which may be a deleted one."""
        reply = self._api.call_once("read it", "get", location.path)
        if reply is None:
            return {}, 0
        if "data" not in reply:
            raise unavailable("the server did not answer as Vault does")
        if location.is_versioned:
            return reply["data"]["data"] or {}, reply["data"]["metadata"]["version"]
        return reply["data"], 0

    def _put(self, location: _Location, data: dict[str, Any], version: int) -> None:
        if location.is_versioned:
            body = {"options": {"cas": version}, "data": data}
            reply = self._api.call_once("write it", "post", location.path, json=body)
        elif data:
            reply = self._api.call_once("write it", "post", location.path, json=data)
        else:  # Version 1 refuses a secret with no keys.
            reply = self._api.call_once("delete it", "delete", location.path)
        if reply is None:
            raise unavailable("Vault has no KV engine there")

    def _locate(self, reference: str) -> _Location:
        """As `vault kv get` does, ask which part of the path is the mount."""
        path, _, key = reference.strip("/").partition("#")
        mount = (self._api.call("read it", "get", f"sys/internal/ui/mounts/{path}") or {}).get("data") or {}
        if (mount.get("options") or {}).get("version") == "2":
            inner = path.removeprefix(mount["path"]).removeprefix("data/")
            return _Location(f"{mount['path']}data/{inner}", key, is_versioned=True)
        if mount.get("type") in ("kv", "generic"):
            return _Location(path, key, is_versioned=False)
        raise unavailable("the path does not start with the mount of a KV version 2 or version 1 engine")
