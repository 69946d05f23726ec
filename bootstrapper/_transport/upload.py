"""Puts a file on an appliance, over an SSH connection of its own."""

import re
from contextlib import closing
from typing import Literal

import paramiko

from bootstrapper._deadline import Deadline
from bootstrapper._errors import Failure, Kind
from bootstrapper._transport import ssh, upload_scp, upload_sftp
from bootstrapper._transport.contract import ConnectionLost, Endpoint
from bootstrapper._transport.ssh_session import Watchdog
from bootstrapper._transport.words import LastWords

# paramiko ends a cut session's channels a moment before it marks the session as ended.
_SETTLE_SECONDS = 0.2


def upload(
    endpoint: Endpoint,
    protocol: Literal["sftp", "scp"],
    path: str,
    data: bytes,
    mode: int,
    deadline: Deadline,
) -> None:
    if not path or path.endswith("/") or re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", path):
        raise Failure(Kind.INVALID_JOB, f"expected the path of a file, on one line, not {path!r}")
    send = {"sftp": upload_sftp.send, "scp": upload_scp.send}[protocol]
    channel = None
    with closing(ssh.logged_in(endpoint, deadline)) as session, Watchdog(session, deadline):
        try:
            channel = session.open_session()
            send(channel, path, data, mode)
        except (Failure, paramiko.SSHException, paramiko.SFTPError, OSError, EOFError) as error:
            if not deadline.remaining:
                raise Failure(Kind.TIMEOUT, f"the upload of {path} did not finish in time") from None
            if isinstance(error, Failure):
                raise error.within(f"cannot write {path}") from None
            raise _ended(session, channel, protocol, path) from None


def _ended(
    session: paramiko.Transport, channel: paramiko.Channel | None, protocol: str, path: str
) -> Failure:
    """The transfer stopped, and the protocol gave no reason."""
    if channel and channel.recv_stderr_ready():
        words = LastWords(channel.recv_stderr(65536))
        return Failure(Kind.REJECTED, words.after(f"cannot write {path}"))
    session.join(_SETTLE_SECONDS)
    if not session.is_active():
        return ConnectionLost(f"the connection was lost during the upload of {path}")
    # OpenSSH drops what an SFTP server says on its way out, such as that the password has expired.
    other = "scp" if protocol == "sftp" else "sftp"
    reason = f"it refused or ended {protocol}; it may take {other}, or the password may have expired"
    return Failure(Kind.REJECTED, f"cannot write {path}: {reason}")
