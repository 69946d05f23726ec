"""The driver.yaml of netmiko's platforms: what netmiko does not know of them."""

import re
from functools import cache
from typing import Annotated, Self

from msgspec.structs import replace

from bootstrapper._shared.drivers import catalog, spec
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.command_line import spec as command_line
from bootstrapper._shared.drivers.command_line.config_spec import CommandSpec, ConfigSpec, PendingChangesSpec
from bootstrapper._shared.drivers.command_line.dialog_spec import Values
from bootstrapper._shared.drivers.command_line.operations import Config, Dialog, Run, Save
from bootstrapper._shared.drivers.netmiko.device_types import check_listed
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.binding import Model
from bootstrapper._shared.job.model import doc
from bootstrapper._shared.job.values import Pattern
from bootstrapper._shared.rendering.render import Piece
from bootstrapper._shared.rendering.target import Target

EXEC, CONFIG = "exec", "config"

# A terminal drops the rest of a longer line without a word.
_LONGEST_SHELL_LINE = 4000
_READS = r"^(show|display) [^|;>]*$"
_VOLATILE = r"^(!|Building configuration|Current configuration|ntp clock-period)"


class NetmikoOptions(Model, frozen=True, kw_only=True):
    errors: Annotated[tuple[Pattern, ...], doc("Further messages that reject a line.")] = ()
    accept: Annotated[tuple[Pattern, ...], doc("Messages that only look like errors.")] = ()


class Platform(Model, frozen=True, kw_only=True):
    # A POSIX shell, whose commands are judged by their exit codes.
    shell: bool = False
    # Empties the candidate, and stays in configuration mode.
    discard: str | None = None
    others: PendingChangesSpec | None = None
    # Enters configuration mode with a lock, which netmiko does not take.
    exclusive: str | None = None
    # The built-in driver whose way of reading the configuration serves here too.
    like: str | None = None
    show: str | None = None
    backup: CommandSpec | None = None
    # Where ntc-templates knows it by another name than the device type.
    ntc_platform: str | None = None
    refuse: Pattern = r'[;|"`]|\$[({]'


class Spec(spec.Spec, frozen=True, kw_only=True):
    ports = {"ssh": 22, "telnet": 23}
    options = NetmikoOptions

    errors: tuple[Pattern, ...]
    notices: tuple[Pattern, ...] = ()
    busy: tuple[Pattern, ...] = ()
    blocks: dict[Pattern, tuple[Pattern, ...]] = {}
    platforms: dict[Pattern, Platform] = {}
    # Without netmiko's suffix for the transport.
    device_type: str = ""

    def operations(self) -> dict[str, type[Operation]]:
        return {"run": Run, "dialog": Dialog, "config": Config, "save": Save}

    def table_platform(self) -> str | None:
        return self.platform.ntc_platform or self.device_type

    def can_back_up(self) -> bool:
        return self.dialect().can_back_up()

    def variant(self, name: str | None) -> Self:
        name = name or self.device_type
        if not name:
            raise Mistake("name one of netmiko's device types, as in 'netmiko:cisco_ios'")
        check_listed(name)
        platform = re.sub("_(ssh|telnet)$", "", name)
        transport = name.removeprefix(platform).removeprefix("_")
        transports = {transport: self.over(transport)} if transport else self.transports
        return replace(self, device_type=platform, transports=transports)

    @property
    def platform(self) -> Platform:
        found = (each for pattern, each in self.platforms.items() if re.search(pattern, self.device_type))
        return next(found, Platform())

    def device_type_over(self, transport: str) -> str:
        return f"{self.device_type}_telnet" if transport == "telnet" else self.device_type

    def dialect(self, options: NetmikoOptions | None = None) -> command_line.Spec:
        """The same as a command-line driver, but for its prompts, which are learned at the login."""
        options = options or NetmikoOptions()
        platform = self.platform
        common = command_line.Spec(
            version=self.version,
            transports=self.transports,
            modes={},
            mode=EXEC,
            busy=self.busy,
            values=Values(shell=platform.shell, refuse=platform.refuse),
            config=self._config(options),
        )
        if platform.shell:
            return replace(common, errors=options.errors, continuation=">", longest_line=_LONGEST_SHELL_LINE)
        errors = (*self.errors, *options.errors)
        dialect = replace(common, errors=errors, blocks=self.blocks, reads=_READS)
        # A question mark brings up help as soon as it is typed.
        if platform.like and (literal_next := _built_in(platform.like).literal_next):
            return replace(dialect, literal_next=literal_next)
        return replace(dialect, unsendable=r"\?")

    def _config(self, options: NetmikoOptions) -> ConfigSpec:
        platform = self.platform
        if platform.like and (like := _built_in(platform.like).config):
            config = replace(like, mode=CONFIG, transaction=None)
        else:
            show = CommandSpec(command=platform.show) if platform.show else None
            config = ConfigSpec(mode=CONFIG, idempotent=not platform.shell, show=show, ignore=(_VOLATILE,))
            config = replace(config, backup=platform.backup)
        refusals = config.refusals and (*config.refusals, *options.errors)
        return replace(config, refusals=refusals, notices=(*config.notices, *self.notices, *options.accept))

    def check_target(self, target: Target, transport: str) -> None:
        super().check_target(target, transport)
        check_listed(self.device_type_over(transport))

    def check_operation(self, operation: Operation, transport: str) -> None:
        if isinstance(operation, Config) and self.platform.discard:
            if operation.transaction is False:
                raise Mistake("this appliance takes configuration only in a transaction")
            operation = replace(operation, transaction=None)
        self.dialect().check_operation(operation, transport)

    def is_in_snapshot(self, operation: Operation) -> bool:
        return self.dialect().is_in_snapshot(operation)

    def describe(self, operation: Operation) -> list[str] | None:
        return None if isinstance(operation, Save) else self.dialect().describe(operation)

    def is_idempotent(self, operation: Operation) -> bool:
        return self.dialect().is_idempotent(operation)

    def only_reads(self, operation: Operation) -> bool:
        return self.dialect().only_reads(operation)

    def quote(self, pieces: list[Piece]) -> str:
        return self.dialect().quote(pieces)


@cache
def _built_in(driver: str) -> command_line.Spec:
    """A dialect is made for each question to the spec, and finding a driver reads its file."""
    other = catalog.find_driver(driver, {}).spec
    if not (isinstance(other, command_line.Spec) and other.config):
        raise Mistake(f"driver '{driver}' has no command line to configure", driver)
    return other
