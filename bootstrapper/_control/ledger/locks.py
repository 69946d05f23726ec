"""Locks that the system frees however a command ends: one for each run, and one for each appliance."""

import fcntl
import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

# A run's lock is the byte at its id, which has 48 bits. Appliances have the bytes beyond.
_APPLIANCES = 2**48


class Locks:
    def __init__(self, file: Path) -> None:
        self._file = os.open(file, os.O_CREAT | os.O_RDWR, 0o600)
        self._claimed: set[int] = set()

    @contextmanager
    def run_lock(self, run: str, *, wait: bool) -> Iterator[bool]:
        """Whether this process now holds the run."""
        held = self._take(int(run, 16), wait=wait)
        try:
            yield held
        finally:
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, int(run, 16))

    def claim(self, address: str, *, wait: bool, shared: bool = False) -> bool:
        """Whether this process now has the appliance, alone or `shared`. It keeps it until `release`."""
        offset = _APPLIANCES + int.from_bytes(hashlib.sha256(address.encode()).digest()[:6])
        if held := self._take(offset, wait=wait, shared=shared):
            self._claimed.add(offset)
        return held

    def release(self) -> None:
        while self._claimed:
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, self._claimed.pop())

    def close(self) -> None:
        os.close(self._file)

    def _take(self, offset: int, *, wait: bool, shared: bool = False) -> bool:
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.lockf(self._file, mode | (0 if wait else fcntl.LOCK_NB), 1, offset)
        except (BlockingIOError, PermissionError):
            return False
        return True
