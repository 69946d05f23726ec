"""The worker's image beside Debian with stock cloud-init, under the same QEMU command line."""

import shutil
import sys
from contextlib import redirect_stdout

from tests.bench import contenders as start
from tests.bench import report
from tests.bench.contenders import INSTALLED, OURS
from tests.bench.measure import Contender
from tests.bench.one_router import checked_router
from tests.bench.report import against, verdict
from tests.lab import images

CLOUD_INIT = "cloud-init image"
IMAGES = {OURS: INSTALLED / "worker.qcow2", CLOUD_INIT: INSTALLED / "cloud-init.qcow2"}
SIZE_MB, MEMORY_MB = 120, 256


def build_images(bench):
    """Copies, since a test may rebuild the lab's."""
    with redirect_stdout(sys.stderr):
        for name, build in {OURS: images.worker_image, CLOUD_INIT: images.cloud_init_image}.items():
            if bench.wants(name):
                shutil.copyfile(build(), IMAGES[name])


def vm(bench):
    work = "VM start to signal"
    report.heading(
        work,
        "10 lines to FRR with `--on qemu`. The time is the whole command's, so it also holds the launcher's "
        "start and the removal of the VM. The other image is Debian with systemd and stock cloud-init, "
        "with bootstrapper already installed.",
    )
    with checked_router(10) as appliance:
        port, steps = appliance.router.ssh_port, start.config_step(appliance.lines)
        contenders = [
            Contender(
                name, start.ours(port, steps, "--on", "qemu", "--image", IMAGES[name]), appliance, count
            )
            for name, count in {OURS: 3, CLOUD_INIT: 1}.items()
        ]
        results = bench.race(contenders, watched=True)
    columns = {
        "Accelerator": lambda samples: _option(samples, "-accel"),
        "Guest's memory, MB": lambda samples: _option(samples, "-m"),
        "Image, MB": lambda samples: f"{_size(next(n for n in results if results[n] is samples)):.0f}",
    }
    report.times(results, OURS, extra=columns)
    goals = [[work, *(against(results, OURS, limit, CLOUD_INIT) for limit in (0.25, 0.1))]]
    if OURS in results:
        size, memory = _size(OURS), int(_option(results[OURS], "-m"))
        goals += [
            ["The image's size", f"{verdict(size < SIZE_MB)}: {size:.0f} MB, limit {SIZE_MB}", ""],
            ["The VM's memory", f"{verdict(memory <= MEMORY_MB)}: {memory} MB, limit {MEMORY_MB}", ""],
        ]
    return report.goals(goals)


def _option(samples, name):
    """As the QEMU that did the job had it."""
    command = samples[0].worker_command
    return command[command.index(name) + 1]


def _size(name):
    return IMAGES[name].stat().st_size / 1e6
