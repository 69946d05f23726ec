"""Launches a worker as an EC2 instance."""

import time
from contextlib import suppress

from bootstrapper._control.clouds.aws import Account
from bootstrapper._control.launchers.base import WorkerStatus
from bootstrapper._control.launchers.ec2 import instances
from bootstrapper._control.launchers.ec2.exchange import BucketExchange
from bootstrapper._control.launchers.ec2.placement import InstancePlacement, instance_fields
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.protocol import console_lines
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import MACHINE_GRACE_SECONDS, Order
from bootstrapper._shared.protocol.user_data import user_data

_MAX_USER_DATA = 16_384
# EC2 throttles the whole account, and need only be asked now and then whether the worker lives.
_DESCRIBE_SECONDS = 4
_REMOVAL_POLL_SECONDS = 1
_NEVER_STARTED = ("Server.InsufficientInstanceCapacity", "Server.InternalError", "Client.InternalError")
_NO_DISK = ("Client.InvalidSnapshot", "Client.VolumeLimitExceeded", "Client.InvalidKMSKey")


class Ec2Launcher:
    poll_seconds = 0.25
    grace_seconds: float = MACHINE_GRACE_SECONDS

    def __init__(self, account: Account, placement: InstancePlacement, exchange: BucketExchange) -> None:
        self._account = account
        self._placement = placement
        self._exchange = exchange
        self._next_describe = 0.0
        # The instance that this process has launched, until EC2 lists it.
        self._unlisted: str | None = None

    def launch(self, attempt: Attempt, order: Order) -> None:
        script = user_data(order)
        if len(script) > _MAX_USER_DATA:
            raise Failure(Kind.LAUNCH_FAILED, "the AWS session token leaves no room in user-data")
        fields = instance_fields(self._account, self._placement)
        self._unlisted = instances.run(self._account, attempt, fields, script)

    def status(self, attempt: Attempt) -> WorkerStatus:
        """A transient failure counts as no change. The deadline still holds."""
        ended = None
        if time.monotonic() >= self._next_describe:
            self._next_describe = time.monotonic() + _DESCRIBE_SECONDS
            # The state comes first, so that a worker which has ended has signalled all that it will.
            with suppress(Passing):
                ended = next(map(_why_ended, self._find(attempt)), None)
        try:
            return WorkerStatus(ended, self._exchange.signals(attempt))
        except Passing:
            return WorkerStatus()

    def console(self, attempt: Attempt) -> str:
        with suppress(Failure):
            for instance in self._find(attempt):
                return console_lines.words_in(instances.console(self._account, instance.id))
        return ""

    def remove(self, attempt: Attempt) -> bool:
        """One whose launch went unanswered may be listed too late. It finds no receipt, and powers off."""
        left = [each for each in self._find(attempt) if each.state != "terminated"]
        if self._unlisted:
            instances.terminate(self._account, self._unlisted)
        for instance in left:
            if not instance.is_terminating:
                instances.terminate(self._account, instance.id)
        if left or self._unlisted:
            self.poll_seconds = _REMOVAL_POLL_SECONDS
            return False
        # The worker may have written once more, after the exchange was closed.
        self._exchange.close(attempt)
        return True

    def _find(self, attempt: Attempt) -> list[instances.Instance]:
        found = list(instances.workers(self._account, attempt))
        if found:
            self._unlisted = None
        return found


def _why_ended(instance: instances.Instance) -> Failure | None:
    if instance.state in ("pending", "running"):
        return None
    if instance.reason.startswith(_NEVER_STARTED + _NO_DISK):
        return Failure(Kind.LAUNCH_FAILED, f"EC2 could not run the worker: {instance.reason}")
    code = instance.reason.partition(":")[0] or instance.state
    return Failure(Kind.WORKER_LOST, f"the worker's instance ended without a result ({code})")
