"""The operation `put`, and its arguments."""

import posixpath
import re
from collections.abc import Collection, Mapping
from typing import Annotated, ClassVar
from urllib.parse import urlsplit

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.errors import Mistake, WrongType, unknown
from bootstrapper._shared.job.files import JobFile
from bootstrapper._shared.job.model import doc
from bootstrapper._shared.job.values import CONTROL, decode_base64
from bootstrapper._shared.redaction.redactor import MASK

# Alone, after a prefix, or in a line of sha256sum or of BSD's sha256.
_DIGEST = re.compile(r"(?:sha-?256(?: ?\(.*\))? ?[:=] *|\\)?([0-9a-f]{64})(?:[ \t].*)?")


class Put(Operation, frozen=True, kw_only=True):
    """Upload a file, such as a licence, a certificate or firmware."""

    idempotent = True
    styles = {"content": "data", "base64": "data", "url": "url", "sha256": "data"}
    # What stays of an old file's mode.
    keeps: ClassVar[int] = 0o7777

    path: str
    content: Annotated[str | None, doc("The file's text.")] = None
    base64: Annotated[str | None, doc("The file's bytes, in base64.")] = None
    file: Annotated[str | None, doc("One of the job's 'files'.")] = None
    url: Annotated[str | None, doc("Where the worker downloads it, by http or https.")] = None
    sha256: Annotated[str | None, doc("The digest of the file at 'url'.")] = None
    mode: Annotated[str | None, doc("In octal. By default the old file's, or else 0600.")] = None

    def check(self) -> None:
        if sum(source is not None for source in (self.content, self.base64, self.file, self.url)) != 1:
            raise Mistake("'put' takes exactly one of 'content', 'base64', 'file' and 'url'")
        if self.url is not None and self.sha256 is None:
            raise Mistake("'url' needs 'sha256', the file's digest as sha256sum prints it")
        if self.url is None and self.sha256 is not None:
            raise Mistake("'sha256' goes only with 'url'")
        if not self.path or CONTROL.search(self.path):
            raise Mistake("the path is one line, and not empty", self.path)
        if self.mode is not None and not re.fullmatch("[0-7]{3,4}", self.mode):
            raise WrongType("expected a mode in octal, such as 0644", self.mode)
        if self.url is not None:
            self.digest()
            if not is_http(self.url):
                raise Mistake(
                    "'url' is http:// or https:// and a host; for a local file, use 'file'", self.url
                )

    def data(self) -> bytes:
        """Of `content` or `base64`."""
        if self.content is not None:
            return self.content.encode()
        return decode_base64(self.base64 or "")

    def digest(self) -> str:
        """`sha256`, as its digits alone and in lower case."""
        found = _DIGEST.fullmatch((self.sha256 or "").strip().lower())
        if not found:
            raise Mistake("'sha256' is 64 hexadecimal digits, or one line that sha256sum prints", self.sha256)
        return found[1]


class PrivatePut(Put, frozen=True, kw_only=True):
    """A `put` of what is made from a secret."""

    keeps = 0o700


def declared_name(name: str, declared: Collection[str]) -> str:
    """The name under which the job has the file."""
    plain = posixpath.normpath(name)
    if plain not in declared:
        mistake = unknown("file", name, declared)
        mistake.within("'put' reads only what the job declares under 'files'")
        raise mistake
    return plain


def declared_file(name: str, files: Mapping[str, JobFile]) -> JobFile:
    return files[declared_name(name, files)]


def is_http(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False


def without_credentials(url: str) -> str:
    """With a mask for its user, its password and its query, which may be a signature."""
    url = re.sub(r"(?<=://)[^/?#]*@", f"{MASK}@", url, count=1)
    return re.sub(r"(?s)\?.+", f"?{MASK}", url)
