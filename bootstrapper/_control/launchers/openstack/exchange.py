"""The exchange for `--on openstack`. All of it goes through the cloud, so no route leads back to us.

Signals come out on the worker's console. The handover, and the count of signals stored, go in
through the run's copy in Barbican.
"""

from collections.abc import Callable

from bootstrapper._control.clouds.openstack import Cloud
from bootstrapper._control.launchers.openstack import credentials
from bootstrapper._control.launchers.openstack.handover import BarbicanHandover, split_work
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import WATCHDOG_SECONDS, Address, Handover, Work


class ConsoleExchange:
    def __init__(self, cloud: Callable[[], Cloud]) -> None:
        self._cloud = cloud
        self._first_part = ""
        self._acknowledged = 0

    def open(self, attempt: Attempt, handover: Handover, work: Work) -> tuple[Address, Address, Work | None]:
        cloud = self._cloud()
        handover, inline = split_work(handover, work)
        parts = BarbicanHandover(cloud, attempt.worker).store(handover, [], attempt.deadline)
        self._first_part = parts[0]
        payloads = [f"{part}/payload" for part in parts]
        receipts = f"{parts[0]}/metadata"
        until = attempt.deadline + WATCHDOG_SECONDS
        options = credentials.create_reader(cloud, attempt.worker, [*payloads, receipts], until)
        trust = cloud.trust(options["auth_url"], receipts)
        # The CAs go with the signal's address alone, and the worker uses them for both.
        without_cas = options | {key: value for key, value in trust.items() if key != "ca"}
        signal = Address("console", receipts, options | trust)
        return signal, Address("barbican", " ".join(payloads), without_cas), inline

    def seal(self, attempt: Attempt) -> bytes:
        return BarbicanHandover(self._cloud(), attempt.worker).seal()

    def acknowledge(self, attempt: Attempt, count: int) -> None:
        self._write_receipt(attempt, count, str(count))

    def refuse(self, attempt: Attempt, count: int) -> None:
        self._write_receipt(attempt, count, f"{count} refused")

    def _write_receipt(self, attempt: Attempt, count: int, text: str) -> None:
        """Only the process that opened the exchange does, so an abandoned worker takes no further step."""
        if self._first_part and count > self._acknowledged:
            BarbicanHandover(self._cloud(), attempt.worker).acknowledge(self._first_part, text)
            self._acknowledged = count

    def close(self, attempt: Attempt) -> None:
        BarbicanHandover(self._cloud(), attempt.worker).delete()
        credentials.delete_reader(self._cloud(), attempt.worker)
