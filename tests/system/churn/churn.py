"""Members join and leave while the watch is killed, HAProxy is reloaded and a master is stopped."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from itertools import cycle

from tests.lab.haproxy import traffic
from tests.lab.waiting import wait_until
from tests.system.churn.site import PORT, Instance

# There are few, so each is used again and again, and in ever new pairs.
NAMES = [f"web-{number}" for number in range(8)]
ADDRESSES = [f"10.0.0.{number}" for number in range(11, 19)]
FEWEST, MOST, AT_ONCE = 2, 5, 3
PATIENCE = 600


@dataclass
class Churn:
    """The seed gives each choice. Which members are free at that moment depends on the machine's speed."""

    site: object
    seed: int
    counts: Counter = field(default_factory=Counter)
    complaints: list = field(default_factory=list)
    # Those that have joined, and have not been told to leave.
    members: list = field(default_factory=list)
    # Those that are joining, or hold a name or an address yet.
    busy: list = field(default_factory=list)

    def run(self, changes):
        """Every tenth change or so comes with a fault, and a short churn has one of each too."""
        self.chance, self.lock = random.Random(self.seed), threading.RLock()
        faults = cycle([self.kill_watch, self.reload, self.stop_master, self.reload])
        self.join(self._launch(), 0)
        with traffic(self.site.haproxy.url, 4) as lost:
            self._change(changes - 1, faults, min(10, changes // 4))
            self._check_end()
        self.complaints += [f"a request was lost: {error}" for error in lost]
        self.counts["requests"] = self.site.served
        self.site.haproxy.restart_from_file()
        self._compare("the pool after a restart", self.site.haproxy.pool(), self._endpoints())

    def _change(self, changes, faults, between_faults):
        with ThreadPoolExecutor(AT_ONCE) as pool, ThreadPoolExecutor(1) as trouble:
            running, troubles = set(), []
            number = 0
            while number < changes:
                while len(running) >= AT_ONCE or not (change := self._next_change()):
                    done, running = wait(running, return_when=FIRST_COMPLETED)
                    for each in done:
                        each.result()
                running.add(pool.submit(*change))
                number += 2 if change[0] == self.die else 1
                if number > len(troubles) * between_faults:
                    fault = next(faults)
                    troubles.append(trouble.submit(fault, self.chance.uniform(0, 6), self.chance.random()))
            for each in (*running, *troubles):
                each.result()

    def _next_change(self):
        with self.lock:
            can_join = len(self.members) + len(self.busy) < MOST
            can_leave = len(self.members) > FEWEST
            if can_join and not (can_leave and self.chance.random() < 0.5):
                return self.join, self._launch(), self.chance.uniform(0, 15)
            if not can_leave:
                return None
            instance = self.members.pop(self.chance.randrange(len(self.members)))
            self.busy.append(instance)
            if self.chance.random() < 0.25:
                return self.die, instance, self.chance.random() < 0.5
            return self.leave, instance

    def _launch(self):
        holders = self.members + self.busy
        name = self.chance.choice(sorted(set(NAMES) - {each.name for each in holders}))
        address = self.chance.choice(sorted(set(ADDRESSES) - {each.address for each in holders}))
        instance = Instance(self.site, name, address)
        self.busy.append(instance)
        return instance

    def _answered(self, transition, instance):
        token = self.site.group.fire(transition, instance.id)["LifecycleActionToken"]
        wait_until(lambda: token not in self.site.hooks.waiting, PATIENCE, 0.01)
        if (transition, instance.id, "CONTINUE") not in self.site.hooks.answers:
            self.complaints.append(f"the {transition} of {instance.id} was abandoned")

    def join(self, instance, boot_seconds):
        """Its web server may come up long after its SSH server."""
        booting = threading.Timer(boot_seconds, self.site.start_web, [instance.address])
        booting.start()
        self._answered("join", instance)
        booting.join()
        with self.lock:
            self.busy.remove(instance)
            self.members.append(instance)
            self.counts["joins"] += 1

    def leave(self, instance):
        self._answered("leave", instance)
        self.site.end_web(instance.address)
        instance.terminate()
        with self.lock:
            self.busy.remove(instance)
            self.counts["leaves"] += 1

    def die(self, instance, has_notice):
        """Another takes its name and address before the watch has heard of it.

        Its web server is spared, so that every lost request is one that could have been saved.
        """
        instance.terminate()
        heir = Instance(self.site, instance.name, instance.address)
        with self.lock:
            self.busy[self.busy.index(instance)] = heir
            self.counts.update(["leaves", "deaths"])
        self.join(heir, 0)
        if has_notice:
            self._answered("leave", instance)

    def kill_watch(self, delay, _):
        time.sleep(delay)
        self.site.kill_watch()
        time.sleep(3)
        self.site.start_watch()
        self.counts["kills of the watch"] += 1

    def reload(self, delay, _):
        time.sleep(delay)
        before = self._endpoints()
        self.site.haproxy.reload()
        pool = self.site.haproxy.pool()
        settled = dict(before.items() & self._endpoints().items())
        self._compare("the pool after a reload", {name: pool.get(name) for name in settled}, settled)
        self.counts["reloads"] += 1

    def stop_master(self, delay, chance):
        time.sleep(delay)
        master = self.site.masters.first if chance < 0.5 else self.site.masters.backup
        master.stop()
        time.sleep(10 + chance % 0.5 * 80)  # A leave puts a master off after 30 s.
        master.start()
        self.counts["stops of a master"] += 1

    def _endpoints(self):
        with self.lock:
            return {each.name: f"{each.address}:{PORT}" for each in self.members}

    def _check_end(self):
        def is_settled():
            status = self.site.status()
            states = {each["id"]: each["state"] for each in status["members"] if each["state"] != "left"}
            return status["healthy"] and states == {each.id: "joined" for each in self.members}

        wait_until(is_settled, PATIENCE, 2)
        self._compare("the group", set(self.site.group.members()), {each.id for each in self.members})
        self._compare("the pool", self.site.haproxy.pool(), self._endpoints())
        keys = {each.name: each.machine.minion_key() for each in self.members}
        for master in self.site.masters:
            self._compare(f"the keys of {master.host}", master.keys(), keys)
            for state in ("pending", "denied", "rejected"):
                self._compare(f"the {state} keys of {master.host}", master.keys(state), {})
        wait_until(
            lambda: set().union(*(each.answering() for each in self.site.masters)) == set(keys), 180, 1
        )

    def _compare(self, what, found, wanted):
        if found != wanted:
            self.complaints.append(f"{what}: {found}, and not {wanted}")
