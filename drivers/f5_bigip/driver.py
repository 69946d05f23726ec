"""What BIG-IP does in more than one request."""

import base64
import hashlib
import json
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, ClassVar, Literal
from urllib.parse import quote, unquote, urlsplit

from bootstrapper.driver import (
    Appliance,
    Failure,
    Kind,
    Mistake,
    Model,
    NotSent,
    Operation,
    Passing,
    Reply,
    Switch,
    decode_base64,
)

_UPLOADS = "/var/config/rest/downloads"
# It refuses a request of more than 1 MiB.
_CHUNK = 512 * 1024
_READ_BACK = "its reply never came, but the BIG-IP shows the change"
_ENDED = ("COMPLETED", "FAILED")
# What is changed under these paths lasts only once it is saved.
_CONFIGURATION = re.compile(r"/mgmt/tm/(?!util/|task/|transaction|asm/|sys/config)")
_SAVE: dict[str, Any] = {"method": "POST", "path": "/mgmt/tm/sys/config", "json": {"command": "save"}}
_SAVE_TASKS = "/mgmt/tm/task/sys/config"


def _field(reply: Reply, key: str) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(reply.text)[key])
    return ""


def _send_once(appliance: Appliance, **request: Any) -> Reply:
    """An empty reply if the real one is lost, or the BIG-IP has stopped waiting for it."""
    try:
        return appliance.call("request", **request)
    except Passing as failure:
        if failure.kind is not Kind.UNREACHABLE:
            raise
        return Reply()


def _wait_for_end(appliance: Appliance, path: str, key: str) -> Reply:
    """The first reply of a transaction or a task in which the state under `key` is no longer VALIDATING."""

    def ended() -> Reply | None:
        reply = _send_once(appliance, path=path, accept=404)
        return reply if reply.status and _field(reply, key) != "VALIDATING" else None

    try:
        reply = appliance.wait_until(ended, path)
    except Failure as failure:
        raise Failure(Kind.OUTCOME_UNKNOWN, f"it is not confirmed: {failure}") from None
    return reply or Reply()


def _check_name(what: str, name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}", name):
        raise Mistake(f"a {what} has only letters, digits, '_', '.' and '-'", name)


class Change(Model, frozen=True, kw_only=True):
    method: Literal["post", "put", "patch", "delete"]
    path: str
    json: Any = None


class Transaction(Operation, frozen=True, kw_only=True):
    """Make all of these requests, or none."""

    shorthand = "requests"
    styles: ClassVar[dict[str, Any]] = {"requests": {"path": "url", "json": "json"}}

    requests: tuple[Change, ...] = ()

    def is_empty(self) -> bool:
        return not self.requests

    def check(self) -> None:
        for change in self.requests:
            if not re.match(r"/mgmt/tm/(?!util/|transaction)", change.path) or "/../" in change.path:
                reason = "only configuration under /mgmt/tm/ can be in a transaction; this would run at once"
                raise Mistake(reason, change.path)

    def perform(self, appliance: Appliance) -> Reply:
        try:
            path = self._queue(appliance)
        except Passing as failure:
            if failure.kind is Kind.UNREACHABLE:
                raise NotSent(failure.reason) from None
            raise
        try:
            reply = _send_once(appliance, method="PATCH", path=path, json={"state": "VALIDATING"}, accept=500)
        except Failure as failure:
            if failure.kind is Kind.REJECTED:
                raise failure.within("nothing was applied") from None
            raise
        if _field(reply, "state") not in _ENDED:
            reply = _wait_for_end(appliance, path, "state")
        if _field(reply, "state") == "FAILED":
            raise Failure(Kind.REJECTED, f'nothing was applied: "{_field(reply, "failureReason")}"')
        if _field(reply, "state") == "COMPLETED":
            return reply
        changes = _changes_of(self)
        if len(changes) != len(self.requests) or not all(_is_applied(appliance, each) for each in changes):
            raise Failure(Kind.OUTCOME_UNKNOWN, "the commit is not confirmed, and its changes are not shown")
        appliance.note(_READ_BACK)
        return Reply()

    def _queue(self, appliance: Appliance) -> str:
        begun = appliance.call("request", method="POST", path="/mgmt/tm/transaction", json={})
        number = _field(begun, "transId")
        if not number.isdigit():
            raise Failure(Kind.INCOMPATIBLE, "it began no transaction, so nothing was sent")
        path = f"/mgmt/tm/transaction/{number}"
        request = partial(appliance.call, "request", headers={"X-F5-REST-Coordination-Id": number})
        for count, change in enumerate(self.requests, 1):
            try:
                request(method=change.method, path=change.path, json=change.json)
            except Failure as failure:
                with suppress(Failure):
                    appliance.call("request", method="DELETE", path=path)
                raise failure.within(f"nothing was applied; request {count}") from None
        return path


