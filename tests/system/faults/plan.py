"""What a run of the campaign does and suffers. It follows from the seed and the run's number alone."""

import random
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from tests.system.faults import configuration


class Job(NamedTuple):
    # In each 20 runs.
    runs: int
    router_steps: tuple[str, ...]
    host_steps: tuple[str, ...]
    # About how many exchanges it has when nothing goes wrong, in the order of TRAFFIC.
    exchanges: tuple[int, int, int]


TRAFFIC = ("signal", "link", "vault")
_CHANGE = ("lists", "peer", "save")
_ROTATION = ("count", "mint", "password")
JOBS = {
    "config": Job(2, _CHANGE, (), (9, 40, 10)),
    "mixed": Job(2, _CHANGE, _ROTATION, (18, 60, 36)),
    "create": Job(2, _CHANGE, (), (13, 46, 10)),
    "update": Job(3, _CHANGE, (), (14, 56, 10)),
    "delete": Job(2, _CHANGE, (), (9, 48, 10)),
    "undo": Job(3, _CHANGE, (), (21, 90, 10)),
    "rotation": Job(1, (), _ROTATION, (11, 30, 34)),
    "upload": Job(2, (), ("key", "image", "count"), (9, 52, 10)),
    "fleet": Job(1, (), _ROTATION, (21, 90, 90)),
    "shared fleet": Job(1, (), ("key", "password"), (16, 148, 31)),
    "router fleet": Job(1, _CHANGE, (), (28, 122, 18)),
}
# For each fault: the first fault of how many in 20 runs it is, and the traffic that it can be timed by.
FAULTS = {
    "kill worker": (3, ("signal", "link", "link", "vault")),
    "kill launcher": (2, ("signal", "link", "link", "vault")),
    "kill both": (1, TRAFFIC),
    "reboot": (3, ("link", "link", "signal")),
    "restart daemon": (2, ("link", "link", "signal")),
    "full ledger": (1, ("signal", "link")),
    "full store": (1, ("signal",)),
    "full appliance": (1, ("signal", "link")),
    "cut link": (2, ("link",)),
    "stall link": (1, ("link",)),
    "store fails": (1, ("signal", "vault")),
    "receiver fails": (1, ("signal",)),
    # These take turns in the twentieth.
    "repeat signal": (0, ("signal",)),
    "delay signal": (0, ("signal",)),
    "endless output": (0, ("appliance",)),
}
_ROUND = 20
_MAY_LAST = ("stall link", "store fails", "receiver fails", "full ledger", "full store", "full appliance")


@dataclass(frozen=True)
class Fault:
    name: str
    traffic: str
    # Counted from the start of the command, or from a fault that has struck in it.
    exchange: int
    # The fault comes once the request is delivered, and before its answer is.
    delivered: bool
    # It lasts until the command has ended.
    lasts: bool
    # Chooses among the forms of the fault.
    variant: int

    @property
    def is_fatal(self):
        return self.lasts or self.name.startswith("kill")

    def __str__(self):
        point = f"{'after' if self.delivered else 'before'} {self.traffic} {self.exchange}"
        return f"{self.name}{' for good' if self.lasts else ''} {point}"


@dataclass(frozen=True)
class Plan:
    number: int
    job: str
    store: str
    steps: tuple[str, ...]
    # The second waits for the first. After a fatal one, it strikes in the next command.
    faults: tuple[Fault, ...]
    # The router's settings that an earlier run has declared, and those of this one.
    old: dict
    new: dict
    # A DELETE comes "after" the recovery, "instead" of it, or "never".
    deletion: str
    # After the command is killed, a `reap` comes before the `rerun`.
    reaps: bool
    # The files to upload have old versions there.
    replaces: bool

    @property
    def is_fleet(self):
        return self.job.endswith("fleet")

    @property
    def has_router(self):
        return bool(JOBS[self.job].router_steps)

    @property
    def has_host(self):
        return bool(JOBS[self.job].host_steps)

    def __str__(self):
        return f"{self.number:4} {self.job:12} {self.store:5} {', then '.join(map(str, self.faults)):78}"


def plan_for(seed, number):
    job, first = _round_of(seed, (number - 1) // _ROUND)[(number - 1) % _ROUND]
    chance = random.Random(f"{seed}/{number}")
    faults = _faults(chance, job, first)
    store = chance.choice(["file", "file", "file", "vault"])
    if any(fault.traffic == "vault" for fault in faults):
        store = "vault"
    if any(fault.name == "full store" for fault in faults):
        store = "file"
    old, new = (configuration.drawn(chance, edition) for edition in (0, 1))
    if job in ("create", "update", "delete", "undo") and number % 3 == 0:
        old, new = old | configuration.long_lists(0), new | configuration.long_lists(1)
    deletion = "never"
    if job in ("create", "update", "undo"):
        deletion = chance.choice(["never", "never", "after", "instead"])
    return Plan(
        number,
        job,
        store,
        _steps(chance, job),
        faults,
        old if job in ("update", "delete", "undo") else {},
        new,
        deletion,
        reaps=chance.random() < 0.5,
        replaces=chance.random() < 0.5,
    )


@cache
def _round_of(seed, count):
    """A job and a first fault for each of 20 runs. They are dealt, so that a short campaign has them all."""
    chance = random.Random(f"{seed}/round {count}")
    jobs = [name for name, job in JOBS.items() for _ in range(job.runs)]
    faults = [name for name, (runs, _) in FAULTS.items() for _ in range(runs)]
    rare = [name for name in FAULTS if name not in faults]
    faults.append(rare[count % len(rare)])
    chance.shuffle(faults)
    while True:
        chance.shuffle(jobs)
        if all(map(_fits, jobs, faults)):
            return list(zip(jobs, faults, strict=True))


def _fits(job, fault):
    needed_step = {"full store": "password", "endless output": "mint"}.get(fault)
    return needed_step is None or needed_step in JOBS[job].host_steps


def _faults(chance, job, name):
    exchanges = dict(zip(TRAFFIC, JOBS[job].exchanges, strict=True), appliance=3)
    traffic = chance.choice(FAULTS[name][1])
    first = _fault(chance, name, traffic, exchanges[traffic])
    if chance.random() < 0.4:
        return (first,)
    names = [each for each, (runs, _) in FAULTS.items() for _ in range(runs) if _fits(job, each)]
    if traffic == "vault":
        names = [each for each in names if each != "full store"]
    second = chance.choice(names)
    later_traffic = chance.choice([each for each in FAULTS[second][1] if each != "vault"])
    # A rerun has less to do. Half of the others come while the first is being recovered from.
    share = 0.7
    if not first.is_fatal:
        share = (1 - first.exchange / exchanges[traffic]) * chance.choice([0.4, 1]) + 0.1
    return first, _fault(chance, second, later_traffic, round(exchanges[later_traffic] * share))


def _fault(chance, name, traffic, exchanges):
    # A disk that is full for a moment is seldom noticed.
    odds_to_last = 0.7 if name.startswith("full") else 0.35
    lasts = name == "endless output" or (name in _MAY_LAST and chance.random() < odds_to_last)
    exchange = chance.randint(1, max(exchanges, 1))
    return Fault(name, traffic, exchange, chance.random() < 0.5, lasts, chance.randrange(12))


def _steps(chance, job):
    """The host's come in any order, and anywhere between the router's."""
    steps = list(JOBS[job].router_steps)
    for step in JOBS[job].host_steps:
        steps.insert(chance.randint(0, len(steps)), step)
    if job == "undo":
        steps.insert(chance.randint(2, 3), chance.choice(["test", "refused"]))
    return tuple(steps)
