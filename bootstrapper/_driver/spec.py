"""A driver.yaml file, format version 1."""

import re
from typing import Annotated, Literal

from msgspec import Meta, field

from bootstrapper._errors import Mistake, unknown
from bootstrapper._job import document
from bootstrapper._job.binding import Model, bind
from bootstrapper._job.load import check_version
from bootstrapper._job.target import Port
from bootstrapper._job.values import Pattern

FORMAT = 1
CREDENTIALS = ("<username>", "<password>", "<new_password>", "<enable_password>")

_PORTS = {"ssh": 22, "telnet": 23}


class TransportSpec(Model, frozen=True, kw_only=True):
    port: Port | None = None
    unsendable: Pattern | None = None


class Mode(Model, frozen=True, kw_only=True):
    """Modes form a tree: `enter` comes here from the parent, and `leave` goes back."""

    prompt: Pattern
    parent: str | None = field(default=None, name="from")
    enter: str | None = None
    leave: str | None = None


class Command(Model, frozen=True, kw_only=True):
    command: str
    expect: Pattern | None = None


class Config(Model, frozen=True, kw_only=True):
    mode: str
    # An accepted line prints nothing but one of the notices.
    silent: bool = False
    notices: tuple[Pattern, ...] = ()


class Driver(Model, frozen=True, kw_only=True):
    version: int
    transports: dict[Literal["ssh", "telnet"], TransportSpec]
    modes: dict[str, Mode]
    mode: str
    errors: tuple[Pattern, ...]
    description: str = ""
    login: dict[Pattern, str] = {}
    login_tries: Annotated[int, Meta(ge=1, le=1000)] = 2
    setup: tuple[str, ...] = ()
    ready: Command | None = None
    busy: tuple[Pattern, ...] = ()
    questions: dict[Pattern, str] = {}
    pagers: tuple[Pattern, ...] = ()
    logs: tuple[Pattern, ...] = ()
    unsendable: Pattern | None = None
    config: Config | None = None
    save: Command | None = None

    def transport(self, asked: str | None) -> str:
        """The transport that is asked for, or else the first."""
        if asked is not None and asked.lower() not in self.transports:
            raise unknown("transport", asked, self.transports)
        return asked.lower() if asked else next(iter(self.transports))

    def port(self, transport: str) -> int:
        return self._transport(transport).port or _PORTS[transport]

    def unsendable_over(self, transport: str) -> list[re.Pattern[str]]:
        return [re.compile(p) for p in (self.unsendable, self._transport(transport).unsendable) if p]

    def _transport(self, name: str) -> TransportSpec:
        return next(spec for known, spec in self.transports.items() if known == name)

    def path_to(self, mode: str) -> list[str]:
        """From the root of the tree down to `mode`."""
        path = [mode]
        while parent := self.modes[path[0]].parent:
            if parent in path:
                raise Mistake(f"mode '{mode}' is entered from itself", parent)
            path.insert(0, parent)
        return path


def load_driver(text: str) -> Driver:
    tree = document.parse(text)
    check_version(tree, "driver", FORMAT)
    driver = bind(tree, Driver)
    if not driver.transports:
        raise Mistake("a driver needs at least one transport", tree["transports"])
    named = [driver.mode, driver.config and driver.config.mode, *(m.parent for m in driver.modes.values())]
    for name in named:
        if isinstance(name, str) and name not in driver.modes:
            raise unknown("mode", name, driver.modes)
    for name, mode in driver.modes.items():
        if mode.parent and not mode.enter:
            raise Mistake(f"mode '{name}' needs 'enter', the command that leads to it", name)
        if driver.path_to(name)[0] != driver.path_to(driver.mode)[0]:
            raise Mistake(f"mode '{name}' needs 'from': every mode but one is entered from another", name)
    for answer in driver.login.values():
        if re.fullmatch(r"<\w+>", answer) and answer not in CREDENTIALS:
            raise unknown("credential", answer, CREDENTIALS)
    return driver
