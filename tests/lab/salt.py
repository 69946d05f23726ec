"""Real Salt masters with salt-api, in a network namespace that the caller has made.

Also a member with a real minion. Its `sudo` and `systemctl` are fakes.
"""

import json
import secrets
import shutil
import socket
import ssl
import subprocess
import urllib.request
from contextlib import ExitStack

from bootstrapper._shared.paths import shipped
from bootstrapper._shared.protocol.checkpoint import apply_events, for_next_action
from bootstrapper._shared.protocol.order import Checkpoint
from tests.lab import parts
from tests.lab.machine import Machine
from tests.lab.waiting import wait_until

EXAMPLE = shipped("templates") / "jobs/group-member.yaml"
USERNAME = "bootstrapper"
# What docs/guides/salt.md asks for.
PERMISSIONS = [
    {"@wheel": ["key.print", "key.finger_master", "key.accept_dict", "key.delete_dict"]},
    "test.ping",
    "minion.kill",
]
# There is no DNS here, and Salt would wait for it.
QUIET = {"enable_fqdns_grains": False, "enable_gpu_grains": False, "log_file": "/dev/null"}

SUDO = '#!/bin/sh\nexec "$@"\n'
SYSTEMCTL = """#!/bin/sh
pid=$(cat {folder}/pid 2>/dev/null)
case $1 in
is-active) grep -qs '^State:.[^Z]' "/proc/${{pid:-0}}/status" ;;
stop) [ -z "$pid" ] || kill -KILL "-$pid" 2>/dev/null; rm -f {folder}/pid ;;
start)
    # Nothing reaps a minion that was killed, so Salt would take it for one that runs.
    rm -f {folder}/pid {folder}/var/*pidfile
    setsid sh -c 'echo $$ >{folder}/pid; exec {minion} --disable-keepalive -c {folder}' \\
        </dev/null >>{folder}/log 2>&1 &
    until [ -s {folder}/pid ]; do sleep 0.02; done ;;
esac
"""
ROOT = """
echo 'PATH=/run/bin:$PATH' >>/etc/profile
sed -i 's|^root:.*|root:x:0:0::/home:/bin/sh|' /etc/passwd
"""


def member_script(folder, programs, user):
    """Shell lines that install a minion with `folder` as its /etc/salt, and the fakes in `programs`."""
    config = QUIET | {
        "pki_dir": f"{folder}/pki/minion",
        **{name: f"{folder}/var/{name}" for name in ("cachedir", "sock_dir", "pidfile", "extension_modules")},
        "user": user,
        "mine_enabled": False,
    }
    files = {
        f"{folder}/minion": json.dumps(config),
        f"{programs}/sudo": SUDO,
        f"{programs}/salt-call": f'#!/bin/sh\nexec {parts.tool("salt", "salt-call")} "$@"',
        f"{programs}/systemctl": SYSTEMCTL.format(folder=folder, minion=parts.tool("salt", "salt-minion")),
    }
    written = "".join(f"cat >{path} <<'END'\n{text}\nEND\n" for path, text in files.items())
    return f"mkdir -p {folder}/var {programs}\n{written}chmod +x {programs}/*\n"


