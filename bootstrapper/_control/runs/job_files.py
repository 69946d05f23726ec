"""Reads the files that a job declares from its folder."""

import hashlib
import os
import stat
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.binding import under
from bootstrapper._shared.job.file_patterns import find_names, parts_of
from bootstrapper._shared.job.files import MAX_SMALL, MAX_SMALL_IN_ALL, JobFile, refuse_private_key

MAX_LARGE = 16 * 2**30


@dataclass(frozen=True)
class _Folder:
    top: Path

    def entries(self, folder: str) -> list[str]:
        try:
            return [entry.name for entry in self.real_path(folder).iterdir()]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except OSError as error:
            raise Mistake(f"cannot list '{folder or '.'}' for 'files': {error.strerror}") from None

    def is_folder(self, path: str) -> bool:
        """A link to a folder is none, so that `**` cannot go round in circles."""
        try:
            return stat.S_ISDIR((self.top / path).lstat().st_mode)
        except OSError:
            return False

    def real_path(self, name: str) -> Path:
        path = Path(os.path.realpath(self.top / name))
        if not path.is_relative_to(self.top):
            raise Mistake(f"'{name}' in 'files' is a link that leaves the job's folder; copy it there")
        return path


def read_files(patterns: Iterable[str], top: Path) -> dict[str, JobFile]:
    folder = _Folder(top.resolve())
    files = {}
    carried = 0
    for name, pattern in find_names(patterns, folder).items():
        with under(pattern):
            parts_of(name)
            files[name] = _read(name, folder.real_path(name))
            carried += len(files[name].data or b"")
            if carried > MAX_SMALL_IN_ALL:
                which = f"the files of up to {MAX_SMALL >> 20} MiB"
                raise Mistake(f"{which} come to more than the limit of {MAX_SMALL_IN_ALL >> 20} MiB")
    return files


def check_unchanged(files: Mapping[str, JobFile]) -> None:
    """The ledger has only the path and the digest of a large file."""
    advice = "put it back, or take the files as they are now with --job"
    for name, stored in files.items():
        if stored.path is None:
            continue
        try:
            now = _read(name, Path(stored.path))
        except Mistake as mistake:
            raise Mistake(f"{mistake.reason}; the run had it at {stored.path}; {advice}") from None
        if now.sha256 != stored.sha256:
            raise Mistake(f"'{name}' in 'files' has changed since the run, at {stored.path}; {advice}")


def _read(name: str, path: Path) -> JobFile:
    try:
        status = path.stat()
        if stat.S_ISDIR(status.st_mode):
            raise Mistake(f"'{name}' in 'files' is a link to a folder; name the files in it")
        if not stat.S_ISREG(status.st_mode):
            raise Mistake(f"'{name}' in 'files' is a pipe, a socket or a device, and not a regular file")
        if status.st_size > MAX_LARGE:
            raise Mistake(f"'{name}' in 'files' is larger than the limit of {MAX_LARGE >> 30} GiB")
        with path.open("rb") as file:
            start = file.read(MAX_SMALL + 1)
            if len(start) <= MAX_SMALL:
                refuse_private_key(name, start)
                return JobFile.holding(start)
            file.seek(0)
            digest = hashlib.file_digest(file, "sha256").hexdigest()
            return JobFile(file.tell(), digest, path=str(path))
    except OSError as error:
        raise Mistake(f"cannot read '{name}' in 'files': {error.strerror}") from None
