"""Lines to one real FRR over SSH."""

from contextlib import contextmanager
from dataclasses import dataclass

from tests.bench import contenders as start
from tests.bench import report
from tests.bench.contenders import (
    ANSIBLE,
    BARE,
    BARE_PIPELINED,
    BLIND,
    ENSURE,
    NETMIKO,
    NORNIR,
    OURS,
    PIPELINED,
    SCRAPLI,
)
from tests.bench.delay import DelayingProxy
from tests.bench.measure import Contender, Spoiled, run_once
from tests.bench.report import against
from tests.lab.frr import Router

# Each of these waits for a line's reply, and stops at a rejected one.
PEERS = (NETMIKO, NORNIR, *SCRAPLI, ANSIBLE)
ROUND_TRIP = 0.02


def community_lists(count, prefix="L"):
    return [f"bgp community-list standard {prefix}{n} seq 5 permit 65000:{n}" for n in range(count)]


def require_exactly(lines, configuration):
    held = {line for line in configuration.splitlines() if line.startswith("bgp community-list")}
    if held != set(lines):
        raise Spoiled(f"the router lacks {len({*lines} - held)} lines, and has {len(held - {*lines})} others")


@dataclass(frozen=True)
class CheckedRouter:
    router: Router
    lines: list[str]

    @property
    def password(self):
        return self.router.password

    def reset(self):
        self.router.start_frr()

    def check(self, _output):
        require_exactly(self.lines, self.router.running())


@contextmanager
def checked_router(count):
    with Router() as router:
        yield CheckedRouter(router, community_lists(count))


def _entered(appliance, samples, port=Router.ssh_port, lines=None):
    """`samples` names the contenders, with the number of samples of each."""
    lines = lines or appliance.lines
    work = {"127.0.0.1": lines}
    ways = {
        OURS: start.ours(port, start.config_step(lines)),
        PIPELINED: start.ours(port, start.config_step(lines, pipeline=True)),
        ENSURE: start.ours(port, start.ensure_step(lines)),
        NETMIKO: start.netmiko(port, lines),
        NORNIR: start.nornir(port, work),
        **{name: start.scrapli(port, lines, tunings) for name, tunings in SCRAPLI.items()},
        ANSIBLE: start.ansible(port, lines),
        BLIND: start.netmiko(port, lines, "blind"),
        BARE: start.bare(port, work),
        BARE_PIPELINED: start.bare(port, work, in_flight=32),
    }
    return [Contender(name, ways[name], appliance, count) for name, count in samples.items()]


def errors(bench):
    report.heading("Who notices a rejected line", "The sixth of 11 lines is one that FRR does not know.")
    rows = []
    with checked_router(10) as appliance:
        lines = [*appliance.lines[:5], "bogus line", *appliance.lines[5:]]
        names = dict.fromkeys([OURS, PIPELINED, *PEERS, BLIND], 1)
        for contender in bench.chosen(_entered(appliance, names, lines=lines)):
            sample, held = run_once(contender), set(appliance.router.running().splitlines())
            if sample.code and held >= set(lines[:5]):
                rows.append([contender.name, sample.code, len(held & set(lines[6:]))])
            else:
                bench.spoil(contender.name, f"it did not fail at that line: {sample.output[-600:]}")
    report.table(["", "Exit code", "Later lines applied"], rows)
    return []


def short(bench):
    work = "10 lines"
    report.heading(work, "To FRR over SSH on loopback. Ours is a local worker, from launch to reap.")
    samples = {OURS: 11, NETMIKO: 5, **dict.fromkeys(SCRAPLI, 11), NORNIR: 3, ANSIBLE: 3, BARE: 5}
    with checked_router(10) as appliance:
        results = bench.race(_entered(appliance, samples))
    report.times(results, OURS)
    return report.goals([[work, *(against(results, OURS, limit, *PEERS) for limit in (1.25, 1))]])


def long(bench):
    work = "500 lines, loopback"
    report.heading(work, "To FRR over SSH. All but `ensure` wait for each prompt.")
    samples = {OURS: 7, ENSURE: 7, NETMIKO: 1, **dict.fromkeys(SCRAPLI, 7), NORNIR: 1, ANSIBLE: 3, BARE: 3}
    with checked_router(500) as appliance:
        results = bench.race(_entered(appliance, samples))
    report.times(results, OURS, ENSURE)
    return report.goals(
        [
            [work, *(against(results, OURS, limit, *PEERS) for limit in (1.3, 1))],
            ["The same, by `ensure`", *(against(results, ENSURE, limit, *PEERS) for limit in (1, 0.7))],
        ]
    )


def far(bench):
    work = "500 lines, 20 ms round trip"
    report.heading(
        work,
        "Through a proxy that delays each direction by 10 ms and does not limit throughput. "
        "Whatever waits for each prompt needs 10 s for the round trips alone. "
        f"The peers are those that stop at a rejected line; `{BLIND}` looks for errors only afterwards.",
    )
    samples = {OURS: 1, PIPELINED: 3, ENSURE: 3, NETMIKO: 1, NORNIR: 1, ANSIBLE: 1}
    samples |= {"scrapli, short-delays, no-echo": 1}
    samples |= {BLIND: 1, BARE: 1, BARE_PIPELINED: 3}
    with checked_router(500) as appliance, DelayingProxy(Router.ssh_port, ROUND_TRIP) as proxy:
        results = bench.race(_entered(appliance, samples, proxy.port))
    for name in set(results) & {OURS, BARE, *PEERS}:
        if min(sample.seconds for sample in results[name]) < len(appliance.lines) * ROUND_TRIP:
            del results[name]
            bench.spoil(name, "it took less than a round trip a line, so it did not wait for each prompt")
    report.times(results, OURS, PIPELINED, ENSURE)
    return report.goals(
        [
            [work, against(results, OURS, 0.85, NETMIKO), ""],
            ["The same, pipelined", *(against(results, PIPELINED, each, NETMIKO) for each in (0.12, 0.08))],
            ["The same, by `ensure`", *(against(results, ENSURE, each, NETMIKO) for each in (0.15, 0.08))],
        ]
    )