class Upload(Operation, frozen=True, kw_only=True):
    """Put a file into /var/config/rest/downloads. The reply's text is its path."""

    idempotent = True
    styles: ClassVar[dict[str, Any]] = {"content": "data", "base64": "data"}

    name: str
    content: str | None = None
    base64: str | None = None

    def check(self) -> None:
        _check_name("file's name", self.name)
        if (self.content is None) == (self.base64 is None):
            raise Mistake("'upload' takes either 'content' or 'base64'")
        if not self._data():
            raise Mistake("BIG-IP takes no empty file")

    def _data(self) -> bytes:
        if self.content is not None:
            return self.content.encode()
        return decode_base64(self.base64 or "")

    def perform(self, appliance: Appliance) -> Reply:
        data = self._data()
        for start in range(0, len(data), _CHUNK):
            chunk = data[start : start + _CHUNK]
            appliance.call(
                "request",
                method="POST",
                path=f"/mgmt/shared/file-transfer/uploads/{self.name}",
                # Without the unit that the standard asks for.
                headers={"Content-Range": f"{start}-{start + len(chunk) - 1}/{len(data)}"},
                base64=base64.b64encode(chunk).decode(),
            )
        return Reply(f"{_UPLOADS}/{self.name}")


class Certificate(Operation, frozen=True, kw_only=True):
    """Install or replace NAME.crt and NAME.key together, since a profile refuses one without the other."""

    idempotent = True
    styles: ClassVar[dict[str, Any]] = {"certificate": "data", "key": "data"}

    name: str
    certificate: str
    key: str
    partition: str = "Common"

    def check(self) -> None:
        _check_name("certificate's name", self.name)
        _check_name("partition's name", self.partition)

    def preview(self, appliance: Appliance) -> list[str]:
        names = [upload.name.removeprefix("bootstrapper__") for upload, _ in self._stale(appliance)]
        return [f"+ /{self.partition}/{name}" for name in names]

    def perform(self, appliance: Appliance) -> Reply:
        if not (stale := self._stale(appliance)):
            appliance.note("it was installed already")
            return Reply(changed=False)
        try:
            for upload, _ in stale:
                upload.perform(appliance)
            reply = Transaction(requests=tuple(change for _, change in stale)).perform(appliance)
        finally:
            for upload, _ in stale:
                _remove(appliance, f"{_UPLOADS}/{upload.name}")
        return Reply(reply.text, reply.status, changed=True)

    def _stale(self, appliance: Appliance) -> list[tuple[Upload, Change]]:
        if "-----BEGIN CERTIFICATE-----" not in self.certificate or "PRIVATE KEY-----" not in self.key:
            raise Mistake("'certificate' and 'key' are a certificate and a private key, in PEM")
        stale = []
        for kind, suffix, text in (("ssl-key", "key", self.key), ("ssl-cert", "crt", self.certificate)):
            name = f"{self.name}.{suffix}"
            collection = f"/mgmt/tm/sys/file/{kind}"
            path = f"{collection}/~{self.partition}~{name}"
            upload = Upload(name=f"bootstrapper__{name}", content=text)
            present = appliance.call("request", path=path, accept=404)
            source = {"sourcePath": f"file:{_UPLOADS}/{upload.name}"}
            if present.status == 404:
                named = {"name": name, "partition": self.partition}
                stale.append((upload, Change(method="post", path=collection, json=named | source)))
            elif not _field(present, "checksum").endswith(hashlib.sha1(text.encode()).hexdigest()):
                stale.append((upload, Change(method="put", path=path, json=source)))
        return stale


def _remove(appliance: Appliance, file: str) -> None:
    try:
        command = {"command": "run", "utilCmdArgs": file}
        appliance.call("request", method="POST", path="/mgmt/tm/util/unix-rm", json=command)
    except Failure:
        appliance.note(f"a copy may be left in {_UPLOADS}")


