"""Ties an attempt's batched writes to Secrets Manager to the opening and closing of its exchange."""

from collections.abc import Callable
from typing import cast

from bootstrapper._control.launchers.base import Exchange, RefusingExchange, Settings
from bootstrapper._control.runs.known_secrets import add_secret
from bootstrapper._control.stores.aws_batch import BatchedSecrets
from bootstrapper._shared.protocol.attempt import Attempt, EventLog
from bootstrapper._shared.protocol.order import Address, Handover, SecretValue, Work
from bootstrapper._shared.secrets.store import SecretStore


class BatchingExchange(RefusingExchange):
    def __init__(
        self, inner: Exchange, record: EventLog, settings: Settings, open_other: Callable[[str], SecretStore]
    ) -> None:
        self._inner = inner
        self._record = record
        self._store = BatchedSecrets(settings, record.attempt)
        self._open_other = open_other

    def open_store(self, name: str) -> SecretStore:
        return self._store if name == "aws" else self._open_other(name)

    def open(
        self, attempt: Attempt, handover: Handover, work: Work
    ) -> tuple[Address, Address | None, Work | None]:
        # A concurrent run may have generated a secret first.
        for reference, value in self._store.begin(handover.secrets, work).items():
            add_secret(value)
            handover.secrets[reference] = SecretValue(value)
        return self._inner.open(attempt, handover, work)

    def seal(self, attempt: Attempt) -> bytes:
        return self._inner.seal(attempt)

    def acknowledge(self, attempt: Attempt, count: int) -> None:
        self._inner.acknowledge(attempt, count)

    def refuse(self, attempt: Attempt, count: int) -> None:
        cast(RefusingExchange, self._inner).refuse(attempt, count)

    def close(self, attempt: Attempt) -> None:
        try:
            self._inner.close(attempt)
        finally:
            if self._record.has_ended():  # Until then, the worker may yet send a new value.
                self._store.finish(self._record.events())
