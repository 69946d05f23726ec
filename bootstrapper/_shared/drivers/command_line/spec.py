"""The driver.yaml of a command language."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Annotated, Literal

from msgspec import Meta

from bootstrapper._shared.drivers import quoting, spec
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.command_line.blocks import ConfigLine, Quoted, check_values, config_lines
from bootstrapper._shared.drivers.command_line.config_spec import CommandSpec, ConfigSpec, TransactionSpec
from bootstrapper._shared.drivers.command_line.declaration import check_declaration
from bootstrapper._shared.drivers.command_line.dialog_spec import (
    CREDENTIALS,
    LiteralNext,
    LoginOptions,
    Mode,
    RebootSpec,
    SetPasswordSpec,
    Values,
)
from bootstrapper._shared.drivers.command_line.operations import Config, Run
from bootstrapper._shared.drivers.command_line.put import Put
from bootstrapper._shared.errors import Mistake, unknown
from bootstrapper._shared.job.binding import structs_in
from bootstrapper._shared.job.servers import NOVA_CONSOLE
from bootstrapper._shared.job.values import CONTROL, Pattern
from bootstrapper._shared.rendering.render import Piece


class Spec(spec.Spec, frozen=True, kw_only=True):
    ports = {"ssh": 22, "telnet": 23, "console": None, "command": None}
    implied = (*spec.CONSOLES, NOVA_CONSOLE)
    options = LoginOptions

    modes: dict[str, Mode]
    mode: str
    errors: tuple[Pattern, ...] = ()
    login: dict[Pattern, str] = {}
    username_suffix: str = ""
    logout: str = "exit"
    setup: tuple[str, ...] = ()
    ready: CommandSpec | None = None
    busy: tuple[Pattern, ...] = ()
    questions: dict[Pattern, str] = {}
    pagers: tuple[Pattern, ...] = ()
    logs: tuple[Pattern, ...] = ()
    continuation: Pattern | None = None
    blocks: dict[Pattern, tuple[Pattern, ...]] = {}
    reads: Pattern | None = None
    unsendable: Pattern | None = None
    literal_next: LiteralNext | None = None
    longest_line: Annotated[int, Meta(ge=1, le=10**9)] | None = None
    values: Values = Values()
    config: ConfigSpec | None = None
    save: CommandSpec | None = None
    saves_itself: bool = False
    set_password: SetPasswordSpec | None = None
    put: Literal["sftp", "scp"] | None = None
    reboot: RebootSpec | None = None
    ntc_platform: str | None = None

    def operations(self) -> dict[str, type[Operation]]:
        offered: dict[str, tuple[object, type[Operation]]] = {
            "run": (True, Run),
            "dialog": (True, operations.Dialog),
            "config": (self.config, Config),
            "ensure": (self._can_compare, operations.Ensure),
            "save": (self.save or self.saves_itself, operations.Save),
            "set_password": (self.set_password, operations.SetPassword),
            "put": (self.put, Put),
            "reboot": (self.reboot, operations.Reboot),
        }
        return {name: operation for name, (declared, operation) in offered.items() if declared}

    def abilities(self) -> list[str]:
        transaction = self.config and self.config.transaction
        timer = transaction and transaction.timer
        able = {"transaction": transaction, "confirm timer": timer, "check": self._can_compare}
        return [name for name, declared in able.items() if declared]

    def table_platform(self) -> str | None:
        return self.ntc_platform

    def can_back_up(self) -> bool:
        return bool(self.config and (self.config.backup or self.config.show))

    @property
    def _can_compare(self) -> bool:
        return bool(self.config and self.config.show and self.config.idempotent)

    @property
    def takes_scripts(self) -> bool:
        """A transaction's lines are configuration, even where a shell reads them, and are sent as written."""
        return self.values.shell and not (self.config and self.config.transaction)

    def path_to(self, mode: str) -> list[str]:
        """From the root of the tree down to `mode`."""
        path = [mode]
        while parent := self.modes[path[0]].parent:
            if parent in path:
                raise Mistake(f"mode '{mode}' is entered from itself", parent)
            path.insert(0, parent)
        return path

    def check(self) -> None:
        super().check()
        models = list(structs_in(self))
        for model in models:
            for name in (getattr(model, "mode", None), getattr(model, "parent", None)):
                if name is not None and name not in self.modes:
                    raise unknown("mode", name, self.modes)
        for name, mode in self.modes.items():
            if mode.parent and not (mode.enter or mode.nested):
                raise Mistake(f"mode '{name}' needs 'enter', the command that leads to it", name)
            if self.path_to(name)[0] != self.path_to(self.mode)[0]:
                raise Mistake(f"mode '{name}' needs 'from': every mode but one is entered from another", name)
        if not self.errors and "(?P<status>" not in self.modes[self.mode].prompt:
            raise Mistake("the key 'errors' is missing, and the prompt has no group 'status'")
        asked = [self.login, self.questions]
        asked += [model.answers for model in models if isinstance(model, CommandSpec | SetPasswordSpec)]
        for answer in chain.from_iterable(answers.values() for answers in asked):
            if re.fullmatch(r"<\w+>", answer) and answer not in CREDENTIALS:
                raise unknown("credential", answer, CREDENTIALS)

    def check_rules(self) -> None:
        if self.config:
            self.config.rules.check()
            self.config.ensure.check()

    def is_idempotent(self, operation: Operation) -> bool:
        if isinstance(operation, Config) and self.config:
            adds = self.config.adds_again
            adds_again = adds and any(re.search(adds, line.strip()) for line in operation.each_line())
            return self.config.idempotent and not adds_again
        if isinstance(operation, Run) and operation.repeatable is not None:
            return operation.repeatable
        return operation.idempotent or self.only_reads(operation)

    def only_reads(self, operation: Operation) -> bool:
        if type(operation) is not Run or operation.repeatable is False:
            return False
        return bool(self.reads and re.search(self.reads, operation.command.strip()))

    def is_in_snapshot(self, operation: Operation) -> bool:
        can_show = bool(self.config and self.config.show)
        return can_show and isinstance(operation, Config | operations.Save)

    def units(self, config: Config) -> list[ConfigLine]:
        lines = config.each_line()
        if self.config and self.config.as_file:
            lines = ["" if line.lstrip().startswith(("!", "#")) else line.expandtabs(1) for line in lines]
        return list(config_lines(lines, self.blocks))

    def describe(self, operation: Operation) -> list[str] | None:
        match operation:
            case Run():
                return [operation.command.strip()]
            case Config() if self.takes_scripts:
                from bootstrapper._shared.drivers.shell.words import described

                return described(operation.lines)
            case Config():
                units = self.units(operation)
                return [line for unit in units if unit.line.strip() for line in (unit.line, *unit.body)]
            case operations.Save():
                return [self.save.command] if self.save else []
            case operations.Reboot() if self.reboot:
                return [self.reboot.command]
        return None

    def quote(self, pieces: list[Piece]) -> str:
        if self.values.shell:
            from bootstrapper._shared.drivers.shell.words import render

            return render(pieces)
        text = Quoted(quoting.for_command(pieces, self.values.refuse, self.values.escape))
        text.made_of = pieces
        return text

    def check_operation(self, operation: Operation, transport: str) -> None:
        if isinstance(operation, Run):
            self.check_sendable([(1, operation.command.strip())], "line", transport)
            self.check_shell_values([operation.command])
        if isinstance(operation, Config):
            check_values(operation.lines, self.blocks, quotes_span_lines=bool(self.continuation))
            self._check_config(operation, transport)
            self.check_shell_values(operation.lines)
        if isinstance(operation, operations.Ensure) and self.config:
            commands = [mode.enter or "" for mode in self.modes.values()]
            commands.append(self.save.command if self.save else "")
            check_declaration(self.units(operation), self.config, commands)
        if isinstance(operation, operations.Dialog | Config):
            # Nothing says whether the line editor reads an answer.
            special = self.literal_next.before if self.literal_next else None
            self.check_sendable(enumerate(operation.answers.values(), 1), "answer", transport, special)
        if isinstance(operation, Put):
            operation.data()
            if transport != "ssh":
                raise Mistake("'put' needs 'transport: ssh'")
        if isinstance(operation, operations.SetPassword):
            setter = self.set_password
            if not setter or (setter.transports and transport not in setter.transports):
                raise Mistake(f"this driver cannot set a password over {transport}")

    def check_shell_values(self, members: Sequence[str]) -> None:
        """Refuse what can be refused without asking the appliance's shell."""
        if self.values.shell:
            from bootstrapper._shared.drivers.shell.hazards import check_lines

            check_lines(members, as_written=not self.takes_scripts)

    def _check_config(self, config: Config, transport: str) -> None:
        units = self.units(config)
        numbered = [(unit.number, unit.line.strip()) for unit in units if unit.line.strip()]
        self.check_sendable(numbered, "line", transport, self.config.unsendable if self.config else None)
        for unit in units:
            if any(map(CONTROL.search, unit.body)):
                raise Mistake(f"the block at line {unit.number} holds a tab or another control character")
        if config.pipeline and (config.answers or not (self.config and self.config.idempotent)):
            where = "with 'answers', or where a command may read the next line"
            raise Mistake(f"'pipeline' cannot be used {where}")
        transaction = self.config and self.config.transaction_over(transport)
        if config.confirm and not (transaction and transaction.timer and config.transaction is not False):
            raise Mistake("'confirm' needs a transaction with a confirm timer, and there is none here")
        if not transaction:
            if config.transaction:
                raise Mistake("this driver has no transactions")
        elif config.transaction is not False:
            _check_fits(transaction, numbered)
        elif transaction.required:
            raise Mistake("this appliance takes configuration only in a transaction")

    def check_sendable(
        self, lines: Iterable[tuple[int, str]], what: str, transport: str, also: str | None = None
    ) -> None:
        written = (self.unsendable, self.over(transport).unsendable, also)
        patterns = [re.compile(each) for each in written if each]
        for number, line in lines:
            for pattern in (CONTROL, *patterns):
                if found := pattern.search(line):
                    raise Mistake(f"{what} {number} holds {found[0]!r}, which this appliance cannot be sent")
            self.check_length(f"{what} {number}", line)

    def check_length(self, what: str, line: str) -> None:
        if self.longest_line and len(line.encode()) > self.longest_line:
            raise Mistake(f"{what} is longer than the {self.longest_line} bytes that it takes")


def _check_fits(transaction: TransactionSpec, lines: list[tuple[int, str]]) -> None:
    if transaction.most_lines and len(lines) > transaction.most_lines:
        advice = "divide the step, or give it 'transaction: false'"
        raise Mistake(f"this appliance can undo only {transaction.most_lines} lines; {advice}")
    for number, line in lines:
        if transaction.reserved and (found := re.search(transaction.reserved, line)):
            raise Mistake(f"line {number}: leave out `{found[0]}`, since the step is a transaction already")
