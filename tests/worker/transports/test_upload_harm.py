"""An upload to real OpenSSH keeps the old file's mode, names and owners, and its data if it fails."""

import json
import os

import pytest

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.paths import shipped
from bootstrapper._worker.transports.upload import upload
from bootstrapper._worker.transports.upload_file import UploadFile
from bootstrapper._worker.transports.upload_source import StoredFile
from tests.worker.transports.calls import endpoint, failure, soon
from tests.worker.transports.test_upload import by_each, mode_of, owned


def put(server, user, protocol, path, data=b"new", keeps=0o7777):
    upload(
        endpoint(server.port, user),
        protocol,
        UploadFile(path, StoredFile.holding(data), 0o600, keeps),
        soon(),
    )


@by_each
def test_the_mode_stays_but_a_secret_is_private(direct, sshd, user, protocol):
    text = (shipped("drivers") / "linux/driver.yaml").read_text()
    direct.driver("own", text.replace("put: sftp", f"put: {protocol}"))
    direct.secrets["admin"] = user.password
    contents = {"start": "new", "key": "{{ secrets.admin | b64encode }}", "fresh": "new"}
    owned(user, user.home / "start", 0o644).chmod(0o755)
    owned(user, user.home / "key", 0o644).chmod(0o755)
    host = {"driver": "own", "host": "127.0.0.1", "port": sshd.port, "username": user.name}
    job = {
        "version": 1,
        "secrets": {"admin": "env:A"},
        "appliances": {"a": host | {"password": "{{ secrets.admin }}"}},
        "steps": [{"put": {"path": name, "content": content}} for name, content in contents.items()],
    }
    direct(json.dumps(job)).succeeded()
    modes = {file.name: mode_of(file) for file in user.home.iterdir()}
    assert modes == {"start": 0o755, "key": 0o700, "fresh": 0o600}


@by_each
def test_links_stay_and_so_does_a_file_in_anothers_folder(sshd, user, protocol):
    (user.home / "etc").mkdir()
    file, fixed = owned(user, user.home / "file", 0o640), owned(user, user.home / "etc/fixed", 0o644)
    os.link(file, user.home / "hard")
    (user.home / "soft").symlink_to("file")
    put(sshd, user, protocol, "soft")
    put(sshd, user, protocol, "etc/fixed", b"longer than the old one")
    assert ((user.home / "hard").read_text(), mode_of(file)) == ("new", 0o640)
    assert (
        "others can read" in failure(Kind.REJECTED, put, sshd, user, protocol, "etc/fixed", b"", 0o700).reason
    )
    assert (fixed.read_text(), mode_of(fixed)) == ("longer than the old one", 0o644)


@by_each
@pytest.mark.parametrize("folder_mode", ["777", "755"])
def test_a_full_disk_leaves_the_old_file(machine, sshd, user, protocol, folder_mode):
    home = f"/home/{user.name}"
    script = 'mount -t tmpfs -o size=16k,mode=$2 tmpfs "$0"; echo old > "$0/file"; chown "$1:" "$0/file"'
    machine.inside("sh", "-ec", script, home, user.name, folder_mode)
    failure(Kind.REJECTED, put, sshd, user, protocol, "file", bytes(100_000))
    assert machine.inside("sh", "-c", 'ls -A "$0"; cat "$0/file"', home) == "file\nold\n"


@by_each
def test_a_cut_transfer_leaves_the_old_file(machine, user, protocol):
    cut = "dd bs=512 count=200 2>/dev/null"
    server = machine.sshd(
        f'ForceCommand {cut} | sh -c "$SSH_ORIGINAL_COMMAND"', sftp="/usr/lib/openssh/sftp-server"
    )
    (user.home / "etc").mkdir()
    for path in ("file", "etc/file"):
        old = owned(user, user.home / path, 0o644)
        with pytest.raises(Failure):
            put(server, user, protocol, path, bytes(400_000))
        assert old.read_text() == "the old one"


def test_a_server_with_only_scp_keeps_the_mode_too(machine, user):
    server = machine.sshd('ForceCommand case "$SSH_ORIGINAL_COMMAND" in scp*) $SSH_ORIGINAL_COMMAND;; esac')
    old = owned(user, user.home / "file", 0o644)
    put(server, user, "scp", "file")
    assert (old.read_text(), mode_of(old)) == ("new", 0o644)
    put(server, user, "scp", "file", b"secret", 0o700)
    assert (old.read_text(), mode_of(old)) == ("secret", 0o600)
