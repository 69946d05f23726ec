"""Times whole processes, in turns, each against an appliance that is reset before and checked after."""

import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Thread, Timer

PATIENCE = 600


class Spoiled(Exception):
    """A sample that must not count."""


@dataclass(frozen=True)
class Contender:
    name: str
    # Writes its files into an empty folder, and returns its command.
    prepare: Callable[[Path], list]
    # Has `reset()`, `check(output)` and `password`.
    appliance: object
    # The most samples that it gets, unless SAMPLES is given.
    samples: int = 3


@dataclass
class Sample:
    seconds: float = 0
    processor: float = 0
    # The processor time of the whole machine, so with the appliances'.
    machine: float = 0
    code: int = 0
    output: str = ""
    # Peaks of resident memory in MB, of the process itself and of our worker.
    memory: float = 0
    worker_memory: float = 0
    worker_command: list[str] = field(default_factory=list)


def median(samples, quantity="seconds"):
    return statistics.median(getattr(sample, quantity) for sample in samples)


def run_once(contender, *, watched=False):
    """Watching the memory takes a little processor time, so only the rows that report it do."""
    contender.appliance.reset()
    with tempfile.TemporaryDirectory(prefix="bench-") as name, tempfile.TemporaryFile("w+") as output:
        folder, sample, ended = Path(name), Sample(), Event()
        command = [str(word) for word in contender.prepare(folder)]
        environment = {
            "PATH": f"{Path(command[0]).parent}:{os.environ['PATH']}",
            "LANG": "C.UTF-8",
            "HOME": name,
            "BOOTSTRAPPER_HOME": str(folder / "home"),
            "ROUTER_PASSWORD": contender.appliance.password,
        }
        busy, start = _busy_seconds(), time.perf_counter()
        with subprocess.Popen(
            command, cwd=folder, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
        ) as process:
            helpers = [Timer(PATIENCE, os.kill, [process.pid, signal.SIGTERM])]
            if watched:
                helpers.append(Thread(target=_watch, args=[process.pid, folder, sample, ended]))
            for helper in helpers:
                helper.start()
            try:
                _, status, usage = os.wait4(process.pid, 0)
                sample.seconds, sample.machine = time.perf_counter() - start, _busy_seconds() - busy
                sample.code = process.returncode = os.waitstatus_to_exitcode(status)
            finally:
                helpers[0].cancel()
                ended.set()
                process.terminate()
                for helper in helpers:
                    helper.join()
        output.seek(0)
        sample.output, sample.processor = output.read(), usage.ru_utime + usage.ru_stime
        if list(folder.glob("home/workers/*")):
            raise Spoiled("the worker was not reaped")
        return sample


def _busy_seconds():
    user, nice, system, _idle, _waiting, hard, soft = map(int, Path("/proc/stat").read_text().split()[1:8])
    return (user + nice + system + hard + soft) / os.sysconf("SC_CLK_TCK")


def _watch(pid, folder, sample, ended):
    """The kernel keeps each process's peak, so only its last 10 ms can be missed."""
    worker = None
    while not ended.wait(0.01):
        with suppress(OSError, ValueError, IndexError, StopIteration):
            sample.memory = _peak(pid)
            worker = worker or int(next(folder.glob("home/workers/*/pid")).read_text())
            sample.worker_memory = _peak(worker)
            if words := Path(f"/proc/{worker}/cmdline").read_text():
                sample.worker_command = words.split("\0")


def _peak(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6


@dataclass
class Bench:
    samples: int | None
    only: list[str]
    spoiled: list[str] = field(default_factory=list)

    def wants(self, name):
        return not self.only or name.lower().startswith(tuple(self.only))

    def chosen(self, contenders):
        return [contender for contender in contenders if self.wants(contender.name)]

    def race(self, contenders, *, watched=False):
        """The samples by name. A contender that fails once has none."""
        due = {contender.name: self.samples or contender.samples for contender in contenders}
        results = {contender.name: [] for contender in self.chosen(contenders)}
        for turn in range(max(due.values())):
            # In alternating order, so that a drift in the machine's speed favours nobody.
            for contender in contenders[:: -1 if turn % 2 else 1]:
                if contender.name not in results or turn >= due[contender.name]:
                    continue
                try:
                    results[contender.name].append(self._sample(contender, watched))
                except Spoiled as reason:
                    del results[contender.name]
                    self.spoil(contender.name, reason)
        return results

    def spoil(self, name, reason):
        self.spoiled.append(name)
        print(f"**{name} failed:** {' '.join(str(reason).split())}\n")

    @staticmethod
    def _sample(contender, watched):
        sample = run_once(contender, watched=watched)
        if sample.code:
            raise Spoiled(f"exit code {sample.code}: {sample.output[-600:]}")
        contender.appliance.check(sample.output)
        print(f"  {contender.name}: {sample.seconds:.2f} s", file=sys.stderr)
        return sample
