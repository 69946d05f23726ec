"""Where an appliance turns out to be: the worker claims it before it connects, and tells the ledger."""

from collections.abc import Callable, Mapping

from bootstrapper._shared.job import model
from bootstrapper._shared.preflight.lock_keys import VIA, Location, Locator, location_of
from bootstrapper._shared.protocol.events import Claimed, Event, Located
from bootstrapper._shared.rendering.render import Scope
from bootstrapper._shared.rendering.target import Target
from bootstrapper._worker.sessions.link import ApplianceContext


class ApplianceAddress:
    def __init__(
        self,
        name: str,
        written: model.Appliance,
        setting: ApplianceContext,
        scope: Scope,
        references: Mapping[str, str],
        report: Callable[[Event], None],
        *,
        take_turn: Callable[[str], None] | None,
    ) -> None:
        """`take_turn` waits for a fleet's other rows at an address. A check waits for nobody."""
        self._name, self._written, self._setting = name, written, setting
        self._scope, self._references = scope, references
        self._report, self._take_turn = report, take_turn
        self._has_ledger = setting.host_keys.has_ledger
        # What the ledger knows it by, and knew it by before a step moved it.
        self.addresses: list[str] = []
        self.former: list[str] = []
        self._claimed: set[str] = set()

    def approach(self, written: model.Appliance, target: Target) -> None:
        """Before a connection. `written` is not the job's own once a step has moved the appliance."""
        addresses, location = self._public(written, target), location_of(target, self._setting.driver)
        if not (location and self._take_turn):
            return
        for address in self._setting.host_keys.addresses_of(location):
            self._take_turn(address)
        for address in addresses[1:] if self._is_known_early(written) else addresses:
            if self._has_ledger and (lock := address.partition(VIA)[0]) not in self._claimed:
                self._report(Claimed(lock))
                self._claimed.add(lock)

    def arrive(self, written: model.Appliance, target: Target) -> None:
        """After a login."""
        # A booting appliance's name may not have been resolved before.
        self.approach(written, target)
        before, found = self.addresses, self._public(written, target)
        if not found or found == before or not self._setting.host_keys.has_ledger:
            return
        self.addresses = found
        self.former = [each for each in (*self.former, *before) if each not in found]
        if self.former or len(found) > 1 or not self._is_known_early(written):
            self._report(Located(self._name, found, self.former))

    def leave(self, written: model.Appliance, target: Target) -> None:
        """For a move of an earlier attempt. The appliance must show the key that it had here."""
        keys = self._setting.host_keys
        self.former += self._public(written, target)
        if location := keys.alias or location_of(target, self._setting.driver):
            keys.own = keys.own or keys.known.get(location.endpoint)

    def _is_known_early(self, written: model.Appliance) -> bool:
        """If so, the control side has locked its address as it is written."""
        is_captured = Locator(written, self._setting.driver).reads("captured")
        return written is self._written and not is_captured and self._setting.host_keys.has_ledger

    def _public(self, written: model.Appliance, target: Target) -> list[str]:
        """Nothing lasting stands for an address from a secret input, so the ledger keeps no record of it."""
        keys, locator = self._setting.host_keys, Locator(written, self._setting.driver)
        keys.alias, keys.has_ledger = None, self._has_ledger
        if locator.is_secret(self._scope):
            stand_in = locator.locate(self._scope, self._references)
            keys.alias = stand_in or Location(f"the secret address of {self._name}")
            keys.has_ledger &= stand_in is not None
        location = keys.alias or location_of(target, self._setting.driver)
        return keys.addresses_of(location) if location else []
