"""Runs a program on the worker."""

import hashlib
import json
import os
import re
import shutil
import socket
from codecs import BOM_UTF8
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path
from typing import ClassVar

from msgspec import field

from bootstrapper.driver import (
    Appliance,
    BadStatus,
    Failure,
    Kind,
    Meter,
    Mistake,
    Operation,
    Output,
    Reply,
    Style,
    Workspace,
    command_acts,
    log_streams,
    require_program,
    script_acts,
)

_LARGEST_REPLY = 16 * 2**20
_SEARCHED_CHARACTERS = 2**20
_LONGEST_QUOTE = 1000


class Run(Operation, frozen=True, kw_only=True):
    """Run a program, in a private folder that holds the step's files."""

    shorthand = "command"
    can_read = True
    styles: ClassVar[dict[str, Style]] = {"command": "public", "env": "data", "files": "data"}

    command: tuple[str, ...]
    env: dict[str, str] = {}
    files: dict[str, str] = {}
    repeatable: bool | None = field(default=None, name="idempotent")

    def can_poll(self) -> bool:
        if self.repeatable is not None:
            return self.repeatable
        scripts = [text for name, text in self.files.items() if _is_shell_script(name, text)]
        return not (command_acts(list(self.command)) or any(map(script_acts, scripts)))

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
                reason = f"a file's name is a path inside the step's folder, and not {name[:80]!r}"
                raise Mistake(reason, name)

    def implied(self, appliance: Appliance) -> dict[str, str]:
        """The variables and the job's files that it names. No other makes a rerun repeat it."""
        words = [self._program(appliance), *self.command[1:]]
        texts = [*self.command, *self.env.values(), *self.files.values(), *map(_text_of_file, words)]
        files = _files_named_in(texts, appliance)
        named = set(re.findall(r"BOOTSTRAPPER_\w*", "\n".join([*texts, *files.values()])))
        stems = tuple(name for name in named if name.endswith("_"))
        variables = _variables(appliance) | {"BOOTSTRAPPER_PRIVATE_KEY_FILE": appliance.private_key or ""}
        used = {name: value for name, value in variables.items() if name in named or name.startswith(stems)}
        return used | {f"./{name}": appliance.files[name].sha256 for name in sorted(files)}

    def check_worker(self) -> None:
        program = self.command[0]
        if "/" not in program and program not in self.files:
            require_program(program, self.env.get("PATH"))

    def perform(self, appliance: Appliance) -> Reply:
        output, errors = Output(_LARGEST_REPLY, Meter(copies=2, lines=False)), Output()
        appliance.log(f"$ {' '.join(self.command)}")
        try:
            with Workspace() as space:
                variables = _variables(appliance) | _credentials(appliance, space) | self.env
                status = space.run(self._prepare(appliance, space), variables, appliance, output, errors)
        except OSError as error:
            raise Failure(Kind.INVALID_JOB, f"the worker cannot run `{self.command[0]}`: {error}") from None
        log_streams(appliance, output.end, errors.end)
        words = _last_error(output.end, errors.end)
        if status is None:
            flood = f", after more than {_LARGEST_REPLY >> 20} MiB of output" if output.is_cut else ""
            reason = f"`{self.command[0]}` was ended, because the time ran out{flood}{words}"
            raise Failure(Kind.TIMEOUT, reason)
        if status and not appliance.judges_status:
            raise BadStatus(f"`{self.command[0]}` ended with exit code {status}{words}")
        if output.is_cut:
            why = f"the output of `{self.command[0]}` is over the limit of {_LARGEST_REPLY >> 20} MiB"
            return appliance.partial_reply(why, status)
        return Reply(output.text.rstrip("\n"), status)

    def _program(self, appliance: Appliance) -> str:
        """A relative path that is none of `files` starts at the job's folder, which is a local worker's."""
        program = self.command[0]
        is_ours = os.path.normpath(program) in (*self.files, *appliance.files)
        if "/" in program and not is_ours and os.access(program, os.X_OK):
            return str(Path(program).absolute())
        return program

    def _prepare(self, appliance: Appliance, space: Workspace) -> list[str]:
        """Write the files, and return the command."""
        work = space.start_folder
        for name in appliance.files.keys() - self.files.keys():
            _copy(name, appliance, work / name)
        for name, text in self.files.items():
            space.write(work / name, text)
        program = self._program(appliance)
        if not shutil.which(work / program if "/" in program else program, path=self.env.get("PATH")):
            hint = (
                "; one of 'files' starts with '#!', and is run as ./NAME"
                if self.files or appliance.files
                else ""
            )
            raise Failure(Kind.INVALID_JOB, f"the worker has no program {program!r} that it can run{hint}")
        return [program, *self.command[1:]]


