"""Puts a file on an appliance, over an SSH connection of its own."""

import re
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Protocol

import paramiko

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import NotSent
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind, Passing
from bootstrapper._worker.transports import sftp_client, ssh, upload_scp, upload_shell
from bootstrapper._worker.transports.base import Endpoint
from bootstrapper._worker.transports.output_tail import OutputTail
from bootstrapper._worker.transports.ssh_session import SSH_ERRORS, SshTransport, watchdog
from bootstrapper._worker.transports.upload_file import NotReplaced, UploadFile, UploadRefused
from bootstrapper._worker.transports.upload_sftp import SftpTarget
from bootstrapper._worker.transports.upload_transfer import AtPath, Transfer

# paramiko ends a cut session's channels a moment before it marks the session as ended.
_SETTLE_SECONDS = 0.2


class _Target(Protocol):
    """The path on a server that lets us look at it."""

    def differences(self) -> list[str] | None: ...

    def write(self, transfer: Transfer) -> None: ...


def upload(endpoint: Endpoint, protocol: str, file: UploadFile, deadline: Deadline) -> bool | None:
    """Whether it has changed anything. None if that cannot be told."""
    transfer = Transfer(file, deadline)
    try:
        return _upload(endpoint, protocol, file, transfer, deadline)
    except Failure as failure:
        raise _with_outcome(failure, transfer.at_path).within(f"cannot write {file.path}") from None


def preview(endpoint: Endpoint, protocol: str, file: UploadFile, deadline: Deadline) -> list[str] | None:
    """What an upload would change. None if that cannot be told. The source is not read."""
    try:
        with _connected(endpoint, protocol, file, deadline) as channel:
            target = _target(channel, protocol, file)
            return target.differences() if target else None
    except UploadRefused:
        return None


def _upload(
    endpoint: Endpoint, protocol: str, file: UploadFile, transfer: Transfer, deadline: Deadline
) -> bool | None:
    with _connected(endpoint, protocol, file, deadline) as channel:
        if target := _target(channel, protocol, file):
            differences = target.differences()
            if differences != []:
                target.write(transfer)
            return None if differences is None else bool(differences)
        if transfer.is_checked and not upload_shell.is_unix(channel.get_transport()):
            upload_scp.send(channel, file, transfer)
            return None
    # A device may allow one command for each login, and not wait long for it.
    transfer.check_source()
    with _connected(endpoint, protocol, file, deadline) as channel:
        upload_scp.send(channel, file, transfer)
    return None


def _target(channel: paramiko.Channel, protocol: str, file: UploadFile) -> _Target | None:
    """None if only plain scp is left."""
    session = channel.get_transport()
    if protocol == "scp":
        return upload_shell.find(channel, file) if upload_shell.is_unix(session) else None
    try:
        return SftpTarget(sftp_client.start(channel), file)
    except (paramiko.SFTPError, *SSH_ERRORS):
        # Dropbear has no SFTP server of its own, and a small system often has no other.
        if "dropbear" not in session.remote_version:
            raise
        upload_shell.wait_for_exit(channel)
        if target := upload_shell.find(session.open_session(), file):
            return target
        raise


@contextmanager
def _connected(
    endpoint: Endpoint, protocol: str, file: UploadFile, deadline: Deadline
) -> Iterator[paramiko.Channel]:
    path = file.path
    if not path or path.endswith("/") or re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", path):
        raise Failure(Kind.INVALID_JOB, f"expected the path of a file, on one line, not {path!r}")
    channel = None
    with closing(ssh.logged_in(endpoint, deadline)) as session, watchdog(session, deadline):
        try:
            channel = session.open_session()
            yield channel
        except (UploadRefused, *sftp_client.ERRORS, *SSH_ERRORS) as error:
            if not deadline.remaining:
                raise Failure(Kind.TIMEOUT, "the upload did not finish in time") from None
            if isinstance(error, UploadRefused):
                raise
            raise _explain(session, channel, protocol) from None


def _explain(session: SshTransport, channel: paramiko.Channel | None, protocol: str) -> Failure:
    """The transfer stopped, and the protocol gave no reason."""
    if channel and channel.recv_stderr_ready():
        return UploadRefused(f'"{OutputTail(channel.recv_stderr(65536))}"')
    session.join(_SETTLE_SECONDS)
    if not session.is_active():
        return ConnectionLost("the connection was lost during the upload")
    # OpenSSH drops what an SFTP server says on its way out, such as that the password has expired.
    other = "scp" if protocol == "sftp" else "sftp"
    return UploadRefused(
        f"it refused or ended {protocol}; it may take {other}, or the password may have expired"
    )


def _with_outcome(failure: Failure, at_path: AtPath) -> Failure:
    """A failure that leaves the old file has a known outcome, whatever has cut it off."""
    if at_path is AtPath.OLD:
        if isinstance(failure, Passing) and failure.kind is Kind.UNREACHABLE:
            return NotSent(failure.reason)
        if failure.kind in (Kind.UNREACHABLE, Kind.TIMEOUT):
            return NotReplaced(failure.kind, failure.reason)
    if at_path is not AtPath.PART:
        return failure
    reason = f"{failure.reason}; the file there may be incomplete"
    if isinstance(failure, Passing):
        return ConnectionLost(reason)
    return Failure(
        failure.kind if failure.kind in (Kind.REJECTED, Kind.TIMEOUT) else Kind.OUTCOME_UNKNOWN, reason
    )
