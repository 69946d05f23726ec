"""An upload by scp, which many devices have instead of SFTP. It writes in place."""

import shlex
import stat
from collections.abc import Iterator

import paramiko
from scp import SCPClient, SCPException

from bootstrapper._worker.transports.output_tail import OutputTail
from bootstrapper._worker.transports.upload_file import UploadFile, UploadRefused
from bootstrapper._worker.transports.upload_shell import is_unix
from bootstrapper._worker.transports.upload_transfer import AtPath, Transfer

_SILENCE = ("No response from server",)


class _Reader:
    """As much of a file as `putfo` uses."""

    def __init__(self, chunks: Iterator[bytes], transfer: Transfer) -> None:
        self._chunks = chunks
        self._transfer = transfer
        self._position = 0

    def read(self, size: int) -> bytes:
        self._transfer.at_path = AtPath.PART
        chunk = next(self._chunks)
        self._position += len(chunk)
        return chunk

    def tell(self) -> int:
        return self._position


def send(channel: paramiko.Channel, file: UploadFile, transfer: Transfer) -> None:
    """The source must have been checked, which also tells its size."""
    session, path = channel.get_transport(), file.path
    # A device has no shell to remove quotes, so a plain path such as flash:/x.lic gets none.
    client = SCPClient(session, socket_timeout=None, sanitize=lambda raw: shlex.quote(raw.decode()).encode())
    client.channel = channel
    if is_unix(session) and not file.keeps & stat.S_IROTH:
        # Without this the umask applies, and a file that exists keeps its mode. A device may not know it.
        client.scp_command += b" -p"
    # Devices do not know '--'.
    target = f"./{path}" if path.startswith("-") else path
    try:
        with transfer.read() as chunks:
            transfer.at_path = AtPath.OLD_OR_NEW
            client.putfo(_Reader(chunks, transfer), target, mode=f"{file.mode:04o}", size=transfer.size)
    except SCPException as error:
        if error.args == _SILENCE:
            raise EOFError from None
        said = error.args[-1]
        words = OutputTail(said if isinstance(said, bytes) else said.encode())
        raise UploadRefused(f'"{words}"') from None
