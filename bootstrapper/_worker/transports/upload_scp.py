"""An upload by scp, which many devices have instead of SFTP."""

import io
import re
import shlex
import stat

import paramiko
from scp import SCPClient, SCPException

from bootstrapper._worker.transports.output_tail import OutputTail
from bootstrapper._worker.transports.upload_file import UploadFile, UploadRefused

_SILENCE = ("No response from server",)


def is_unix(channel: paramiko.Channel) -> bool:
    return bool(re.search("OpenSSH|dropbear", channel.get_transport().remote_version))


def send(channel: paramiko.Channel, file: UploadFile) -> None:
    session, path = channel.get_transport(), file.path
    # A device has no shell to remove quotes, so a plain path such as flash:/x.lic gets none.
    client = SCPClient(session, socket_timeout=None, sanitize=lambda raw: shlex.quote(raw.decode()).encode())
    client.channel = channel
    if is_unix(channel) and not file.keeps & stat.S_IROTH:
        # Without this the umask applies, and a file that exists keeps its mode. A device may not know it.
        client.scp_command += b" -p"
    # Devices do not know '--'.
    target = f"./{path}" if path.startswith("-") else path
    try:
        client.putfo(io.BytesIO(file.data), target, mode=f"{file.mode:04o}")
    except SCPException as error:
        if error.args == _SILENCE:
            raise EOFError from None
        said = error.args[-1]
        words = OutputTail(said if isinstance(said, bytes) else said.encode())
        raise UploadRefused(f'"{words}"') from None