class Save(Switch, frozen=True, kw_only=True):
    """Make the running configuration last through a reboot."""

    idempotent = True
    saves = True

    def perform(self, appliance: Appliance) -> Reply:
        unsaved = _unsaved(appliance)
        lost = unsaved.lost(appliance)
        if lost and not unsaved.has_asked_to_repeat:
            # A restart between two requests cuts no connection. After this the worker repeats what is lost.
            unsaved.has_asked_to_repeat = True
            raise NotSent(f"the BIG-IP has lost the change to {lost[0]}")
        if lost:
            raise Failure(Kind.REJECTED, f"nothing was saved, because the change to {lost[0]} is lost")
        reply = self._save(appliance)
        _confirm_saved(appliance)
        return reply

    def _save(self, appliance: Appliance) -> Reply:
        """By a task, which may take longer than the BIG-IP lets a request take."""
        task = appliance.call("request", any_status=True, **_SAVE | {"path": _SAVE_TASKS})
        if not (number := _field(task, "_taskId")):
            # This saves, or is refused in words that are about the save.
            return appliance.call("request", **_SAVE)
        path = f"{_SAVE_TASKS}/{quote(number, safe='')}"
        _send_once(appliance, method="PUT", path=path, json={"_taskState": "VALIDATING"})
        reply = _wait_for_end(appliance, path, "_taskState")
        state = _field(reply, "_taskState")
        if state == "FAILED":
            result = _send_once(appliance, path=f"{path}/result", any_status=True)
            words = _field(result, "_taskResultMessage") or _field(reply, "_taskResultMessage")
            raise Failure(Kind.REJECTED, f'the save failed: "{words or result.text}"')
        if state != "COMPLETED":
            # The worker logs in again, repeats what a restart has lost, and saves anew.
            raise Passing(Kind.UNREACHABLE, f"the save is not confirmed: its task is {state or 'gone'}")
        return reply


class SetPassword(Operation, frozen=True, kw_only=True):
    """Set a password, prove it by a fresh login, and save it."""

    shorthand = "password"
    idempotent = True
    saves = True

    password: str
    username: str | None = None

    def check(self) -> None:
        if not self.password or not self.password.isprintable():
            raise Mistake("a password is one line, and not empty")

    def perform(self, appliance: Appliance) -> Reply:
        if not (username := self.username or appliance.username):
            raise Mistake("'set_password' needs a 'username'")
        appliance.conceal(self.password)
        old = appliance.password if username == appliance.username and not appliance.token else None
        if old == self.password:
            appliance.note("it was in force already")
        else:
            change = {"password": self.password}
            if old is not None:
                change["oldPassword"] = old
            path = f"/mgmt/shared/authz/users/{quote(username, safe='')}"
            appliance.call("request", method="PATCH", path=path, json=change)
            appliance.prove_password(username, self.password)
        Save().perform(appliance)
        return Reply(changed=old != self.password)


def _changes_of(operation: Any) -> list[Change]:
    """What a step does to the configuration. A body with a `command` asks for an action instead."""
    if isinstance(operation, Transaction):
        changes = list(operation.requests)
    elif isinstance(operation, Certificate):
        name = f"~{operation.partition}~{operation.name}"
        paths = (f"/mgmt/tm/sys/file/ssl-key/{name}.key", f"/mgmt/tm/sys/file/ssl-cert/{name}.crt")
        changes = [Change(method="put", path=path) for path in paths]
    elif hasattr(operation, "method") and not operation.only_reads:
        changes = [Change(method=operation.method.lower(), path=operation.path, json=operation.json)]
    else:
        return []
    plain = [
        Change(method=each.method, path=urlsplit(each.path).path.rstrip("/"), json=_as_map(each.json))
        for each in changes
    ]
    return [each for each in plain if _CONFIGURATION.match(each.path) and "command" not in each.json]


