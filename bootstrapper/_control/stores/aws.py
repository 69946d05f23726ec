"""`aws:NAME` and `aws:NAME#KEY`, in Secrets Manager. The control side reads it, and hands the value over."""

import re
import uuid
from collections.abc import Mapping
from typing import Any

import msgspec

from bootstrapper._control.clouds.aws import Refused, aws_client, patiently
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Kind, Passing
from bootstrapper._shared.secrets.store import PENDING, PREVIOUS, SecretStore, from_stored_bytes, unavailable

_RETRY_SECONDS = 30
_CURRENT = "AWSCURRENT"
# A secret of its own could not be made again while its deletion is under way. AWSPENDING is Lambda's.
_PENDING = "BOOTSTRAPPER_PENDING"
_MISSING, _TAKEN = "ResourceNotFoundException", "ResourceExistsException"


class _SecretVersion(msgspec.Struct, frozen=True):
    id: str = ""
    labels: tuple[str, ...] = ()
    text: str | None = None
    is_binary: bool = False


def open_store(settings: Mapping[str, str]) -> SecretStore:
    return SecretsManager(settings.get("aws_region"), settings.get("aws_profile") or None)


class SecretsManager(SecretStore):
    def __init__(self, region: str | None = None, profile: str | None = None) -> None:
        self._region, self._profile = region, profile

    def read(self, path: str) -> str | None:
        name, label, key = _locate(path)
        version = Deadline.after(_RETRY_SECONDS).retry(lambda: self._get(name, VersionStage=label))
        return _value(version.text, key)

    def create(self, path: str, value: str) -> str:
        return str(self._change(path, value, create=True))

    def write(self, path: str, value: str | None) -> None:
        self._change(path, value)

    def supersede(self, path: str, value: str) -> None:
        """In one version, since a secret may have only 100. With no key, AWSPREVIOUS has the value before."""
        self._change(path, value, keep=True)

    def _change(self, path: str, value: str | None, create: bool = False, keep: bool = False) -> str | None:
        """A new version's id is derived from the one it follows, so of two concurrent writers one fails."""
        name, label, key = _locate(path)
        used_ids: set[str] = set()

        def once() -> str | None:
            current = self._get(name, VersionStage=_CURRENT)
            old = current if label == _CURRENT else self._get(name, VersionStage=label)
            present = _value(old.text, key)
            if present == value or (create and present is not None):
                return present
            text = _with_key(old.text, key, value) if key else value
            if key and keep:
                if present:
                    text = _with_key(text, key + PREVIOUS, present)
                if _value(text, key + PENDING) == value:
                    text = _with_key(text, key + PENDING, None)
            if text is None:
                removal = {"VersionStage": label, "RemoveFromVersionId": old.id}
                self._call(name, "update_secret_version_stage", **removal)
                return None
            successor = _next_version_id(current.id + label)
            while successor in used_ids:
                successor = _next_version_id(successor)
            if self._put(name, _SecretVersion(successor, (label,), text, current.is_binary)):
                return value
            # The id may be that of a version which someone has rolled back.
            winner = self._get(name, VersionId=successor)
            if winner.id and label not in winner.labels:
                used_ids.add(successor)
            raise Passing(Kind.SECRET_UNAVAILABLE, "others keep changing it")

        return Deadline.after(_RETRY_SECONDS).retry(once)

    def _get(self, name: str, **which: str) -> _SecretVersion:
        try:
            reply = self._call(name, "get_secret_value", **which)
        except Refused as refusal:
            if refusal.code != _MISSING:
                raise
            return _SecretVersion()
        is_binary = "SecretString" not in reply
        data = reply["SecretBinary"] if is_binary else reply["SecretString"].encode(errors="surrogatepass")
        labels = tuple(reply.get("VersionStages", ()))
        return _SecretVersion(reply["VersionId"], labels, from_stored_bytes(data), is_binary)

    def _put(self, name: str, version: _SecretVersion) -> bool:
        """Whether the version now has its label. A template may have made the secret, with no value."""
        value_field = "SecretBinary" if version.is_binary else "SecretString"
        fields = {"ClientRequestToken": version.id, value_field: version.text}
        try:
            try:
                reply = self._call(name, "put_secret_value", VersionStages=list(version.labels), **fields)
                return set(version.labels) <= set(reply.get("VersionStages", ()))
            except Refused as refusal:
                if refusal.code != _MISSING or name.startswith("arn:") or _CURRENT not in version.labels:
                    raise
            self._call(name, "create_secret", **fields)
        except Refused as refusal:
            if refusal.code != _TAKEN:
                raise
            return False
        return True

    def _call(self, name: str, method: str, **fields: Any) -> Any:
        arn = re.match(r"arn:[^:]+:secretsmanager:([^:]+):", name)
        region = arn[1] if arn else self._region
        client = aws_client(region, self._profile).client("secretsmanager")
        fields["Name" if method == "create_secret" else "SecretId"] = name
        purpose = "read it" if method.startswith("get") else "store it"
        return patiently(purpose, lambda: getattr(client, method)(**fields), Kind.SECRET_UNAVAILABLE)


def _locate(path: str) -> tuple[str, str, str]:
    """The secret, the label of its version, and the key. A key's pending value is another key."""
    name, _, key = path.partition("#")
    if not key and name.endswith(PENDING):
        return name.removesuffix(PENDING), _PENDING, ""
    return name, _CURRENT, key


def _next_version_id(version: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, version))


def _members(text: str | None) -> dict[str, msgspec.Raw]:
    """Raw, so that the other keys' values are written back to the letter."""
    try:
        return msgspec.json.decode("{}" if text is None else text, type=dict[str, msgspec.Raw])
    except (msgspec.DecodeError, RecursionError):
        raise unavailable("it is not a JSON object, so it has no keys") from None


def _value(text: str | None, key: str) -> str | None:
    if not key:
        return text
    raw = bytes(_members(text).get(key, b"null"))
    if raw == b"null":
        return None
    return msgspec.json.decode(raw, type=str) if raw.startswith(b'"') else raw.decode()


def _with_key(text: str | None, key: str, value: str | None) -> str:
    members: dict[str, object] = {**_members(text), key: value}
    if value is None:
        del members[key]
    return msgspec.json.encode(members).decode()
