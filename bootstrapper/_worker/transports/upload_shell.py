"""An upload through the server's shell, in place of scp, which spoils the old file when it fails."""

import re
import shlex
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import paramiko

from bootstrapper._worker.transports.output_tail import OutputTail
from bootstrapper._worker.transports.ssh_session import SSH_ERRORS
from bootstrapper._worker.transports.upload_file import ExistingFile, UploadFile, UploadRefused
from bootstrapper._worker.transports.upload_transfer import AtPath, Transfer

_LIST = 'command -v mktemp >/dev/null && echo "shell:$(LC_ALL=C ls -ldnL "$1" 2>/dev/null)"'
_LISTING = re.compile(rb"(?m)^shell:(?:$|([-d])([-rwxsStT]{9})\S? +(\d+) +(\d+) +(\d+) +(\d+) )")
_DIGEST = 'echo "digest:$(sha256sum < "$1")"'
_GUARD = """trap '' HUP PIPE; cat > /dev/null; rm -f "$1";"""
_PROBE_SECONDS = 10
_STILL_READABLE = 77
_CHUNKS_BETWEEN_SIGNS = 8
# The old file is not touched until all the data is there. To write in place, the part that needs
# more room goes first, and is cut off again if the disk is full.
_WRITE = f"""
set -e; umask 077; size=$2 mode=$3 old_mode=$4 owner=$5 rename=$6 overwrite=$7;
file=$(readlink -f "$1" 2>/dev/null) || file=$1;
draft=${{file%/*}}/.bootstrapper-XXXXXX;
if [ "$owner" ]; then draft=$(mktemp "$draft" 2>/dev/null) || {{ rename=; draft=$(mktemp); }};
else draft=$(mktemp "$draft"); fi;
trap 'rm -f "$draft"' EXIT; trap 'exit 1' HUP PIPE TERM XFSZ;
cat > "$draft"; [ $(wc -c < "$draft") -eq "$size" ];
if [ -z "$owner" ]; then chmod "$mode" "$draft"; mv -f "$draft" "$file"; exit; fi;
if [ "$rename" ] && {{ chown "$owner" "$draft" && chmod "$mode" "$draft" && mv -f "$draft" "$file"; }}
2>/dev/null; then exit; fi;
[ "$overwrite" ] || exit {_STILL_READABLE};
cut_at() {{ dd if=/dev/null of="$file" bs=1 seek="$1" 2>/dev/null; }};
[ "$mode" = "$old_mode" ] || chmod "$mode" "$file";
old=$(($(wc -c < "$file"))); trap '' HUP PIPE;
tail -c "+$((old + 1))" "$draft" >> "$file" || {{ cut_at "$old"; exit 1; }};
cat "$draft" 1<> "$file"; cut_at "$size"
"""


def is_unix(session: paramiko.Transport) -> bool:
    return bool(re.search("OpenSSH|dropbear", session.remote_version))


def find(channel: paramiko.Channel, file: UploadFile) -> "ShellTarget | None":
    """None if there is no shell, or the path is no ordinary file."""
    session = channel.get_transport()
    if listing := _list_file(channel, _as_operand(file.path)):
        return ShellTarget(session, file, listing)
    if not session.is_active():
        raise EOFError
    return None


