"""The operation that every HTTP driver offers, and its arguments."""

import re
from typing import Annotated, Any

from msgspec import Meta, field

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.errors import Mistake, WrongType
from bootstrapper._shared.job.binding import Model
from bootstrapper._shared.job.model import doc
from bootstrapper._shared.job.unquoted import meaning_of
from bootstrapper._shared.job.values import CONTROL, Pattern, decode_base64

Status = Annotated[int, Meta(ge=100, le=599)]
_Repeatable = Annotated[bool | None, doc("Whether it is safe to send twice, if its method misleads.")]

_READS = ("GET", "HEAD", "OPTIONS")
_NAME = re.compile(r"[-!#$%&'*+.^_`|~0-9A-Za-z]+")


def check_headers(headers: dict[str, str]) -> None:
    for name, value in headers.items():
        if not _NAME.fullmatch(name):
            raise Mistake(f"{name[:60]!r} cannot be the name of a header", name)
        if name.lower() in ("content-length", "transfer-encoding"):
            raise Mistake(f"the header '{name}' follows from the body; leave it out", name)
        if CONTROL.search(value):
            raise Mistake(f"the header '{name}' holds a line break or a control character", name)


class FormFile(Model, frozen=True, kw_only=True):
    shorthand = "content"

    content: str | None = None
    base64: str | None = None
    name: Annotated[str | None, doc("The file's name; by default that of its field.")] = None
    type: str = "application/octet-stream"

    def data(self) -> bytes:
        if (self.content is None) == (self.base64 is None):
            raise Mistake("a file takes either 'content' or 'base64'")
        return decode_base64(self.base64 or "") if self.content is None else self.content.encode()


class HttpRequest(Operation, frozen=True, kw_only=True):
    """Send one HTTP request, and take its reply."""

    shorthand = "path"
    can_read = True
    styles = {
        "path": "url",
        "json": "json",
        "body": "body",
        "headers": "header",
        **dict.fromkeys(("query", "form"), "field"),
        **dict.fromkeys(("files", "base64"), "data"),
    }

    path: Annotated[str, doc("A path, or a link that the appliance gave.")]
    method: str = "GET"
    query: dict[str, tuple[str, ...]] = {}
    headers: dict[str, str] = {}
    json: Any = None
    form: dict[str, tuple[str, ...]] | None = None
    files: Annotated[dict[str, FormFile], doc("Sent with `form` as multipart/form-data.")] = {}
    body: Annotated[str | None, doc("The body's text.")] = None
    base64: Annotated[str | None, doc("The body's bytes, in base64.")] = None
    accept: Annotated[tuple[Status, ...], doc("Statuses beyond 2xx that are not errors.")] = ()
    follow: Annotated[bool | None, doc("false: do not wait for a 202's task. true: take its reply.")] = None
    read_only: Annotated[bool | None, doc("Whether it changes nothing, if its method misleads.")] = None
    repeatable: _Repeatable = field(default=None, name="idempotent")

    @property
    def verb(self) -> str:
        return self.method.upper()

    @property
    def only_reads(self) -> bool:
        by_method = self.verb in _READS and self.repeatable is not False
        return by_method if self.read_only is None else self.read_only

    @property
    def is_idempotent(self) -> bool:
        by_method = self.only_reads or self.verb in ("PUT", "DELETE")
        return by_method if self.repeatable is None else self.repeatable

    def can_poll(self) -> bool:
        return self.only_reads

    def check(self) -> None:
        if not re.fullmatch(r"[A-Za-z-]{1,20}", self.method) or self.verb == "CONNECT":
            raise WrongType("expected a method such as GET or POST", self.method)
        if not self.path or CONTROL.search(self.path):
            raise Mistake("the path is one line, and not empty", self.path)
        if found := re.match(r"([A-Za-z]+) +/", self.path):
            raise Mistake(f"give the method apart: {{method: {found[1]}, path: ...}}", self.path)
        given = (meaning_of(self.json), self.files or self.form, self.body, self.base64)
        bodies = [each for each in given if each is not None]
        if len(bodies) > 1:
            raise Mistake("a request has one body: 'json', 'form' and 'files', 'body' or 'base64'", self.path)
        if bodies and self.verb in ("GET", "HEAD"):
            raise Mistake(f"a {self.verb} has no body; name a 'method', or use 'query'", self.path)
        check_headers(self.headers)
        decode_base64(self.base64 or "")
        for file in self.files.values():
            check_headers({"Content-Type": file.type})
            file.data()


class Methods(Model, frozen=True, kw_only=True):
    """Those by which `ensure` changes an object."""

    create: Annotated[str, doc("A POST goes to the collection: the path without its last part.")] = "PUT"
    update: Annotated[str, doc("A PUT has the whole object, and any other only what differs.")] = "PATCH"
    delete: str = "DELETE"

    def __post_init__(self) -> None:
        for method in (self.create, self.update, self.delete):
            HttpRequest(path="/", method=method, json={}).check()


class EnsureObject(Operation, frozen=True, kw_only=True):
    """Declare fields that an object must have. They are withdrawn when they leave the job, and by DELETE."""

    shorthand = "path"
    idempotent = True
    styles = {"path": "url", "json": "json", "query": "field", "headers": "header"}

    path: Annotated[str, doc("Where a GET shows the object.")] = ""
    json: Any = None
    query: dict[str, tuple[str, ...]] = {}
    headers: dict[str, str] = {}
    unseen: Annotated[
        tuple[Pattern, ...], doc("The names of fields that the API takes, and never shows.")
    ] = ()

    def check(self) -> None:
        if not self.path and self.json is None:
            return
        HttpRequest(path=self.path, headers=self.headers).check()
        if not isinstance(self.json, dict):
            raise Mistake("'ensure' takes a 'path', and the object's fields as a map under 'json'", self.path)
