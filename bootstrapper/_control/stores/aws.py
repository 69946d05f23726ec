"""`aws:NAME` and `aws:NAME#KEY`, in Secrets Manager. The control side reads it, and hands the value over."""

import re
import time
import uuid
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, TypeVar

import msgspec

from bootstrapper._control.clouds.aws import Refused, aws_client, patiently
from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Kind, Passing
from bootstrapper._shared.secrets.store import PENDING, PREVIOUS, SecretStore, from_stored_bytes, unavailable

T = TypeVar("T")

_RETRY_SECONDS = 30
_CURRENT = "AWSCURRENT"
# A secret of its own could not be made again while its deletion is under way. AWSPENDING is Lambda's.
_PENDING = "BOOTSTRAPPER_PENDING"
_MISSING, _TAKEN = "ResourceNotFoundException", "ResourceExistsException"
MAX_VERSIONS = 100
# AWS removes no version that is younger, nor one that has a label.
_KEPT_SECONDS = 24 * 3600
_MAX_BYTES = 65_536
_BATCHES = "bootstrapper.batches"


class Keys:
    """A secret that is a JSON object."""

    def __init__(self, text: str | None) -> None:
        try:
            # Raw, so that the other keys' values are written back to the letter.
            self._members = msgspec.json.decode("{}" if text is None else text, type=dict[str, msgspec.Raw])
            # By attempt: the keys whose pending values it is to promote, and whether it alone knows each.
            self.batches = msgspec.json.decode(
                self._members.pop(_BATCHES, b"{}"), type=dict[str, dict[str, bool]]
            )
        except (msgspec.DecodeError, RecursionError):
            raise unavailable("it is not a JSON object, so it has no keys") from None

    def get(self, key: str) -> str | None:
        raw = bytes(self._members.get(key, b"null"))
        if raw == b"null":
            return None
        return msgspec.json.decode(raw, type=str) if raw.startswith(b'"') else raw.decode()

    def set(self, key: str, value: str | None) -> None:
        if value is None:
            self._members.pop(key, None)
        elif value != self.get(key):
            self._members[key] = msgspec.Raw(msgspec.json.encode(value))

    def create(self, key: str, value: str) -> str:
        if self.get(key) is None:
            self.set(key, value)
        return str(self.get(key))

    def supersede(self, key: str, value: str) -> None:
        before = self.get(key)
        if before and before != value:
            self.set(key + PREVIOUS, before)
        self.set(key, value)

    def promote(self, key: str, pending: str) -> None:
        if self.get(key + PENDING) == pending:  # Otherwise another run has done it.
            self.supersede(key, pending)
            self.set(key + PENDING, None)

    def encode(self) -> bytes:
        """A batch loses a key along with its pending value, so it can never promote a later one."""
        batches = {}
        for attempt, keys in self.batches.items():
            if waiting := {key: alone for key, alone in keys.items() if key + PENDING in self._members}:
                batches[attempt] = waiting
        return msgspec.json.encode({**self._members, _BATCHES: batches} if batches else self._members)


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
        return Keys(version.text).get(key) if key else version.text

    def create(self, path: str, value: str) -> str:
        name, label, key = _locate(path)
        if key:
            return self.edit(name, lambda keys: keys.create(key, value))
        return str(self._change(name, label, lambda text: value if text is None else text))

    def write(self, path: str, value: str | None) -> None:
        name, label, key = _locate(path)
        if key:
            self.edit(name, lambda keys: keys.set(key, value))
        else:
            self._change(name, label, lambda _: value)

    def supersede(self, path: str, value: str) -> None:
        """In one version, since a secret may have only 100. With no key, AWSPREVIOUS has the value before."""
        name, _, key = _locate(path)
        if key:
            self.edit(name, lambda keys: keys.supersede(key, value))
        else:
            self.write(path, value)

    def promote(self, path: str, pending: str) -> None:
        name, _, key = _locate(path)
        if key:
            self.edit(name, lambda keys: keys.promote(key, pending))
        else:
            super().promote(path, pending)

    def edit(self, name: str, change: Callable[[Keys], T]) -> T:
        """Change any number of keys in one version, or in none if they stay as they are."""
        results = []

        def apply(text: str | None) -> str | None:
            keys = Keys(text)
            before = keys.encode()
            results.append(change(keys))
            after = keys.encode()
            if after == before:
                return text
            if len(after) > _MAX_BYTES:
                raise unavailable(f"it would pass AWS's limit of {_MAX_BYTES} bytes; use several secrets")
            return after.decode()

        self._change(name, _CURRENT, apply)
        return results[-1]

    def versions_left(self, name: str) -> int:
        """All of them, if the secret is yet to be made or the policy does not let us count."""
        if self.read(name) is None:
            return MAX_VERSIONS
        versions: list[dict[str, Any]] = []
        page: dict[str, str] = {}
        while True:
            query = {"IncludeDeprecated": True, "MaxResults": MAX_VERSIONS, **page}
            try:
                reply = Deadline.after(_RETRY_SECONDS).retry(
                    partial(self._call, name, "list_secret_version_ids", **query)
                )
            except Refused as refusal:
                if refusal.code != "AccessDeniedException":
                    raise
                return MAX_VERSIONS
            versions += reply["Versions"]
            if not reply.get("NextToken"):
                break
            page = {"NextToken": reply["NextToken"]}
        since = time.time() - _KEPT_SECONDS
        kept = [
            each for each in versions if each.get("VersionStages") or each["CreatedDate"].timestamp() > since
        ]
        return max(0, MAX_VERSIONS - len(kept))

    def _change(self, name: str, label: str, change: Callable[[str | None], str | None]) -> str | None:
        """A new version's id is derived from the one it follows, so of two concurrent writers one fails."""
        used_ids: set[str] = set()

        def once() -> str | None:
            current = self._get(name, VersionStage=_CURRENT)
            old = current if label == _CURRENT else self._get(name, VersionStage=label)
            text = change(old.text)
            if text == old.text:
                return text
            if text is None:
                removal = {"VersionStage": label, "RemoveFromVersionId": old.id}
                self._call(name, "update_secret_version_stage", **removal)
                return None
            successor = _next_version_id(current.id + label)
            while successor in used_ids:
                successor = _next_version_id(successor)
            if self._put(name, _SecretVersion(successor, (label,), text, current.is_binary)):
                return text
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
        purpose = "read it" if method.startswith(("get", "list")) else "store it"
        return patiently(purpose, lambda: getattr(client, method)(**fields), Kind.SECRET_UNAVAILABLE)


def _locate(path: str) -> tuple[str, str, str]:
    """The secret, the label of its version, and the key. A key's pending value is another key."""
    name, _, key = path.partition("#")
    if not key and name.endswith(PENDING):
        return name.removesuffix(PENDING), _PENDING, ""
    return name, _CURRENT, key


def _next_version_id(version: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, version))
