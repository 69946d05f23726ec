"""200 MB of firmware to real OpenSSH, from a job's file and from a URL."""

import filecmp
import hashlib
import json
import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.bench import report
from tests.bench.contenders import INSTALLED, OURS
from tests.bench.measure import Contender, Spoiled, median
from tests.lab import parts
from tests.lab.http_server import Server
from tests.lab.machine import Machine

MEGABYTES = 200


@dataclass(frozen=True)
class CheckedHost:
    source: Path
    target: Path
    password: str

    def reset(self):
        self.target.unlink(missing_ok=True)

    def check(self, output):
        if not filecmp.cmp(self.source, self.target, shallow=False):
            raise Spoiled("the host has other bytes")


def _ours(box, source, arguments, folder):
    job = {"version": 1, "secrets": {"admin": "env:ROUTER_PASSWORD"}, "appliances": {"box": box}}
    job["steps"] = [{"put": {"path": "fw.bin", **arguments}}]
    if "file" in arguments:
        os.link(source, folder / "fw.bin")
        job["files"] = ["fw.bin"]
    (folder / "job.yaml").write_text(json.dumps(job))
    return [INSTALLED / "bootstrapper/bin/bootstrapper", "run", "job.yaml"]


def _sftp(box, key, source, folder):
    (folder / "batch").write_text(f"put {source} fw.bin\n")
    options = ["-F", "none", "-o", "StrictHostKeyChecking=no", "-o", "UserKnownHostsFile=known"]
    program = parts.program("sftp", "apt-get install openssh-client")
    return [program, *options, "-i", key, "-P", box["port"], "-b", "batch", f"{box['username']}@127.0.0.1"]


def upload(bench):
    report.heading("An upload", f"{MEGABYTES} MB of random bytes to OpenSSH on loopback, by SFTP.")
    data = os.urandom(MEGABYTES * 10**6)
    with Machine() as machine, Server() as web:
        user, source = machine.user(), machine.folder / "fw.bin"
        source.write_bytes(data)
        web.routes["GET /fw.bin"] = (200, data)
        box = {"driver": "linux", "host": "127.0.0.1", "port": machine.sshd().port, "username": user.name}
        box["password"] = "{{ secrets.admin }}"
        url = {"url": f"http://127.0.0.1:{web.port}/fw.bin", "sha256": hashlib.sha256(data).hexdigest()}
        ways = {
            f"{OURS}, file": partial(_ours, box, source, {"file": "fw.bin"}),
            f"{OURS}, url": partial(_ours, box, source, url),
            "OpenSSH's sftp": partial(_sftp, box, machine.key, source),
        }
        host = CheckedHost(source, user.home / "fw.bin", user.password)
        results = bench.race([Contender(name, way, host) for name, way in ways.items()], watched=True)
    quantities = ("seconds", "processor", "worker_memory", "memory")
    report.table(
        ["", "Median, s", "Processor, s", "Worker's peak, MB", "Launcher's peak, MB", "Samples"],
        [
            [name, *(f"{median(samples, quantity):.2f}" for quantity in quantities), len(samples)]
            for name, samples in results.items()
        ],
    )
    return []
