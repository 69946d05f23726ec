"""`barbican:NAME`, or a secret's id or href. The control side reads it, and hands the value over."""

import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

from tenacity import Retrying, retry_if_result, stop_after_delay, wait_random_exponential

from bootstrapper._control.clouds.openstack import KEY_MANAGER, Cloud, openstack_client
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.secret_refs import barbican_id
from bootstrapper._shared.secrets.store import SecretStore, from_barbican_payload, unavailable

_PAGE = 100
_CLAIM = ".claim"
_CLAIM_SECONDS = 60
# A secret cannot be changed, so a new one takes its name, and says in its `mode` which it replaces.
_REPLACES = "replaces:"
# In the metadata of a secret whose line breaks are not an editor's, and so must not be tidied.
_EXACT = "bootstrapper-exact"
# Barbican unquotes a name twice, and MySQL's `utf8` has no characters of four bytes.
_NOT_LITERAL = re.compile(r"[%+\\\U00010000-\U0010ffff]")


def open_store(settings: Mapping[str, str]) -> SecretStore:
    return Barbican(openstack_client(settings.get("cloud")))


def id_of(secret: dict[str, Any]) -> str:
    return str(secret["secret_ref"]).rpartition("/")[2]


def expiry(at: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(at))


class Barbican(SecretStore):
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud

    def read(self, path: str) -> str | None:
        secret = self.find(path)
        if secret is None or not secret.get("content_types"):
            return None
        data = self.payload(id_of(secret), secret["content_types"]["default"])
        if data is None and self.find(path) != secret:  # It has been replaced since it was found.
            return self.read(path)
        data = data or b""
        return data.decode() if self.is_exact(secret, data) else from_barbican_payload(data)

    def is_exact(self, secret: dict[str, Any], data: bytes) -> bool:
        """Whether we stored this payload, and tidying would change it."""
        if _is_tidy(data):
            return False
        response = self.call("GET", f"/secrets/{id_of(secret)}/metadata", "read it", allow=(403,))
        return bool(response.ok and _EXACT in response.json()["metadata"])

    def create(self, path: str, value: str) -> str:
        """Names are not unique, so concurrent runs take turns by a claim that expires."""
        stored: str | None = Retrying(
            retry=retry_if_result(lambda result: result is None),
            stop=stop_after_delay(2 * _CLAIM_SECONDS),
            wait=wait_random_exponential(0.5, max=8),
            retry_error_callback=lambda _: None,
        )(self._try_to_create, path, value)
        if stored is None:
            raise unavailable("other runs keep claiming it, and none has made it")
        return stored

    def write(self, path: str, value: str | None) -> None:
        present = self.find(path)
        if value is not None and present and not present.get("content_types"):
            self._fill(id_of(present), _to_payload(value))
            return
        if barbican_id(path):
            raise unavailable("a secret that has a value cannot be changed by id; refer to it by name")
        self._replace(path, self.named(path), value)

    def supersede(self, path: str, value: str) -> None:
        if barbican_id(path):  # It takes only a first value.
            self.write(path, value)
        else:
            super().supersede(path, value)

    def find(self, path: str) -> dict[str, Any] | None:
        if secret_id := barbican_id(path):
            response = self.call("GET", f"/secrets/{secret_id}", "read it", allow=(404,))
            return response.json() if response.ok else None
        return _current(self.named(path))

    def named(self, name: str) -> list[dict[str, Any]]:
        """Barbican matches a name with SQL's LIKE, and in any letter case."""
        pattern = _NOT_LITERAL.sub("_", name)
        found: list[dict[str, Any]] = []
        while True:
            query = {"name": pattern, "limit": _PAGE, "offset": len(found), "sort": "created,name"}
            page = self.call("GET", "/secrets", "look for it", params=query).json()
            found += page["secrets"]
            if not page["secrets"] or len(found) >= page["total"]:
                return [secret for secret in found if secret["name"] == name]

    def payload(self, secret_id: str, content_type: str) -> bytes | None:
        headers = {"Accept": content_type}
        response = self.call("GET", f"/secrets/{secret_id}/payload", "read it", headers=headers, allow=(404,))
        return response.content if response.ok else None

    def add(self, name: str, **fields: Any) -> str:
        body = {"name": name, **{key: value for key, value in fields.items() if value is not None}}

        def find() -> dict[str, Any] | None:
            return next((each for each in self.named(name) if each["mode"] == body.get("mode")), None)

        return id_of(self.call("POST", "/secrets", "store a secret in Barbican", find=find, json=body).json())

    def put_payload(self, secret_id: str, purpose: str, data: bytes, headers: dict[str, str]) -> None:
        """Barbican refuses a second payload, even if it is the same."""

        def find() -> dict[str, Any] | None:
            secret = self.find(secret_id)
            return secret if secret and secret.get("content_types") else None

        self.call("PUT", f"/secrets/{secret_id}", purpose, find=find, data=data, headers=headers)

    def delete(self, secret_id: str) -> None:
        self.call("DELETE", f"/secrets/{secret_id}", "delete a secret in Barbican", allow=(404,))

    def call(self, method: str, path: str, purpose: str, **options: Any) -> Any:
        try:
            return self._cloud.call(KEY_MANAGER, method, path, purpose, **options)
        except Failure as failure:
            failure.kind = Kind.SECRET_UNAVAILABLE
            raise

    def _try_to_create(self, path: str, value: str) -> str | None:
        present = self.find(path)
        if present is None and barbican_id(path):
            raise unavailable("it does not exist")
        if present is None:
            with self._claim(path) as alone:
                if not alone:
                    return None
                namesakes = self.named(path)
                if not _current(namesakes):
                    self._replace(path, namesakes, value)
        elif not present.get("content_types"):
            with self._claim(id_of(present)) as alone:
                if alone and self.read(path) is None:
                    self._fill(id_of(present), _to_payload(value))
        return self.read(path)

    @contextmanager
    def _claim(self, name: str) -> Iterator[bool]:
        """Of two who claim at once, at least one sees the other."""
        if self.named(name + _CLAIM):
            yield False
            return
        # By its mode, `add` tells it from another's claim.
        mine = self.add(name + _CLAIM, expiration=expiry(time.time() + _CLAIM_SECONDS), mode=uuid4().hex)
        try:
            yield [id_of(claim) for claim in self.named(name + _CLAIM)] == [mine]
        finally:
            self.delete(mine)

    def _replace(self, name: str, namesakes: list[dict[str, Any]], value: str | None) -> None:
        """In two steps, since Barbican strips text that comes with the request to make a secret."""
        if value is not None:
            data = _to_payload(value)
            present = _current(namesakes)
            self._fill(self.add(name, mode=_REPLACES + (id_of(present) if present else "nothing")), data)
        for secret in namesakes:
            self.delete(id_of(secret))

    def _fill(self, secret_id: str, data: bytes) -> None:
        """A secret that was made without a payload, by us or by a template, takes one once."""
        if not _is_tidy(data):
            mark = {"key": _EXACT, "value": "1"}
            self.call(
                "POST", f"/secrets/{secret_id}/metadata", "store it", allow=(409,), repeatable=True, json=mark
            )
        self.put_payload(secret_id, "store it", data, {"Content-Type": "text/plain"})


def _current(namesakes: list[dict[str, Any]]) -> dict[str, Any] | None:
    secrets = [secret for secret in namesakes if not _is_draft(secret)]
    replaced = {secret.get("mode") for secret in secrets}
    current = [secret for secret in secrets if _REPLACES + id_of(secret) not in replaced]
    if len(current) > 1:
        raise unavailable(f"{len(current)} secrets have this name; delete the others, or give an id")
    return current[0] if current else None


def _is_draft(secret: dict[str, Any]) -> bool:
    """We have made it, and have not given it its payload."""
    return (secret.get("mode") or "").startswith(_REPLACES) and not secret.get("content_types")


def _to_payload(value: str) -> bytes:
    if not value:
        raise unavailable("Barbican cannot store an empty value")
    try:
        return value.encode()
    except UnicodeError:
        raise unavailable("the value is not valid UTF-8") from None


def _is_tidy(data: bytes) -> bool:
    try:
        return from_barbican_payload(data).encode() == data
    except Failure:
        return False
