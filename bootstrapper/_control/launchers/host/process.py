"""A worker that is a process of this machine: the local worker itself, or the QEMU around one."""

import fcntl
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from bootstrapper._control.launchers.base import WorkerStatus
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.paths import home
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import GRACE_SECONDS

# The child writes its own id before it does anything else, so a crash of ours cannot lose it.
_RECORD_AND_RUN = 'echo $$ > "$0" && exec "$@"'


class ProcessLauncher:
    """The process inherits a lock on a file. It is alive as long as that is held, whatever its id."""

    poll_seconds = 0.1
    grace_seconds: float = GRACE_SECONDS

    def __init__(self) -> None:
        self._children: dict[str, subprocess.Popen[bytes]] = {}

    def _folder(self, attempt: Attempt) -> Path:
        return home() / "workers" / attempt.worker

    def _make_folder(self, attempt: Attempt) -> Path:
        folder = self._folder(attempt)
        try:
            folder.parent.mkdir(mode=0o700, exist_ok=True)
            folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise Failure(Kind.LAUNCH_FAILED, f"cannot make {folder}: {error.strerror}") from None
        return folder

    def _spawn(
        self, attempt: Attempt, command: list[str], env: dict[str, str], stdin: bytes, cwd: Path | None = None
    ) -> None:
        with self._launching(attempt, stdin) as (console, alive):
            self._children[attempt.worker] = subprocess.Popen(
                ["/bin/sh", "-c", _RECORD_AND_RUN, str(self._folder(attempt) / "pid"), *command],
                stdin=subprocess.PIPE,
                stdout=console,
                stderr=console,
                env=env,
                cwd=cwd,
                pass_fds=[alive],
                start_new_session=True,
            )

    @contextmanager
    def _launching(self, attempt: Attempt, stdin: bytes) -> Iterator[tuple[int, int]]:
        """Yields the console and the lock for the attempt's child, and then sends it `stdin`."""
        folder = self._make_folder(attempt)
        try:
            with (folder / "alive").open("w") as alive, (folder / "console").open("w") as console:
                fcntl.flock(alive, fcntl.LOCK_EX)
                yield console.fileno(), alive.fileno()
        except OSError as error:
            raise Failure(Kind.LAUNCH_FAILED, f"cannot start the worker: {error}") from None
        if pipe := self._children[attempt.worker].stdin:
            with suppress(BrokenPipeError), pipe:  # If it has died, `status` says so.
                pipe.write(stdin)

    def status(self, attempt: Attempt) -> WorkerStatus:
        if self._is_alive(attempt):
            return WorkerStatus()
        child = self._children.get(attempt.worker)
        code = child.wait() if child else 0
        reason = "the worker ended without a result"
        if code:
            reason += f" (killed by signal {-code})" if code < 0 else f" (exit code {code})"
        return WorkerStatus(Failure(Kind.WORKER_LOST, reason))

    def console(self, attempt: Attempt) -> str:
        with suppress(OSError), (self._folder(attempt) / "console").open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - 4096))
            return file.read().decode(errors="replace")
        return ""

    def remove(self, attempt: Attempt) -> bool:
        folder = self._folder(attempt)
        if self._is_alive(attempt):
            with suppress(FileNotFoundError, ValueError, ProcessLookupError):
                os.killpg(int((folder / "pid").read_text()), signal.SIGKILL)
                if child := self._children.get(attempt.worker):
                    child.wait()
            if self._is_alive(attempt):
                return False
        if child := self._children.pop(attempt.worker, None):
            child.wait()
        shutil.rmtree(folder, ignore_errors=True)
        return True

    def _is_alive(self, attempt: Attempt) -> bool:
        try:
            with (self._folder(attempt) / "alive").open() as alive:
                fcntl.flock(alive, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except (FileNotFoundError, NotADirectoryError):
            pass
        return False
