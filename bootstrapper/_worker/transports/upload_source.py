"""Where the bytes of an upload come from."""

from collections.abc import Generator, Iterator
from contextlib import AbstractContextManager, closing, contextmanager
from typing import NamedTuple, Protocol

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.files import JobFile

CHUNK_BYTES = 2**16


class Stream(NamedTuple):
    # None if only its end tells.
    size: int | None
    # None of them is empty.
    chunks: Iterator[bytes]


class UploadSource(Protocol):
    """It can be read more than once. Whatever goes wrong in reading is a Failure."""

    sha256: str
    # None if it is not known without reading.
    size: int | None
    # All of it, if it is in memory, where it cannot change.
    data: bytes | None

    def open(self, deadline: Deadline) -> AbstractContextManager[Stream]: ...

    def mismatch(self, size: int, sha256: str) -> Failure:
        """Explain that this was read instead."""


class StoredFile:
    """A step's own content, or one of the job's files."""

    def __init__(self, file: JobFile, name: str) -> None:
        self.sha256 = file.sha256
        self.size: int | None = file.size
        self.data = file.data
        self._file = file
        self._name = name

    @classmethod
    def holding(cls, data: bytes) -> "StoredFile":
        return cls(JobFile.holding(data), "content")

    @contextmanager
    def open(self, deadline: Deadline) -> Iterator[Stream]:
        with closing(self._chunks()) as chunks:
            yield Stream(self.size, chunks)

    def mismatch(self, size: int, sha256: str) -> Failure:
        return Failure(Kind.INVALID_JOB, f"'{self._name}' in 'files' has changed since the run began")

    def _chunks(self) -> Generator[bytes, None, None]:
        try:
            with self._file.open() as file:
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk
        except OSError as error:
            reason = f"the worker cannot read '{self._name}' in 'files': {error.strerror}"
            raise Failure(Kind.INVALID_JOB, reason) from None
