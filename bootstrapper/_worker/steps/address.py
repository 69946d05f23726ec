"""An appliance's addresses: the worker locks them before it connects, and reports them to the ledger."""

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.catalog import Driver
from bootstrapper._shared.job import model
from bootstrapper._shared.preflight.lock_keys import VIA, Location, Locator, location_of
from bootstrapper._shared.protocol.events import Claimed, Located
from bootstrapper._shared.rendering.target import Target
from bootstrapper._worker.sessions.link import HostKeys
from bootstrapper._worker.steps.run_context import RunContext

# With a `connect_timeout`, how long lookups may delay the first login. They are made again after it.
_RESOLVING_SECONDS = 0.5


class ApplianceAddress:
    def __init__(self, name: str, driver: Driver, host_keys: HostKeys, run: RunContext) -> None:
        self._name = name
        self._driver = driver
        self._keys = host_keys
        self._run = run
        self._has_ledger = host_keys.has_ledger
        # What the ledger knows it by, and knew it by before a step moved it.
        self.current: list[str] = []
        self.former: list[str] = []
        # As `current`, also where there is no ledger.
        self.known_as: list[str] = []
        self._claimed: set[str] = set()
        self._has_logged_in = False
        self._resolving: Deadline | None = None

    def lock(self, entry: model.ApplianceEntry, target: Target) -> None:
        """Before a connection, wait for other rows and runs at the address. A dry run waits for nobody."""
        addresses = self.of(entry, target)
        location = location_of(target, self._driver)
        if not location or self._run.work.dry_run:
            return
        for address in self._addresses_of(location, target):
            self._run.lock_address(address)
        if self._is_locked_by_control(entry):
            addresses = addresses[1:]
        for address in addresses:
            lock = address.partition(VIA)[0]
            if self._has_ledger and lock not in self._claimed:
                self._run.reporter.report(Claimed(lock))
                self._claimed.add(lock)

    def record(self, entry: model.ApplianceEntry, target: Target) -> None:
        """After a login, tell the ledger what it does not know of where the appliance is."""
        self._has_logged_in = True
        # A booting appliance's name may not have been resolved before.
        self.lock(entry, target)
        self.known_as = found = self.of(entry, target)
        if not found or found == self.current or not self._keys.has_ledger:
            return
        self.former = [each for each in (*self.former, *self.current) if each not in found]
        self.current = found
        if self.former or len(found) > 1 or not self._is_locked_by_control(entry):
            self._run.reporter.report(Located(self._name, found, self.former))

    def leave(self, entry: model.ApplianceEntry, target: Target) -> None:
        """An earlier attempt has moved the appliance from here. It must show the key that it had here."""
        keys = self._keys
        self.former += self.of(entry, target)
        if location := keys.alias or location_of(target, self._driver):
            keys.own = keys.own or keys.known.get(location.endpoint)
            keys.entry_for(location)

    def _is_locked_by_control(self, entry: model.ApplianceEntry) -> bool:
        """The control side locks the address as the job has written it, if it can render that."""
        has_moved = entry is not self._run.job.appliances[self._name]
        is_captured = Locator(entry, self._driver).reads("captured")
        return not has_moved and not is_captured and self._keys.has_ledger

    def of(self, entry: model.ApplianceEntry, target: Target) -> list[str]:
        """Nothing lasting stands for an address from a secret input, so the ledger keeps no record of it."""
        keys = self._keys
        keys.alias, keys.has_ledger = None, self._has_ledger
        locator = Locator(entry, self._driver)
        if locator.is_secret(self._run.scope):
            alias = locator.locate(self._run.scope, self._run.work.references)
            keys.alias = alias or Location(f"the secret address of {self._name}")
            keys.has_ledger &= alias is not None
        location = keys.alias or location_of(target, self._driver)
        return self._addresses_of(location, target) if location else []

    def _addresses_of(self, location: Location, target: Target) -> list[str]:
        if self._has_logged_in or not target.connect_timeout:
            return self._keys.addresses_of(location)
        self._resolving = self._resolving or Deadline.after(_RESOLVING_SECONDS)
        return self._keys.addresses_of(location, self._resolving)
