"""A member as a job names it, and its settings, which are the keywords of a `server` line."""

import re
from collections.abc import Iterable, Mapping
from ipaddress import ip_address

from bootstrapper.driver import Mistake, Model, WrongType

# A keyword that takes no value has ON or OFF.
Settings = dict[str, str]
ON, OFF = "true", "false"

# Each of these is turned off by its name with "no-" before it.
_SWITCHES = re.compile(r"(agent-)?check|backup|(check-)?ssl|tfo|send-proxy[a-z0-9-]*")
_FLAGS = re.compile(
    rf"{_SWITCHES.pattern}|(no|force)-.*|(en|dis)abled|(non-)?stick|allow-0rtt|ssl-reuse|tls-tickets"
    r"|check-(send-proxy|via-socks4|reuse-pool)|renegotiate|strict-maxconn|(check-)?sni-auto"
)
_NUMBERS = ("weight", "maxconn", "port", "agent-port", "rise", "fall")


class Member(Model, frozen=True, kw_only=True):
    name: str
    address: str
    port: int

    def check(self) -> None:
        check_name("a member's name", self.name)
        normal_address(self.address)
        check_port(self.port)

    @property
    def endpoint(self) -> str:
        return endpoint_of(normal_address(self.address), self.port)


def check_name(what: str, name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_.:-]{1,255}", name):
        raise Mistake(f"{what} may have only letters, digits and - _ . : in it, not {name[:60]!r}", name)


def check_port(port: int) -> None:
    if not 1 <= port <= 65535:
        raise WrongType(f"expected a port from 1 to 65535, not {port}")


def normal_address(text: str) -> str:
    """The address in its standard spelling, since IPv6 has many."""
    try:
        address = ip_address(text[1:-1] if text.startswith("[") and text.endswith("]") else text)
    except ValueError:
        address = None
    # A zone may be any text, and 0.0.0.0 means "wherever the client was going".
    if address is None or "%" in text or address.is_unspecified:
        raise WrongType(f"expected a member's IPv4 or IPv6 address, without a port, not {text[:60]!r}", text)
    return str(address)


def endpoint_of(address: str, port: int) -> str:
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def normal_endpoint(text: str) -> str | None:
    """None for a host name, a path, or an address with no port of its own."""
    address, _, port = text.rpartition(":")
    try:
        return endpoint_of(normal_address(address), int(port)) if port.isdecimal() else None
    except WrongType:
        return None


def stated_settings(written: Mapping[str, str]) -> Settings:
    """A step's `settings`, checked, and with one spelling for each."""
    settings: Settings = {}
    for key, value in written.items():
        for word in (key, value):
            if not re.fullmatch(r"[A-Za-z0-9_.:/@,+=-]+", word):
                raise Mistake(f"a setting and its value are one plain word each, not {word[:60]!r}", word)
        if _FLAGS.fullmatch(key):
            if value not in (ON, OFF):
                raise Mistake(f"the setting '{key}' is true or false, not {value[:60]!r}", value)
            settings |= _flag(key, value == ON)
        elif key in _NUMBERS:
            if not re.fullmatch(r"[0-9]{1,9}", value):
                raise Mistake(f"the setting '{key}' is a whole number, not {value[:60]!r}", value)
            settings[key] = str(int(value))
        elif value == OFF:
            raise Mistake(f"the setting '{key}' takes a value, and cannot be false", value)
        else:
            settings[key] = value
    if settings.get("disabled") == ON:
        raise Mistake("a disabled member gets no request; take it out with 'remove_member'")
    if int(settings.get("weight", 1)) > 256:
        raise Mistake("the setting 'weight' is at most 256", written["weight"])
    return settings


def parse_settings(words: Iterable[str]) -> Settings:
    settings: Settings = {}
    rest = iter(words)
    for key in rest:
        if _FLAGS.fullmatch(key):
            settings |= _flag(key, True)
        else:
            settings[key] = next(rest, ON)
    return settings


def _flag(key: str, is_on: bool) -> Settings:
    if key == "enabled":
        key, is_on = "disabled", not is_on
    elif key.startswith("no-") and _SWITCHES.fullmatch(key.removeprefix("no-")):
        key, is_on = key.removeprefix("no-"), not is_on
    return {key: ON if is_on else OFF}


def in_force(settings: Settings) -> Settings:
    return {key: value for key, value in settings.items() if value != OFF}


def words_of(settings: Settings, defaults: Settings) -> list[str]:
    """The words that give these settings to a server which starts out with `defaults`."""
    words = []
    for key, value in settings.items():
        if value == ON:
            words.append(key)
        elif value != OFF:
            words += [key, value]
        elif defaults.get(key, OFF) != OFF:
            words.append("enabled" if key == "disabled" else f"no-{key}")
    return words
