"""A fake of Nova's API for serial consoles, after nova/api/openstack/compute/remote_consoles.py."""

import json
import os
import signal
import subprocess
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import openstack

from bootstrapper._control.clouds.openstack import Cloud
from tests.lab import parts
from tests.lab.machine import sockets
from tests.lab.waiting import wait_until


@dataclass
class Server:
    # Of its serial line, as QEMU offers it.
    port: int
    # One for each time that it is shown. The last one stays.
    statuses: list = field(default_factory=lambda: ["ACTIVE"])
    # The answers to the next requests for its console.
    errors: list = field(default_factory=list)


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def error(self, status):
        self.answer(status, {"computeFault": {"code": status, "message": f"error {status}"}})

    def do_GET(self):
        nova = self.server.nova
        if "/servers/" not in self.path:
            version = {"id": "v2.1", "status": "CURRENT", "min_version": "2.1", "version": "2.100"}
            self.answer(200, {"version": version | {"links": [{"rel": "self", "href": nova.url}]}})
        elif server := nova.servers.get(self.path.split("/")[3]):
            status = server.statuses.pop(0) if server.statuses[1:] else server.statuses[0]
            self.answer(200, {"server": {"status": status, "OS-EXT-STS:task_state": None}})
        else:
            self.error(404)

    def do_POST(self):
        nova, (*_, name, what) = self.server.nova, self.path.split("/")
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        console = {"protocol": "serial", "type": "serial"}
        if what != "remote-consoles" or name not in nova.servers:
            self.error(404)
        elif asked != {"remote_console": console}:
            self.error(400)
        elif nova.servers[name].errors:
            self.error(nova.servers[name].errors.pop(0))
        else:
            self.answer(200, {"remote_console": console | {"url": nova.console_url(name)}})


class FakeNova:
    def __init__(self, folder):
        self.folder = folder
        self.servers = {}
        self.tokens = []
        self._valid = folder / "tokens"
        self._valid.mkdir()
        self._started = []

    def __enter__(self):
        self._api = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._api.nova = self
        self.url = f"http://127.0.0.1:{self._api.server_port}/v2.1"
        threading.Thread(target=self._api.serve_forever, args=[0.01], daemon=True).start()
        self.base_url = "ws://127.0.0.1:1/"
        return self

    def __exit__(self, *_):
        self._api.shutdown()
        self._api.server_close()
        self.stop_programs()

    def stop_programs(self):
        while self._started:
            process = self._started.pop()
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    def _listen(self, command):
        """`command` is given a free port."""
        with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as free:
            port = free.server_port
        with (self.folder / f"{port}.log").open("w") as log:
            words = list(map(str, command(port)))
            self._started.append(subprocess.Popen(words, stdout=log, stderr=log, start_new_session=True))
        wait_until(lambda: sockets("listening", port))
        return port

    def start_proxy(self, *tls):
        python, script = parts.tool("websockify", "python"), Path(__file__).with_name("fake_serialproxy.py")
        port = self._listen(lambda port: [python, "-P", script, port, self._valid, *tls])
        self.base_url = f"{'wss' if tls else 'ws'}://127.0.0.1:{port}/"

    def serial_port(self, address):
        """Like QEMU's, it serves one client and leaves the next waiting. `address` is socat's."""
        socat = parts.program("socat", "apt-get install socat")
        options = "bind=127.0.0.1,fork,max-children=1,backlog=1"
        return self._listen(lambda port: [socat, "-t0", f"TCP-LISTEN:{port},{options}", address])

    def add_server(self, port=1, **fields):
        self.servers[name := str(uuid.uuid4())] = Server(port, **fields)
        return name

    def console_url(self, name):
        self.tokens.append(token := str(uuid.uuid4()))
        (self._valid / token).write_text(str(self.servers[name].port))
        return f"{self.base_url}?token={token}"

    def expire_tokens(self):
        for file in self._valid.iterdir():
            file.unlink()

    @property
    def settings(self):
        """For clouds.yaml."""
        return {"auth_type": "none", "auth": {"endpoint": self.url}, "compute_endpoint_override": self.url}

    def cloud(self, **more):
        return Cloud(openstack.connect(load_yaml_config=False, load_envvars=False, **self.settings | more))
