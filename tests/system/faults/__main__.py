"""The fault campaign: `make faults`. docs/contributing/faults.md describes it."""

import argparse
import signal
import sys
import time
from collections import Counter
from contextlib import closing

from tests.system.faults.campaign import verdicts_on
from tests.system.faults.plan import FAULTS, JOBS, plan_for
from tests.system.faults.plants import PLANTS, has_caught, hunt


def table(verdicts):
    """How often each fault has struck in each job."""
    counts = Counter((fault, verdict.plan.job) for verdict in verdicts for fault in verdict.struck)
    runs = Counter(verdict.plan.job for verdict in verdicts)
    bad = Counter(verdict.plan.job for verdict in verdicts if verdict.complaints)
    rows = [["", *JOBS], ["---"] * (len(JOBS) + 1), ["Runs", *(runs[job] for job in JOBS)]]
    rows += [[fault, *(counts[fault, job] or "" for job in JOBS)] for fault in FAULTS]
    rows.append(["Bad runs", *(bad[job] for job in JOBS)])
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    return "\n".join(
        f"| {' | '.join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True))} |"
        for row in rows
    )


def report(verdict, *, in_full):
    if in_full:
        print(verdict.printed, file=sys.stderr)
    judgement = "BAD: " + "; ".join(verdict.complaints) if verdict.complaints else "ok"
    print(f"{verdict.plan} {len(verdict.struck)} struck; {', '.join(verdict.story)}; {judgement}", flush=True)


def campaign(options):
    """Whether it has failed."""
    numbers = options.only or range(1, options.runs + 1)
    began, verdicts = time.monotonic(), []
    with closing(verdicts_on([plan_for(options.seed, each) for each in numbers], options.lanes)) as coming:
        for verdict in coming:
            verdicts.append(verdict)
            report(verdict, in_full=bool(options.only or verdict.complaints))
    bad = sorted(verdict.plan.number for verdict in verdicts if verdict.complaints)
    struck = Counter(len(verdict.struck) for verdict in verdicts)
    print(f"\n{table(verdicts)}\n")
    print(
        f"seed {options.seed}: {len(verdicts)} of {len(numbers)} runs in {time.monotonic() - began:.0f} s;"
        f" one fault struck in {struck[1]}, and two in {struck[2]}; {len(bad)} bad"
    )
    for number in bad:
        print(f"make faults SEED={options.seed} ONLY={number}")
    # A campaign whose faults miss would pass for nothing.
    has_missed = len(numbers) >= 20 and struck[0] > len(numbers) / 2
    return bool(bad) or len(verdicts) < len(numbers) or has_missed


def planted(options):
    """Whether a bug has gone unnoticed."""
    missed = []
    for check in PLANTS if options.plant == "all" else [options.plant]:
        verdicts = []
        for verdict in hunt(check, options.seed, options.lanes):
            verdicts.append(verdict)
            report(verdict, in_full=False)
        is_caught = any(has_caught(verdict, check) for verdict in verdicts)
        print(f"'{check}' has {'caught' if is_caught else 'MISSED'} its bug in {len(verdicts)} runs\n")
        if not is_caught:
            missed.append(check)
    return bool(missed)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.system.faults", description=__doc__)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--only", type=int, nargs="+", help="runs' numbers; all that they print is shown")
    parser.add_argument("--lanes", type=int, default=5, help="runs at a time")
    parser.add_argument("--plant", choices=[*PLANTS, "all"], help="show that this check catches its bug")
    options = parser.parse_args()
    if min(options.runs, options.lanes, *(options.only or ())) < 1:
        parser.error("--runs, --lanes and --only are at least 1")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    return planted(options) if options.plant else campaign(options)


if __name__ == "__main__":
    sys.exit(main())
