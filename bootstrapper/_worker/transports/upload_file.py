"""The file that an upload writes, and the rules for replacing one, whatever the protocol."""

import stat
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from bootstrapper._shared.drivers.api import Undone
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.transports.upload_source import UploadSource

# Given what is being done and to how many bytes, it returns what takes the count so far.
Progress = Callable[[str, int | None], Callable[[int], None]]


def no_progress(doing: str, total: int | None) -> Callable[[int], None]:
    return lambda count: None


class UploadRefused(Failure):
    def __init__(self, reason: str) -> None:
        super().__init__(Kind.REJECTED, reason)


class NotReplaced(Undone):
    """The upload was cut off, and the old file stands."""


class ExistingFile(NamedTuple):
    """What is at the path already."""

    # With the bits of its type.
    mode: int
    links: int

    def still_readable(self) -> UploadRefused:
        reason = "others can read the file there, which cannot be replaced"
        return UploadRefused(f"{reason}; {mode_advice(self.mode)}")


@dataclass(frozen=True)
class UploadFile:
    path: str
    source: UploadSource
    mode: int
    # Unless it is 0, a file that exists keeps these bits of its own mode, and `mode` is only for a new one.
    keeps: int = 0
    progress: Progress = no_progress

    def as_new(self) -> list[str]:
        return [f"+ {self.path}: a new file"]

    def differences(
        self, mode: int | None, size: int | None, digest: Callable[[], str | None]
    ) -> list[str] | None:
        """From the file that is there. None if they cannot be told. A secret's digest must not be shown."""
        if mode is None or size is None or not stat.S_ISREG(mode):
            return None
        lines = []
        new_mode = self.mode_over(ExistingFile(mode, 1))
        if new_mode != stat.S_IMODE(mode):
            lines.append(f"+ {self.path}: mode {new_mode:04o}, in place of {stat.S_IMODE(mode):04o}")
        found = digest() if self.source.size in (None, size) else "of another size"
        if found is None:
            return lines or None
        if found != self.source.sha256:
            lines.append(f"+ {self.path}: other content")
        return lines

    def mode_over(self, old: ExistingFile) -> int:
        if stat.S_ISDIR(old.mode):
            raise UploadRefused("it is a directory; give the file's own path")
        return old.mode & self.keeps if self.keeps else self.mode

    def must_be_new(self, old: ExistingFile) -> bool:
        """Whoever has the old file open would see what is written into it, whatever its mode is by then."""
        return bool(old.mode & ~self.mode_over(old) & (stat.S_IRGRP | stat.S_IROTH))

    def prefers_rename(self, old: ExistingFile) -> bool:
        """A rename would leave the file's other names with the old data."""
        return old.links == 1 or self.must_be_new(old)


def mode_advice(mode: int) -> str:
    return f"set 'mode: {stat.S_IMODE(mode):04o}' if that will do"
