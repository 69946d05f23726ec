from contextlib import closing
from pathlib import Path

import pytest

from bootstrapper._shared.errors import Kind
from bootstrapper._worker.transports import ssh
from tests.lab.frr import make_key
from tests.worker.transports.calls import endpoint, failure, fingerprint_of, read_until, soon

OLD = {
    "KexAlgorithms": "diffie-hellman-group14-sha1",
    "HostKeyAlgorithms": "ssh-rsa",
    "Ciphers": "aes128-cbc",
    "MACs": "hmac-sha1",
}


@pytest.fixture(scope="module")
def rsa(machine):
    key = make_key(machine.folder / "rsa", "rsa", "-b", "1024")
    with machine.authorized.open("a") as authorized:
        authorized.write(Path(f"{key}.pub").read_text())
    return key


def old_sshd(machine, rsa, settings):
    return machine.sshd(*(f"{name} {value}" for name, value in settings.items()), host_key=rsa)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"KexAlgorithms": "diffie-hellman-group1-sha1", "Ciphers": "3des-cbc", "MACs": "hmac-md5"},
        {"KexAlgorithms": "diffie-hellman-group-exchange-sha1", "Ciphers": "aes256-cbc"},
    ],
    ids=["group14", "group1", "group-exchange"],
)
def test_a_sha1_only_server_gives_a_shell_to_an_rsa_key(machine, rsa, user, changes):
    server = old_sshd(machine, rsa, OLD | changes | {"PubkeyAcceptedAlgorithms": "ssh-rsa"})
    login = {"password": None, "private_key": rsa.read_text(), "host_key": fingerprint_of(rsa)}
    with closing(ssh.connect(endpoint(server.port, user, legacy_ssh=True, **login), soon())) as shell:
        shell.write(b"id -un\n", soon())
        read_until(shell, user.name.encode())
    assert f"Accepted publickey for {user.name}" in server.log


@pytest.mark.parametrize("setting", OLD)
def test_each_old_algorithm_is_off_by_default_even_beside_a_session_that_uses_it(machine, rsa, user, setting):
    server = old_sshd(machine, rsa, {setting: OLD[setting]})
    with closing(ssh.logged_in(endpoint(server.port, user, legacy_ssh=True), soon())):
        refusal = failure(Kind.INCOMPATIBLE, ssh.logged_in, endpoint(server.port, user), soon())
    assert "legacy_ssh: true" in refusal.reason
    assert server.log.count("Accepted password") == 1


def test_a_key_signs_with_sha1_only_when_that_is_allowed(machine, rsa, user):
    server = machine.sshd("PubkeyAcceptedAlgorithms ssh-rsa")
    login = {"password": None, "private_key": rsa.read_text()}
    failure(Kind.LOGIN_REFUSED, ssh.logged_in, endpoint(server.port, user, **login), soon())
    assert "Accepted publickey" not in server.log


def test_a_modern_server_still_gets_modern_algorithms(machine, rsa, user):
    server = machine.sshd(
        "HostKeyAlgorithms ssh-rsa,rsa-sha2-256", "Ciphers aes128-cbc,aes128-gcm@openssh.com", host_key=rsa
    )
    to = endpoint(server.port, user, password=None, private_key=rsa.read_text(), legacy_ssh=True)
    with closing(ssh.logged_in(to, soon())) as session:
        assert (session.host_key_type, session.local_cipher) == ("rsa-sha2-256", "aes128-gcm@openssh.com")


def test_an_old_server_with_another_host_key_gets_no_password(machine, rsa, user):
    server = old_sshd(machine, rsa, OLD)
    to = endpoint(server.port, user, legacy_ssh=True, host_key=fingerprint_of(machine.host_key))
    failure(Kind.HOST_KEY_MISMATCH, ssh.logged_in, to, soon())
    assert user.name not in server.log
