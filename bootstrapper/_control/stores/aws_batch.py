"""Keeps one attempt's writes to Secrets Manager within the quota of versions.

Where many keys share a secret, all new values are stored in one version before the launch, and all that are
proved are promoted in another after the result. The secret itself lists them, for whoever reaps the attempt.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial

from bootstrapper._control.stores.aws import MAX_VERSIONS, Keys, SecretsManager
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.load import load_job
from bootstrapper._shared.job.secret_refs import split
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.events import Event, SecretRotated, SecretStaged, unpacked
from bootstrapper._shared.protocol.order import SecretValue, Work
from bootstrapper._shared.secrets.store import PENDING, unavailable

# Up to this many keys of a secret are each written in their row's own time.
_FEW_KEYS = 10


class BatchedSecrets(SecretsManager):
    def __init__(self, settings: Mapping[str, str], attempt: Attempt) -> None:
        super().__init__(settings.get("aws_region"), settings.get("aws_profile") or None)
        self._attempt = attempt
        counts = Counter(_name(path) for path in _paths(attempt.all_references()) if _key(path))
        self._batched = {name for name, count in counts.items() if count > _FEW_KEYS}
        # By path, until `begin` stores them.
        self._generated: dict[str, str] = {}

    def create(self, path: str, value: str) -> str:
        if self._is_batched(path) and not path.endswith(PENDING):
            return self._generated.setdefault(path, value)
        return super().create(path, value)

    def promote(self, path: str, pending: str) -> None:
        """A key that is in this attempt's batch waits for `finish`."""
        if self._is_batched(path):
            batch = self.edit(_name(path), lambda keys: keys.batches.get(self._attempt.worker, {}))
            if _key(path) in batch:
                return
        super().promote(path, pending)

    def begin(self, secrets: Mapping[str, SecretValue], work: Work) -> dict[str, str]:
        """Before the launch. Returns the stored value of each generated secret, by reference."""
        if work.dry_run:
            return {}
        references = _paths(secrets)
        pending = {path: secrets[each] for path, each in references.items() if secrets[each].pending}
        self._require_versions(pending, work)
        # A run that takes over a pending value may find it in another's batch, however few its own keys.
        changed = [path for path, new in pending.items() if self._is_batched(path) or not new.unstored]
        stored: dict[str, str] = {}
        for name in sorted({_name(path) for path in [*self._generated, *changed] if _key(path)}):
            with _naming(name):
                stored |= self.edit(name, partial(self._stage, name, pending))
        return {references[path]: value for path, value in stored.items()}

    def finish(self, events: list[Event]) -> None:
        """After the result. Safe to repeat."""
        if self._attempt.check or not self._attempt.writable:
            return
        staged, rotated = self._named_in(events, SecretStaged), self._named_in(events, SecretRotated)
        failures = []
        for name in sorted(self._batched):
            try:
                self.edit(name, partial(self._settle, name, staged, rotated))
            except Failure as failure:
                # With nothing to promote, every key is as after any interrupted rotation.
                if name in map(_name, rotated):
                    waiting = f"the new values in aws:{name} stay in their {PENDING} keys until 'reap' runs"
                    failures.append(failure.within(waiting))
        if failures:
            raise failures[0]

    def _stage(self, name: str, pending: Mapping[str, SecretValue], keys: Keys) -> dict[str, str]:
        for path, new in pending.items():
            key = _key(path)
            if _name(path) != name or not key or keys.get(key) == new.value:
                continue
            if new.unstored and name not in self._batched:
                continue
            if keys.create(key + PENDING, new.value) != new.value:
                raise unavailable(f"another run has begun to rotate '{key}'; rerun once that has ended")
            for batch in keys.batches.values():
                if key in batch and not new.unstored:
                    batch[key] = False
            if name in self._batched:
                keys.batches.setdefault(self._attempt.worker, {}).setdefault(key, new.unstored)
        generated = {path: value for path, value in self._generated.items() if _name(path) == name}
        return {path: keys.create(_key(path), value) for path, value in generated.items()}

    def _settle(self, name: str, staged: set[str], rotated: set[str], keys: Keys) -> None:
        for key, is_ours_alone in keys.batches.pop(self._attempt.worker, {}).items():
            path, pending = f"{name}#{key}", keys.get(key + PENDING)
            if path in rotated and pending is not None:
                keys.promote(key, pending)
            elif is_ours_alone and path not in staged:  # A worker sends no value before that is recorded.
                keys.set(key + PENDING, None)

    def _require_versions(self, pending: Mapping[str, SecretValue], work: Work) -> None:
        # A capture is stored before its step is done, so it cannot wait for others.
        needed = Counter(map(_name, _captured_paths(work)))
        needed.update({_name(path) for path in self._generated})
        batched = {_name(path) for path in pending if self._is_batched(path)}
        needed.update(dict.fromkeys(batched, 2))
        for path, new in pending.items():
            if not self._is_batched(path):
                needed[_name(path)] += 2 if new.unstored else 1
        for name, count in needed.items():
            with _naming(name):
                left = self.versions_left(name)
                if count > left:
                    raise unavailable(
                        f"this run may add {count} versions, and there is room for {left}: AWS's quota is "
                        f"{MAX_VERSIONS} versions in 24 hours; give each row a secret of its own, or wait"
                    )

    def _is_batched(self, path: str) -> bool:
        return bool(_key(path)) and _name(path) in self._batched

    def _named_in(self, events: list[Event], kind: type[SecretStaged | SecretRotated]) -> set[str]:
        found = [event for event in unpacked(events) if isinstance(event, kind)]
        return set(_paths(self._attempt.row(event.row).references[event.name] for event in found))


def _captured_paths(work: Work) -> set[str]:
    job = load_job(work.job)
    captures = {name for step in job.steps_for(work.action) for name in step.capture}
    names = [name for name, secret in job.secrets.items() if secret.captured and name in captures]
    return set(_paths(row.references[name] for row in work.rows() for name in names))


def _paths(references: Iterable[str]) -> dict[str, str]:
    """Those of Secrets Manager, by their path."""
    return {split(reference)[1]: reference for reference in references if reference.startswith("aws:")}


def _name(path: str) -> str:
    return path.partition("#")[0]


def _key(path: str) -> str:
    return path.partition("#")[2]


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        raise unavailable(f"secret aws:{name}: {failure}") from None
