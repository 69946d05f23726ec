"""A real HAProxy, and web servers and traffic for it, in a network namespace that the caller has made."""

import csv
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import urllib.request
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.lab import parts
from tests.lab.waiting import wait_until

# Without retries, any request that is sent to a member which cannot serve it fails.
CONFIG = """
global
    stats socket ipv4@{host}:{api} level admin
    stats socket ipv4@{host}:{viewer} level user
    stats socket {sockets}/Admin.sock mode 666 level admin
    stats socket {sockets}/number.sock level admin severity-output number
    stats socket {sockets}/string.sock level admin severity-output string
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


def third_release():
    """The program of HAProxy 3.0, or the one that the variable HAPROXY3 names."""
    program = Path(os.environ.get("HAPROXY3", parts.CACHE / "haproxy3/haproxy"))
    return program if program.exists() else parts.missing("needs HAProxy 3: make haproxy3")


class Haproxy:
    """With `master`, it runs as a master and a worker, which `reload` and the master's sockets need."""

    def __init__(self, folder, host="127.0.0.1", *, master=False, program=None):
        self.program = program or parts.program("haproxy", "apt-get install haproxy")
        self.host = host
        self.has_master = master
        self.ports = {"api": 9999, "viewer": 9998, "statistics": 9997, "master": 9996, "front": 9980}
        self.url = f"http://{host}:{self.ports['front']}/"
        self.config, self.log = folder / "haproxy.cfg", folder / "haproxy.log"

    def __enter__(self):
        # A test's own folder may be too long for a socket's path.
        self.sockets = Path(tempfile.mkdtemp(prefix="haproxy-"))
        self.sockets.chmod(0o755)
        self.socket, self.master_socket = self.sockets / "Admin.sock", self.sockets / "master.sock"
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.sockets)

    def start(self, *servers):
        """`servers` are lines of the backend "web"."""
        values = {"host": self.host, "sockets": self.sockets, "servers": "\n".join(servers)}
        self.config.write_text(CONFIG.format(**values, **self.ports))
        self.start_from_file()

    def start_from_file(self):
        command = [self.program, "-db", "-f", self.config]
        if self.has_master:
            command += [
                "-W",
                "-S",
                f"{self.master_socket},mode,666",
                "-S",
                f"{self.host}:{self.ports['master']}",
            ]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, process_group=0)
        wait_until(self._worker)

    def _worker(self):
        """The id of the process that takes new connections, if one does."""
        assert self.process.poll() is None, self.log.read_text()
        try:
            found = re.search(r"(?m)^Pid: (\d+)", self.command("show info"))
        except OSError:
            return None
        return found and int(found[1])

    def stop(self):
        """As by `kill -9`."""
        if self.process.returncode is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            wait_until(lambda: not self._listens())

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex((self.host, self.ports["statistics"])) == 0

    def restart(self, *servers):
        """With a new file."""
        self.stop()
        self.start(*servers)

    def restart_from_file(self):
        self.stop()
        self.start_from_file()

    def begin_reload(self):
        """Returns the id of the worker that is to be replaced."""
        # A master that is still starting would miss the signal.
        wait_until(self._master_answers)
        old = wait_until(self._worker)
        self.process.send_signal(signal.SIGUSR2)
        return old

    def reload(self):
        """It returns once the new worker serves. The old one may still be finishing its requests."""
        old = self.begin_reload()
        wait_until(lambda: self._worker() not in (old, None))
        wait_until(self._master_answers)

    def _master_answers(self):
        try:
            return "master" in self.command("show proc; quit", "master")
        except OSError:
            return False

    def command(self, line, port="api"):
        with socket.create_connection((self.host, self.ports[port]), 30) as connection:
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


class Web(ThreadingHTTPServer):
    """It answers with its address. A request for /slow waits for `release`."""

    request_queue_size = 128

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        wbufsize = -1

        def do_GET(self):
            self.server.requests.append(self.path)
            if self.path == "/slow":
                self.server.holding.set()
                self.server.release.wait(60)
            body = self.server.server_address[0].encode()
            self.send_response(200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    def __init__(self, address, port=80):
        self.address_family = socket.AF_INET6 if ":" in address else socket.AF_INET
        self.requests = []
        self.holding, self.release = threading.Event(), threading.Event()
        super().__init__((address, port), self.Handler)
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def server_bind(self):
        # The usual one looks the address up in the DNS.
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(self.server_address)

    def handle_error(self, *_):
        pass

    def __exit__(self, *_):
        self.release.set()
        self.shutdown()
        self.server_close()


@contextmanager
def traffic(url, clients=2):
    """Requests, one after another, until the block ends. Gives the list of those that have failed."""
    failed, stop = [], threading.Event()

    def client():
        while not stop.wait(0.005):
            try:
                get(url)
            except OSError as error:
                failed.append(error)

    threads = [threading.Thread(target=client) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield failed
    finally:
        stop.set()
        for thread in threads:
            thread.join()
