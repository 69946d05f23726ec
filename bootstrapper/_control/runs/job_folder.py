"""The folder at which a job's relative paths start."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job import secret_refs
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.protocol.order import Work
from bootstrapper._shared.rendering.render import scope_of
from bootstrapper._shared.rendering.target import written_keys
from bootstrapper._shared.rendering.template_text import strings_in
from bootstrapper._shared.secrets.store import PENDING, PREVIOUS


def folder_of(job: Path) -> Path:
    """Behind any links, so that one job has one set of secrets. A job from a pipe has the current folder."""
    file = job.resolve()
    return file.parent if file.is_file() else Path.cwd()


def check_paths(job: Job, work: Work, folder: Path, other: Path, *, is_local: bool) -> None:
    """Refuse a path that names a file in `other` too, where it may be meant to start."""
    if folder == other:
        return
    for each in map(work.of, work.rows()):
        paths = list(_secret_files(job, each.inputs))
        if is_local:
            paths += _worker_files(job, each)
        for what, path in paths:
            meant, stray = os.path.realpath(folder / path), os.path.realpath(other / path)
            if not path.startswith("~") and meant != stray and os.path.exists(stray):  # noqa: PTH110 (never raises)
                raise Mistake(
                    f"{what} is {folder / path}, since a job's paths start at its folder, but there is "
                    f"{other / path}; move that file there, or give the one that you mean by its whole path"
                )


def refuse_secret_files(job: Job, work: Work, folder: Path) -> None:
    """A job's `files` are stored with its run. A pattern may also match the secrets of other rows or runs."""
    if not job.files:
        return
    declared = {os.path.realpath(folder / name): name for name in job.files}
    for each in map(work.of, work.rows()):
        for what, path in _secret_files(job, each.inputs):
            for stored in (path, path + PENDING, path + PREVIOUS):
                if name := declared.get(os.path.realpath(folder / os.path.expanduser(stored))):  # noqa: PTH111 (never raises)
                    raise _stored_secret(name, what)
    for secret_name, secret in job.secrets.items():
        store, written = secret_refs.split(secret.reference)
        if store == "file" and (pattern := _with_any_inputs(written)):
            for name in job.files:
                if fnmatchcase(name.removesuffix(PENDING).removesuffix(PREVIOUS), pattern):
                    raise _stored_secret(name, f"secret '{secret_name}' for some input")


def _with_any_inputs(path: str) -> str | None:
    """A pattern for a secret's path. None for one that is all inputs, which would match every file."""
    parts = secret_refs.INPUT.split(os.path.normpath(path))[::2]
    return "*".join(map(glob.escape, parts)) if "".join(parts).strip("/") else None


def _stored_secret(name: str, what: str) -> Mistake:
    return Mistake(f"'{name}' holds {what}, and 'files' would store it with the run; leave it out of 'files'")


def _secret_files(job: Job, inputs: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for name, reference in secret_refs.resolve_known(job, inputs).items():
        store, path = secret_refs.split(reference)
        if store == "file":
            yield f"secret '{name}'", path


def _worker_files(job: Job, work: Work) -> Iterator[tuple[str, str]]:
    scope = scope_of(job, work.action, work.inputs, work.memory.previous)
    for name, appliance in job.appliances.items():
        with suppress(Mistake):  # Only the worker can render what has a secret or a capture.
            path = str(scope.value(appliance.ca_cert or ""))
            if path and "-----BEGIN" not in path:
                yield f"the 'ca_cert' of {name}", path
        for index, written in enumerate(strings_in(written_keys(appliance).get("command"))):
            with suppress(Mistake):
                for word in strings_in(scope.value(written)):
                    # A program's bare name is sought on PATH, and a bare argument is more often no path.
                    if "/" in word or (index and "." in word.strip(".")):
                        yield f"a path in the 'command' of {name}", word
