"""One run's job, accounts and secrets, and their real state, which is read without the product."""

import os
import secrets
from contextlib import suppress

import hvac

from tests.system.faults.proxies import ADDRESS

ROUTER_LINES = (
    "ip prefix-list EDGE seq 5 permit 10.0.0.0/8",
    "ip prefix-list EDGE seq 10 permit 172.16.0.0/12",
    "neighbor 192.0.2.9 remote-as 65001",
)
_STEPS = {
    "lists": f"appliance: router, config: [{ROUTER_LINES[0]}, {ROUTER_LINES[1]}]",
    "peer": f"appliance: router, config: [router bgp 65000, {ROUTER_LINES[2]},"
    ' "neighbor 192.0.2.9 password {{ secrets.peer }}"]',
    "save": "appliance: router, save: true",
    "count": 'appliance: host, run: "sh count {{ secrets.peer }}"',
    "mint": "appliance: host, run: sh mint, capture: {token: 'token=(\\w+)'}",
    "password": 'appliance: host, set_password: "{{ secrets.admin }}"',
}
# Neither command is idempotent, and each leaves a line for every time that it has run.
_SCRIPTS = {
    "count": 'echo ran >> count.runs; echo "the key is $1"; . ./count.extra',
    "mint": 't=$(od -An -N12 -tx1 /dev/urandom | tr -d " "); echo $t >> mint.runs;'
    " echo token=$t; . ./mint.extra",
    ".profile": ". ./login.extra",
    **dict.fromkeys(["count.runs", "mint.runs", "count.extra", "mint.extra", "login.extra"], ""),
}
PARALLEL = 2


class Site:
    def __init__(self, world, plan, folder):
        self.world, self.plan = world, plan
        self.files = folder / "store"
        self.files.mkdir()
        self._path = f"net/{secrets.token_hex(4)}"
        shared = secrets.token_hex(9) if plan.shape == "shared" else None
        self.users = [world.machine.user(shared) for _ in range(1 if plan.shape == "one" else 3)]
        self.peer = secrets.token_hex(9)
        self.put("peer", self.peer)
        self.put("router", world.router.password)
        for user in self.users:
            self.put(self._admin(user.name), user.password)
            for name, text in _SCRIPTS.items():
                (user.home / name).write_text(text)
                os.chown(user.home / name, user.home.stat().st_uid, -1)
        if plan.shape == "one":
            world.clear_router()

    def job(self, seconds):
        # Each account has an address of its own, or a fleet's rows would take turns.
        address = "127.0.0.{{ 2 + (inputs.user[1:] | int) % 250 }}"
        login = "host: '%s', port: %d, username: '%s', password: '{{ secrets.%s }}'"
        router = (ADDRESS, self.world.to_router.port, self.world.router.username, "router")
        host = (address, self.world.to_host.port, "{{ inputs.user }}", "admin")
        lines = [
            "version: 1",
            f"timeout: {seconds}s",
            "inputs: {user: {type: string, identity: true}}",
            "secrets:",
            f"  admin: {{from: '{self._reference(self._admin('{{ inputs.user }}'))}', rotate: true}}",
            f"  token: {{from: '{self._reference('token-{{ inputs.user }}')}', captured: true}}",
            f"  peer: {self._reference('peer')}",
            f"  router: {self._reference('router')}",
            "appliances:",
            f"  host: {{driver: linux, {login % host}}}",
            f"  router: {{driver: frr, {login % router}}}",
            "steps:",
            *(f"  - {{name: {step}, {_STEPS[step]}}}" for step in self.plan.steps),
        ]
        return "\n".join(lines) + "\n"

    def put(self, name, value):
        if self.plan.store == "vault":
            self.world.vault.put(f"{self._path}/{name}", value=value)
        else:
            (self.files / name).write_text(value)

    def stored(self, name, suffix=""):
        with suppress(FileNotFoundError, TypeError, hvac.exceptions.InvalidPath):
            if self.plan.store == "vault":
                return self.world.vault.get(f"{self._path}/{name}").get(f"value{suffix}")
            return (self.files / f"{name}{suffix}").read_text()
        return None

    def password(self, user, suffix=""):
        return self.stored(self._admin(user.name), suffix)

    def runs(self, user, step):
        return (user.home / f"{step}.runs").read_text().split()

    def has_token(self, user):
        return [self.stored(f"token-{user.name}")] == self.runs(user, "mint")[-1:]

    def secrets(self):
        found = {self.peer, self.world.router.password}
        for user in self.users:
            found |= {user.password, self.password(user), self.password(user, ".pending")}
            found |= set(self.runs(user, "mint"))
        return found - {None}

    def _admin(self, user):
        return "admin" if self.plan.shape == "shared" else f"admin-{user}"

    def _reference(self, name):
        if self.plan.store == "vault":
            return f"vault:secret/{self._path}/{name}#value"
        return f"file:{self.files}/{name}"
