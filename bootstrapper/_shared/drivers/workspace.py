"""A private folder on the worker, and a program that runs in it. Neither outlasts the worker."""

import os
import selectors
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol, Self

from bootstrapper._shared.drivers.output import Output
from bootstrapper._shared.errors import Failure, Kind

# No more of the worker's environment than this, since a cloud's or a store's credentials may be in it.
_PASSED_ON = ("PATH", "HOME", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
_POLL_SECONDS = 0.05
# How long a child that outlives the program, such as a `tee`, has to finish the output.
_LINGERING_SECONDS = 1

# What `image build` needs for the programs that jobs call most.
_OPENSSH = "--apt openssh-client"
_BUILD_OPTIONS = {
    "ansible": f"--with ansible-core {_OPENSSH}",
    "ansible-playbook": f"--with ansible-core {_OPENSSH}",
    "salt-ssh": f"--with salt {_OPENSSH}",
    "ssh": _OPENSSH,
    "scp": _OPENSSH,
    "sftp": _OPENSSH,
}

# A killed worker can clean nothing up, so this does, when its standard input closes. SIGTERM comes first,
# since Ansible puts its children into sessions of their own, and ends them only if it is given the chance.
_GUARD = """
read -r group
read -r _
if [ "$group" ] && kill -s TERM -- "-$group"; then
    for _ in 1 2 3 4 5 6 7 8 9 10; do kill -s 0 -- "-$group" || break; sleep 0.2; done
    kill -s KILL -- "-$group"
fi
rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }
"""
# The program tells the guard its own id, so there is no moment at which it runs unguarded.
_ANNOUNCE = 'echo $$ >&0 && exec "$@" </dev/null'


class _TimeLimit(Protocol):
    @property
    def remaining(self) -> float: ...


def require_program(name: str, path: str | None = None) -> None:
    """Raise Failure, with the way to get it, unless the worker has the program."""
    if not shutil.which(name, path=path):
        build = f"bootstrapper image build {_BUILD_OPTIONS.get(name, '--apt PACKAGE')}"
        advice = f"install it, or for a VM use an image from '{build}'"
        raise Failure(Kind.INVALID_JOB, f"the worker has no program {name!r}; {advice}")


class Workspace:
    """For one program. At the end of the `with` block, its process group and the folder go."""

    def __enter__(self) -> Self:
        self.folder = Path(tempfile.mkdtemp(prefix="bootstrapper-"))
        passed_on = {name: os.environ[name] for name in _PASSED_ON if name in os.environ}
        self.environment = {"LANG": "C.UTF-8", **passed_on, "TMPDIR": str(self.folder)}
        self._process: subprocess.Popen[bytes] | None = None
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "sh", self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.environ.get("PATH", os.defpath)},
            start_new_session=True,
        )
        self.start_folder.mkdir(mode=0o700)
        return self

    def __exit__(self, *_: object) -> None:
        with self._guard:
            assert self._guard.stdin
            self._guard.stdin.close()
            if self._process:
                self._process.wait()

    @property
    def start_folder(self) -> Path:
        return self.folder / "work"

    def write(self, name: str | Path, text: str) -> Path:
        """A file for the owner alone, from `folder`. It is executable if it starts with `#!`."""
        file = self.folder / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch(mode=0o700 if text.startswith("#!") else 0o600)
        file.write_bytes(text.encode(errors="replace"))
        return file

    def write_key(self, private_key: str, certificate: str | None) -> Path:
        """The key's file, for OpenSSH, which looks for its certificate beside it under this name."""
        if certificate:
            self.write("key-cert.pub", certificate + "\n")
        # It refuses a key whose last line is unfinished.
        return self.write("key", private_key.rstrip() + "\n")

    def run(
        self,
        command: Sequence[str],
        variables: Mapping[str, str],
        appliance: _TimeLimit,
        stdout: Output,
        stderr: Output,
    ) -> int | None:
        """Its exit code, or None at the deadline. A child that it leaves behind may hold the pipes open."""
        process = self._process = subprocess.Popen(
            ["/bin/sh", "-c", _ANNOUNCE, "sh", *command],
            stdin=self._guard.stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self.start_folder,
            env={**self.environment, **variables},
            start_new_session=True,
        )
        assert process.stdout
        assert process.stderr
        with selectors.DefaultSelector() as pipes, process.stdout, process.stderr:
            pipes.register(process.stdout, selectors.EVENT_READ, stdout)
            pipes.register(process.stderr, selectors.EVENT_READ, stderr)
            while (code := process.poll()) is None:
                if not appliance.remaining:
                    return None
                _read(pipes)
            end = time.monotonic() + _LINGERING_SECONDS
            while pipes.get_map() and time.monotonic() < end:
                _read(pipes)
        return code if code >= 0 else 128 - code


def _read(pipes: selectors.BaseSelector) -> None:
    for pipe, _ in pipes.select(_POLL_SECONDS):
        if data := os.read(pipe.fd, 2**16):
            pipe.data.add(data)
        else:
            pipes.unregister(pipe.fd)
