"""Whether our time and memory grow linearly with the work."""

from dataclasses import dataclass

from tests.bench import contenders as start
from tests.bench import report
from tests.bench.contenders import OURS
from tests.bench.fake import QuickFake
from tests.bench.fleet import AT_A_TIME, addresses
from tests.bench.measure import Contender, Spoiled, median
from tests.bench.one_router import community_lists

# Ten times the work adds 10 times the cost if growth is linear, and 100 times if it is quadratic.
LIMIT = 15
# Each quantity, with the smallest difference that is more than noise.
QUANTITIES = {
    "seconds": ("time", 0.1),
    "processor": ("processor", 0.1),
    "worker_memory": ("worker", 2),
    "memory": ("launcher", 2),
}


@dataclass(frozen=True)
class CheckedFake:
    fake: QuickFake
    work: dict[str, list[str]]
    printed: str = ""
    password = "not-asked-for"

    def reset(self):
        self.fake.configured.clear()

    def check(self, output):
        if self.fake.configured != self.work:
            raise Spoiled("the fake was not sent each line once, in order")
        if self.printed not in output:
            raise Spoiled(f"the result lacks {self.printed}: {output[-300:]}")


def _lines(fake, count):
    lines = community_lists(count)
    command = start.ours(fake.port, start.config_step(lines), transport="telnet")
    return command, CheckedFake(fake, {"127.0.0.1": lines})


def _output(fake, megabytes):
    show, last = fake.offer_log(round(megabytes * 1e6))
    steps = (
        f"  - run: {show}\n    timeout: 8m\n    capture: {{last: '(entry {last}) '}}\n"
        "outputs:\n  last: 'read to {{ captured.last }}'\n"
    )
    command = start.ours(fake.port, steps, transport="telnet")
    return command, CheckedFake(fake, {"127.0.0.1": []}, f"read to entry {last}")


def _rows(fake, count):
    work = {address: community_lists(10, f"{address}-") for address in addresses(count)}
    steps = start.config_step(community_lists(10, "{{ inputs.address }}-"))
    command = start.ours(fake.port, steps, "--parallel", AT_A_TIME, transport="telnet", addresses=work)
    return command, CheckedFake(fake, work)


SERIES = {
    "lines": (_lines, (1, 5_000, 50_000)),
    "MB of output": (_output, (0.001, 5, 50)),
    "rows": (_rows, (1, 100, 1_000)),
}


def growth(bench):
    report.heading(
        "Growth",
        "Ours alone, against a fake appliance over telnet. The smallest size gives the fixed cost. "
        "The factor is what the largest adds to that, over what the middle one adds: "
        "10 is linear, and 100 quadratic.",
    )
    goals = []
    with QuickFake() as fake:
        for unit, (make, sizes) in SERIES.items():
            results = bench.race(
                [Contender(f"{OURS}, {unit}: {size:,}", *make(fake, size)) for size in sizes], watched=True
            )
            report.table(
                ["", "Median, s", "Processor, s", "Worker's peak, MB", "Launcher's peak, MB", "Samples"],
                [
                    [name, *(f"{median(samples, quantity):.2f}" for quantity in QUANTITIES), len(samples)]
                    for name, samples in results.items()
                ],
            )
            goals.append([f"Linear from {sizes[1]:,} to {sizes[2]:,} {unit}", _linear(results), ""])
    return report.goals(goals)


def _linear(results):
    if len(results) < 3:
        return "not measured"
    factors = {}
    for quantity, (name, noise) in QUANTITIES.items():
        fixed, middle, largest = (median(samples, quantity) for samples in results.values())
        factors[name] = max(largest - fixed, 0) / max(middle - fixed, noise)
    each = ", ".join(f"{name} {factor:.1f}" for name, factor in factors.items())
    return f"{report.verdict(max(factors.values()) <= LIMIT)}: {each}, limit {LIMIT}"
