"""`vault:` against a real Vault, over TLS with a private CA."""

import pytest

from tests.lab.vault import VaultServer

pytestmark = pytest.mark.in_process

SECRET = "Fr0m-the-vault-9x"
SEND = "- config: key {{ secrets.s }}\n"
HEAD = "secrets: {s: 'vault:secret/net/edge#admin'}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with VaultServer(tmp_path_factory.mktemp("vault"), tls=True) as started:
        started.put("net/edge", admin=SECRET)
        started.put("other/place", admin="not ours")
        yield started


@pytest.fixture
def vault(server, cli):
    cli.environment |= server.approle()
    return server


def test_with_approle_the_secret_arrives_and_the_token_is_revoked(cli, fake, vault):
    tokens = vault.live_tokens()
    cli.run(fake.job(head=HEAD), SEND).succeeded()
    assert fake.commands == [f"key {SECRET}"]
    assert vault.live_tokens() == tokens
    for secret in (SECRET, cli.environment["VAULT_SECRET_ID"], "hvs."):
        assert secret not in cli.everything_written()


@pytest.mark.parametrize("wrapped", ["token", "secret id"])
def test_a_wrapped_token_works_once(cli, fake, vault, wrapped):
    del cli.environment["VAULT_SECRET_ID"]
    if wrapped == "token":
        del cli.environment["VAULT_ROLE_ID"]
        reply = vault.client.auth.token.create(policies=["net"], wrap_ttl="5m")
    else:
        reply = vault.client.auth.approle.generate_secret_id("net", wrap_ttl="5m")
    cli.environment["VAULT_WRAPPED_TOKEN"] = reply["wrap_info"]["token"]
    cli.run(fake.job(head=HEAD), SEND).succeeded()
    assert "used or expired" in cli.run(fake.job(head=HEAD), SEND).failed("secret_unavailable")
    assert fake.commands == [f"key {SECRET}"]
    assert "hvs." not in cli.everything_written()


def test_the_operators_own_token_stays_behind_and_stays_valid(cli, fake, vault):
    del cli.environment["VAULT_ROLE_ID"]
    cli.environment["VAULT_TOKEN"] = vault.root_token
    cli.run(fake.job(head=HEAD), SEND).succeeded()
    assert vault.client.is_authenticated()


@pytest.mark.parametrize(
    ("reference", "environment", "words"),
    [
        ("secret/net/edge#absent", {}, "does not exist"),
        ("secret/net/absent#admin", {}, "does not exist"),
        ("secret/other/place#admin", {}, "permission denied"),
        ("cubbyhole/a#b", {}, "KV version 2"),
        ("secret/net/edge#admin", {"VAULT_SECRET_ID": "wrong"}, "AppRole"),
        ("secret/net/edge#admin", {"VAULT_CACERT": ""}, "not trusted"),
        ("secret/net/edge#admin", {"VAULT_ADDR": "no url"}, "not a URL"),
        ("secret/net/edge#admin", {"VAULT_ADDR": "http://127.0.0.1:1"}, "is down"),
    ],
)
def test_a_failure_names_its_cause(cli, fake, vault, reference, environment, words):
    cli.environment |= environment
    timeout = "3s" if words == "is down" else "1m"
    outcome = cli.run(fake.job(head=f"timeout: {timeout}\nsecrets: {{s: 'vault:{reference}'}}"), SEND)
    assert words in outcome.failed("secret_unavailable")
    assert fake.lines == []


@pytest.mark.vm
def test_concurrent_runs_generate_one_value_and_keep_the_other_keys(cli, fake, vault):
    vault.put("net/shared", other="kept")
    job = cli.write(
        fake.job(head="secrets: {s: {from: 'vault:secret/net/shared#peer', generate: true}}"), SEND
    )
    for running in [cli.start("run", job) for _ in range(3)]:
        cli.finish(running).succeeded()
    stored = vault.get("net/shared")
    assert stored["other"] == "kept"
    assert fake.commands == [f"key {stored['peer']}"] * 3


def test_a_real_routers_password_is_rotated_and_a_capture_is_stored(cli, router, tmp_path):
    with VaultServer(tmp_path) as vault:
        cli.environment |= vault.approle()
        vault.put("net/lab", vty=router.vty_password, enable=router.enable_password)
        job = """\
            version: 1
            secrets:
              vty: {from: "vault:secret/net/lab#vty", rotate: true}
              enable: vault:secret/data/net/lab#enable
              release: {from: "vault:secret/net/lab#release", captured: true}
            appliances:
              router: {driver: frr, transport: telnet, host: 127.0.0.1,
                       password: "{{ secrets.vty }}", enable_password: "{{ secrets.enable }}"}
            steps:
              - config: password {{ secrets.vty }}
              - {run: show version, capture: {release: 'FRRouting \\S+'}}
        """
        cli.run(job).succeeded()
        stored = vault.get("net/lab")
    assert sorted(stored) == ["enable", "release", "vty", "vty.previous"]
    assert stored["vty"] != stored["vty.previous"] == router.vty_password
    assert f"password {stored['vty']}\n" in router.vtysh("show running-config zebra")
    assert stored["release"] in router.vtysh("show version")
