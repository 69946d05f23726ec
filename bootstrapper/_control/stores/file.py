"""`file:PATH`, a file of the operator's that holds one secret."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from bootstrapper._shared.errors import Failure
from bootstrapper._shared.secrets.store import SecretStore, from_stored_bytes, unavailable

_MAX_BYTES = 2**20


def open_store(settings: Mapping[str, str]) -> SecretStore:
    return Files(Path(settings["directory"]))


class Files(SecretStore):
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    def read(self, path: str) -> str | None:
        with self._file(path) as file:
            try:
                with file.open("rb") as opened:
                    data = opened.read(_MAX_BYTES + 1)
            except FileNotFoundError:
                return None
        if len(data) > _MAX_BYTES:
            raise unavailable("the file is larger than the limit of 1 MiB")
        return from_stored_bytes(data)

    def certificate_of(self, path: str) -> str | None:
        with suppress(Failure):
            return self.read(f"{path}-cert.pub")
        return None

    def create(self, path: str, value: str) -> str:
        with self._file(path) as file, suppress(FileExistsError):
            write_atomically(file, value, os.link)
        return self.read(path) or value

    def write(self, path: str, value: str | None) -> None:
        with self._file(path) as file:
            if value is None:
                file.unlink(missing_ok=True)
            else:
                write_atomically(file.resolve(), value, os.replace)

    @contextmanager
    def _file(self, path: str) -> Iterator[Path]:
        try:
            yield self._directory / Path(path).expanduser()
        except (OSError, RuntimeError) as error:
            raise unavailable(getattr(error, "strerror", None) or str(error)) from None


def write_atomically(file: Path, value: str, move: Callable[[str, Path], None]) -> None:
    """Readable by its owner alone, and whole on disk before it has its name."""
    descriptor, draft = tempfile.mkstemp(dir=file.parent, prefix=".bootstrapper-")
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as opened:
            opened.write(value)
            opened.flush()
            os.fsync(descriptor)
        move(draft, file)
    finally:
        Path(draft).unlink(missing_ok=True)
