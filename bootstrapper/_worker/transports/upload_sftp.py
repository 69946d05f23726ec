"""An upload by SFTP, which never shows the data to more readers than its mode allows."""

import hashlib
import posixpath
import re
import secrets
import stat
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import paramiko
from paramiko import sftp

from bootstrapper._shared.errors import Failure
from bootstrapper._worker.transports import upload_shell
from bootstrapper._worker.transports.sftp_client import SftpClient
from bootstrapper._worker.transports.upload_file import ExistingFile, UploadFile, UploadRefused, mode_advice
from bootstrapper._worker.transports.upload_transfer import AtPath, Transfer

# A file up to this size is read or written in a few round trips.
_SHORT_BYTES = 2**17


class SftpTarget:
    def __init__(self, client: SftpClient, file: UploadFile) -> None:
        self._client = client
        self._file = file
        channel = client.get_channel()
        assert channel
        self._session = channel.get_transport()
        self._found: paramiko.SFTPAttributes | None = None
        with suppress(UploadRefused):
            self._found = client.stat(file.path)
        # Where its symbolic links lead.
        self._path = file.path
        with suppress(UploadRefused):
            if self._found or stat.S_ISLNK(client.lstat(file.path).st_mode or 0):
                self._path = client.normalize(file.path)
        self._folder, self._name = posixpath.split(self._path)
        # By this, a later upload knows the drafts that were for the same file.
        self._draft_prefix = f".bootstrapper-{hashlib.sha256(self._name.encode()).hexdigest()[:8]}-"

    def differences(self) -> list[str] | None:
        if not self._found:
            return self._file.as_new()
        return self._file.differences(self._found.st_mode, self._found.st_size, self._digest)

    def write(self, transfer: Transfer) -> None:
        if self._found:
            self._write_over(self._found, transfer)
        elif not self._replace(transfer, self._file.mode):
            self._write_new(transfer)

    def _digest(self) -> str | None:
        """A short file is read back. For a long one, that would take as long as the upload."""
        assert self._found
        size = self._found.st_size or 0
        if size > _SHORT_BYTES:
            return upload_shell.digest_of(self._session, self._path)
        try:
            with self._client.open(self._path) as file:
                return hashlib.sha256(file.read(size + 1)).hexdigest()
        except UploadRefused:
            return None

    @cached_property
    def _listing(self) -> list[paramiko.SFTPAttributes]:
        try:
            return self._client.listdir_attr(self._folder or ".")
        except (UploadRefused, UnicodeError):
            return []

    def _links(self) -> int:
        """Only a folder's listing tells."""
        for entry in self._listing:
            if entry.filename == self._name and (found := re.match(r"\S+ +(\d+) ", entry.longname)):
                return int(found[1])
        return 1

    def _write_new(self, transfer: Transfer) -> None:
        """Under its own name, on a server that allows no draft."""
        mode = self._file.mode
        with transfer.read() as chunks:
            opened = self._client.create(self._path, sftp.SFTP_FLAG_TRUNC, mode)
            transfer.at_path = AtPath.PART
            try:
                self._fill(opened, self._path, mode, chunks, transfer)
            except Failure:
                with suppress(UploadRefused):
                    self._client.remove(self._path)
                    transfer.at_path = AtPath.OLD
                raise

    def _write_over(self, found: paramiko.SFTPAttributes, transfer: Transfer) -> None:
        file = self._file
        old = ExistingFile(found.st_mode or stat.S_IFREG | file.mode, self._links())
        mode = file.mode_over(old)
        if stat.S_ISREG(old.mode):
            if file.prefers_rename(old) and self._replace(transfer, mode):
                return
            if file.must_be_new(old):
                raise old.still_readable()
            if self._overwrite(transfer, mode, found.st_size or 0):
                return
        transfer.check_source()
        with transfer.read() as chunks:
            self._change_mode(mode)
            transfer.at_path = AtPath.OLD_OR_NEW
            opened = self._client.create(file.path, sftp.SFTP_FLAG_TRUNC, mode)
            transfer.at_path = AtPath.PART
            self._fill(opened, file.path, mode, chunks, transfer)

    def _change_mode(self, mode: int) -> None:
        """Of the old file, while a refusal still leaves its contents."""
        old_mode = (self._found and self._found.st_mode) or 0
        if stat.S_ISREG(old_mode) and mode != stat.S_IMODE(old_mode):
            self._client.chmod(self._path, mode)

    def _draft_in(self, folder: str) -> str:
        return posixpath.join(folder, self._draft_prefix + secrets.token_hex(6))

    def _replace(self, transfer: Transfer, mode: int) -> bool:
        """By a new file, so that a failure leaves the old one, and who has that open never sees the new data.

        False if the server does not allow it.
        """
        client, draft = self._client, self._draft_in(self._folder)
        is_long = transfer.size is None or transfer.size > _SHORT_BYTES
        self._remove_old_drafts()
        guard = upload_shell.DraftGuard(self._session, draft) if is_long else None
        try:
            file = client.create(draft, sftp.SFTP_FLAG_EXCL, mode & stat.S_IRWXU)
        except UploadRefused:
            return False
        renamed = False
        try:
            if not self._found or _copy_owner(file, self._found):
                with file, transfer.read() as chunks:
                    self._fill(file, draft, mode, guard.during(chunks) if guard else chunks, transfer)
                renamed = self._rename(draft, transfer)
        finally:
            if not renamed:
                with suppress(UploadRefused):
                    client.remove(draft)
        return renamed

    def _remove_old_drafts(self) -> None:
        for entry in self._listing:
            if re.fullmatch(re.escape(self._draft_prefix) + "[0-9a-f]{12}", entry.filename):
                with suppress(UploadRefused):
                    self._client.remove(posixpath.join(self._folder, entry.filename))

    def _rename(self, draft: str, transfer: Transfer) -> bool:
        """The first is an extension of OpenSSH's. SFTP's own rename takes no name that is in use."""
        transfer.at_path = AtPath.OLD_OR_NEW
        for rename in (self._client.posix_rename, self._client.rename, self._swap):
            with suppress(UploadRefused):
                rename(draft, self._path)
                return True
        transfer.at_path = AtPath.OLD
        return False

    def _swap(self, draft: str, path: str) -> None:
        aside = f"{draft}.old"
        self._client.rename(path, aside)
        try:
            self._client.rename(draft, path)
        except UploadRefused:
            self._client.rename(aside, path)
            raise
        with suppress(UploadRefused):
            self._client.remove(aside)

    def _overwrite(self, transfer: Transfer, mode: int, old_size: int) -> bool:
        """In place, from a whole copy on the server. False if the server cannot make or use one."""
        client = self._client
        if not (draft := self._open_unlinked(self._folder, "/tmp", ".")):
            return False
        with draft, client.create(self._path, 0, 0o600) as target:
            try:
                client.copy(draft, target, 0)
            except UploadRefused:
                return False
            with transfer.read() as chunks:
                client.write(draft, chunks)
            self._change_mode(mode)
            transfer.at_path = AtPath.PART
            try:
                # The part that needs more room goes first, and is cut off again if the disk is full.
                client.copy(draft, target, old_size)
            except UploadRefused:
                target.truncate(old_size)
                transfer.at_path = AtPath.OLD
                raise
            client.copy(draft, target, 0)
            target.truncate(transfer.size or 0)
        return True

    def _open_unlinked(self, *folders: str) -> paramiko.SFTPFile | None:
        """An empty file that goes when it is closed, or when the link is cut."""
        for draft in map(self._draft_in, folders):
            with suppress(UploadRefused):
                file = self._client.create(draft, sftp.SFTP_FLAG_EXCL | sftp.SFTP_FLAG_READ, 0o600)
                self._client.remove(draft)
                return file
        return None

    def _fill(
        self, file: paramiko.SFTPFile, path: str, mode: int, chunks: Iterator[bytes], transfer: Transfer
    ) -> None:
        with file:
            # The server's umask has had its say. A device may have no modes at all.
            with suppress(UploadRefused):
                file.chmod(mode)
            kept = self._client.stat(path).st_mode
            if kept is not None and stat.S_IMODE(kept) != mode:
                reason = f"it does not take mode {mode:04o}, so no data was sent"
                raise UploadRefused(f"{reason}; {mode_advice(kept)}")
            self._client.write(file, chunks)
            if mode & (stat.S_ISUID | stat.S_ISGID):  # Writing clears them.
                file.chmod(mode)
        size = self._client.stat(path).st_size
        if size is not None and size != transfer.size:
            raise UploadRefused(f"it kept {size} of {transfer.size} bytes")


def _copy_owner(file: paramiko.SFTPFile, old: paramiko.SFTPAttributes) -> bool:
    """Give a new file the owners of the old one."""
    try:
        new = file.stat()
        differs = (new.st_uid, new.st_gid) != (old.st_uid, old.st_gid)
        if differs and old.st_uid is not None and old.st_gid is not None:
            file.chown(old.st_uid, old.st_gid)
    except UploadRefused:
        file.close()
        return False
    return True
