"""templates/heat/scaling-group.yaml, with a real HAProxy, a real Salt master and its backup.

Each member is a process guest that runs OpenSSH, a Salt minion and a web server on its port's address.
"""

import ipaddress
import json
import socket
import ssl
import subprocess
import threading
import time
import urllib.request
from collections import Counter
from contextlib import contextmanager

import pytest

from bootstrapper._shared.paths import shipped
from tests.lab import parts
from tests.lab.frr import make_key
from tests.lab.haproxy import Haproxy, get
from tests.lab.openstack import control, layout
from tests.lab.salt import Masters, member_script
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import PROCESS, Stack

pytestmark = [pytest.mark.cloud, pytest.mark.timeout(2500)]

# A reply takes a while, so that a member which is removed without a drain has one to lose.
BOOT = """#!/bin/sh -e
{minion}
echo 'PATH=/tmp/bin:$PATH' >.profile
echo '{public_key}' >authorized
ssh-keygen -q -t ed25519 -N '' -f host
{sshd} -f /dev/null -h /tmp/host -o ListenAddress=$GUEST_ADDRESS:2200 -o PidFile=none \\
    -o AuthorizedKeysFile=/tmp/authorized -o StrictModes=no
exec python3 -I -S - <<END
import socketserver, time
class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        if [line for line in iter(lambda: self.rfile.readline().strip(), b"")]:
            time.sleep(0.2)
            body = b"{release} $GUEST_ADDRESS"
            self.wfile.write(b"HTTP/1.0 200 OK\\r\\nContent-Length: %d\\r\\n\\r\\n%s" % (len(body), body))
socketserver.ThreadingTCPServer.allow_reuse_address = True
socketserver.ThreadingTCPServer.handle_error = lambda *_: None
socketserver.ThreadingTCPServer(("$GUEST_ADDRESS", 8080), Handler).serve_forever(60)
END
"""


class Group(Stack):
    def __init__(self, tenant, folder, haproxy, masters):
        super().__init__(tenant)
        self.tenant, self.folder, self.haproxy, self.masters = tenant, folder, haproxy, masters
        self.key = make_key(folder / "member")
        self.public_key = self.key.with_suffix(".pub").read_text().strip()

    def launch(self, size):
        self.tenant.connection.compute.create_keypair(name=self.name, public_key=self.public_key)
        inputs = self.masters.inputs() | {"username": "nobody", "ssh_port": 2200, "salt_folder": "/tmp/salt"}
        parameters = {
            "image": PROCESS,
            "worker_image": PROCESS,
            "flavor": "worker",
            "key_name": self.name,
            "user_data": self.user_data("one"),
            "min_size": size,
            "cooldown": 0,
            "balancer": self.haproxy.host,
            **{
                name: inputs.pop(name)
                for name in ("master", "master_ca", "backup_master", "backup_master_ca")
            },
            "job_inputs": inputs,
            "ssh_key_secret": self.tenant.store(self.key.read_text())[0],
            "master_password_secret": self.tenant.store(self.masters.password)[0],
        }
        (environment := self.folder / "environment.yaml").write_text(json.dumps({"parameters": parameters}))
        template = shipped("templates") / "heat/scaling-group.yaml"
        command = ["openstack", "stack", "create", "-f", "json", "-t", template, "-e", environment, self.name]
        self.path += "/" + json.loads(subprocess.check_output(command))["id"]
        self.ends("CREATE_COMPLETE", 1500)

    def user_data(self, release):
        minion = member_script("/tmp/salt", "/tmp/bin", "nobody")
        sshd = parts.program("sshd", "apt-get install openssh-server")
        return BOOT.format(minion=minion, public_key=self.public_key, sshd=sshd, release=release)

    def ends(self, status, timeout):
        # Asking often would take the engine from its work.
        wait_until(lambda: "IN_PROGRESS" not in self.status(), timeout, 2)
        return super().ends(status)

    def change(self, **parameters):
        self._change("PATCH", self.path, json={"parameters": parameters}).ends("UPDATE_COMPLETE", 900)

    def alarm(self, policy):
        """With no credentials, as an alarm calls it."""
        before = len(self.events(policy))
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=layout.CA_CERT))
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), tls)
        opener.open(urllib.request.Request(self.output(f"{policy}_url"), method="POST"), timeout=60).close()
        wait_until(lambda: len(self.events(policy)) > before, 300, 1)

    def members(self):
        """The address of each of Nova's servers, once the pool and each master's keys are shown to agree."""
        members = {
            f"{self.name}-{server.id}": server.addresses["private"][0]["addr"]
            for server in self.tenant.servers()
        }
        assert self.haproxy.pool() == {name: f"{address}:8080" for name, address in members.items()}
        keys = self.masters.first.keys()
        assert self.masters.backup.keys() == keys
        assert keys.keys() == members.keys()
        assert len(set(keys.values())) == len(members)
        for master in self.masters:
            assert master.keys("pending") == master.keys("denied") == {}
        return members

    def answering(self, size):
        """Under load, a minion that starts may give up on the first master."""
        found = set()

        def all_are_found():
            found.update(*(master.answering(timeout=3) for master in self.masters))
            return len(found) >= size

        wait_until(all_are_found, 120)
        return found


