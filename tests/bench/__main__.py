"""`make bench`: bootstrapper beside its peers. Tables go to standard output, and samples to standard error.

ROWS=short,far      only these rows
SAMPLES=5           so many samples of everything, in place of each contender's own number; 0 only prepares
ONLY=boot,bare      only the contenders whose names start so
"""

import os
import signal
import sys
import time

import pytest

from tests.bench import declared, fleet, growth, one_line, one_router, report, upload, vm, waiting
from tests.bench.contenders import install_ours
from tests.bench.measure import Bench
from tests.lab.network import isolated_network

ROWS = {
    "errors": one_router.errors,
    "short": one_router.short,
    "long": one_router.long,
    "far": one_router.far,
    "change": one_line.one_line,
    "vm": vm.vm,
    "waiting": waiting.waiting,
    "fleet": fleet.fleet,
    "growth": growth.growth,
    "ensure": declared.declared,
    "upload": upload.upload,
}


def _words(variable):
    return os.environ.get(variable, "").lower().replace(",", " ").split()


def main():
    rows, samples = _words("ROWS") or list(ROWS), os.environ.get("SAMPLES", "")
    if set(rows) - set(ROWS) or (samples and not samples.isdecimal()):
        sys.exit(f"{__doc__}\nThe rows are: {', '.join(ROWS)}")
    bench = Bench(int(samples) if samples else None, _words("ONLY"))
    sys.stdout.reconfigure(line_buffering=True)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))  # so that the routers are removed
    install_ours()
    if "vm" in rows:
        vm.build_images(bench)
    if bench.samples == 0:
        return
    started, goals = time.monotonic(), []
    print("# Speed\n\nWhole processes, in turns. After every sample the appliance is asked what it took.\n")
    report.setting()
    with isolated_network():
        for row in rows:
            goals += ROWS[row](bench)
    report.heading("Summary", f"Measured in {time.monotonic() - started:.0f} s.")
    report.goals(goals)
    if bench.spoiled:
        sys.exit(f"failed: {'; '.join(bench.spoiled)}")


try:
    main()
except (pytest.skip.Exception, pytest.fail.Exception) as missing:
    sys.exit(f"the benchmark {missing}")
