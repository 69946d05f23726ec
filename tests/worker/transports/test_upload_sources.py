"""Uploads from a file and from a URL, by each way, to real OpenSSH and Dropbear."""

import hashlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import NotSent, Undone
from bootstrapper._shared.errors import ConnectionLost, Kind
from bootstrapper._shared.job.files import JobFile
from bootstrapper._worker.transports.download import Download
from bootstrapper._worker.transports.upload import preview, upload
from bootstrapper._worker.transports.upload_file import UploadFile
from bootstrapper._worker.transports.upload_source import StoredFile
from tests.lab.http_server import Server
from tests.lab.logins import kill_logins
from tests.lab.waiting import wait_until
from tests.worker.transports.calls import endpoint, failure, soon
from tests.worker.transports.test_download import DATA, cut, raw, without_length
from tests.worker.transports.test_upload import mode_of, owned

DIGEST = hashlib.sha256(DATA).hexdigest()
OLD = b"the old one"
WRONG = DATA[:-1] + bytes([DATA[-1] ^ 1])
ONLY_SCP = 'ForceCommand case "$SSH_ORIGINAL_COMMAND" in scp*) $SSH_ORIGINAL_COMMAND;; esac'
PLAIN_SFTP = "ForceCommand internal-sftp -P posix-rename,copy-data"
SLOW = [pytest.mark.vm, pytest.mark.long]
WAYS = {
    "sftp": ("sftp", lambda machine: machine.sshd()),
    "shell": ("scp", lambda machine: machine.sshd()),
    "dropbear": ("sftp", lambda machine: machine.dropbear()),
    "scp": ("scp", lambda machine: machine.sshd(ONLY_SCP)),
    "plain sftp": ("sftp", lambda machine: machine.sshd(PLAIN_SFTP)),
    "sftp with no rename": ("sftp", lambda machine: machine.sshd(f"{PLAIN_SFTP},rename")),
}


def by(*quick, slow=()):
    return pytest.mark.parametrize("way", [*quick, *(pytest.param(name, marks=SLOW) for name in slow)])


@dataclass
class Host:
    protocol: str
    port: int
    user: object
    web: Server
    file: Path

    def put(self, source, deadline=None, act=upload, mode=None):
        file = UploadFile("fw", source, mode or 0o600, 0 if mode else 0o7777)
        return act(endpoint(self.port, self.user), self.protocol, file, deadline or soon())

    def url(self, *answers):
        self.web.routes["GET /fw"] = list(answers)
        return Download(f"http://127.0.0.1:{self.web.port}/fw", DIGEST)

    def contents(self):
        return {file.name: file.read_bytes() for file in self.user.home.iterdir()}

    def has_draft(self):
        return any(file.stat().st_size for file in self.user.home.glob(".bootstrapper-*"))


@pytest.fixture(scope="module")
def ports():
    return {}


@pytest.fixture
def host(machine, ports, user, way):
    protocol, start = WAYS[way]
    if way not in ports:
        ports[way] = start(machine).port
    with Server() as web:
        yield Host(protocol, ports[way], user, web, owned(user, user.home / "fw", 0o640))


@pytest.fixture
def stalled():
    """An answer that stops before its end, until the test has ended."""
    ended = threading.Event()
    head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(DATA)
    yield raw(head, DATA[:-1], lambda: ended.wait(60) and b"")
    ended.set()


@by("sftp", "shell", "scp", slow=["dropbear", "plain sftp", "sftp with no rename"])
def test_only_the_right_bytes_take_the_old_files_place(host):
    failure(Kind.EXPECTATION_FAILED, host.put, host.url((200, WRONG)))
    assert isinstance(failure(Kind.UNREACHABLE, host.put, host.url(cut(DATA)), passing=True), NotSent)
    assert host.contents() == {"fw": OLD}
    host.put(host.url(without_length(DATA)))
    assert (host.contents(), mode_of(host.file)) == ({"fw": DATA}, 0o640)


