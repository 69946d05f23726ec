"""The first process in the new namespaces: brings the cloud up, and then becomes the user's command."""

import os
import shlex
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.lab.openstack import certificates, configuration, databases, layout, resources, services, switch
from tests.lab.openstack.layout import ADDRESS, CACHE, HOME, VENV

AS_USER = """#!/bin/sh
# as-user FOLDER COMMAND...
# A variable of another cloud, such as OS_CLOUD, would win over the lab's. No proxy can be reached.
unset $(env | sed -n 's/^\\(OS_[A-Za-z0-9_]*\\)=.*/\\1/p')
unset http_proxy https_proxy all_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY
export {variables}
export PATH={path}:"$PATH"
cd "$1" && shift && exec "$@"
"""
OPENSTACK = """#!/bin/sh
XDG_CACHE_HOME={cache} exec {program} "$@"
"""


def write_scripts(folder):
    variables = layout.credentials("demo") | {"LAB_ADDRESS": ADDRESS, "LAB_DIR": folder}
    scripts = {
        "as-user": AS_USER.format(
            variables=shlex.join(f"{name}={value}" for name, value in variables.items()),
            path=shlex.quote(f"{HOME}/bin:{Path(sys.executable).parent}"),
        ),
        "openstack": OPENSTACK.format(
            cache=shlex.quote(str(CACHE)), program=shlex.quote(f"{VENV}/bin/openstack")
        ),
    }
    for name, text in scripts.items():
        (HOME / "bin" / name).write_text(text)
        (HOME / "bin" / name).chmod(0o755)


def start_cloud(images):
    certificates.write()
    configuration.write()
    services.launch("rabbitmq")
    switch.start()
    databases.start()
    names = [name for name in services.NAMES if name not in services.ON_REQUEST]
    for name in names:
        services.launch(name)
    made = ThreadPoolExecutor().submit(resources.create, images)
    services.wait_for(*names)
    made.result()


def main(folder, worker_image, ansible_image, appliance_image, working_folder, *command):
    began = time.monotonic()
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    for path in (layout.ETC, layout.LOGS, layout.RUN, layout.DATA, layout.GUESTS, layout.MACHINES):
        path.mkdir()
    for path in (layout.DATA / "neutron", HOME / "bin", HOME / "tmp"):
        path.mkdir()
    write_scripts(folder)
    images = {
        "bootstrapper-worker": Path(worker_image),
        "bootstrapper-ansible": Path(ansible_image),
        "appliance-frr": Path(appliance_image),
    }
    try:
        start_cloud(images)
    except services.LabError as error:
        print(f"lab: {error}", file=sys.stderr, flush=True)
        # An ordinary exit would wait for the threads that wait for other services.
        os._exit(1)
    print(
        f"lab: up in {time.monotonic() - began:.0f} s. To run more in it: {folder}/enter COMMAND",
        file=sys.stderr,
    )
    # Python ignores these, and a program that it executes would go on doing so.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(HOME / "bin/as-user", ["as-user", working_folder, *command])


if __name__ == "__main__":
    main(*sys.argv[1:])