def _as_map(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _get(appliance: Appliance, path: str, *, whole: bool = False) -> dict[str, Any] | None:
    query = {"expandSubcollections": "true"} if whole else {}
    reply = appliance.call("request", path=path, query=query, accept=404)
    if reply.status == 404:
        return None
    with suppress(ValueError):
        return _as_map(json.loads(reply.text))
    return {}


def _path_of(change: Change) -> str | None:
    """The path of the object that a change makes or alters. None if it names none."""
    if change.method != "post":
        return change.path
    if not (name := str(change.json.get("name", ""))):
        return None
    if not name.startswith("/"):
        folder = f"{change.json['subPath']}/" if change.json.get("subPath") else ""
        name = f"/{change.json.get('partition', 'Common')}/{folder}{name}"
    return f"{change.path}/{quote(name.replace('/', '~'), safe='~:')}"


def _find(appliance: Appliance, change: Change) -> str | None:
    """The path of the object that a POST asks for, if it is there. Not every kind lies in a partition."""
    if (path := _path_of(change)) and _get(appliance, path) is not None:
        return path
    partition = change.json.get("partition")
    for item in (_get(appliance, change.path) or {}).get("items", []):
        if item.get("name") == change.json["name"] and partition in (None, item.get("partition", partition)):
            return urlsplit(item.get("selfLink", "")).path or None
    return None


def _read_keys(appliance: Appliance, path: str, sent: dict[str, Any]) -> dict[str, Any] | None:
    """The keys that were sent, as the BIG-IP spells their values. None if there is no such object."""
    found = _get(appliance, path, whole=any(isinstance(value, list) for value in sent.values()))
    if found is None:
        return None
    shown = {key: found.get(key) for key in (*sent, "checksum")}
    for key in sent:
        if f"{key}Reference" in found and key not in found:
            shown[key] = sorted(item.get("name", "") for item in found[f"{key}Reference"].get("items", []))
        elif key in ("state", "session") and shown[key] not in ("user-down", "user-disabled", "disabled"):
            shown[key] = "up to its monitor"
    return shown


def _is_applied(appliance: Appliance, change: Change) -> bool:
    """False also if that cannot be told."""
    with suppress(Failure):
        path = _path_of(change)
        if path and change.method == "post":
            path = _find(appliance, change)
        if path:
            found = _get(appliance, path, whole=True)
            if change.method == "delete":
                return found is None
            return found is not None and bool(change.json) and _shows(found, change.json)
    return False


def _shows(shown: Any, sent: Any) -> bool:
    """The BIG-IP adds keys and the partition, and puts a subcollection under a key of its own."""
    if isinstance(sent, dict):
        found = _as_map(shown)
        return all(
            _shows(found.get(key, found.get(f"{key}Reference", {}).get("items", [])), value)
            for key, value in sent.items()
        )
    if isinstance(sent, list):
        if not isinstance(shown, list) or len(shown) != len(sent):
            return False
        return all(any(_shows(item, value) for item in shown) for value in sent)
    if isinstance(shown, dict):
        shown = shown.get("name")
    return str(shown).strip().removeprefix("/Common/") == str(sent).strip().removeprefix("/Common/")


def _key_of(path: str) -> str:
    """An object's key, the same however its path is spelled. It starts with the key of its parent."""
    return unquote(path).replace("/~Common~", "/") + "/"


@dataclass
class _Object:
    path: str
    sent: dict[str, Any]
    # As this run left it; None if it is deleted.
    shown: dict[str, Any] | None

    def is_as_left(self, appliance: Appliance) -> bool:
        now = _read_keys(appliance, self.path, self.sent)
        if now is None or self.shown is None:
            return now is self.shown
        return all(now.get(key) == value for key, value in self.shown.items())


@dataclass
class _Unsaved:
    """What the steps have changed since the last save."""

    objects: dict[str, _Object] = field(default_factory=dict)
    # The keys of each operation's objects, by its repr. None if not all that it did can be read back.
    operations: dict[str, set[str] | None] = field(default_factory=dict)
    # The path of a lost object, for each operation that is yet to be repeated.
    due: dict[str, str] = field(default_factory=dict)
    has_asked_to_repeat: bool = False

    def add(self, appliance: Appliance, operation: Operation, changes: list[Change]) -> None:
        may_be_refused = appliance.judges_status or bool(getattr(operation, "accept", ()))
        keys = {self._read_back(appliance, change, may_be_refused) for change in changes}
        self.operations[repr(operation)] = None if "" in keys else keys
        self.due.pop(repr(operation), None)

    def lost(self, appliance: Appliance, keys: set[str] | None = None) -> list[str]:
        """The paths of lost objects. All the operations on one are then due, even once the first is done."""
        for key, each in self.objects.items():
            if (keys is None or key in keys) and not each.is_as_left(appliance):
                self.due |= {name: each.path for name, its in self.operations.items() if its and key in its}
        return list(self.due.values())

    def _read_back(self, appliance: Appliance, change: Change, may_be_refused: bool) -> str:
        if not (path := _path_of(change)):
            return ""
        # The change has been made, so a failure to read it must not have it sent again.
        shown: dict[str, Any] | None = None if change.method == "delete" else {}
        with suppress(Failure):
            if change.method == "post":
                path = _find(appliance, change) or path
            found = _read_keys(appliance, path, change.json)
            if may_be_refused or (found is not None and shown is not None):
                shown = found
        key = _key_of(path)
        sent = change.json
        earlier = self.objects.get(key)
        if change.method == "patch" and earlier and earlier.shown and shown is not None:
            sent, shown = earlier.sent | sent, earlier.shown | shown
        self._forget_overlaps(key, change)
        self.objects[key] = _Object(path, sent, shown)
        return key

    def _forget_overlaps(self, key: str, change: Change) -> None:
        """A pool and its members, say, are each changed through the other."""
        for other, each in list(self.objects.items()):
            if other != key and other.startswith(key):
                if change.method != "patch" or other.removeprefix(key).partition("/")[0] in change.json:
                    del self.objects[other]
            elif key.startswith(other) and each.shown:
                each.shown.pop(key.removeprefix(other).partition("/")[0], None)


def _unsaved(appliance: Appliance) -> _Unsaved:
    unsaved: _Unsaved = appliance.memory.setdefault("unsaved", _Unsaved())
    return unsaved


def _confirm_saved(appliance: Appliance) -> None:
    if lost := _unsaved(appliance).lost(appliance):
        raise Failure(Kind.REJECTED, f"it has saved without the change to {lost[0]}, which is lost")
    del appliance.memory["unsaved"]
    appliance.mark_saved()


def track(appliance: Appliance, operation: Any) -> None:
    if changes := _changes_of(operation):
        appliance.mark_unsaved()
        _unsaved(appliance).add(appliance, operation, changes)
    elif getattr(operation, "path", None) == _SAVE["path"] and operation.json == _SAVE["json"]:
        _confirm_saved(appliance)


def confirm(appliance: Appliance, operation: Any) -> Reply | None:
    changes = _changes_of(operation)
    if not (changes and (path := _path_of(changes[0]))):
        return None
    [change] = changes
    with suppress(Failure):
        # What is idempotent is sent again instead.
        if not operation.is_idempotent:
            appliance.wait_until(lambda: _is_applied(appliance, change), "the change")
        elif not _is_applied(appliance, change):
            return None
        appliance.note(_READ_BACK)
        return Reply(json.dumps(_get(appliance, path) or {}), status=200)
    return None


def missing(appliance: Appliance, operation: Any) -> list[str] | None:
    unsaved = _unsaved(appliance)
    name = repr(operation)
    if name not in unsaved.operations:
        return _preview(appliance, operation)
    if (keys := unsaved.operations[name]) is None:
        reason = "what this step did cannot be read back or safely repeated"
        raise Failure(Kind.OUTCOME_UNKNOWN, f"the BIG-IP may have restarted, and {reason}")
    unsaved.lost(appliance, keys)
    return [f"+ {unsaved.due[name]}"] if name in unsaved.due else []


def _preview(appliance: Appliance, operation: Any) -> list[str] | None:
    """The preview of what the http kind cannot preview itself: a transaction, and a POST."""
    changes = _changes_of(operation)
    if not (isinstance(operation, Transaction) or any(each.method == "post" for each in changes)):
        return None
    lines = []
    try:
        for change in changes:
            path = _path_of(change)
            if not path or (change.method == "post" and _find(appliance, change)):
                return None
            found = _get(appliance, path)
            if change.method == "delete":
                if found is not None:
                    lines.append(f"- {path}")
            elif found is None or any(found.get(key) != value for key, value in change.json.items()):
                lines.append(f"+ {path}")
    except Failure as failure:
        if failure.kind is not Kind.REJECTED:
            raise
        return None
    return lines or None


OPERATIONS = {
    "transaction": Transaction,
    "upload": Upload,
    "certificate": Certificate,
    "save": Save,
    "set_password": SetPassword,
}
