"""An upload by SFTP, which never shows the data to more readers than its mode allows."""

import posixpath
import secrets
import stat
import struct
from contextlib import suppress
from typing import Any

import paramiko
from paramiko.sftp import CMD_OPEN, SFTP_FLAG_CREATE, SFTP_FLAG_EXCL, SFTP_FLAG_TRUNC, SFTP_FLAG_WRITE

from bootstrapper._errors import Failure, Kind
from bootstrapper._transport.words import LastWords

_READ_BY_OTHERS = stat.S_IRGRP | stat.S_IROTH


class _Refusal(Failure):
    def __init__(self, reason: str) -> None:
        super().__init__(Kind.REJECTED, reason)


class _Client(paramiko.SFTPClient):
    def _convert_status(self, message: paramiko.Message) -> None:
        """paramiko raises OSError for a refusal and for a lost link alike, and ignores both on closing."""
        if code := message.get_int():
            words = LastWords(message.get_binary())
            raise _Refusal(f'"{words}"' if str(words) else f"SFTP error {code}")

    def create(self, path: str, flags: int, mode: int) -> paramiko.SFTPFile:
        """paramiko's `open` takes no mode, and whoever opens the file before a chmod can read it later."""
        attributes = paramiko.SFTPAttributes()
        attributes.st_mode = mode
        private: Any = self
        _, reply = private._request(CMD_OPEN, path, SFTP_FLAG_WRITE | SFTP_FLAG_CREATE | flags, attributes)
        return paramiko.SFTPFile(self, reply.get_binary(), "wb", 0)


def send(channel: paramiko.Channel, path: str, data: bytes, mode: int) -> None:
    channel.invoke_subsystem("sftp")
    try:
        _put(_Client(channel), path, data, mode)
    except (struct.error, UnicodeError):
        raise paramiko.SFTPError from None


def _put(client: _Client, path: str, data: bytes, mode: int) -> None:
    old = None
    with suppress(_Refusal):
        old = client.stat(path)
    old_mode = (old and old.st_mode) or 0
    if stat.S_ISDIR(old_mode):
        raise _Refusal("it is a directory; give the file's own path")
    if old and stat.S_ISREG(old_mode):
        if _replace(client, path, data, mode, old):
            return
        if old_mode & ~mode & _READ_BY_OTHERS:
            raise _Refusal(f"others can read the file there, which cannot be replaced; {_or_keep(old_mode)}")
        if mode != stat.S_IMODE(old_mode):
            # While a refusal still leaves the old contents.
            client.chmod(path, mode)
    _fill(client, client.create(path, SFTP_FLAG_TRUNC, mode), path, data, mode)


def _or_keep(mode: int) -> str:
    return f"set 'mode: {stat.S_IMODE(mode):04o}' if that will do"


def _replace(client: _Client, path: str, data: bytes, mode: int, old: paramiko.SFTPAttributes) -> bool:
    """By a new file, so that a failure leaves the old one, and who has that open never sees the new data.

    False if the server does not allow it.
    """
    try:
        path = client.normalize(path)
        draft = posixpath.join(posixpath.dirname(path), f".bootstrapper-{secrets.token_hex(6)}")
        file = client.create(draft, SFTP_FLAG_EXCL, mode & stat.S_IRWXU)
    except _Refusal:
        return False
    renamed = False
    try:
        if _take_over(file, old):
            _fill(client, file, draft, data, mode)
            with suppress(_Refusal):
                client.posix_rename(draft, path)
                renamed = True
    finally:
        if not renamed:
            with suppress(_Refusal):
                client.remove(draft)
    return renamed


def _take_over(file: paramiko.SFTPFile, old: paramiko.SFTPAttributes) -> bool:
    """Give a new file the owners of the old one."""
    try:
        new = file.stat()
        if (
            old.st_uid is not None
            and old.st_gid is not None
            and (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid)
        ):
            file.chown(old.st_uid, old.st_gid)
    except _Refusal:
        file.close()
        return False
    return True


def _fill(client: _Client, file: paramiko.SFTPFile, path: str, data: bytes, mode: int) -> None:
    with file:
        # The server's umask has had its say. A device may have no modes at all.
        with suppress(_Refusal):
            file.chmod(mode)
        kept = client.stat(path).st_mode
        if kept is not None and stat.S_IMODE(kept) != mode:
            raise _Refusal(f"it does not take mode {mode:04o}, so no data was sent; {_or_keep(kept)}")
        file.write(data)
    size = client.stat(path).st_size
    if size is not None and size != len(data):
        raise _Refusal(f"it kept {size} of {len(data)} bytes")
