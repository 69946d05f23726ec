"""A real Vault, in its development mode, on loopback."""

import secrets
import socket
import subprocess
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import hvac
from hvac.exceptions import Forbidden, InvalidRequest

from tests.lab import parts
from tests.lab.serving import Serving
from tests.lab.waiting import wait_until

POLICY = 'path "secret/data/net/*" { capabilities = ["read", "create", "update"] }'
SPENT = -1


def free_port():
    """Below those that the system hands out, one of which another test may get before Vault has started."""
    port = 20_000 + 2 * secrets.randbelow(5000)
    with suppress(OSError), socket.create_server(("127.0.0.1", port)):
        return port
    return None


class VaultServer:
    def __init__(self, folder, tls=False):
        self.program = parts.program("vault", "make vault, which needs micromamba")
        self.folder = folder
        self.tls = tls

    def __enter__(self):
        listen = f"127.0.0.1:{wait_until(free_port)}"
        self.address = f"{'https' if self.tls else 'http'}://{listen}"
        self.ca_cert = self.folder / "vault-ca.pem"
        self.root_token = secrets.token_hex(12)
        mode = ["-dev-tls", f"-dev-tls-cert-dir={self.folder}"] if self.tls else ["-dev"]
        log = self.folder / "vault.log"
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [self.program, "server", *mode, "-dev-no-store-token", f"-dev-listen-address={listen}"],
                env={"VAULT_DEV_ROOT_TOKEN_ID": self.root_token, "HOME": str(self.folder)},
                stdout=output,
                stderr=output,
            )
        wait_until(lambda: "Root Token:" in log.read_text(), 60)
        self.client = hvac.Client(self.address, self.root_token, verify=not self.tls or str(self.ca_cert))
        self.client.sys.create_or_update_policy("net", POLICY)
        self.client.sys.enable_auth_method("approle")
        self.client.auth.approle.create_or_update_approle("net", token_policies=["net"], token_ttl="15m")
        self.role_id = self.client.auth.approle.read_role_id("net")["data"]["role_id"]
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()

    def approle(self):
        secret_id = self.client.auth.approle.generate_secret_id("net")["data"]["secret_id"]
        trust = {"VAULT_CACERT": str(self.ca_cert)} if self.tls else {}
        return {
            "VAULT_ADDR": self.address,
            "VAULT_ROLE_ID": self.role_id,
            "VAULT_SECRET_ID": secret_id,
            **trust,
        }

    def put(self, path, **data):
        self.client.secrets.kv.v2.create_or_update_secret(path, data)

    def get(self, path):
        return self.client.read(f"secret/data/{path}")["data"]["data"]

    def live_tokens(self):
        """The accessors of the tokens that still work. Vault lists a spent one until it gets round to it."""
        return set(filter(self._works, self.client.auth.token.list_accessors()["data"]["keys"]))

    def _works(self, accessor):
        with suppress(Forbidden, InvalidRequest):
            return self.client.auth.token.lookup_accessor(accessor)["data"]["num_uses"] != SPENT
        return False


class Gateway(Serving, ThreadingHTTPServer):
    """A fake load balancer before a real Vault. It answers with an error where a test tells it to."""

    def __init__(self, vault):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.vault = vault
        self.address = f"http://127.0.0.1:{self.server_port}"
        # Given the method and the path. Each returns a status to answer with, or None.
        self.before = self.after = lambda method, path: None


class _Forwarder(BaseHTTPRequestHandler):
    def forward(self):
        gateway = self.server
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, body = gateway.before(self.command, self.path), b"<html>try later</html>"
        if status is None:
            reply = gateway.vault.client.adapter.session.request(
                self.command, gateway.vault.address + self.path, data=data, headers=dict(self.headers)
            )
            status = gateway.after(self.command, self.path)
            if status is None:
                status, body = reply.status_code, reply.content
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_DELETE = forward

    def log_message(self, *_):
        pass
