"""Brings a plan's faults about at their points, and keeps what it has seen pass."""

import base64
import os
import re
import signal
import threading
import time
import traceback
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from tests.system.faults.proxies import Drop

_UNAVAILABLE = b'HTTP/1.1 503 Service Unavailable\r\nContent-Length: 21\r\n\r\n{"errors":["sealed"]}'
_FLOODS = (
    'yes "$1 and more"',
    "yes | tr -d '\\n'",
    "yes \"$(printf '\\033[1mx\\033[K\\r')\"",
    "cat /dev/urandom",
)
_DAEMONS = ("bgpd", "staticd", "bgpd", "zebra", "bgpd", "sshd")
_SIGNATURE = 64


class Meddler:
    """For one command."""

    def __init__(self, site, cli, faults):
        self._world, self._site, self._cli, self._plan = site.world, site, cli, site.plan
        self._waiting = list(faults)
        self.launcher = None
        self.struck = []
        # Since the last fault.
        self.exchanges = Counter()
        # Signals, and the worker's console, command line and environment, none of which outlasts the run.
        self.seen = set()
        # Those of Vault's that a worker was given.
        self.tokens = set()
        self._signals = []
        self._lock = threading.Lock()
        self._over = threading.Event()
        # What puts itself right while the command goes on.
        self._background = ThreadPoolExecutor()
        self._boots, self._errors = [], []
        # How many more requests fail, for each kind of traffic, and how.
        self._outage, self._hangs_up = Counter(), False
        self._is_stalled = False
        world = self._world
        world.to_router.meddle = world.to_host.meddle = self._link
        world.to_vault.meddle, world.to_launcher.meddle = self._vault, self._signal
        self._flood = None
        if faults and faults[0].name == "endless output":
            self._flood = self._waiting.pop(0)
            self._set_flood(f"touch flooded; {_FLOODS[self._flood.variant % len(_FLOODS)]}")

    def mend(self):
        """Put right whatever is still broken. No fault comes after this."""
        with self._lock:
            self._over.set()
        self._outage.clear()
        self._background.shutdown()
        self._world.free_disks()
        self._world.cut_all()
        with suppress(FileNotFoundError):
            self._site.files.with_name("unmounted").rename(self._site.files)
        if self._flood:
            self._set_flood("")
            if (self._site.users[-1].home / "flooded").exists():
                self.struck.append(self._flood)
        self._wait_for_boots()
        assert not self._errors, self._errors[0]

    def _set_flood(self, command):
        place = ("login", "count", "mint")[self._flood.exchange - 1]
        (self._site.users[-1].home / f"{place}.extra").write_text(command)

    def _exchange(self, traffic, deliver):
        due = None
        with self._lock:
            self.exchanges[traffic] += 1
            for fault in self._waiting[:1]:
                if (traffic, self.exchanges[traffic]) == (fault.traffic, fault.exchange):
                    due = fault
        if due and not due.delivered:
            self._strike(due)
        if self._outage[traffic] > 0:
            self._outage[traffic] -= 1
            return self._refuse()
        answer = deliver()
        if due and due.delivered:
            self._strike(due)
            if self._outage[traffic] > 0:
                return self._refuse()
        return answer

    def _refuse(self):
        if self._hangs_up:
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

    def _strike(self, fault):
        """All traffic waits while the damage is done."""
        with self._lock:
            if self._over.is_set():
                return
            try:
                if self._damage(fault) is not False:
                    self.struck.append(fault)
            except Exception:  # A proxy's thread would swallow it.
                self._errors.append(traceback.format_exc())
            self._waiting.remove(fault)
            self.exchanges.clear()
        if fault.name == "cut link":
            raise Drop
        if fault.name in ("stall link", "delay signal") and not fault.lasts:
            # The last of these is longer than a worker waits for an answer, so the signal crosses its repeat.
            late = 11 if fault.name == "delay signal" else 3.5
            time.sleep((0.3, 1.2, 2.5, late)[fault.variant % 4])
        if fault.name == "stall link":
            self._wait_out_stall()

    def _wait_out_stall(self):
        if self._is_stalled and not self._over.is_set():
            self._over.wait()
            raise Drop

    def _damage(self, fault):
        """False if there was nothing to damage."""
        if fault.name.startswith("kill"):
            return self._kill(fault)
        if fault.name == "reboot":
            self._reboot(fault)
        elif fault.name == "restart daemon":
            self._restart_daemon(fault)
        elif fault.name.startswith("full"):
            self._fill_disk(fault)
        elif fault.name == "stall link":
            self._is_stalled = fault.lasts
        elif fault.name == "receiver fails":
            self._begin_outage("signal", fault)
        elif fault.name == "store fails" and self._plan.store == "vault":
            self._begin_outage("vault", fault)
        elif fault.name == "store fails":  # As when its disk is unmounted.
            with suppress(FileNotFoundError):
                self._site.files.rename(self._site.files.with_name("unmounted"))
        elif fault.name == "repeat signal":
            for again in (*reversed(self._signals), self._signals[-1]):
                with suppress(OSError, Drop):
                    again()
        return True

    def _kill(self, fault):
        if fault.name != "kill worker":
            self.launcher.kill()
        if fault.name != "kill launcher":
            try:
                os.kill(self._cli.worker_pid(), signal.SIGKILL)
            except (ValueError, OSError):  # Vault is asked for a token before there is a worker.
                return fault.name == "kill both"
        return True

    def _begin_outage(self, traffic, fault):
        self._outage[traffic] = 10**9 if fault.lasts else 1 + fault.variant % 3
        self._hangs_up = fault.variant % 2

    def _is_for_router(self, fault):
        if self._plan.has_router and self._plan.has_host:
            return fault.variant < 8
        return self._plan.has_router

    def _wait_for_boots(self):
        for boot in self._boots:
            boot.result()

    def _reboot(self, fault):
        world = self._world
        self._wait_for_boots()
        if self._is_for_router(fault):
            appliance, link = world.router, world.to_router
        else:
            appliance, link = world.host, world.to_host
        appliance.power_off()
        link.cut()
        self._boots.append(self._background.submit(appliance.power_on))

    def _restart_daemon(self, fault):
        self._wait_for_boots()
        if self._is_for_router(fault):
            self._world.router.restart_daemon(_DAEMONS[fault.variant % len(_DAEMONS)])
        else:
            self._world.host.restart_sshd()

    def _fill_disk(self, fault):
        world = self._world
        self._wait_for_boots()
        if fault.name == "full ledger":
            world.ledger_disk.fill()
        elif fault.name == "full store":
            world.store_disk.fill()
        elif self._is_for_router(fault):
            world.router.fill_disk()
        else:
            world.host.disk.fill()
        if not fault.lasts:
            self._background.submit(self._free_disks_after, 1 + fault.variant % 3)

    def _free_disks_after(self, seconds):
        if not self._over.wait(seconds):
            with self._lock:
                self._world.free_disks()
