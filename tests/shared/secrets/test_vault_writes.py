"""Writes to a real Vault, and requests that a gateway before it fails."""

import secrets
from collections import Counter
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import pytest

from bootstrapper._shared.deadline import CLOCK, Deadline
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.secrets.keyring import Keyring
from bootstrapper._shared.secrets.vault import Vault, grant_access
from tests.lab.vault import POLICY, Gateway, VaultServer


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with VaultServer(tmp_path_factory.mktemp("vault")) as started:
        started.client.sys.enable_secrets_engine("kv", "old", options={"version": "1"})
        policy = POLICY + '\npath "old/*" { capabilities = ["read", "create", "update"] }'
        started.client.sys.create_or_update_policy("net", policy)
        yield started


@pytest.fixture
def gateway(server):
    """Pauses take no time."""
    pauses = []
    before = CLOCK.set(SimpleNamespace(monotonic=lambda: sum(pauses), sleep=pauses.append))
    with Gateway(server) as started:
        yield started
    CLOCK.reset(before)


@pytest.fixture
def path():
    return f"net/{secrets.token_hex(4)}"


@contextmanager
def opened(gateway):
    with ExitStack() as grants:
        access = grant_access(gateway.vault.approle() | {"VAULT_ADDR": gateway.address}, 60, grants)
        with Vault(access, Deadline.after(60), lambda _: None) as store:
            yield store


@pytest.mark.parametrize("cas_required", [False, True])
@pytest.mark.parametrize("removal", ["delete", "destroy", "metadata"])
def test_a_secret_that_was_removed_is_missing_and_can_be_written(
    server, gateway, path, removal, cas_required
):
    server.put(path, key="first")
    server.put(path, key="second", other="deleted too")
    if removal == "metadata":
        server.client.delete(f"secret/metadata/{path}")
    else:
        server.client.write_data(f"secret/{removal}/{path}", data={"versions": [2]})
    server.client.write_data(f"secret/metadata/{path}", data={"cas_required": cas_required})
    with opened(gateway) as store:
        assert store.read(f"secret/{path}#key") is None
        assert store.create(f"secret/{path}#key", "new") == "new"
        store.write(f"secret/{path}#more", "too")
    assert server.get(path) == {"key": "new", "more": "too"}


def test_version_1_is_written_after_a_delete_and_rotated(server, gateway, path):
    server.client.write_data(f"old/{path}", data={"key": "first"})
    server.client.delete(f"old/{path}")
    with opened(gateway) as store:
        assert store.create(f"old/{path}#key", "a") == store.create(f"old/{path}#key", "b") == "a"
        keyring = Keyring({"s": f"vault:old/{path}#key"}, lambda _: store)
        keyring.stage("s", "c")
        keyring.promote("s")
    assert server.client.read(f"old/{path}")["data"] == {"key": "c", "key.previous": "a"}


@pytest.mark.parametrize("status", [412, 429, 502, 503, 504])
def test_every_request_is_tried_again(server, gateway, path, status):
    seen = Counter()

    def fail_first(*request):
        seen[request] += 1
        return status if seen[request] == 1 else None

    gateway.before = fail_first
    tokens = server.live_tokens()
    with opened(gateway) as store:
        store.write(f"secret/{path}#key", "new")
        seen.clear()
        assert store.read(f"secret/{path}#key") == "new"
    assert server.live_tokens() == tokens


@pytest.mark.parametrize("mount", ["secret", "old"])
def test_a_write_whose_reply_is_lost_does_not_undo_a_later_one(server, gateway, path, mount):
    def lose_reply(method, url):
        if method != "POST" or path not in url:
            return None
        gateway.after = lambda *_: None
        store.write(f"{mount}/{path}#theirs", "later")
        return 504

    with opened(gateway) as store:
        gateway.after = lose_reply
        assert store.create(f"{mount}/{path}#mine", "first") == "first"
        assert [store.read(f"{mount}/{path}#{key}") for key in ("mine", "theirs")] == ["first", "later"]


def test_an_unwrapping_whose_reply_is_lost_says_so(gateway):
    statuses = iter([504])
    gateway.after = lambda _, url: next(statuses, None) if url.endswith("unwrap") else None
    with pytest.raises(Failure, match=r"used it up and lost the reply.*504"), opened(gateway):
        pass


def test_a_lasting_error_is_not_taken_for_a_missing_secret(gateway, path):
    with opened(gateway) as store:
        gateway.before = lambda _, url: 412 if "/data/" in url else None
        with pytest.raises(Failure, match="is down: HTTP status 412"):
            store.read(f"secret/{path}#key")
