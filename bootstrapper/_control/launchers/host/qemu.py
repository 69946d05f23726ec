"""Launches a worker as a virtual machine on this host."""

import os
from pathlib import Path

from msgspec.structs import replace

from bootstrapper._control.launchers.host.process import ProcessLauncher
from bootstrapper._control.launchers.host.qemu_machine import qemu_command
from bootstrapper._shared.paths import default_image
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import Order, user_data

# Where QEMU's user-mode network puts the host's loopback.
_HOST = "10.0.2.2"


class QemuLauncher(ProcessLauncher):
    def launch(self, attempt: Attempt, order: Order) -> None:
        command = qemu_command(
            name=attempt.worker,
            image=Path(attempt.settings.get("image") or default_image()),
            folder=self._make_folder(attempt),
            user_data=user_data(replace(order, loopback=_HOST)),
        )
        self._spawn(attempt, command, {"PATH": os.environ.get("PATH", os.defpath)}, b"")
