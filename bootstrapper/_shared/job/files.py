"""A file that a job declares under `files`, as a worker gets it."""

import hashlib
import io
import re
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from bootstrapper._shared.errors import Mistake

MAX_FILES = 1000
# A file up to this size is small.
MAX_SMALL = 2**20
MAX_SMALL_IN_ALL = 8 * 2**20
# Barbican takes a handover in parts of 14 kB, each with three requests.
MAX_THROUGH_BARBICAN = 512 * 1024
LARGE_FILE_ADVICE = "let the worker fetch a large file, with 'put: {path, url, sha256}'"

# With a line of the key, since a template may have the frame alone. In JSON, a line ends in backslash and n.
_PRIVATE_KEY = re.compile(rb"PRIVATE KEY-----(?:\s|\\[rn]){1,200}[A-Za-z0-9+/]{40}")


class JobFile(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A small one travels with the job. A large one stays where it is, and is known by its digest."""

    size: int
    sha256: str
    data: bytes | None = None
    path: str | None = None

    @classmethod
    def holding(cls, data: bytes) -> "JobFile":
        return cls(len(data), hashlib.sha256(data).hexdigest(), data)

    def open(self) -> BinaryIO:
        if self.path is not None:
            return Path(self.path).open("rb")
        return io.BytesIO(self.data or b"")


def refuse_private_key(name: str, data: bytes) -> None:
    if _PRIVATE_KEY.search(data):
        raise Mistake(
            f"'{name}' in 'files' holds a private key, which would be stored with the run; "
            "declare it under 'secrets', with 'type: text', and send it by 'put: {path, content}'"
        )
