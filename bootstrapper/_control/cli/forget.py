"""`bootstrapper forget`."""

import re

import click

from bootstrapper._control.cli import terminal
from bootstrapper._control.cli.options import json_option
from bootstrapper._control.ledger.appliances import ApplianceRecords
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.paths import home
from bootstrapper._shared.preflight.lock_keys import VIA, Location

_HOST_AND_PORT = re.compile(r"(?:\[(?P<in_brackets>[^\]]+)\]|(?P<host>[^:\s]+))(?::(?P<port>[0-9]{1,5}))?")


@click.command(epilog="\b\nExamples:\n  bootstrapper forget 192.0.2.1\n  bootstrapper forget console1:7003")
@click.argument("addresses", metavar="ADDRESS...", nargs=-1, required=True)
@json_option
def forget(addresses: tuple[str, ...], as_json: bool) -> None:
    """Say that the appliance at ADDRESS is a new one.

    The ledger drops its host keys, and what jobs have done, declared and captured there. The runs stay.
    """
    resolved = {written: _aliases(written) for written in addresses}
    ledger = Ledger(home())
    with ledger.transaction():
        found = {written: _recorded(ledger.appliances, written, resolved[written]) for written in addresses}
        ledger.appliances.forget(address for each in found.values() for address in each)
    for written, recorded in found.items():
        if not recorded:
            terminal.progress(f"the ledger knows no appliance at {written}")
        elif not as_json:
            terminal.say(f"forgot {', '.join(recorded)}")
    if as_json:
        terminal.say_json(sorted({address for each in found.values() for address in each}))


def _location(written: str) -> Location:
    own, _, jump = written.strip().partition(VIA)
    if not own:
        raise Mistake("an address is HOST or HOST:PORT")
    found = _HOST_AND_PORT.fullmatch(own)
    host, port = (found["in_brackets"] or found["host"], found["port"]) if found else (own, None)
    return Location(host, int(port or 22), _location(jump) if jump else None)


def _aliases(written: str) -> list[str]:
    location = _location(written)
    resolved = [] if " " in written else location.resolved()
    return [written, location.address, *resolved]


def _recorded(appliances: ApplianceRecords, written: str, aliases: list[str]) -> list[str]:
    """Without its port or its jump host, an address will do if it leaves no doubt."""
    near = [address for alias in dict.fromkeys(aliases) for address in appliances.known_at(alias)]
    exact = [address for address in dict.fromkeys(aliases) if address in near]
    if exact:
        return exact
    if len({appliances.with_names([address]) for address in near}) > 1:
        choices = ", ".join(sorted(set(near))[:10])
        raise Mistake(f"there are several appliances at {written}; name one of {choices}")
    return list(dict.fromkeys(near))
