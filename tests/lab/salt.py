"""A real Salt master with salt-api, in a network namespace that the caller has made.

Also what a member needs for a real minion. Its `sudo` and `systemctl` are fakes.
"""

import json
import secrets
import ssl
import subprocess
import urllib.request

from tests.lab import parts
from tests.lab.waiting import wait_until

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
    rm -f {folder}/pid
    setsid sh -c 'echo $$ >{folder}/pid; exec {minion} --disable-keepalive -c {folder}' \\
        </dev/null >>{folder}/log 2>&1 &
    until [ -s {folder}/pid ]; do sleep 0.02; done ;;
esac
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
        f"{programs}/systemctl": SYSTEMCTL.format(folder=folder, minion=parts.tool("salt", "salt-minion")),
    }
    written = "".join(f"cat >{path} <<'END'\n{text}\nEND\n" for path, text in files.items())
    return f"mkdir -p {folder}/var {programs}\n{written}chmod +x {programs}/sudo {programs}/systemctl\n"


class Master:
    port = 8443

    def __init__(self, folder, host="127.0.0.1"):
        self.folder, self.host = folder, host
        self.password = secrets.token_hex(12)
        self.certificate, self.log = folder / "api.crt", folder / "master.log"

    def __enter__(self):
        programs = [parts.tool("salt", name) for name in ("salt-master", "salt-api")]
        self._configure()
        # A PID namespace ends all of Salt's processes with the one that is ours.
        unshare = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
        script = '"$1" -c "$0" & "$2" -c "$0" & wait'
        with self.log.open("w") as log:
            self._process = subprocess.Popen(
                [*unshare, "sh", "-c", script, self.folder, *programs], stdout=log, stderr=log
            )
        try:
            wait_until(self._is_ready, 180, 0.5)
        except BaseException:
            self.__exit__()
            print(self.log.read_text())
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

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
        (self.folder / "master").write_text(json.dumps(config))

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
        return self.folder / f"etc/salt/pki/master/minions{names[state]}"

    def keys(self, state="accepted"):
        """From the master's own files."""
        return {file.name: file.read_text().strip() for file in self.key_folder(state).glob("[!.]*")}

    def inputs(self):
        """For templates/jobs/group-member.yaml."""
        certificate = self.certificate.read_text()
        return {
            "master": self.host,
            "master_port": self.port,
            "master_ca": certificate,
            "master_eauth": "file",
        }
