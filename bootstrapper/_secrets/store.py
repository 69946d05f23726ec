"""What every secret store offers. Each raises Failure(SECRET_UNAVAILABLE), and never quotes a value."""

from typing import Protocol

from bootstrapper._errors import Failure, Kind


class SecretStore(Protocol):
    def read(self, path: str) -> str | None:
        """None if there is no such secret."""

    def create(self, path: str, value: str) -> str:
        """Store `value` unless there is one already, even from a concurrent run. Returns the one stored."""

    def write(self, path: str, value: str | None) -> None:
        """Replace the secret, or with None remove it."""


def unavailable(reason: str) -> Failure:
    return Failure(Kind.SECRET_UNAVAILABLE, reason)
