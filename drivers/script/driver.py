"""Runs a program on the worker."""

import json
import os
import re
import selectors
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, ClassVar

from bootstrapper.driver import Appliance, BadStatus, Failure, Kind, Mistake, Operation, Reply, Style

# No more of the worker's environment than this, since a cloud's or a store's credentials may be in it.
_PASSED_ON = ("PATH", "HOME", "LANG", "LC_ALL", "TZ", "LD_LIBRARY_PATH", "SSL_CERT_FILE", "SSL_CERT_DIR")
_KEPT_BYTES = 2**20
_LONGEST_QUOTE = 1000
_LOOK_SECONDS = 0.05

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


class Run(Operation, frozen=True, kw_only=True):
    """Run a program, in a private folder that holds the step's files."""

    shorthand: ClassVar[str | None] = "command"
    can_read: ClassVar[bool] = True
    styles: ClassVar[dict[str, Style]] = {"command": "public", "env": "data", "files": "data"}

    command: tuple[str, ...]
    env: dict[str, str] = {}
    files: dict[str, str] = {}

    def check(self) -> None:
        if not self.command or not self.command[0]:
            raise Mistake("'command' needs a program")
        # Splitting it here would let a value become a further argument.
        if len(self.command) == 1 and re.match(r"[^/\s]+\s", self.command[0]):
            raise Mistake("'command' is a list: [PROGRAM, ARGUMENT, ...]", self.command[0])
        if any("\0" in text for text in (*self.command, *self.env.values(), *self.files)):
            raise Mistake("an argument, a variable or a file's name holds a null character")
        for name in self.env:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
                raise Mistake(f"{name[:80]!r} is not a name for an environment variable", name)
        for name in self.files:
            if {"", ".", ".."} & {*name.split("/")}:
                raise Mistake(
                    f"a file's name is a path inside the step's folder, and not {name[:80]!r}", name
                )

    def perform(self, appliance: Appliance) -> Reply:
        output, errors = _Tail(), _Tail()
        appliance.log(f"$ {' '.join(self.command)}")
        try:
            with _guarded_folder() as (folder, lifeline):
                process = self._start(appliance, folder, lifeline)
                try:
                    status = _follow(process, output, errors, appliance)
                finally:
                    lifeline.close()
                    process.wait()
        except OSError as error:
            raise Failure(Kind.INVALID_JOB, f"the worker cannot run `{self.command[0]}`: {error}") from None
        for text in filter(None, (output.text, errors.text and f"[standard error]\n{errors.text}")):
            appliance.log(text)
        words = _last_words(output.text, errors.text)
        if status is None:
            raise Failure(Kind.TIMEOUT, f"`{self.command[0]}` was ended, because the time ran out{words}")
        if status and not appliance.judges_status:
            raise BadStatus(f"`{self.command[0]}` ended with exit code {status}{words}")
        return Reply(output.text, status)

    def _start(self, appliance: Appliance, folder: Path, lifeline: IO[bytes]) -> subprocess.Popen[bytes]:
        work = folder / "work"
        work.mkdir(mode=0o700)
        for name, text in self.files.items():
            _write(work / name, text)
        environment = _environment(appliance, folder) | self.env
        program = self.command[0]
        if not shutil.which(work / program if "/" in program else program, path=environment.get("PATH")):
            hint = "; one of 'files' starts with '#!', and is run as ./NAME" if self.files else ""
            raise Failure(Kind.INVALID_JOB, f"the worker has no program {program!r} that it can run{hint}")
        return subprocess.Popen(
            ["/bin/sh", "-c", _ANNOUNCE, "sh", *self.command],
            stdin=lifeline,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=work,
            env=environment,
            start_new_session=True,
        )


def _environment(appliance: Appliance, folder: Path) -> dict[str, str]:
    ours: dict[str, object] = {
        "ACTION": appliance.action,
        "INPUTS": dict(appliance.inputs),
        **{f"INPUT_{name.upper()}": value for name, value in appliance.inputs.items()},
        "HOST": appliance.host,
        "PORT": appliance.port or None,
        "USERNAME": appliance.username,
        "PASSWORD": appliance.password,
        "ENABLE_PASSWORD": appliance.enable_password,
        "TOKEN": appliance.token,
        "HOST_KEY": appliance.host_key,
    }
    if appliance.private_key:
        # OpenSSH refuses a key whose last line is unfinished.
        ours["PRIVATE_KEY_FILE"] = str(_write(folder / "key", appliance.private_key.rstrip() + "\n"))
    return {
        "LANG": "C.UTF-8",
        **{name: os.environ[name] for name in _PASSED_ON if name in os.environ},
        "TMPDIR": str(folder),
        **{
            f"BOOTSTRAPPER_{name}": value if isinstance(value, str) else json.dumps(value)
            for name, value in ours.items()
            if value is not None
        },
    }


def _write(file: Path, text: str) -> Path:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch(mode=0o700 if text.startswith("#!") else 0o600)
    file.write_bytes(text.encode(errors="replace"))
    return file


@contextmanager
def _guarded_folder() -> Iterator[tuple[Path, IO[bytes]]]:
    folder = tempfile.mkdtemp(prefix="bootstrapper-")
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARD, "sh", folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={"PATH": os.environ.get("PATH", os.defpath)},
        start_new_session=True,
    ) as guard:
        assert guard.stdin
        yield Path(folder), guard.stdin


class _Tail:
    """The end of a stream, in whole lines: a piece of a secret might be too short to be recognised."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._is_cut = False

    def add(self, data: bytes) -> None:
        self._data += data
        self._is_cut |= len(self._data) > _KEPT_BYTES
        del self._data[:-_KEPT_BYTES]

    @property
    def text(self) -> str:
        text = self._data.decode(errors="replace").rstrip("\n")
        return "[earlier output is not kept]\n" + text.partition("\n")[2] if self._is_cut else text


def _follow(
    process: subprocess.Popen[bytes], output: _Tail, errors: _Tail, appliance: Appliance
) -> int | None:
    """Its exit code, or None at the deadline. A child that it leaves behind may hold the pipes open."""
    assert process.stdout
    assert process.stderr
    with selectors.DefaultSelector() as pipes, process.stdout, process.stderr:
        pipes.register(process.stdout, selectors.EVENT_READ, output)
        pipes.register(process.stderr, selectors.EVENT_READ, errors)
        while True:
            code = process.poll()
            for pipe, _ in pipes.select(_LOOK_SECONDS if code is None else 0):
                # One read takes all that a pipe can hold.
                if data := os.read(pipe.fd, _KEPT_BYTES):
                    pipe.data.add(data)
                else:
                    pipes.unregister(pipe.fd)
            if code is not None:
                return code if code >= 0 else 128 - code
            if not appliance.remaining:
                return None


def _last_words(output: str, errors: str) -> str:
    """The last line that tells of an error, since a program such as Ansible ends with a summary."""
    lines = [line.strip() for text in (output, errors) for line in text.split("\n")[-200:]]
    lines = [line for line in lines if 0 < len(line) <= _LONGEST_QUOTE]
    alarms = [line for line in lines if re.match(r"(?i)\W?(error|fatal)\b", line)]
    return f': "{(alarms or lines)[-1]}"' if lines else ""


OPERATIONS = {"run": Run}
