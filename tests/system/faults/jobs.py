"""The text of a run's job."""

import json

from tests.system.faults import configuration
from tests.system.faults.proxies import ADDRESS
from tests.system.faults.site import KEY_TEXT

_USER = "{{ inputs.user }}"
# As Site.number_of gives it.
_NUMBER = "{{ 100 + (inputs.user[1:] | int) % 100 }}"
_ROUTER_STEPS = {
    "save": {"save": True},
    # Each of these two fails, so that the steps before it are undone.
    "test": {"run": "show version", "expect": "a version that it never has"},
    "refused": {"ensure": "ip route 10.70.0.0/16 blackhole\nip route 10.71.0.0/99 blackhole\n"},
}
_HOST_STEPS = {
    "count": {"run": "sh count {{ secrets.peer }}"},
    "mint": {"run": "sh mint", "capture": {"token": r"token=(\w+)"}},
    "password": {"set_password": "{{ secrets.admin }}"},
    "key": {"put": {"path": "files/key", "content": KEY_TEXT}},
    "image": {"put": {"path": "files/image", "file": "image"}},
}


def job_text(site, settings, steps, seconds):
    """In JSON, which is YAML."""
    plan, world = site.plan, site.world
    job = {
        "version": 1,
        "name": "edge",
        "timeout": f"{seconds}s",
        "inputs": {"user": {"type": "string", "identity": True}},
        "secrets": {"peer": site.reference("peer")},
        "appliances": {},
        "steps": [_step(plan, name, settings) for name in steps],
    }
    if plan.has_router:
        job["secrets"]["router"] = site.reference("router")
        login = _login(ADDRESS, world.to_router.port, world.router.username, "router")
        job["appliances"]["router"] = {"driver": "frr", **login}
    if plan.has_host:
        job["secrets"]["admin"] = {"from": site.reference(site.admin(_USER)), "rotate": "password" in steps}
        # Each account has an address of its own, or a fleet's rows would take turns.
        login = _login(f"127.0.0.{_NUMBER}", world.to_host.port, _USER, "admin")
        job["appliances"]["host"] = {"driver": "linux", **login}
    if "mint" in steps:
        job["secrets"]["token"] = {"from": site.reference(f"token-{_USER}"), "captured": True}
    if "image" in steps:
        job["files"] = ["image"]
    return json.dumps(job, indent=1)


def _login(host, port, username, secret):
    return {"host": host, "port": port, "username": username, "password": f"{{{{ secrets.{secret} }}}}"}


def _step(plan, name, settings):
    if name in _HOST_STEPS:
        return {"name": name, "appliance": "host", **_HOST_STEPS[name]}
    if name in _ROUTER_STEPS:
        return {"name": name, "appliance": "router", **_ROUTER_STEPS[name]}
    lists, peer = configuration.split(configuration.of_row(_NUMBER) if plan.is_fleet else settings)
    lines = configuration.text_of(lists if name == "lists" else peer)
    operation = "config" if plan.job in ("config", "mixed") else "ensure"
    return {"name": name, "appliance": "router", operation: "\n".join(lines) + "\n"}
