"""The fault campaign: `make faults`. docs/contributing/faults.md describes it."""

import argparse
import multiprocessing
import queue
import sys
import time
import traceback
from collections import Counter

import pytest

from tests.system.faults.plan import FAULTS, plan_for
from tests.system.faults.trial import Verdict, hold_trial
from tests.system.faults.world import a_world

NOT_REACHED = "not reached"


def lane(plans, verdicts):
    try:
        with a_world() as world:
            for plan in iter(plans.get, None):
                try:
                    verdicts.put(hold_trial(world, plan))
                except Exception as error:
                    complaint = f"the campaign itself failed: {error!r}"
                    verdicts.put(Verdict(plan, "?", "", [complaint], traceback.format_exc()))
    except (pytest.skip.Exception, pytest.fail.Exception) as missing:
        sys.exit(f"the campaign {missing}")


def verdicts_on(plans, lanes):
    waiting, ended = multiprocessing.Queue(), multiprocessing.Queue()
    processes = [multiprocessing.Process(target=lane, args=(waiting, ended)) for _ in plans[:lanes]]
    for process in processes:
        process.start()
    waiting.cancel_join_thread()
    for plan in (*plans, *[None] * len(processes)):
        waiting.put(plan)
    while any(process.is_alive() for process in processes) or not ended.empty():
        try:
            yield ended.get(timeout=0.2)
        except queue.Empty:
            continue


def table(verdicts):
    counts = Counter((verdict.plan.fault, verdict.outcome) for verdict in verdicts)
    outcomes = [outcome for outcome, _ in Counter(verdict.outcome for verdict in verdicts).most_common()]
    rows = [["Fault", "Runs", *outcomes, "Bad"]]
    for fault in FAULTS:
        if own := [verdict for verdict in verdicts if verdict.plan.fault == fault]:
            bad = sum(bool(verdict.complaints) for verdict in own)
            rows.append([fault, len(own), *(counts[fault, outcome] or "" for outcome in outcomes), bad])
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(
        f"| {' | '.join(str(cell).ljust(width) for cell, width in zip(row, widths, strict=True))} |"
        for row in rows
    )


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.system.faults", description=__doc__)
    parser.add_argument("--seed", default="1")
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--only", type=int, help="one run's number; all that it prints is shown")
    parser.add_argument("--lanes", type=int, default=3, help="runs at a time")
    options = parser.parse_args()
    if min(options.runs, options.lanes) < 1:
        parser.error("--runs and --lanes are at least 1")
    numbers = [options.only] if options.only else range(1, options.runs + 1)
    began, verdicts = time.monotonic(), []
    for verdict in verdicts_on([plan_for(options.seed, number) for number in numbers], options.lanes):
        verdicts.append(verdict)
        if options.only or verdict.complaints:
            print(verdict.printed, file=sys.stderr)
        judgement = "BAD: " + "; ".join(verdict.complaints) if verdict.complaints else "ok"
        print(f"{verdict.plan} {verdict.outcome:18} {verdict.recovery:22} {judgement}", flush=True)
    bad = sorted(verdict.plan.number for verdict in verdicts if verdict.complaints)
    struck = sum(verdict.outcome != NOT_REACHED for verdict in verdicts)
    print(f"\n{table(verdicts)}\n")
    print(
        f"seed {options.seed}: {len(verdicts)} of {len(numbers)} runs in {time.monotonic() - began:.0f} s;"
        f" the fault struck in {struck}; {len(bad)} bad"
    )
    for number in bad:
        print(f"make faults SEED={options.seed} ONLY={number}")
    # A campaign whose faults miss would pass for nothing.
    return bool(bad) or len(verdicts) < len(numbers) or (len(numbers) >= 20 and struck < len(numbers) / 2)


if __name__ == "__main__":
    sys.exit(main())
