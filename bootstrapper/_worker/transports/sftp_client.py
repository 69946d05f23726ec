"""What an upload needs of SFTP, and paramiko's client lacks."""

import struct
from collections.abc import Iterable
from typing import Any

import paramiko
from paramiko import sftp

from bootstrapper._worker.transports.output_tail import OutputTail
from bootstrapper._worker.transports.upload_file import UploadRefused

# What paramiko raises for a reply that is not SFTP.
ERRORS = (paramiko.SFTPError, struct.error, UnicodeError)
# The most that every server takes, and as many at a time as OpenSSH's client sends.
_WRITE_BYTES = 2**15
_WRITES_IN_FLIGHT = 64


class SftpClient(paramiko.SFTPClient):
    def _convert_status(self, message: paramiko.Message) -> None:
        """paramiko raises OSError for a refusal and for a lost link alike, and ignores both on closing."""
        code = message.get_int()
        if code == sftp.SFTP_EOF:
            raise EOFError
        if code:
            words = OutputTail(message.get_binary())
            raise UploadRefused(f'"{words}"' if str(words) else f"SFTP error {code}")

    def create(self, path: str, flags: int, mode: int) -> paramiko.SFTPFile:
        """paramiko's `open` takes no mode, and whoever opens the file before a chmod can read it later."""
        attributes = paramiko.SFTPAttributes()
        attributes.st_mode = mode
        private: Any = self
        flags |= sftp.SFTP_FLAG_WRITE | sftp.SFTP_FLAG_CREATE
        _, reply = private._request(sftp.CMD_OPEN, path, flags, attributes)
        return paramiko.SFTPFile(self, reply.get_binary(), "wb", 0)

    def copy(self, source: paramiko.SFTPFile, target: paramiko.SFTPFile, start: int) -> None:
        """On the server, from `start` to the end. OpenSSH has it since 9.0."""
        private: Any = self
        at = sftp.int64(start)
        private._request(sftp.CMD_EXTENDED, "copy-data", source.handle, at, sftp.int64(0), target.handle, at)

    def write(self, file: paramiko.SFTPFile, chunks: Iterable[bytes]) -> None:
        """paramiko either waits for each reply, or overlooks a refusal among the last ones."""
        private: Any = self
        writes, offset = _Writes(self), 0
        for chunk in chunks:
            for start in range(0, len(chunk), _WRITE_BYTES):
                piece = chunk[start : start + _WRITE_BYTES]
                private._async_request(writes, sftp.CMD_WRITE, file.handle, sftp.int64(offset), piece)
                offset += len(piece)
                writes.unanswered += 1
                writes.wait(_WRITES_IN_FLIGHT)
        writes.wait(0)


class _Writes:
    """paramiko gives it their replies, in whatever order they come."""

    def __init__(self, client: SftpClient) -> None:
        self.unanswered = 0
        self._client: Any = client
        self._refusal: UploadRefused | None = None

    def wait(self, most_unanswered: int) -> None:
        while self.unanswered > most_unanswered:
            self._client._read_response()
        if self._refusal:
            raise self._refusal

    def _async_response(self, kind: int, message: paramiko.Message, number: int) -> None:
        self.unanswered -= 1
        if kind != sftp.CMD_STATUS:
            raise paramiko.SFTPError
        try:
            self._client._convert_status(message)
        except UploadRefused as refusal:
            if refusal.reason == '"Failure"':  # SFTP has no code for it.
                refusal.reason += "; the disk may be full"
            self._refusal = self._refusal or refusal


def start(channel: paramiko.Channel) -> SftpClient:
    channel.invoke_subsystem("sftp")
    try:
        return SftpClient(channel)
    except ERRORS:
        raise paramiko.SFTPError from None
