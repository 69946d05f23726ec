"""Workers that the product's launcher starts in the lab, with no command or stack around them."""

import secrets
import time

from msgspec.structs import replace

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.launchers.openstack.launcher import NovaLauncher, placement_setting
from bootstrapper._control.launchers.openstack.networks import ServerNetwork
from bootstrapper._control.launchers.openstack.placement import ServerPlacement
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import FORMAT, Address, Order
from tests.lab.openstack import control
from tests.lab.waiting import wait_until
from tests.system.cloud.tenant import PROCESS


def cloud_of(user="demo"):
    """With a new token, and so with the catalog as it now is."""
    return Cloud(control.connect(user))


def placed(**fields):
    return ServerPlacement(
        **{"image": PROCESS, "flavor": "worker", "networks": [ServerNetwork("private")]} | fields
    )


class Worker:
    """Its order names a way to signal that there is not, so it ends at once and has sent nothing."""

    def __init__(self, placement=None):
        self.cloud, now = cloud_of(), time.time()
        settings = placement_setting(placement or placed())
        run = secrets.token_hex(6)
        self.attempt = Attempt(run, 1, "job", Action.CREATE, "openstack", now, now + 3600, b"", settings)

    def launcher(self):
        """A new one each time, as another process would have."""
        return NovaLauncher(lambda: self.cloud, reads_signals=True)

    def launch(self):
        attempt = self.attempt
        order = Order(
            FORMAT, "0", attempt.run, 1, b"", Address("pigeon"), deadline=attempt.deadline, seconds=3600
        )
        self.attempt = replace(attempt, worker_id=self.launcher().launch(attempt, order))
        return self

    def ending(self, seconds=90):
        return wait_until(lambda: self.launcher().status(self.attempt).ended, seconds, 0.3)

    def remove(self):
        wait_until(lambda: self.launcher().remove(self.attempt), 60, 0.3)
