"""The appliance's shell. Commands go to it on standard input, so that no secret is an argument or a file."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from shlex import quote

from bootstrapper.driver import Appliance, Failure, Kind, Output

from .deployment import OUTPUT_BYTES, decode_outputs

# A function, so that nothing runs unless all of it has arrived. The first marks part our output from what a
# profile prints. They show that a shell has run this, since an echo of the text has no brackets around the
# token. The last cannot be written if the worker has gone.
_FRAME = """\
main() {{
mark() {{ printf '<%s>' {token}; }}
mark; mark >&2
({commands}
) </dev/null
code=$?
(mark >&2) || rm -rf {folder}
exit $code
}}
main
"""


class Host:
    def __init__(self, appliance: Appliance, *, become: bool) -> None:
        self._appliance = appliance
        self._become = become
        self._token = secrets.token_hex(8)
        # Not in /tmp, which a playbook or a state may clean or mount anew.
        self.folder = f"/var/tmp/bootstrapper-{self._token}"
        self.outputs_path = f"{self.folder}/output"

    @contextmanager
    def with_folder(self) -> Iterator[None]:
        """It is the login's, also with `become`, so that a tool can copy files there."""
        owner = f' && chown "$SUDO_UID" {self.folder}' if self._become else ""
        self._check(f"mkdir -m 700 {self.folder}{owner}", "make a folder")
        try:
            yield
        finally:
            with suppress(Failure):
                self._check(f"rm -rf {self.folder}", "remove its folder")

    def run(self, commands: str, stdout: Output, stderr: Output) -> int:
        """The commands' exit code. If the worker has gone when they end, the folder is removed."""
        mark = f"<{self._token}>".encode()
        script = _FRAME.format(token=self._token, commands=commands, folder=self.folder)
        shell, answer = self._shell
        status = self._appliance.execute(*shell, stdin=answer + script.encode(), stdout=stdout, stderr=stderr)
        if not (stdout.is_cut or mark in stdout.data):
            words = (stderr.end or stdout.end).strip()
            raise Failure(Kind.INCOMPATIBLE, f'`{shell[0]}` gave no shell on the appliance: "{words}"')
        for stream in (stdout, stderr):
            start = 0 if stream.is_cut else max(stream.data.find(mark), 0)
            stream.data = stream.data[start:].replace(mark, b"")
        return status

    def read_outputs(self, names: list[str]) -> dict[str, str]:
        files = {}
        for name in names:
            file = quote(f"{self.outputs_path}.{name}")
            data = self._check(
                f"[ ! -f {file} ] || {{ echo; head -c {OUTPUT_BYTES + 1} {file}; }}", "read an output"
            )
            if data:
                files[name] = data[1:]
        return decode_outputs(files)

    @property
    def sudo_asks(self) -> bool:
        return bool(self._shell[1])

    @cached_property
    def _shell(self) -> tuple[list[str], bytes]:
        """Its command, and what must be read before our commands."""
        if not self._become:
            return ["sh"], b""
        if not self._appliance.execute("sudo", "-n", "-k", "sh", stdin=b"", stdout=Output(), stderr=Output()):
            return ["sudo", "-n", "-H", "sh"], b""
        if not self._appliance.password:
            raise Failure(Kind.REJECTED, "'become' needs a sudo that asks no password, or the 'password'")
        answer = f"{self._appliance.password}\n".encode()
        shell, errors = ["sudo", "-k", "-S", "-p", "", "-H", "sh"], Output()
        # After a wrong password, sudo would take our commands for further tries.
        if self._appliance.execute(*shell, stdin=answer, stdout=Output(), stderr=errors):
            raise Failure(Kind.REJECTED, f'sudo refused: "{errors.end.strip()}"')
        return shell, answer

    def _check(self, commands: str, purpose: str) -> bytes:
        stdout, stderr = Output(2 * OUTPUT_BYTES), Output()
        if self.run(commands, stdout, stderr):
            raise Failure(Kind.REJECTED, f'cannot {purpose} on the appliance: "{stderr.end.strip()}"')
        return bytes(stdout.data)
