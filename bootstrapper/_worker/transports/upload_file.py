"""The file that an upload writes, and the rules for replacing one, whatever the protocol."""

import stat
from dataclasses import dataclass, field
from typing import NamedTuple

from bootstrapper._shared.errors import Failure, Kind


class UploadRefused(Failure):
    def __init__(self, reason: str) -> None:
        super().__init__(Kind.REJECTED, reason)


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
    data: bytes = field(repr=False)
    mode: int
    # Unless it is 0, a file that exists keeps these bits of its own mode, and `mode` is only for a new one.
    keeps: int = 0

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
