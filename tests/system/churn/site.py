"""A scaling group with its watch, HAProxy and two Salt masters. Auto Scaling is moto, with fake hooks."""

import json
import random
import signal
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler

from bootstrapper._shared.paths import shipped
from tests.lab.command import PROGRAM, Command
from tests.lab.fake_hooks import FakeHooks
from tests.lab.frr import make_key
from tests.lab.haproxy import Haproxy, Web
from tests.lab.moto import MotoServer
from tests.lab.network import isolated_network
from tests.lab.salt import Masters, Member
from tests.lab.scaling_group import Group
from tests.lab.waiting import wait_until

SUBNET, PORT = "10.0.0.0/24", 8080


class SlowWeb(Web):
    """Each request takes a while. Those that it has when it ends are cut off, as on a deleted server."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            time.sleep(random.uniform(0, 0.3))
            self.send_response(200)
            self.send_header("Content-Length", "0")
            self.end_headers()
            self.server.served += 1

        def log_message(self, *_):
            pass

    def __init__(self, address):
        self.connections, self.served = set(), 0
        super().__init__(address, PORT)

    def process_request(self, connection, address):
        self.connections.add(connection)
        super().process_request(connection, address)

    def close_request(self, connection):
        self.connections.discard(connection)
        super().close_request(connection)

    def end(self):
        self.shutdown()
        self.socket.close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class Instance:
    def __init__(self, site, name, address):
        self.site, self.name, self.address = site, name, address
        self._power = site.enter_context(ExitStack())
        self.machine = self._power.enter_context(Member(address, key=site.key))
        # moto never gives an address out again, so each instance has a network of its own.
        vpc = site.group.ec2.create_vpc(CidrBlock=SUBNET)["Vpc"]["VpcId"]
        subnet = site.group.ec2.create_subnet(VpcId=vpc, CidrBlock=SUBNET)["Subnet"]["SubnetId"]
        tags = [{"ResourceType": "instance", "Tags": [{"Key": "slot", "Value": name}]}]
        placement = {"SubnetId": subnet, "PrivateIpAddress": address, "TagSpecifications": tags}
        launched = site.group.ec2.run_instances(ImageId="ami-12345678", MinCount=1, MaxCount=1, **placement)
        self.id = launched["Instances"][0]["InstanceId"]
        site.group.scaling.attach_instances(AutoScalingGroupName=site.group.name, InstanceIds=[self.id])

    def terminate(self):
        self.machine.kill()
        self._power.close()
        self.site.group.scaling.terminate_instance_in_auto_scaling_group(
            InstanceId=self.id, ShouldDecrementDesiredCapacity=True
        )


class Site(ExitStack):
    def __init__(self, folder, haproxy=None):
        super().__init__()
        self.folder, self._program = folder, haproxy
        self.log = folder / "watch.log"
        self._webs, self._served = {}, 0

    def __enter__(self):
        with ExitStack() as started:
            started.enter_context(isolated_network())
            subprocess.run(["ip", "route", "add", "local", SUBNET, "dev", "lo"], check=True)
            self.masters = started.enter_context(Masters(self.folder))
            self.haproxy = started.enter_context(Haproxy(self.folder, master=True, program=self._program))
            moto = started.enter_context(MotoServer(self.folder))
            self.hooks = started.enter_context(FakeHooks(moto))
            self.group = Group(moto, self.hooks, size=0)
            self.key = make_key(self.folder / "members")
            self.cli = started.enter_context(Command(self.folder))
            moto.point(self.cli.environment)
            self._configure_watch()
            self.start_watch()
            started.callback(self._end)
            self.push(started.pop_all())
        return self

    def _configure_watch(self):
        """It has no job that sets the whole pool, since that would hide a lost member."""
        self.cli.environment |= {
            "AWS_ENDPOINT_URL_AUTO_SCALING": self.hooks.url,
            "MEMBER_SSH_KEY": self.key.read_text(),
            "SALT_API_PASSWORD": self.masters.password,
        }
        inputs = self.masters.inputs() | {
            "name": "{{ member.tags.slot }}",
            "address": "{{ member.address }}",
            "ssh_port": 2200,
            "username": "root",
            "patience": "15s",
            "balancer": str(self.haproxy.master_socket),
            "balancer_config": str(self.haproxy.config),
        }
        watch = {
            "version": 1,
            "source": {"autoscaling": {"group": self.group.name, "queue": self.group.url}},
            "job": str(shipped("templates") / "jobs/group-member.yaml"),
            "inputs": inputs,
            "reconcile": {"every": "30s"},
        }
        self.cli.write(json.dumps(watch), name="watch.yaml")

    def start_watch(self):
        with self.log.open("a") as log:
            command = [PROGRAM, "watch", "watch.yaml"]
            self._watch = subprocess.Popen(command, cwd=self.folder, env=self.cli.environment, stderr=log)

    def kill_watch(self):
        assert self._watch.poll() is None, "the watch has ended by itself"
        self._watch.kill()
        self._watch.wait()

    def status(self):
        return self.cli("watch", "watch.yaml", "--status", "--json").json

    def _end(self):
        # The second signal cancels its jobs.
        wait_until(lambda: self._watch.send_signal(signal.SIGTERM) or self._watch.poll() is not None, 120, 1)
        for address in list(self._webs):
            self.end_web(address)

    def start_web(self, address):
        if address not in self._webs:
            self._webs[address] = SlowWeb(address)

    def end_web(self, address):
        if web := self._webs.pop(address, None):
            web.end()
            self._served += web.served

    @property
    def served(self):
        return self._served + sum(web.served for web in self._webs.values())
