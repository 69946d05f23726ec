"""Whether the time of `ensure` grows linearly with its lines, and its worker stays small."""

import time
from dataclasses import dataclass

from bootstrapper._shared.drivers.catalog import find_driver
from bootstrapper._shared.drivers.command_line.operations import Ensure
from bootstrapper._worker.ensure.converge import Convergence, Simulation
from bootstrapper._worker.ensure.ownership import Books
from bootstrapper._worker.ensure.parse import ShownLines
from bootstrapper._worker.ensure.plan import Goal
from tests.bench import contenders as start
from tests.bench import report
from tests.bench.fake import QuickFake
from tests.bench.measure import Contender, Spoiled, median

SIZES = (5_000, 50_000)
LIMIT, MEGABYTES = 12, 256


def routes(count, first=0):
    return [f"ip route 10.{n >> 16}.{n >> 8 & 255}.{n & 255}/32 Null0" for n in range(first, first + count)]


def in_force(configured):
    lines = {}
    for line in configured:
        if line.startswith("no "):
            del lines[line.removeprefix("no ")]
        else:
            lines[line] = None
    return list(lines)


class ShowingFake(QuickFake):
    def reply(self, command, configured):
        if command == b"show running-config":
            return "".join(
                f"{line}\r\n" for line in ["frr version 8.4.4", *in_force(configured), "end"]
            ).encode()
        return super().reply(command, configured)


@dataclass(frozen=True)
class Updated:
    fake: ShowingFake
    lines: list[str]
    password = "not-asked-for"

    def reset(self):
        self.fake.configured.clear()

    def check(self, output):
        if in_force(self.fake.configured["127.0.0.1"]) != self.lines:
            raise Spoiled(f"the fake does not hold just the new lines: {output[-300:]}")


def _update(fake, count):
    """It replaces half of the lines."""
    old, new = routes(count), routes(count, count // 2)
    return start.our_update(fake.port, old, new, Updated.password, "telnet"), Updated(fake, new)


def _planning_seconds(count):
    """The same UPDATE in this process: parse, plan, and plan again on the predicted result."""
    spec = find_driver("frr", {}).spec
    old, new = (spec.units(Ensure(lines=tuple(routes(count, first)))) for first in (0, count // 2))
    empty, books = ShownLines({}, spec.config), Books()
    books.adopt("", Goal(empty.declared(old)), empty)
    began = time.process_time()
    shown = ShownLines.parse(old, spec.config)
    wanted = shown.declared(new)
    staying = {edit.item for edit in wanted}
    goal, appliance = Goal(wanted, [item for item in books.owned if item not in staying]), Simulation(shown)
    books.adopt("", goal, shown)
    Convergence(goal, books).run(appliance)
    seconds = time.process_time() - began
    assert set(appliance.shown) == staying
    return seconds


def declared(bench):
    report.heading(
        "Declared configuration",
        "An UPDATE of `ensure` that replaces half of the lines. Planning is the best of three, in processor "
        "time. The whole run is against a fake appliance over telnet.",
    )
    planning = [min(_planning_seconds(size) for _ in range(3)) for size in SIZES]
    with ShowingFake() as fake:
        contenders = [Contender(f"{start.OURS}, {size:,} lines", *_update(fake, size)) for size in SIZES]
        results = bench.race(contenders, watched=True)
    if len(results) < len(SIZES):
        return []
    report.table(
        ["", "Planning, s", "Whole run, s", "Worker's peak, MB"],
        [
            [name, f"{seconds:.2f}", f"{median(samples):.2f}", f"{median(samples, 'worker_memory'):.0f}"]
            for seconds, (name, samples) in zip(planning, results.items(), strict=True)
        ],
    )
    factor = planning[1] / planning[0]
    peak = max(sample.worker_memory for samples in results.values() for sample in samples)
    return report.goals(
        [
            ["Planning is linear", f"{report.verdict(factor <= LIMIT)}: {factor:.1f} x, limit {LIMIT}", ""],
            [
                "The worker stays small",
                f"{report.verdict(peak <= MEGABYTES)}: {peak:.0f} MB, limit {MEGABYTES}",
                "",
            ],
        ]
    )
