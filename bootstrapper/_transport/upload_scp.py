"""An upload by scp, which many devices have instead of SFTP."""

import io
import re
import shlex

import paramiko
from scp import SCPClient, SCPException

from bootstrapper._errors import Failure, Kind
from bootstrapper._transport.words import LastWords

_SILENCE = ("No response from server",)


def send(channel: paramiko.Channel, path: str, data: bytes, mode: int) -> None:
    session = channel.get_transport()
    # A device has no shell to remove quotes, so a plain path such as flash:/x.lic gets none.
    client = SCPClient(session, socket_timeout=None, sanitize=lambda raw: shlex.quote(raw.decode()).encode())
    client.channel = channel
    if re.search("OpenSSH|dropbear", session.remote_version):
        # Without this the umask applies, and a file that exists keeps its mode. A device may not know it.
        client.scp_command += b" -p"
    # Devices do not know '--'.
    target = f"./{path}" if path.startswith("-") else path
    try:
        client.putfo(io.BytesIO(data), target, mode=f"{mode:04o}")
    except SCPException as error:
        if error.args == _SILENCE:
            raise EOFError from None
        said = error.args[-1]
        words = LastWords(said if isinstance(said, bytes) else said.encode())
        raise Failure(Kind.REJECTED, f'"{words}"') from None