@pytest.fixture
def group(tenant, address, tmp_path_factory):
    folder = tmp_path_factory.mktemp("group")
    # Neutron carries no traffic here, so the subnet's addresses are made local, for guests to listen on.
    route = ["local", layout.SUBNET, "dev", "lo"]
    subprocess.run(["ip", "route", "add", *route], check=True)
    # A member may get this address too, and listens on other ports.
    backup = str(ipaddress.ip_network(layout.SUBNET)[-2])
    try:
        with Haproxy(folder, address) as haproxy, Masters(folder, (address, backup)) as masters:
            group = Group(tenant, folder, haproxy, masters)
            try:
                yield group
            finally:
                if group.path.count("/") == 3 and group.status() != "DELETE_COMPLETE":
                    group.delete().ends("DELETE_COMPLETE", 600)
    finally:
        subprocess.run(["ip", "route", "delete", *route], check=True)


@contextmanager
def traffic(url):
    """Counts the replies of clients that never pause. The block fails if any request has."""
    replies, failures, over = Counter(), [], threading.Event()

    def ask():
        while not over.is_set():
            try:
                replies[get(url)] += 1
            except Exception as error:
                failures.append(repr(error))
                over.wait(0.2)

    clients = [threading.Thread(target=ask) for _ in range(4)]
    for client in clients:
        client.start()
    try:
        yield replies
    finally:
        over.set()
        for client in clients:
            client.join()
    print(f"{replies.total()} requests were answered, and {len(failures)} failed")
    assert failures == []


def listens(address):
    with socket.socket() as probe:
        return probe.connect_ex((address, 8080)) == 0


@pytest.mark.long
def test_a_group_scales_and_is_updated_under_traffic_and_no_request_fails(group):
    group.launch(1)
    with traffic(group.haproxy.url) as replies:

        def all_serve(release, size):
            members = group.members()
            assert len(members) == size
            wait_until(lambda: all(replies[f"{release} {address}"] for address in members.values()))
            assert group.answering(len(members)) == members.keys()
            return members

        first = all_serve("one", 1)
        group.alarm("scale_out")
        grown = all_serve("one", 2)
        assert first.items() < grown.items()

        group.alarm("scale_in")
        shrunk = all_serve("one", 1)
        [(_, gone)] = grown.items() - shrunk.items()
        assert not listens(gone)

        # With one member, any moment between the old one and the new would fail a request.
        group.change(user_data=group.user_data("two"))
        [updated] = all_serve("two", 1)
        assert updated not in shrunk

    control.kill_guest(updated.removeprefix(f"{group.name}-"))
    with pytest.raises(OSError, match=r"50[23]"):
        get(group.haproxy.url)
    group.delete().ends("DELETE_COMPLETE", 600)
    assert group.members() == {}


@pytest.mark.crowd
def test_twenty_members_that_join_at_once_all_arrive(group):
    began = time.monotonic()
    group.launch(20)
    print(f"they joined in {time.monotonic() - began:.0f} s")
    members = group.members()
    assert len(members) == 20
    assert group.answering(len(members)) == members.keys()
    assert {get(group.haproxy.url) for _ in range(40)} == {f"one {each}" for each in members.values()}

    stored = control.dump_database("heat") + control.dump_database("nova") + control.log("heat-engine")
    assert group.masters.password not in stored
    assert "PRIVATE KEY" not in stored

    group.delete().ends("DELETE_COMPLETE", 900)
    assert group.haproxy.pool() == group.masters.first.keys() == group.masters.backup.keys() == {}
