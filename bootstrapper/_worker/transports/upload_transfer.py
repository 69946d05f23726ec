"""One try at an upload: it checks the source as it is sent, and knows what a failure would leave."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum, auto
from itertools import chain

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.transports.upload_file import UploadFile
from bootstrapper._worker.transports.upload_source import Stream

# The source is given up this long before the connection is, so that a draft can be removed.
_CLEAN_UP_SECONDS = 1.0


class AtPath(Enum):
    """What the path has, if the upload ends now."""

    OLD = auto()
    OLD_OR_NEW = auto()
    PART = auto()


class Transfer:
    def __init__(self, file: UploadFile, deadline: Deadline) -> None:
        self.at_path = AtPath.OLD
        self.size = file.source.size
        self.is_checked = file.source.data is not None
        self._file = file
        self._source = file.source
        self._deadline = Deadline(deadline.at - min(_CLEAN_UP_SECONDS, deadline.remaining / 10))

    @contextmanager
    def read(self, doing: str = "sending") -> Iterator[Iterator[bytes]]:
        """The source's chunks. The last one comes only if the size and the digest are right.

        So a server that has all the bytes has the right ones. The first chunk is read at once, so a
        source that is absent, or short and wrong, fails before anything is written.
        """
        with self._source.open(self._deadline) as stream:
            if self.size is None:
                self.size = stream.size
            chunks = self._checked(stream, doing)
            yield chain([next(chunks)], chunks)

    def check_source(self) -> None:
        """Read all of it and keep nothing, for a way of writing that cannot be taken back."""
        if not self.is_checked:
            with self.read("checking") as chunks:
                for _ in chunks:
                    pass

    def _checked(self, stream: Stream, doing: str) -> Iterator[bytes]:
        digest = hashlib.sha256()
        report = self._file.progress(doing, self.size)
        count, held = 0, b""
        for chunk in stream.chunks:
            if not self._deadline.remaining:
                raise Failure(Kind.TIMEOUT, f"the time was up after {count:,} bytes")
            digest.update(chunk)
            count += len(chunk)
            if self.size is not None and count > self.size:
                break
            if held:
                yield held
                report(count - len(chunk))
            held = chunk
        if digest.hexdigest() != self._source.sha256 or self.size not in (None, count):
            raise self._source.mismatch(count, digest.hexdigest())
        self.size, self.is_checked = count, True
        yield held
