"""The worker's image beside an earlier release, and beside Debian with stock cloud-init."""

import shutil
import sys
from contextlib import redirect_stdout

from tests.bench import contenders as start
from tests.bench import release, report
from tests.bench.contenders import INSTALLED, OURS
from tests.bench.measure import Contender, median
from tests.bench.one_router import checked_router
from tests.bench.report import against, verdict
from tests.lab import images

CLOUD_INIT = "cloud-init image"
IMAGES = {
    OURS: INSTALLED / "worker.qcow2",
    release.NAME: release.IMAGE,
    CLOUD_INIT: INSTALLED / "cloud-init.qcow2",
}
SIZE_MB, MEMORY_MB = 120, 256


def build_images(bench):
    """Copies, since a test may rebuild the lab's."""
    with redirect_stdout(sys.stderr):
        for name, build in {OURS: images.worker_image, CLOUD_INIT: images.cloud_init_image}.items():
            if bench.wants(name):
                shutil.copyfile(build(), IMAGES[name])
    if bench.wants(release.NAME):
        release.prepare()


def vm(bench):
    work = "VM start to signal"
    report.heading(
        work,
        "10 lines to FRR with `--on qemu`. The time is the whole command's, so it also holds the launcher's "
        "start and the removal of the VM. The release runs its own command and its own image. The third "
        "image is Debian with systemd and stock cloud-init, with bootstrapper already installed. Our command "
        "starts it as it does ours.",
    )
    with checked_router(10) as appliance:
        contenders = [
            Contender(OURS, _run_in(OURS, appliance), appliance, 5),
            Contender(release.NAME, release.as_its_command(_run_in(release.NAME, appliance)), appliance, 5),
            Contender(CLOUD_INIT, _run_in(CLOUD_INIT, appliance), appliance, 1),
        ]
        results = bench.race(contenders, watched=True)
    columns = {
        "Processor time, s": lambda samples: f"{median(samples, 'processor'):.2f}",
        "Accelerator": lambda samples: _option(samples, "-accel"),
        "Guest's memory, MB": lambda samples: _option(samples, "-m"),
        "Image, MB": lambda samples: f"{_size(next(n for n in results if results[n] is samples)):.0f}",
    }
    report.times(results, OURS, extra=columns)
    goals = [[work, against(results, OURS, 0.75, release.NAME), against(results, OURS, 0.1, CLOUD_INIT)]]
    if OURS in results:
        size, memory = _size(OURS), int(_option(results[OURS], "-m"))
        goals += [
            ["The image's size", f"{verdict(size < SIZE_MB)}: {size:.0f} MB, limit {SIZE_MB}", ""],
            ["The VM's memory", f"{verdict(memory <= MEMORY_MB)}: {memory} MB, limit {MEMORY_MB}", ""],
        ]
    return report.goals(goals)


def _run_in(name, appliance):
    steps = start.config_step(appliance.lines)
    return start.ours(appliance.router.ssh_port, steps, "--on", "qemu", "--image", IMAGES[name])


def _option(samples, name):
    """As the QEMU that did the job had it."""
    command = samples[0].worker_command
    return command[command.index(name) + 1]


def _size(name):
    return IMAGES[name].stat().st_size / 1e6
