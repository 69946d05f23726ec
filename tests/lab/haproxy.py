"""A real HAProxy, in a network namespace that the caller has made."""

import csv
import socket
import subprocess
import urllib.request

from tests.lab import parts
from tests.lab.waiting import wait_until

# Without retries, any request that is sent to a member which cannot serve it fails.
CONFIG = """
global
    stats socket ipv4@{host}:{api} level admin
    stats socket ipv4@{host}:{viewer} level user
defaults
    mode http
    retries 0
    timeout connect 20s
    timeout client 100s
    timeout server 100s
frontend web
    bind {host}:{front}
    default_backend web
listen statistics
    bind {host}:{statistics}
    stats enable
    stats show-legends
    stats uri /
backend by_source
    balance source
backend web
    balance roundrobin
{servers}
"""

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def get(url, timeout=60):
    with _DIRECT.open(url, timeout=timeout) as reply:
        return reply.read().decode()


class Haproxy:
    def __init__(self, folder, host="127.0.0.1"):
        self.program = parts.program("haproxy", "apt-get install haproxy")
        self.host = host
        self.ports = {"api": 9999, "viewer": 9998, "statistics": 9997, "front": 9980}
        self.url = f"http://{host}:{self.ports['front']}/"
        self.config, self.log = folder / "haproxy.cfg", folder / "haproxy.log"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self, *servers):
        """`servers` are lines of the backend "web"."""
        self.config.write_text(CONFIG.format(host=self.host, servers="\n".join(servers), **self.ports))
        with self.log.open("w") as log:
            self.process = subprocess.Popen([self.program, "-db", "-f", self.config], stdout=log, stderr=log)
        wait_until(self._listens)

    def _listens(self):
        assert self.process.poll() is None, self.log.read_text()
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.ports["statistics"])) == 0

    def stop(self):
        self.process.kill()
        self.process.wait()

    def restart(self, *servers):
        self.stop()
        self.start(*servers)

    def command(self, line):
        with socket.create_connection((self.host, self.ports["api"]), 30) as connection:
            connection.sendall(f"{line}\n".encode())
            return connection.makefile().read()

    def rows(self):
        """The backend's members on the statistics page, which the driver does not use."""
        rows = csv.DictReader(get(f"http://{self.host}:{self.ports['statistics']}/;csv").splitlines())
        return {row["svname"]: row for row in rows if row["# pxname"] == "web" and row["type"] == "2"}

    def pool(self):
        """The address of each member that gets requests, and the status of any other."""
        return {
            name: row["addr"] if row["status"].startswith(("UP", "no check")) else row["status"].split()[0]
            for name, row in self.rows().items()
        }
