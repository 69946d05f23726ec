"""`barbican:` against the real Barbican."""

import base64
import secrets
import subprocess

import pytest

from bootstrapper._control.clouds.openstack import openstack_client
from bootstrapper._control.stores.barbican import Barbican, id_of
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.protocol.portable import decode_grant
from bootstrapper._shared.secrets.keyring import Keyring

pytestmark = pytest.mark.cloud

VALUES = [" spaces\t ", "line\n", "\r\nCR\r\nLF\r", "\ufeffpä€😀\u00a0", "\n", "a\0"]


@pytest.fixture(scope="module")
def store(address):
    return Barbican(openstack_client(None))


@pytest.fixture
def name():
    return f"s{secrets.token_hex(4)}"


@pytest.fixture
def key(tmp_path):
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", tmp_path / "key"], check=True)
    return (tmp_path / "key").read_text()


def test_what_is_written_reads_back_exactly_and_also_as_text(store, shared_tenant, name, key):
    for value in [*VALUES, key, key.strip(), "é" * 9000 + "\n"]:
        store.write(name, value)
        assert store.read(name) == value
        [secret] = store.named(name)
        assert store.payload(id_of(secret), "text/plain") == value.encode()


def test_a_rotation_keeps_each_value_exactly(store, name):
    old, new = VALUES[1:3]
    assert store.create(name, old) == old
    keyring = Keyring({"s": f"barbican:{name}"}, lambda _: store)
    keyring.stage("s", new)
    keyring.promote("s")
    assert [store.read(name + ending) for ending in ("", ".previous", ".pending")] == [new, old, None]


@pytest.mark.parametrize("method", ["create", "write"])
def test_a_secret_with_no_payload_is_filled_exactly_and_keeps_its_metadata(store, name, method):
    secret = store.add(name)
    store.call("PUT", f"/secrets/{secret}/metadata", "test", json={"metadata": {"owner": "ops"}})
    getattr(store, method)(secret, VALUES[2])
    assert store.read(secret) == VALUES[2]
    assert store.call("GET", f"/secrets/{secret}/metadata", "test").json()["metadata"]["owner"] == "ops"


def test_the_stock_client_reads_what_we_store(store, name, key, tmp_path):
    store.write(name, key)
    command = ["openstack", "secret", "get", "--file", tmp_path / "got", store.find(name)["secret_ref"]]
    subprocess.run(command, check=True, capture_output=True)
    assert (tmp_path / "got").read_text() == key


def test_what_others_have_stored_is_tidied_and_a_key_gets_its_newline_back(store, shared_tenant, name, key):
    assert store.read(shared_tenant.store(key)[0]) == key
    assert store.read(shared_tenant.store("two\r\nlines\r\n")[0]) == "two\nlines"
    binary = {"payload_content_type": "application/octet-stream", "payload_content_encoding": "base64"}
    store.add(name, payload=base64.b64encode(b"from a file\r\n").decode(), **binary)
    assert store.read(name) == "from a file"


def test_a_write_that_is_cut_short_leaves_the_value_before(store, name, monkeypatch):
    def killed(*_):
        raise KeyboardInterrupt

    store.write(name, "before")
    with monkeypatch.context() as patch:
        patch.setattr(store, "_fill", killed)
        with pytest.raises(KeyboardInterrupt):
            store.write(name, "lost")
    with pytest.raises(Failure, match="cannot store an empty value"):
        store.write(name, "")
    assert store.read(name) == "before"
    store.write(name, "after")
    assert (store.read(name), len(store.named(name))) == ("after", 1)


def test_a_name_finds_its_own_secret_alone(store, shared_tenant, name):
    middles = ["+", " ", "%", "%2B", "_", "&", "#", "\\", "é", "É", "€", "a", "A"]
    hrefs = {middle: shared_tenant.store("x", f"{name}{middle}z")[1] for middle in middles}
    assert {middle: store.find(f"{name}{middle}z")["secret_ref"] for middle in middles} == hrefs
    assert store.find(f"{name}%") is store.find(f"{name}😀z") is None


@pytest.mark.in_process
def test_a_grant_says_which_payloads_are_exact(store, shared_tenant, cli, fake, name):
    store.write(name, "line\n")
    theirs, _ = shared_tenant.store("two\r\nlines")
    job = cli.write(fake.job(head=f"secrets: {{a: 'barbican:{name}', b: 'barbican:{theirs}'}}"), "- run: x")
    assert decode_grant(cli("grant", job).succeeded().out).exact == ["a"]
