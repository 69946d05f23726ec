"""What BIG-IP does in more than one request."""

import base64
import hashlib
import json
import re
from contextlib import suppress
from typing import Any, ClassVar, Literal
from urllib.parse import quote

from bootstrapper.driver import Appliance, Failure, Kind, Mistake, Model, NotSent, Operation, Passing, Reply

_UPLOADS = "/var/config/rest/downloads"
# It refuses a request of more than 1 MiB.
_CHUNK = 512 * 1024
_ENDED = ("COMPLETED", "FAILED")


def _field(reply: Reply, key: str) -> str:
    with suppress(ValueError, LookupError, TypeError):
        return str(json.loads(reply.text)[key])
    return ""


def _check_name(what: str, name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,199}", name):
        raise Mistake(f"a {what} has only letters, digits, '_', '.' and '-'", name)


class Change(Model, frozen=True, kw_only=True):
    method: Literal["post", "put", "patch", "delete"]
    path: str
    json: Any = None


class Transaction(Operation, frozen=True, kw_only=True):
    """Make all of these requests, or none."""

    shorthand: ClassVar[str | None] = "requests"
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
            raise (NotSent(failure.reason) if failure.kind is Kind.UNREACHABLE else failure) from None
        try:
            # Its web server gives up on a long commit, which goes on behind it.
            commit = {"state": "VALIDATING"}
            reply = appliance.call("request", method="PATCH", path=path, json=commit, accept=(500, 502, 504))
        except Failure as failure:
            if failure.kind is not Kind.UNREACHABLE:
                raise (
                    failure.within("nothing was applied") if failure.kind is Kind.REJECTED else failure
                ) from None
            reply = Reply()
        if _field(reply, "state") not in _ENDED:
            reply = self._outcome(appliance, path)
        if _field(reply, "state") == "FAILED":
            raise Failure(Kind.REJECTED, f'nothing was applied: "{_field(reply, "failureReason")}"')
        return reply

    def _queue(self, appliance: Appliance) -> str:
        begun = appliance.call("request", method="POST", path="/mgmt/tm/transaction", json={})
        if not (number := _field(begun, "transId")).isdigit():
            raise Failure(Kind.INCOMPATIBLE, "it began no transaction, so nothing was sent")
        path, headers = f"/mgmt/tm/transaction/{number}", {"X-F5-REST-Coordination-Id": number}
        for count, change in enumerate(self.requests, 1):
            try:
                appliance.call(
                    "request", method=change.method, path=change.path, json=change.json, headers=headers
                )
            except Failure as failure:
                with suppress(Failure):
                    appliance.call("request", method="DELETE", path=path)
                raise failure.within(f"nothing was applied; request {count}") from None
        return path

    def _outcome(self, appliance: Appliance, path: str) -> Reply:
        def ended() -> Reply | None:
            reply = appliance.call("request", path=path)
            return None if _field(reply, "state") == "VALIDATING" else reply

        try:
            reply = appliance.wait_until(ended, "the commit")
        except Failure as failure:
            raise Failure(Kind.OUTCOME_UNKNOWN, f"the commit is not confirmed: {failure}") from None
        if not reply or _field(reply, "state") not in _ENDED:
            raise Failure(Kind.OUTCOME_UNKNOWN, "the commit is not confirmed")
        return reply


class Upload(Operation, frozen=True, kw_only=True):
    """Put a file into /var/config/rest/downloads. The reply's text is its path."""

    idempotent: ClassVar[bool] = True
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
        try:
            return base64.b64decode("".join((self.base64 or "").split()), validate=True)
        except ValueError:
            raise Mistake("'base64' is not valid base64") from None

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

    idempotent: ClassVar[bool] = True
    styles: ClassVar[dict[str, Any]] = {"certificate": "data", "key": "data"}

    name: str
    certificate: str
    key: str
    partition: str = "Common"

    def check(self) -> None:
        _check_name("certificate's name", self.name)
        _check_name("partition's name", self.partition)

    def preview(self, appliance: Appliance) -> list[str]:
        return [
            f"+ /{self.partition}/{upload.name.partition('__')[2]}" for upload, _ in self._stale(appliance)
        ]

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
            name, collection = f"{self.name}.{suffix}", f"/mgmt/tm/sys/file/{kind}"
            path, upload = (
                f"{collection}/~{self.partition}~{name}",
                Upload(name=f"bootstrapper__{name}", content=text),
            )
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


class Save(Operation, frozen=True, kw_only=True):
    """Make the running configuration last through a reboot."""

    shorthand: ClassVar[str | None] = "enabled"
    idempotent: ClassVar[bool] = True

    enabled: bool = True

    def is_empty(self) -> bool:
        return not self.enabled

    def perform(self, appliance: Appliance) -> Reply:
        return appliance.call("request", method="POST", path="/mgmt/tm/sys/config", json={"command": "save"})


class SetPassword(Operation, frozen=True, kw_only=True):
    """Set a password, prove it by a fresh login, and save it."""

    shorthand: ClassVar[str | None] = "password"
    idempotent: ClassVar[bool] = True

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
            change = {"password": self.password} | ({} if old is None else {"oldPassword": old})
            path = f"/mgmt/shared/authz/users/{quote(username, safe='')}"
            appliance.call("request", method="PATCH", path=path, json=change)
            appliance.prove_password(username, self.password)
        Save().perform(appliance)
        return Reply(changed=old != self.password)


OPERATIONS = {
    "transaction": Transaction,
    "upload": Upload,
    "certificate": Certificate,
    "save": Save,
    "set_password": SetPassword,
}
