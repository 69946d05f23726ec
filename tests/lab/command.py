"""Runs the `bootstrapper` command as a user would, with a home of its own."""

import json
import os
import re
import signal
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

PROGRAM = Path(sys.executable).with_name("bootstrapper")


def restore_signals():
    """The tests may themselves run under nohup, or in the background."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def statuses(self):
        return [step["status"] for step in self.json["steps"]]

    def succeeded(self):
        assert self.code == 0, self.out + self.err
        return self

    def failed(self, error, code=1):
        """The reason, once the error and the exit code are as expected."""
        assert (self.json["error"], self.code) == (error, code), self.out + self.err
        assert len(self.json["reason"]) <= 255 or code == 2
        return self.json["reason"]


class Command:
    def __init__(self, folder):
        self.folder = folder
        self.home = folder / "home"
        self.environment = {k: v for k, v in os.environ.items() if not k.startswith("VAULT_")}
        self.environment["BOOTSTRAPPER_HOME"] = str(self.home)
        self.environment["XDG_CONFIG_HOME"] = str(folder / "config")
        self.printed = ""
        self.allows_tracebacks = False
        self._started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self._started:
            process.kill()
            process.communicate()
        if self.workers():
            self("reap")

    def __call__(self, *arguments):
        return self.finish(self.start(*arguments))

    def start(self, *arguments):
        process = subprocess.Popen(
            [PROGRAM, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=restore_signals,
        )
        self._started.append(process)
        return process

    def finish(self, process):
        out, err = process.communicate(timeout=600)
        self._started.remove(process)
        self.printed += out + err
        assert self.allows_tracebacks or "Traceback" not in out + err, out + err
        return Outcome(process.returncode, out, err)

    def write(self, *parts, name="job.yaml"):
        (self.folder / name).write_text("".join(map(textwrap.dedent, parts)))
        return name

    def run(self, *parts, options=()):
        return self("run", self.write(*parts), "--json", *options)

    def take(self, *parts, options=()):
        """As `run`, but in this process, and so without a ledger. It knows -i, --action, env: and file:."""
        from tests.lab.direct import Direct

        direct, pairs = Direct(self.folder), list(zip(options[::2], options[1::2], strict=True))
        for name, store, path in re.findall(r"(\w+): (env|file):(\w+)", "".join(parts)):
            direct.secrets[name] = (
                self.environment[path] if store == "env" else (self.folder / path).read_text()
            )
        inputs = dict(value.split("=", 1) for option, value in pairs if option == "-i")
        return direct(*parts, inputs=inputs, action=dict(pairs).get("--action", "CREATE").upper())

    def workers(self):
        return sorted((self.home / "workers").glob("*"))

    def worker_pid(self):
        [worker] = self.workers()
        return int((worker / "pid").read_text())

    def everything_written(self):
        """All that was printed, and every byte under the home folder."""
        files = (file for file in self.home.rglob("*") if file.is_file())
        return self.printed + "".join(file.read_bytes().decode("latin-1") for file in files)


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