@dataclass(frozen=True)
class ShellTarget:
    session: paramiko.Transport
    file: UploadFile
    listing: re.Match[bytes]

    @property
    def _old(self) -> ExistingFile | None:
        kind, letters, links = self.listing.group(1, 2, 3)
        return ExistingFile(_mode(kind, letters.decode()), int(links)) if kind else None

    def differences(self) -> list[str] | None:
        if not (old := self._old):
            return self.file.as_new()
        digest = partial(digest_of, self.session, self.file.path)
        return self.file.differences(old.mode, int(self.listing[6]), digest)

    def write(self, transfer: Transfer) -> None:
        arguments = self._arguments()
        with transfer.read() as chunks:
            if transfer.size is not None:
                self._send(chunks, transfer, arguments)
                return
            # The script knows by the size that it has all, and only the end of this source tells it.
            for _ in chunks:
                pass
        with transfer.read() as chunks:
            self._send(chunks, transfer, arguments)

    def _arguments(self) -> list[str]:
        file = self.file
        if not (old := self._old):
            return [f"{file.mode:o}", "", "", "", ""]
        owner = f"{int(self.listing[4])}:{int(self.listing[5])}"
        rename = "yes" if file.prefers_rename(old) else ""
        overwrite = "" if file.must_be_new(old) else "yes"
        return [f"{file.mode_over(old):o}", f"{stat.S_IMODE(old.mode):o}", owner, rename, overwrite]

    def _send(self, chunks: Iterator[bytes], transfer: Transfer, arguments: list[str]) -> None:
        with self.session.open_session() as writer:
            writer.set_combine_stderr(True)
            _start(writer, _WRITE, _as_operand(self.file.path), str(transfer.size), *arguments)
            try:
                _feed(writer, chunks, transfer)
            finally:
                # If the source has failed, the script now removes its draft.
                writer.shutdown_write()
                words = OutputTail(writer.makefile().read(65536))
                status = writer.recv_exit_status()
        if status == _STILL_READABLE and self._old:
            raise self._old.still_readable()
        if status < 0:
            raise EOFError
        if status:
            raise UploadRefused(words.after("the server did not take all of it"))


def _feed(writer: paramiko.Channel, chunks: Iterator[bytes], transfer: Transfer) -> None:
    left = transfer.size or 0
    # A script that has given up has closed the channel, and says why.
    with suppress(OSError):
        for chunk in chunks:
            left -= len(chunk)
            if not left:
                transfer.at_path = AtPath.OLD_OR_NEW
            writer.sendall(chunk)


def digest_of(session: paramiko.Transport, path: str) -> str | None:
    """None if the server has no shell or no sha256sum, or the user may not read the file."""
    if not is_unix(session):
        return None
    with suppress(*SSH_ERRORS), session.open_session() as channel:
        _start(channel, _DIGEST, _as_operand(path))
        channel.shutdown_write()
        found = re.search(rb"(?m)^digest:([0-9a-f]{64}) ", channel.makefile().read(65536))
        wait_for_exit(channel)
        return found[1].decode() if found else None
    return None


class DraftGuard:
    """A shell, if the server has one, that removes an SFTP draft when the connection ends."""

    def __init__(self, session: paramiko.Transport, draft: str) -> None:
        self._channel: paramiko.Channel | None = None
        if is_unix(session):
            with suppress(*SSH_ERRORS):
                self._channel = session.open_session()
                _start(self._channel, _GUARD, _as_operand(draft))
                self._channel.setblocking(False)

    def during(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """The same chunks. A server may close a channel that is idle, which would end the draft too."""
        for number, chunk in enumerate(chunks, 1):
            if self._channel and number % _CHUNKS_BETWEEN_SIGNS == 0:
                with suppress(*SSH_ERRORS):
                    self._channel.send(b"\n")
            yield chunk


def _as_operand(path: str) -> str:
    return path if path.startswith("/") else f"./{path}"


def _list_file(channel: paramiko.Channel, path: str) -> re.Match[bytes] | None:
    with channel, suppress(*SSH_ERRORS):
        channel.settimeout(_PROBE_SECONDS)
        _start(channel, _LIST, path)
        channel.shutdown_write()
        listing = _LISTING.search(channel.makefile().read(65536))
        if listing:
            wait_for_exit(channel)
        return listing
    return None


def wait_for_exit(channel: paramiko.Channel) -> None:
    """Before the next channel opens. When a program ends, Dropbear closes any channel that has none yet."""
    channel.status_event.wait(_PROBE_SECONDS)


def _start(channel: paramiko.Channel, script: str, *arguments: str) -> None:
    # On one line, since the user's own shell reads it first, and that may be csh.
    channel.exec_command(shlex.join(["/bin/sh", "-c", script.replace("\n", " "), "sh", *arguments]))


def _mode(kind: bytes, letters: str) -> int:
    mode = stat.S_IFDIR if kind == b"d" else stat.S_IFREG
    for index, letter in enumerate(letters):
        if letter in "rwxst":
            mode |= stat.S_IRUSR >> index
        if letter in "sStT":
            mode |= stat.S_ISUID >> (index // 3)
    return mode
