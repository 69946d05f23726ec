"""Runs `bootstrapper` itself, so that a watch's runs are like any others, and outlive it."""

import json
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from bootstrapper._control.launchers.table import takes
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.paths import home
from bootstrapper._shared.protocol.events import Status


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    run: str | None = None
    reason: str = ""
    reaped: tuple[str, ...] = ()
    error: str | None = None
    changed: bool | None = None

    @property
    def uses_attempt(self) -> bool:
        """These errors are the watch's own trouble, and would have every new member abandoned."""
        return self.error not in (Kind.SECRET_UNAVAILABLE, Kind.LAUNCH_FAILED)

    @property
    def level(self) -> int:
        return logging.INFO if self.succeeded else logging.ERROR

    def __str__(self) -> str:
        run = f" in run {self.run}" if self.run else ""
        return f"succeeded{run}" if self.succeeded else f"failed{run}: {self.reason}"


class Child:
    def __init__(self, arguments: list[str], folder: Path, locks: Iterable[IO[bytes]] = ()) -> None:
        # Files, because nobody would read a pipe once the watch is killed.
        self._out, self._err = tempfile.TemporaryFile(), tempfile.TemporaryFile()  # noqa: SIM115
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "bootstrapper", *arguments],
                cwd=folder,
                env=os.environ | {"BOOTSTRAPPER_HOME": str(home())},
                stdin=subprocess.DEVNULL,
                stdout=self._out,
                stderr=self._err,
                pass_fds=[lock.fileno() for lock in locks],
                start_new_session=True,  # Ctrl-C is for the watch, which lets its jobs end.
            )
        except (OSError, ValueError) as error:
            self._out.close()
            self._err.close()
            reason = f"cannot start 'bootstrapper {arguments[0]}': {error}"
            raise Failure(Kind.LAUNCH_FAILED, reason) from None
        self.pid = self._process.pid
        self.cancelled = False

    def cancel(self) -> None:
        if not self.cancelled:
            self.cancelled = True
            self._process.terminate()

    def has_ended(self) -> bool:
        return self._process.poll() is not None

    def outcome(self) -> Outcome:
        code = self._process.wait()
        try:
            printed = json.loads(_text(self._out))
        except ValueError:
            printed = None
        last_line = _text(self._err).strip().rpartition("\n")[2].removeprefix("error: ")
        if isinstance(printed, dict):
            error = printed["error"]
            has_begun = any(step["status"] != Status.NOT_RUN for step in printed["steps"])
            changed = printed["changed"] if has_begun else False
            return Outcome(code == 0, printed["run"], f"{error}: {printed['reason']}", (), error, changed)
        reason = f"it was ended by signal {-code}" if code < 0 else last_line or f"exit code {code}"
        return Outcome(code == 0, reason=reason, reaped=tuple(printed or ()))


def _text(file: IO[bytes]) -> str:
    with file:
        file.seek(0)
        return file.read().decode(errors="replace")


@dataclass(frozen=True)
class Subprocesses:
    folder: Path
    workers: Mapping[str, tuple[str, ...]]  # options of `run`

    def run(self, job: str, inputs: Mapping[str, Any], options: list[str], locks: list[IO[bytes]]) -> Child:
        arguments = ["run", "--json", *self._options(*self.workers), *options]
        for name, value in inputs.items():
            if value is not None:
                text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
                arguments.append(f"--input={name}={text}")
        return Child([*arguments, "--", job], self.folder, locks)

    def reap(self) -> Child:
        [launcher] = self.workers.get("on", [None])
        names = ["on", "cloud"] if takes(launcher, "cloud") else ["on"]
        return Child(["reap", "--json", *self._options(*names)], self.folder)

    def _options(self, *names: str) -> list[str]:
        return [f"--{name}={value}" for name in names for value in self.workers.get(name, ())]
