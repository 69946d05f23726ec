"""Brings a plan's fault about at its point, and keeps what it has seen pass."""

import base64
import os
import re
import signal
import threading
import time
import zlib
from collections import Counter
from contextlib import suppress

from tests.system.faults.proxies import Drop

_UNAVAILABLE = b'HTTP/1.1 503 Service Unavailable\r\nContent-Length: 21\r\n\r\n{"errors":["sealed"]}'
_FLOODS = (
    'yes "$1 and more"',
    "yes | tr -d '\\n'",
    "yes \"$(printf '\\033[1mx\\033[K\\r')\"",
    "cat /dev/urandom",
)
_SIGNATURE = 64


class Meddler:
    def __init__(self, world, site, cli):
        self._world, self._site, self._cli, self._plan = world, site, cli, site.plan
        self.launcher = None
        self.has_struck = False
        self.exchanges = Counter()
        # Signals, and the worker's console, command line and environment, none of which outlasts the run.
        self.seen = set()
        # Those of Vault's that a worker was given.
        self.tokens = set()
        self._signals = []
        self._lock = threading.Lock()
        self._over = threading.Event()
        self._restart = None
        # How many more requests fail, for each kind of traffic.
        self._outage = Counter()
        self._is_stalled = False
        world.to_router.meddle = world.to_host.meddle = self._link
        world.to_vault.meddle, world.to_launcher.meddle = self._vault, self._signal
        if self._plan.fault == "endless output":
            self._flood(f"touch flooded; {_FLOODS[self._plan.variant % len(_FLOODS)]}")

    def mend(self):
        """Put right whatever is still broken. No fault comes after this."""
        with self._lock:
            self._over.set()
        self._outage.clear()
        if self._restart:
            self._restart.join()
        self._world.cut_all()
        self._bring_files_back()
        if self._plan.fault == "endless output":
            self._flood("")
            self.has_struck = (self._site.users[-1].home / "flooded").exists()

    def _flood(self, command):
        place = ("login", "count", "mint")[self._plan.exchange - 1]
        (self._site.users[-1].home / f"{place}.extra").write_text(command)

    def _exchange(self, traffic, deliver):
        with self._lock:
            self.exchanges[traffic] += 1
            due = (traffic, self.exchanges[traffic]) == (self._plan.traffic, self._plan.exchange)
        if due and not self._plan.delivered:
            self._strike()
        if self._outage[traffic] > 0:
            self._outage[traffic] -= 1
            return self._refuse()
        answer = deliver()
        if due and self._plan.delivered:
            self._strike()
            if self._outage[traffic] > 0:
                return self._refuse()
        return answer

    def _refuse(self):
        if self._plan.variant % 2:
            raise Drop
        return _UNAVAILABLE

    def _link(self, deliver):
        self._wait_out_stall()
        self._exchange("link", deliver)

    def _vault(self, request, deliver):
        answer = self._exchange("vault", lambda: deliver(request))
        if b"/sys/wrapping/unwrap" in request:
            self.tokens |= {token.decode() for token in re.findall(rb"hvs\.[\w-]+", answer)}
        return answer

    def _signal(self, request, deliver):
        if not request.startswith(b"POST"):
            self.seen |= set(self._world.workers().values())
            return deliver(request)
        with suppress(ValueError, zlib.error):  # A worker that is killed may have sent only half.
            self.seen.add(zlib.decompress(base64.b64decode(request.partition(b"\r\n\r\n")[2])[_SIGNATURE:]))
        for worker in self._cli.workers():
            with suppress(OSError):
                self.seen.add((worker / "console").read_bytes())
        self._signals.append(lambda: deliver(request))
        return self._exchange("signal", self._signals[-1])

    def _strike(self):
        with self._lock:
            if self._over.is_set():
                return
            self.has_struck = True
            self._damage()
        if self._plan.fault == "cut link":
            raise Drop
        if self._plan.fault in ("stall link", "delay signal") and not self._plan.lasts:
            # The last of these is longer than a worker waits for an answer, so the signal crosses its repeat.
            late = 11 if self._plan.fault == "delay signal" else 3.5
            time.sleep((0.3, 1.2, 2.5, late)[self._plan.variant % 4])
        self._wait_out_stall()

    def _wait_out_stall(self):
        if self._is_stalled and not self._over.is_set():
            self._over.wait()
            raise Drop

    def _damage(self):
        plan = self._plan
        failures = 10**9 if plan.lasts else 1 + plan.variant % 3
        if plan.fault in ("kill launcher", "kill both"):
            self.launcher.kill()
        if plan.fault in ("kill worker", "kill both"):
            with suppress(ValueError, OSError):  # Vault is asked for a token before there is a worker.
                os.kill(self._cli.worker_pid(), signal.SIGKILL)
                return
            self.has_struck = plan.fault == "kill both"
        elif plan.fault == "kill appliance":
            self._kill_appliance()
        elif plan.fault == "stall link":
            self._is_stalled = plan.lasts
        elif plan.fault == "receiver fails":
            self._outage["signal"] = failures
        elif plan.fault == "store fails" and plan.store == "vault":
            self._outage["vault"] = failures
        elif plan.fault == "store fails":  # As when its disk is unmounted.
            self._site.files.rename(self._site.files.with_name("unmounted"))
        elif plan.fault == "repeat signal":
            for again in (*reversed(self._signals), self._signals[-1]):
                with suppress(OSError, Drop):
                    again()

    def _kill_appliance(self):
        world = self._world
        is_router = self._plan.shape == "one" and self._plan.variant % 3
        (world.kill_router if is_router else world.kill_host)()
        self._restart = threading.Thread(target=world.start_router if is_router else world.start_host)
        self._restart.start()

    def _bring_files_back(self):
        with suppress(FileNotFoundError):
            self._site.files.with_name("unmounted").rename(self._site.files)
