"""Bring up the network, find the user-data and run it. The parent, PID 1, powers off afterwards."""

import os
import sys

from . import config_drive, network, network_data, user_data
from .console import say


def main() -> None:
    if os.getppid() != 1 or not os.access("/worker/init", os.X_OK) or "WORKER_DISK" not in os.environ:
        sys.exit("init: refusing to run: this was not started by PID 1 of a worker image")
    disk = os.environ.pop("WORKER_DISK")
    del os.environ["PYTHONPATH"]

    drive = config_drive.read()
    network.bring_up(network_data.plan(drive.network_data, network.interfaces()))
    script = drive.user_data
    if not script:
        # Importing http.client takes most of a second under emulation.
        from . import metadata

        script = metadata.user_data()
    if script:
        user_data.run_once(script, disk)
    else:
        say("there is no user-data")


if __name__ == "__main__":
    main()