class Member(Machine):
    """A machine with OpenSSH at a loopback address, and a minion that is installed but not started."""

    def __init__(self, address, ssh_port=2200, key=None):
        """`key` is a file from `make_key`, for members that share one. Otherwise it makes its own."""
        super().__init__()
        self.address, self.ssh_port, self._shared_key = address, ssh_port, key

    def __enter__(self):
        super().__enter__()
        if self._shared_key:
            self.key = self._shared_key
            shutil.copy(f"{self.key}.pub", self.authorized)
        self.inside("sh", "-ec", member_script("/etc/salt", "/run/bin", "root") + ROOT)
        settings = {
            "ListenAddress": f"{self.address}:{self.ssh_port}",
            "HostKey": self.host_key,
            "AuthorizedKeysFile": self.authorized,
            "PermitRootLogin": "yes",
            "PidFile": "none",
            "StrictModes": "no",
            "UsePAM": "yes",
        }
        options = [f"-o{name}={value}" for name, value in settings.items()]
        # Machine.sshd also listens on 127.0.0.1, at a port that the next machine would choose too.
        self.start(self._sshd, "-D", "-e", "-f", "/dev/null", *options)
        wait_until(lambda: _listens(self.address, self.ssh_port))
        return self

    def kill(self):
        """As a power cut does. The address is then free for another."""
        self._holder.kill()
        wait_until(lambda: not _listens(self.address, self.ssh_port))

    def minion_key(self, kind="pub"):
        return self.inside("cat", f"/etc/salt/pki/minion/minion.{kind}").strip()

    def systemctl(self, verb):
        return self.inside("sh", "-c", f"/run/bin/systemctl {verb} salt-minion; echo $?") == "0\n"

    def inputs(self):
        """For templates/jobs/group-member.yaml."""
        return {"address": self.address, "ssh_port": self.ssh_port, "username": "root"}


def _listens(host, port):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


class Master:
    port = 8443

    def __init__(self, folder, host="127.0.0.1", password=None, **settings):
        """`settings` go into the master's configuration."""
        self.folder, self.host, self._settings = folder, host, settings
        self.password = password or secrets.token_hex(12)
        self.certificate, self.log = folder / "api.crt", folder / "master.log"
        self.pki = folder / "etc/salt/pki/master"

    def __enter__(self):
        self._configure()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """With the keys that it had when it stopped."""
        programs = [parts.tool("salt", name) for name in ("salt-master", "salt-api")]
        # In a new PID namespace, the old numbers are those of other processes.
        for stale in self.folder.glob("var/run/*.pid"):
            stale.unlink()
        # A PID namespace ends all of Salt's processes with the one that is ours.
        unshare = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
        script = '"$1" -c "$0" & "$2" -c "$0" & wait'
        with self.log.open("a") as log:
            self._process = subprocess.Popen(
                [*unshare, "sh", "-c", script, self.folder, *programs], stdout=log, stderr=log
            )
        try:
            wait_until(self._is_ready, 180, 0.5)
        except BaseException:
            self.stop()
            print(self.log.read_text())
            raise

    def stop(self):
        """As a crash does."""
        self._process.kill()
        self._process.wait()
        wait_until(lambda: not any(_listens(self.host, port) for port in (self.port, 4505, 4506)))

    def _configure(self):
        key, users = self.folder / "api.key", self.folder / "users"
        subject = ["-subj", "/CN=salt-api", "-addext", f"subjectAltName=IP:{self.host}"]
        kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
        files = ["-keyout", key, "-out", self.certificate]
        subprocess.run(["openssl", "req", "-x509", *kind, *subject, *files], check=True, capture_output=True)
        users.write_text("".join(f"{name}:{self.password}\n" for name in (USERNAME, "tester", "viewer")))
        accounts = {USERNAME: PERMISSIONS, "tester": [".*", "@wheel"], "viewer": [{"@wheel": ["key.print"]}]}
        api = {"host": self.host, "port": self.port, "ssl_crt": str(self.certificate), "ssl_key": str(key)}
        config = QUIET | {
            "root_dir": str(self.folder),
            "sock_dir": "/s",
            "interface": self.host,
            "worker_threads": 3,
            "netapi_enable_clients": ["local", "wheel"],
            "external_auth": {"file": {"^filename": str(users), **accounts}},
            "rest_cherrypy": api,
        }
        (self.folder / "master").write_text(json.dumps(config | self._settings))

    def _is_ready(self):
        assert self._process.poll() is None
        try:
            return self.call(client="wheel", fun="key.list_all")
        except OSError:
            return False

    def call(self, **call):
        """As another user, and without a session: not the driver's way."""
        body = [{"username": "tester", "password": self.password, "eauth": "file", **call}]
        request = urllib.request.Request(
            f"https://{self.host}:{self.port}/run",
            json.dumps(body).encode(),
            {"Content-Type": "application/json"},
        )
        tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=self.certificate))
        with urllib.request.build_opener(urllib.request.ProxyHandler({}), tls).open(
            request, timeout=90
        ) as reply:
            return json.load(reply)["return"][0]

    def answering(self, target="*", timeout=10):
        """The minions that answer test.ping."""
        answers = self.call(
            client="local", fun="test.ping", tgt=target, timeout=timeout, gather_job_timeout=1
        )
        return {name for name, answer in answers.items() if answer is True}

    def key_folder(self, state):
        names = {"accepted": "", "pending": "_pre", "denied": "_denied", "rejected": "_rejected"}
        return self.pki / f"minions{names[state]}"

    def keys(self, state="accepted"):
        """From the master's own files."""
        return {file.name: file.read_text().strip() for file in self.key_folder(state).glob("[!.]*")}

    def traces(self, name):
        """The key that it has under a name, for each state."""
        found = {state: self.keys(state).get(name) for state in ("accepted", "pending", "denied", "rejected")}
        return {state: key for state, key in found.items() if key}

    def inputs(self):
        """For templates/jobs/group-member.yaml."""
        certificate = self.certificate.read_text()
        return {
            "master": self.host,
            "master_port": self.port,
            "master_ca": certificate,
            "master_eauth": "file",
        }


