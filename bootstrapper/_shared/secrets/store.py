"""What every secret store offers. Each raises Failure(SECRET_UNAVAILABLE), and never quotes a value."""

import re
from typing import Protocol

from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._shared.job.yaml_loader import decode

PENDING = ".pending"
PREVIOUS = ".previous"


class SecretStore(Protocol):
    def read(self, path: str) -> str | None:
        """None if there is no such secret."""

    def create(self, path: str, value: str) -> str:
        """Store `value` unless there is one already, even from a concurrent run. Returns the one stored."""

    def write(self, path: str, value: str | None) -> None:
        """Replace the secret, or with None remove it."""

    def certificate_of(self, path: str) -> str | None:
        """The SSH certificate that is kept beside the private key at `path`."""
        return None

    def supersede(self, path: str, value: str) -> None:
        """As `write`, but the value before stays in the store."""
        before = self.read(path)
        if before and before != value:
            self.write(path + PREVIOUS, before)
        self.write(path, value)

    def promote(self, path: str, pending: str) -> None:
        """Let a rotation's new value, which is stored as `path + PENDING`, replace the old one."""
        self.supersede(path, pending)
        self.write(path + PENDING, None)


def unavailable(reason: str) -> Failure:
    return Failure(Kind.SECRET_UNAVAILABLE, reason)


def from_stored_bytes(data: bytes) -> str:
    try:
        text = re.sub("\r\n?", "\n", decode(data))
    except Mistake:
        raise unavailable("it is not text; save it as UTF-8") from None
    # Editors end a password with a newline. A key or a certificate needs its last one.
    first, _, rest = text.partition("\n")
    return text if rest.strip() else first


def from_barbican_payload(data: bytes) -> str:
    """For a payload that is not marked as exact. Barbican strips text, and OpenSSH needs the last newline."""
    text = from_stored_bytes(data)
    if text.endswith("\n-----END OPENSSH PRIVATE KEY-----"):
        return text + "\n"
    return text
