import os
import re
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import NotSent
from bootstrapper._shared.errors import Kind
from bootstrapper._worker.transports.upload import upload
from bootstrapper._worker.transports.upload_file import UploadFile
from bootstrapper._worker.transports.upload_source import StoredFile
from tests.lab.logins import kill_logins
from tests.lab.waiting import wait_until
from tests.worker.transports.calls import endpoint, failure, soon

by_each = pytest.mark.parametrize("protocol", ["sftp", "scp"])


def put(server, user, protocol, path, data=b"new", mode=0o600, deadline=None):
    upload(
        endpoint(server.port, user),
        protocol,
        UploadFile(path, StoredFile.holding(data), mode),
        deadline or soon(),
    )


def mode_of(file):
    return stat.S_IMODE(file.stat().st_mode)


def owned(user, file, mode):
    file.mkdir() if mode & stat.S_IXUSR else file.write_bytes(b"the old one")
    os.chown(file, user.home.stat().st_uid, user.home.stat().st_gid)
    file.chmod(mode)
    return file


@by_each
def test_a_path_is_data(sshd, user, protocol):
    owned(user, user.home / "flash:", 0o755)
    owned(user, user.home / "~", 0o755)
    paths = ["flash:/x.lic", "-r", "~/x", """a b'c"d $(touch run) `touch run`; touch run * é\\"""]
    for path in paths:
        put(sshd, user, protocol, path, path.encode())
    files = {
        str(file.relative_to(user.home)): file.read_text() for file in user.home.rglob("*") if file.is_file()
    }
    assert files == {path: path for path in paths}


@by_each
def test_a_file_gets_its_bytes_and_its_mode(sshd, user, protocol):
    file, data = user.home / "licence", os.urandom(200_000)
    for sent, mode in [(data, 0o666), (b"key", 0o600), (b"", 0o640)]:
        put(sshd, user, protocol, f"/home/{user.name}/licence", sent, mode)
        assert (file.read_bytes(), mode_of(file)) == (sent, mode)
    assert list(user.home.iterdir()) == [file]


def test_a_secret_is_private_from_the_call_that_creates_it(machine, user):
    server = machine.sshd(sftp="/usr/lib/openssh/sftp-server -e -l INFO 2>sftp.log")
    put(server, user, "sftp", "key", mode=0o600)
    assert re.findall(r"open .* mode (\d+)", (user.home / "sftp.log").read_text()) == ["0600"]


def test_a_reader_of_the_old_file_never_sees_the_secret_and_a_link_stays_a_link(sshd, user):
    old = owned(user, user.home / "key", 0o644)
    (user.home / "link").symlink_to("key")
    with old.open() as reader:
        put(sshd, user, "sftp", "link", b"secret", 0o600)
        assert reader.read() == "the old one"
    assert (old.read_text(), mode_of(old), (user.home / "link").is_symlink()) == ("secret", 0o600, True)


def test_a_file_that_cannot_be_replaced_is_overwritten_unless_that_would_show_a_secret(sshd, user):
    (user.home / "etc").mkdir()
    old = owned(user, user.home / "etc/key", 0o644)
    assert "others can read" in failure(Kind.REJECTED, put, sshd, user, "sftp", "etc/key", b"x", 0o600).reason
    assert old.read_text() == "the old one"
    put(sshd, user, "sftp", "etc/key", mode=0o644)
    assert old.read_text() == "new"


def test_a_file_of_another_owner_stays_theirs(sshd, user):
    shared = owned(user, user.home / "shared", 0o664)
    os.chown(shared, 0, -1)
    failure(Kind.REJECTED, put, sshd, user, "sftp", "shared", b"x", 0o666)
    assert shared.read_text() == "the old one"
    put(sshd, user, "sftp", "shared", mode=0o664)
    assert (shared.read_text(), shared.stat().st_uid, list(user.home.iterdir())) == ("new", 0, [shared])


def test_a_full_disk_leaves_the_old_file(machine, sshd, user):
    home = f"/home/{user.name}"
    script = 'mount -t tmpfs -o size=16k,uid="$1" tmpfs "$0"; echo old > "$0/file"; chown "$1:" "$0/file"'
    machine.inside("sh", "-ec", script, home, user.name)
    assert "may be full" in failure(Kind.REJECTED, put, sshd, user, "sftp", "file", bytes(100_000)).reason
    assert machine.inside("sh", "-c", 'ls -A "$0"; cat "$0/file"', home) == "file\nold\n"
    assert "No space left" in failure(Kind.REJECTED, put, sshd, user, "scp", "other", bytes(100_000)).reason


def test_the_size_is_checked(sshd, user):
    lost = failure(Kind.REJECTED, put, sshd, user, "sftp", "/dev/null", b"new", 0o666)
    assert "kept 0 of 3 bytes" in lost.reason


@by_each
def test_a_refusal_has_the_servers_words(machine, sshd, user, protocol):
    (user.home / "roots").mkdir()
    for path, words in [("roots/x", "Permission denied"), ("nowhere/x", "No such file")]:
        reason = failure(Kind.REJECTED, put, sshd, user, protocol, path).reason
        assert path in reason
        assert words in reason
    assert "expired" in failure(Kind.REJECTED, put, sshd, machine.user(expired=True), protocol, "x").reason


def test_a_server_without_sftp_points_to_scp(machine, user):
    assert "may take scp" in failure(Kind.REJECTED, put, machine.sshd(sftp=None), user, "sftp", "x").reason


@pytest.mark.parametrize("path", ["", "folder/", "a\nb", "a\0b"])
def test_what_is_no_files_path_is_refused(sshd, user, path):
    failure(Kind.INVALID_JOB, put, sshd, user, "scp", path)
    assert user.name not in sshd.log


@by_each
def test_a_stalled_upload_ends_at_the_deadline_or_with_its_link(machine, user, protocol):
    server = machine.sshd("ForceCommand touch started; exec sleep 600")
    with ThreadPoolExecutor() as pool:
        lost = pool.submit(put, server, user, protocol, "x")
        wait_until((user.home / "started").exists)
        kill_logins(machine, user.name)
        assert isinstance(lost.exception(), NotSent), lost.exception()
    failure(Kind.TIMEOUT, put, server, user, protocol, "x", b"x", 0o600, Deadline.after(2))
