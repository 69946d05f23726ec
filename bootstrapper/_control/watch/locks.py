"""The locks of a watch and of its jobs. A job's process inherits its own, so they outlast a killed watch."""

import fcntl
import hashlib
import os
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from bootstrapper._shared.errors import Mistake

# It is apart from watch.lock, or a look at the status could make a new watch think that another runs.
_RUNNING = "running.lock"


@contextmanager
def sole_watch(folder: Path) -> Iterator[None]:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with (folder / "watch.lock").open("a+b") as lock, (folder / _RUNNING).open("a+b") as running:
        if not _try_lock(lock, fcntl.LOCK_EX):
            raise Mistake(f"a watch called {folder.name!r} is running already")
        fcntl.flock(running, fcntl.LOCK_EX)
        yield


def is_running(folder: Path) -> bool:
    return _is_held(folder / _RUNNING)


class JobLocks:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @contextmanager
    def take(self, member: str | None) -> Iterator[list[IO[bytes]]]:
        """The locks for one member's job, or for the whole group's. Empty unless all are free."""
        modes = {self._folder / "group.lock": fcntl.LOCK_SH if member else fcntl.LOCK_EX}
        if member:
            modes[self._file_of(member)] = fcntl.LOCK_EX
        with ExitStack() as opened:
            files: list[IO[bytes]] = [opened.enter_context(path.open("a+b")) for path in modes]
            if not all(map(_try_lock, files, modes.values())):
                yield []
                return
            files[-1].truncate(0)  # The process that it names has ended.
            yield files

    def set_holder(self, member: str, pid: int) -> None:
        self._file_of(member).write_text(str(pid))

    def is_busy(self, member: str) -> bool:
        return _is_held(self._file_of(member))

    def cancel_holder(self, member: str) -> None:
        """Cancel a job that an earlier watch has started."""
        if self.is_busy(member) and (pid := self._file_of(member).read_text()):
            with suppress(ProcessLookupError, PermissionError):
                os.kill(int(pid), signal.SIGTERM)

    def remove(self, member: str) -> None:
        self._file_of(member).unlink(missing_ok=True)

    def _file_of(self, member: str) -> Path:
        return self._folder / f"{hashlib.sha256(member.encode()).hexdigest()[:16]}.lock"


def _is_held(path: Path) -> bool:
    with suppress(FileNotFoundError), path.open("rb") as file:
        return not _try_lock(file, fcntl.LOCK_SH)
    return False


def _try_lock(file: IO[bytes], mode: int) -> bool:
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
