"""Vault's token goes to a proxy only where Vault's own client would send it there."""

import pytest

from bootstrapper._shared.proxies import proxy_for
from tests.lab.http_server import Server
from tests.lab.vault import VaultServer

JOB = "secrets: {s: 'vault:secret/net/edge#admin'}"


@pytest.fixture(scope="module")
def vault(tmp_path_factory):
    with VaultServer(tmp_path_factory.mktemp("vault")) as started:
        started.put("net/edge", admin="from-the-vault")
        yield started


@pytest.mark.parametrize(
    ("url", "no_proxy", "is_proxied"),
    [
        ("http://localhost:8200", "", False),
        ("http://127.8.0.1:8200", "", False),
        ("http://[::1]:8200", "", False),
        ("http://vault.example", "", True),
        ("https://vault.example", "", False),
        ("http://vault.example", "other, *", False),
        ("http://vault.example", "EXAMPLE", False),
        ("http://vault.example", "ault.example", True),
        ("http://vault.example", ".vault.example", True),
        ("http://vault.example", "*.example:80", False),
        ("http://vault.example:8200", "vault.example:80", True),
        ("http://192.0.2.1", "192.0.2.0/24", False),
        ("http://192.0.2.1", "2.1", True),
        ("http://[2001:db8::1]:8200", "[2001:db8::1]:8200", False),
        ("http://[2001:db8::1]", "2001:db8::/32", False),
    ],
)
def test_the_rules_are_those_of_go(url, no_proxy, is_proxied):
    environment = {"HTTP_PROXY": "first", "http_proxy": "second", "ALL_PROXY": "all", "no_proxy": no_proxy}
    assert proxy_for(url, environment) == ("first" if is_proxied else None)


def test_neither_side_sends_a_proxy_anything_that_is_for_loopback(cli, fake, vault):
    with Server() as proxy:
        names = ("http_proxy", "HTTP_PROXY", "https_proxy", "ALL_PROXY")
        cli.environment |= dict.fromkeys(names, f"http://127.0.0.1:{proxy.port}")
        cli.environment |= vault.approle() | {"no_proxy": "", "NO_PROXY": ""}
        cli.run(fake.job(head=JOB), "- run: say {{ secrets.s }}").succeeded()
    assert (proxy.connections, fake.commands) == (0, ["say from-the-vault"])


@pytest.mark.parametrize("side", [{"VAULT_TOKEN": "operator"}, {"VAULT_WRAPPED_TOKEN": "worker"}])
@pytest.mark.vm
def test_vaults_own_variable_names_a_proxy_for_any_address_and_netrc_is_ignored(cli, fake, vault, side):
    (cli.folder / ".netrc").write_text("default login someone password from-netrc\n")
    with Server() as proxy:
        cli.environment |= side | {"HOME": str(cli.folder), "VAULT_ADDR": vault.address, "NO_PROXY": "*"}
        cli.environment["VAULT_PROXY_ADDR"] = f"http://127.0.0.1:{proxy.port}"
        cli.run(fake.job(head=JOB), "- run: x").failed("secret_unavailable")
    assert proxy.seen[0].target.startswith(vault.address)
    assert "Authorization" not in proxy.seen[0].headers
