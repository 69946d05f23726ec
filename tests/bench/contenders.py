"""How each tool is started. `work` maps the address of each appliance to its lines."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.lab import parts

INSTALLED = parts.CACHE / "bench"
PEERS = Path(__file__).with_name("peers")

OURS, PIPELINED, ENSURE = "bootstrapper", "bootstrapper, pipelined", "bootstrapper, ensure"
NETMIKO, NORNIR, ANSIBLE = "netmiko", "Nornir with netmiko", "Ansible cli_config"
# Which tuning is best depends on the machine and the link, so several run and the fastest counts.
SCRAPLI = {
    ", ".join(["scrapli", *tunings]): tunings
    for tunings in [(), ("short-delays",), ("short-delays", "libssh2"), ("short-delays", "no-echo")]
}
BLIND = "netmiko, all lines at once"
BARE, BARE_PIPELINED = "bare paramiko", "bare paramiko, 32 in flight"

JOB = """\
version: 1
name: bench
timeout: 9m
inputs:
  address: {{type: string, default: 127.0.0.1}}
secrets:
  admin: env:ROUTER_PASSWORD
appliances:
  router:
    driver: frr
    transport: {transport}
    host: "{{{{ inputs.address }}}}"
    port: {port}
    username: netops
    password: "{{{{ secrets.admin }}}}"
steps:
"""


def install_ours():
    """From a wheel, by pip, which compiles the bytecode. The checkout may then change under a run."""
    pip = [_python("bootstrapper"), "-m", "pip", "--quiet", "--disable-pip-version-check", "install"]
    with tempfile.TemporaryDirectory() as folder:
        build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", folder]
        subprocess.run(build, cwd=parts.CHECKOUT, check=True, stdout=sys.stderr)
        [wheel] = Path(folder).iterdir()
        subprocess.run([*pip, "--no-index", "--no-deps", "--force-reinstall", wheel], check=True)


def _python(environment):
    return INSTALLED / environment / "bin/python"


def _written(path, text):
    path.write_text(text)
    return path


def config_step(lines, *, pipeline=False):
    keys = "      pipeline: true\n" if pipeline else ""
    return f"  - config:\n{keys}      lines: |\n" + "".join(f"        {line}\n" for line in lines)


def ensure_step(lines):
    return config_step(lines).replace("config:", "ensure:", 1)


def ours(port, steps, *options, transport="ssh", addresses=()):
    def prepare(folder):
        job = _written(folder / "job.yaml", JOB.format(port=port, transport=transport) + steps)
        each = ["--each", _written(folder / "rows.csv", "\n".join(["address", *addresses]))]
        return [INSTALLED / "bootstrapper/bin/bootstrapper", "run", job, *options, *each * bool(addresses)]

    return prepare


def our_update(port, old, new, password, transport="ssh"):
    """A CREATE of `ensure` that is not timed, and then its UPDATE."""

    def prepare(folder):
        create = ours(port, ensure_step(old), transport=transport)(folder)
        environment = os.environ | {"BOOTSTRAPPER_HOME": str(folder / "home"), "ROUTER_PASSWORD": password}
        subprocess.run(create, env=environment, check=True, capture_output=True)
        return ours(port, ensure_step(new), "--action=update", transport=transport)(folder)

    return prepare


def _script(environment, script, port, text, *arguments):
    return lambda folder: [
        *(_python(environment), PEERS / script, port, _written(folder / "work", text), *arguments)
    ]


def netmiko(port, lines, way="each"):
    return _script("netmiko", "with_netmiko.py", port, "\n".join(lines), way)


def scrapli(port, lines, tunings):
    return _script("scrapli", "with_scrapli.py", port, "\n".join(lines), *tunings)


def nornir(port, work, threads=1):
    return _script("netmiko", "with_nornir.py", port, json.dumps(work), threads)


def bare(port, work, threads=1, in_flight=1):
    return _script("netmiko", "with_paramiko.py", port, json.dumps(work), threads, in_flight)


def ansible(port, lines, match="none"):
    """With `match="line"` it reads the configuration, and sends only the lines that are not there."""

    def prepare(folder):
        file = _written(folder / "work", "\n".join(lines))
        values = {"ansible_port": port, "file": str(file), "match": match}
        playbook = shutil.copy(PEERS / "playbook.yaml", folder)
        program = INSTALLED / "ansible/bin/ansible-playbook"
        return [program, playbook, "--inventory", "127.0.0.1,", "--extra-vars", json.dumps(values)]

    return prepare
