"""Reads, makes and rotates a job's secrets, over any store and on either side."""

import secrets
import string
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager

from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.model import Recipe, Secret
from bootstrapper._shared.job.secret_refs import split, symbols_of
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.order import SecretValue
from bootstrapper._shared.secrets.store import PENDING, SecretStore, unavailable


class Keyring:
    def __init__(self, references: Mapping[str, str], open_store: Callable[[str], SecretStore]) -> None:
        self._references = references
        self._open_store = open_store

    def fetch(
        self,
        name: str,
        secret: Secret,
        action: Action,
        *,
        dry_run: bool = False,
        proved: Collection[str] = (),
    ) -> SecretValue | None:
        """None for a secret that the appliance has yet to make. With `dry_run`, nothing is stored.

        `proved` are the references that this run has rotated, though it may not have promoted them.
        """
        recipe = secret.generate or Recipe(enabled=False)
        with self._entry(name) as (store, path):
            value = store.read(path)
            if value is None and recipe.enabled:
                made = generate(recipe)
                return SecretValue(made if dry_run else store.create(path, made))
            if value is None and secret.captured:
                return None
            if not value:
                raise unavailable("it does not exist" if value is None else "it is empty")
            if not secret.rotate:
                is_key = "PRIVATE KEY-----" in value
                return SecretValue(value, certificate=store.certificate_of(path) if is_key else None)
            # An interrupted rotation may have left either value in force.
            pending = store.read(path + PENDING)
            if dry_run or action not in (Action.CREATE, Action.UPDATE):
                return SecretValue(value, other=pending)
            if pending is None and self._references[name] in proved:
                return SecretValue(value)
            return SecretValue(pending or generate(recipe), other=value, pending=True, unstored=not pending)

    def stage(self, name: str, value: str) -> None:
        """Store a rotation's new value beside the one that it is to replace."""
        with self._entry(name) as (store, path):
            if store.create(path + PENDING, value) != value:
                raise unavailable("another run has begun to rotate it; rerun this one once that has ended")

    def store(self, name: str, value: str) -> None:
        with self._entry(name) as (store, path):
            store.supersede(path, value)

    def promote(self, name: str) -> None:
        with self._entry(name) as (store, path):
            if (pending := store.read(path + PENDING)) is not None:
                store.promote(path, pending)
            elif store.read(path) is None:  # Otherwise it has been promoted already.
                raise unavailable("it has vanished from its store, so its new value cannot be promoted")

    @contextmanager
    def _entry(self, name: str) -> Iterator[tuple[SecretStore, str]]:
        kind, path = split(self._references[name])
        try:
            yield self._open_store(kind), path
        except Failure as failure:
            raise unavailable(f"secret '{name}' ({self._references[name]}): {failure}") from None


def generate(recipe: Recipe) -> str:
    """It has one of each class of character, for password policies, and starts with a letter."""
    classes = [string.ascii_lowercase, string.ascii_uppercase, string.digits, symbols_of(recipe)]
    alphabet = "".join(classes)
    while True:
        value = "".join(secrets.choice(alphabet) for _ in range(recipe.length))
        if value[0].isalpha() and all(set(value) & set(each) for each in classes if each):
            return value
