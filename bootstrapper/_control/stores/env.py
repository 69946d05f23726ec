"""`env:NAME`, the operator's environment."""

import os
from collections.abc import Mapping

from bootstrapper._shared.secrets.store import SecretStore, unavailable


def open_store(settings: Mapping[str, str]) -> SecretStore:
    return Environment()


class Environment(SecretStore):
    def read(self, path: str) -> str | None:
        value = os.environ.get(path)
        if value and value.encode(errors="replace").decode() != value:
            raise unavailable("it is not valid UTF-8")
        return value

    def create(self, path: str, value: str) -> str:
        raise unavailable("an environment variable cannot be stored")

    def write(self, path: str, value: str | None) -> None:
        raise unavailable("an environment variable cannot be stored")
