"""A local worker that is started ahead of its launch, so that its imports overlap the command's.

It has no order, no file and no secret until it is taken, and it ends if the command does.
This module is imported first of all, so it imports nothing of the package.
"""

import os
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

# The rest of the operator's environment, and the secrets in it, stay behind as they would for a VM.
_PASSED_ON = (
    *("LANG", "LC_ALL", "TZ"),
    *("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy"),
)
# The worker runs in the job's folder, where a relative path in these would name something else.
_PATHS_PASSED_ON = (
    *("PATH", "HOME", "TMPDIR", "LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONUSERBASE"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE"),
)


class Standby(NamedTuple):
    process: "subprocess.Popen[bytes]"
    # Its standard output, until it is given a console.
    line: socket.socket

    def hand_over(self, console: int, alive: int, directory: Path) -> None:
        """`_worker/standby.py` receives this."""
        with self.line:
            socket.send_fds(self.line, [os.fsencode(directory)], [console, alive])


_waiting: list[Standby] = []


def worker_command() -> list[str]:
    return [sys.executable, "-P", "-m", "bootstrapper", "worker"]


def worker_environment() -> dict[str, str]:
    environment = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
    for name in _PATHS_PASSED_ON:
        if paths := os.environ.get(name):
            environment[name] = ":".join(str(Path(each).absolute()) for each in paths.split(":"))
    return environment


def start() -> None:
    with suppress(OSError):  # The launch tries again, and reports it.
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen(
                [*worker_command(), "--standby"],
                stdin=subprocess.PIPE,
                stdout=theirs.fileno(),
                stderr=subprocess.DEVNULL,
                env=worker_environment(),
                start_new_session=True,
            )
        _waiting.append(Standby(process, ours))


def take() -> Standby | None:
    return _waiting.pop() if _waiting and _waiting[0].process.poll() is None else None


def dismiss() -> None:
    """Ends one that has not been taken."""
    while _waiting:
        process, line = _waiting.pop()
        with process, line:
            process.kill()
