"""What the driver.yaml of every kind has, format version 1."""

import re
from importlib import import_module
from typing import Annotated, ClassVar, Literal, Self

from msgspec import Meta

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.quoting import as_written
from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job import load, yaml_loader
from bootstrapper._shared.job.binding import Model, bind, under
from bootstrapper._shared.job.servers import NOVA_CONSOLE
from bootstrapper._shared.job.values import Duration, Pattern, to_text
from bootstrapper._shared.rendering.render import Piece
from bootstrapper._shared.rendering.target import Port, Target

FORMAT = 1
KINDS = ("command_line", "http", "netconf", "netmiko", "python")

# These reach no address.
WITHOUT_HOST = ("command", "local")
# The appliance does not know when one of these is connected, and shows one session to all comers.
CONSOLES = ("console", "command")


class TransportSpec(Model, frozen=True, kw_only=True):
    port: Port | None = None
    unsendable: Pattern | None = None
    newline: Literal["lf", "cr"] = "lf"


class Evidence(Model, frozen=True, kw_only=True):
    """The best that the driver has been run against."""

    shorthand = "kind"

    kind: Literal["real", "simulator", "recordings", "documentation"] = "documentation"
    detail: str = ""


class Spec(Model, frozen=True, kw_only=True):
    # The transports that the kind knows, with their usual ports.
    ports: ClassVar[dict[str, int | None]] = {}
    # Those that every driver of the kind has, without naming them.
    implied: ClassVar[tuple[str, ...]] = ()
    # What an appliance's `options` are read as.
    options: ClassVar[type[Model]] = Model

    version: int
    transports: dict[str, TransportSpec]
    kind: str = "command_line"
    description: str = ""
    evidence: Evidence = Evidence()
    login_tries: Annotated[int, Meta(ge=1, le=1000)] = 2
    # In place of `login_tries`, where there is cause to think that the appliance is booting.
    boot_login_tries: Annotated[int, Meta(ge=1, le=1000)] | None = None
    login_pause: Duration | None = None
    # How it prints secrets of its own, beyond the usual ways. Each group is masked.
    secrets: tuple[Pattern, ...] = ()

    def operations(self) -> dict[str, type[Operation]]:
        return {}

    def abilities(self) -> list[str]:
        """What it can do beyond its operations, for `driver list`."""
        return []

    def can_back_up(self) -> bool:
        """Whether a session can read the whole configuration."""
        return False

    def table_platform(self) -> str | None:
        """Its name in the index of ntc-templates."""
        return None

    def variant(self, name: str | None) -> Self:
        """The spec that a job's `driver: NAME:VARIANT` selects."""
        if name is not None:
            raise Mistake(f"this driver has no variants, such as {name[:80]!r}")
        return self

    def check(self) -> None:
        if not self.transports:
            raise Mistake("a driver needs at least one transport")
        for name in self.transports:
            if name not in self.ports:
                raise unknown("transport", name, self.ports)
        for pattern in self.secrets:
            if not re.compile(pattern).groups:
                raise Mistake("a pattern under 'secrets' needs a group around the secret", pattern)

    def check_rules(self) -> None:
        """The checks that take too long for each start of a built-in driver."""

    def takes_socket_path(self, transport: str) -> bool:
        """Whether an appliance's `host` may be the path of a unix socket."""
        return False

    def check_target(self, target: Target, transport: str) -> None:
        """Before the launch, a value that is not known yet has a stand-in."""
        if transport == "ssh" and not target.username:
            raise Mistake("an appliance needs a 'username' for SSH")

    def check_operation(self, operation: Operation, transport: str) -> None:
        """Raise Mistake for what this appliance cannot be sent."""

    def check_read(self, operation: Operation) -> None:
        """Raise Mistake if these arguments make a change of an operation that can read, as in `unless`."""

    def is_idempotent(self, operation: Operation) -> bool:
        return operation.idempotent

    def only_reads(self, operation: Operation) -> bool:
        """Whether it is sure to change nothing."""
        return False

    def is_in_snapshot(self, operation: Operation) -> bool:
        """Whether a session's snapshot shows all that it can change."""
        return False

    def describe(self, operation: Operation) -> list[str] | None:
        """What would be sent, for `plan`. With None, its arguments are shown."""
        return None

    def quote(self, pieces: list[Piece]) -> str:
        """An argument of style "command", with its values quoted or refused."""
        return as_written(pieces)

    def transport(self, asked: str | None) -> str:
        """The transport that is asked for, or else the first. To a driver, Nova's console is a console."""
        known = [*self.transports, *self.implied]
        if asked is not None and asked.lower() not in known:
            raise unknown("transport", asked, known)
        name = asked.lower() if asked else str(next(iter(self.transports)))
        return "console" if name == NOVA_CONSOLE else name

    def over(self, transport: str) -> TransportSpec:
        return self.transports.get(transport, TransportSpec())

    def port(self, transport: str) -> int | None:
        return self.over(transport).port or self.ports[transport]


def load_spec(text: str) -> Spec:
    tree = yaml_loader.parse(text)
    load.check_version(tree, "driver", FORMAT)
    with under("kind"):
        if (kind := to_text(tree.get("kind", KINDS[0]))) not in KINDS:
            raise unknown("kind", kind, KINDS)
    spec: Spec = bind(tree, import_module(f"bootstrapper._shared.drivers.{kind}.spec").Spec)
    with under("driver", tree):
        spec.check()
    return spec
