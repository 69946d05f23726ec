"""The folder of `--backup`. A file in it is private, whole and on the disk before it has its name."""

import errno
import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.protocol.attempt import Attempt

# Two of these and the rest of a name fit in the 255 bytes that file systems allow.
_LABEL_BYTES = 80


def prepare_folder(given: Path) -> Path:
    """Make the folder if need be, and prove that it takes a file. Returns its whole path."""
    try:
        if given.is_symlink():
            raise OSError(errno.ELOOP, "it is a symbolic link; give the folder itself")
        folder = Path(os.path.realpath(given))
        str(folder).encode()
        _make(folder)
        write_file(folder, ".probe", "", b"probe\n").unlink()
    except UnicodeError:
        raise Mistake("the path of --backup is not UTF-8") from None
    except OSError as error:
        raise Mistake(f"cannot keep backups in {given}: {error.strerror}") from None
    return folder


def write_backup(attempt: Attempt, row: int, appliance: str, data: bytes) -> Path:
    parts = [_label(attempt.row(row).name), f"row{row}"] if row else []
    parts.append(_label(appliance))
    parts.append(time.strftime("%Y%m%dT%H%M%SZ", time.gmtime()))
    parts.append(f"{attempt.run}-{attempt.number}")
    suffix = ".xml" if data.startswith(b"<") else ".cfg"
    return write_file(Path(attempt.backup), "_".join(parts), suffix, data)


def write_file(folder: Path, stem: str, suffix: str, data: bytes) -> Path:
    """If the name is taken, by anything, the file gets a number."""
    unfinished = f".unfinished-{secrets.token_hex(8)}"
    with _opened(folder) as directory:
        descriptor = os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=directory)
        try:
            _fill(descriptor, data)
            name = _link(directory, unfinished, stem, suffix)
        finally:
            os.unlink(unfinished, dir_fd=directory)
        os.fsync(directory)
    return folder / name


def _fill(descriptor: int, data: bytes) -> None:
    with os.fdopen(descriptor, "wb") as file:
        os.fchmod(descriptor, 0o600)
        if os.fstat(descriptor).st_mode & 0o077:
            raise OSError(errno.EPERM, "its file system cannot keep a file private")
        file.write(data)
        file.flush()
        os.fsync(descriptor)


def _link(directory: int, unfinished: str, stem: str, suffix: str) -> str:
    """Unlike a rename, a link never replaces anything."""
    name = stem + suffix
    numbers = count(2)
    while True:
        try:
            os.link(unfinished, name, src_dir_fd=directory, dst_dir_fd=directory, follow_symlinks=False)
        except FileExistsError:
            name = f"{stem}_{next(numbers)}{suffix}"
        else:
            return name


def _make(folder: Path) -> None:
    for each in [*reversed(folder.parents), folder]:
        if not each.exists():
            each.mkdir(0o700, exist_ok=True)
            each.chmod(0o700)
            with _opened(each.parent) as parent:
                os.fsync(parent)


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _label(name: str) -> str:
    """Neither a path, nor a hidden file, nor an option."""
    plain = re.sub(r"[^\w.-]+", "-", name).strip(".-")
    return plain.encode()[:_LABEL_BYTES].decode(errors="ignore") or "unnamed"
