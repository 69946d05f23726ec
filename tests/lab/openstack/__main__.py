"""python -m tests.lab.openstack [--] [COMMAND...]: run a command, by default a shell, in a new lab.

With --install, it only installs the services and builds the images.
"""

import os
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

from tests.lab.appliance_vm import appliance_image
from tests.lab.images import ansible_image, worker_image
from tests.lab.openstack import builder, install, namespaces


def main(command):
    if command[:1] in (["-h"], ["--help"]):
        print(__doc__)
        return 0
    only_installs = command == ["--install"]
    if command[:1] == ["--"]:
        command = command[1:]
    if os.geteuid() != 0:
        sys.exit("lab: needs root, for its namespaces")
    install.debian_packages()
    install.switch()
    install.services()
    # Standard output belongs to the command.
    with redirect_stdout(sys.stderr):
        images = [str(worker_image()), str(ansible_image()), str(appliance_image())]
    if only_installs:
        return 0
    with tempfile.TemporaryDirectory(prefix="openstack-lab-") as folder, builder.serving(folder):
        start = [sys.executable, "-m", "tests.lab.openstack.startup", folder, *images, str(Path.cwd())]
        return namespaces.run(Path(folder), [*start, *(command or ["bash"])])


if __name__ == "__main__":
    try:
        sys.exit(main(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