class Masters(ExitStack):
    """A master and its backup. They have one key pair and one password, and share nothing else."""

    def __init__(self, folder, hosts=("127.0.0.1", "127.0.1.1"), **settings):
        super().__init__()
        self.password = secrets.token_hex(12)
        self.first = Master(folder / "a", hosts[0], self.password, **settings)
        self.backup = Master(folder / "b", hosts[1], self.password, **settings)

    def __enter__(self):
        self.first.folder.mkdir()
        self.backup.pki.mkdir(parents=True)
        with ExitStack() as started:
            started.enter_context(self.first)
            for name in ("master.pem", "master.pub"):
                shutil.copy(self.first.pki / name, self.backup.pki)
            started.enter_context(self.backup)
            self.push(started.pop_all())
        return self

    def __iter__(self):
        return iter((self.first, self.backup))

    def inputs(self):
        """For templates/jobs/group-member.yaml."""
        backup = {"backup_master": self.backup.host, "backup_master_ca": self.backup.certificate.read_text()}
        return self.first.inputs() | backup


class Membership:
    """Runs the example job for one member. HAProxy is at 127.0.0.1, and the member "serves" its SSH."""

    def __init__(self, machine, masters, direct):
        """`masters` is a Master or Masters."""
        self.machine, self.direct = machine, direct
        direct.secrets = {"ssh_key": machine.key.read_text(), "master_password": masters.password}
        given = {"port": machine.ssh_port, "balancer": "127.0.0.1", "patience": "1s"}
        self.inputs = {
            key: str(value) for key, value in (masters.inputs() | machine.inputs() | given).items()
        }
        self.job = EXAMPLE.read_text()
        self.memory = Checkpoint()

    def run(self, name, action="CREATE", **inputs):
        """As Heat does: an action that has failed goes on, and the next one has its captures."""
        inputs = self.inputs | {"name": name} | inputs
        done = self.direct(self.job, inputs=inputs, action=action, memory=self.memory)
        self.memory = apply_events(self.memory, done.events)
        if done.code == 0:
            self.memory = for_next_action(self.memory, {}, succeeded=False)
        return done

    def leave(self, name, **inputs):
        self.memory = for_next_action(self.memory, {}, succeeded=False)
        return self.run(name, "DELETE", **inputs)


def new_key():
    """The private and the public one."""
    private = subprocess.check_output(["openssl", "genrsa", "2048"], text=True)
    return private, subprocess.check_output(["openssl", "pkey", "-pubout"], input=private, text=True).strip()