@by(slow=WAYS)
def test_a_file_that_has_changed_or_gone_leaves_the_old_one_or_none(host, tmp_path):
    path = tmp_path / "fw.bin"
    source = StoredFile(JobFile(len(DATA), DIGEST, path=str(path)), "fw.bin")
    assert "cannot read 'fw.bin'" in failure(Kind.INVALID_JOB, host.put, source).reason
    for changed in (WRONG, DATA + b"more", DATA[:-1], b""):
        path.write_bytes(changed)
        assert "'fw.bin' in 'files' has changed" in failure(Kind.INVALID_JOB, host.put, source).reason
        assert host.contents() == {"fw": OLD}
    host.file.unlink()
    path.write_bytes(WRONG)
    failure(Kind.INVALID_JOB, host.put, source)
    assert host.contents() == {}
    path.write_bytes(DATA)
    host.put(source)
    assert host.contents() == {"fw": DATA}
    host.put(StoredFile.holding(b""))
    assert host.contents() == {"fw": b""}


@by("sftp", slow=["shell"])
def test_a_wrong_digest_leaves_a_file_that_is_written_in_place_and_its_mode(host):
    os.link(host.file, host.user.home / "hard")
    failure(Kind.EXPECTATION_FAILED, host.put, host.url((200, WRONG)), None, upload, 0o644)
    assert (host.contents(), mode_of(host.file)) == ({"fw": OLD, "hard": OLD}, 0o640)
    host.put(host.url((200, DATA)), mode=0o644)
    assert (host.contents(), mode_of(host.file)) == ({"fw": DATA, "hard": DATA}, 0o644)


@by(slow=["scp", "sftp with no rename"])
def test_a_source_that_fails_after_its_check_is_known_to_have_spoilt_the_file(host):
    changed = failure(Kind.OUTCOME_UNKNOWN, host.put, host.url((200, DATA), (200, WRONG)))
    assert "may be incomplete" in changed.reason
    wait_until(lambda: host.file.read_bytes() != OLD)
    assert DATA.startswith(host.file.read_bytes())
    lost = failure(Kind.UNREACHABLE, host.put, host.url((200, DATA), cut(DATA)), passing=True)
    assert isinstance(lost, ConnectionLost)


@by(slow=["sftp", "shell", "dropbear", "plain sftp"])
def test_a_stalled_source_leaves_no_draft_at_the_deadline(host, stalled):
    assert isinstance(failure(Kind.TIMEOUT, host.put, host.url(stalled), Deadline.after(3)), Undone)
    assert host.contents() == {"fw": OLD}


@by("sftp", slow=["shell", "plain sftp"])
def test_a_cut_connection_leaves_no_draft_for_long(machine, host, way):
    is_cut = threading.Event()
    head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(DATA)
    with ThreadPoolExecutor() as pool:
        lost = pool.submit(host.put, host.url(raw(head, DATA[:-1], lambda: is_cut.wait(60) and b"")))
        wait_until(host.has_draft)
        kill_logins(machine, host.user.name)
        is_cut.set()
        assert isinstance(lost.exception(), NotSent), lost.exception()
    assert host.file.read_bytes() == OLD
    if way == "plain sftp":  # It has no shell to remove the draft, so the next upload does.
        assert host.has_draft()
        host.put(StoredFile.holding(b"new"))
    wait_until(lambda: list(host.user.home.iterdir()) == [host.file])


@by("plain sftp")
def test_a_short_new_file_takes_away_the_draft_of_an_upload_that_was_cut(machine, host):
    host.file.unlink()
    is_cut = threading.Event()
    head = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % len(DATA)
    with ThreadPoolExecutor() as pool:
        pool.submit(host.put, host.url(raw(head, DATA[:-1], lambda: is_cut.wait(60) and b"")))
        wait_until(host.has_draft)
        kill_logins(machine, host.user.name)
        is_cut.set()
    assert host.has_draft()
    host.put(StoredFile.holding(b"new"))
    assert host.contents() == {"fw": b"new"}


@by("sftp", slow=["shell", "dropbear"])
def test_a_file_that_is_there_is_neither_downloaded_nor_written(host):
    source = host.url((200, DATA))
    host.file.write_bytes(WRONG)
    assert host.put(source, act=preview) == ["+ fw: other content"]
    assert host.put(source) is True
    inode = host.file.stat().st_ino
    assert host.put(source) is False
    assert host.put(source, act=preview, mode=0o600) == ["+ fw: mode 0600, in place of 0640"]
    assert (len(host.web.seen), host.file.stat().st_ino) == (1, inode)


@by(slow=["scp", "plain sftp"])
def test_without_a_shell_a_long_file_cannot_be_compared(host):
    host.file.write_bytes(DATA)
    source = host.url((200, DATA))
    assert (host.put(source, act=preview), host.put(source)) == (None, None)
    assert host.web.seen