def _is_shell_script(name: str, text: str) -> bool:
    return name.endswith(".sh") or bool(re.match(r"#!.*\b(ba|da)?sh\b", text))


def _text_of_file(word: str) -> str:
    """The start of the program, or of the file on the worker, that a word of the command names."""
    file = Path(shutil.which(word) or word)
    with suppress(OSError):
        if file.is_absolute() and file.is_file():
            with file.open(encoding="utf-8", errors="replace") as opened:
                return opened.read(_SEARCHED_CHARACTERS)
    return ""


def _files_named_in(texts: list[str], appliance: Appliance) -> dict[str, str]:
    """The start of each of the job's files that these texts name, or that a file so found names."""
    found: dict[str, str] = {}
    while texts:
        text = "\n".join(texts)
        names = [name for name in appliance.files if name not in found and Path(name).name in text]
        for name in names:
            with appliance.files[name].open() as opened:
                found[name] = opened.read(_SEARCHED_CHARACTERS).decode(errors="replace")
        texts = [found[name] for name in names]
    return found


def _copy(name: str, appliance: Appliance, copy: Path) -> None:
    declared = appliance.files[name]
    copy.parent.mkdir(parents=True, exist_ok=True)
    with declared.open() as source, copy.open("w+b") as written:
        shutil.copyfileobj(source, written)
        written.seek(0)
        if hashlib.file_digest(written, "sha256").hexdigest() != declared.sha256:
            raise Failure(Kind.INVALID_JOB, f"'{name}' in 'files' has changed since the run began")
        written.seek(0)
        start = written.readline(_LONGEST_QUOTE).removeprefix(BOM_UTF8)
    # The kernel would run no script as a Windows editor saves it.
    if start.startswith(b"#!") and declared.data:
        script = declared.data.removeprefix(BOM_UTF8)
        copy.write_bytes(script.replace(b"\r\n", b"\n") if start.endswith(b"\r\n") else script)
    copy.chmod(0o700 if start.startswith((b"#!", b"\x7fELF")) else 0o600)


def _variables(appliance: Appliance) -> dict[str, str]:
    values: dict[str, object] = {
        "ACTION": appliance.action,
        "INPUTS": dict(appliance.inputs),
        **{f"INPUT_{name.upper()}": value for name, value in appliance.inputs.items()},
        "HOST": _as_the_worker_reaches(appliance.host),
        "PORT": appliance.port or None,
        "USERNAME": appliance.username,
        "PASSWORD": appliance.password,
        "ENABLE_PASSWORD": appliance.enable_password,
        "TOKEN": appliance.token,
        "HOST_KEY": appliance.host_key,
    }
    variables = {}
    for name, value in values.items():
        if value is not None:
            variables[f"BOOTSTRAPPER_{name}"] = value if isinstance(value, str) else json.dumps(value)
    return variables


def _as_the_worker_reaches(host: str | None) -> str | None:
    """In a VM on the operator's machine, only the worker knows that loopback means that machine."""
    if host in ("localhost", "127.0.0.1", "::1"):
        with suppress(OSError):
            address = str(socket.getaddrinfo(host, None)[0][4][0])
            return host if ip_address(address).is_loopback else address
    return host


def _credentials(appliance: Appliance, space: Workspace) -> dict[str, str]:
    variables = {}
    if appliance.private_key:
        key = space.write_key(appliance.private_key, appliance.certificate)
        variables["BOOTSTRAPPER_PRIVATE_KEY_FILE"] = str(key)
    if appliance.known_hosts:
        variables["BOOTSTRAPPER_KNOWN_HOSTS_FILE"] = str(space.write("known_hosts", appliance.known_hosts))
    if appliance.ssh_agent:
        variables["SSH_AUTH_SOCK"] = appliance.ssh_agent
    return variables


def _last_error(output: str, errors: str) -> str:
    """The last line that tells of an error, since a program such as Ansible ends with a summary."""
    lines = [line.strip() for text in (output, errors) for line in text.split("\n")[-200:]]
    lines = [line for line in lines if 0 < len(line) <= _LONGEST_QUOTE]
    alarms = [line for line in lines if re.match(r"(?i)\W?(error|fatal)\b", line)]
    return f': "{(alarms or lines)[-1]}"' if lines else ""


OPERATIONS = {"run": Run}
