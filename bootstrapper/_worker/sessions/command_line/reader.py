"""Reads an appliance's configuration, running or saved, into the model."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.command_line.blocks import ConfigLine, config_lines
from bootstrapper._shared.drivers.command_line.config_spec import CommandSpec
from bootstrapper._shared.drivers.configuration.forecast import Forecast
from bootstrapper._shared.drivers.configuration.shown import Configuration
from bootstrapper._shared.drivers.configuration.statements import Statement, statements_of
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._worker.sessions.command_line.modes import ModeHandler
from bootstrapper._worker.sessions.command_line.prompts import compile_all, first_match


class ConfigReader:
    def __init__(self, modes: ModeHandler, *, with_session_lines: bool = False) -> None:
        self._with_session_lines = with_session_lines
        self.modes = modes
        self.config = modes.config
        self._session_only = modes.config.session_only.get(modes.link.transport)

    def text(self, command: CommandSpec, deadline: Deadline) -> list[str]:
        """Without the lines that differ from one time, or one session, to the next."""
        return self._lasting(self.as_shown(command, deadline))

    def as_shown(self, command: CommandSpec, deadline: Deadline) -> list[str]:
        self.modes.enter(command.mode or self.modes.spec.mode, deadline)
        lines = self.modes.show(command.command, deadline)
        self.modes.enter(self.modes.spec.mode, deadline)
        return lines

    def read(self, command: CommandSpec, deadline: Deadline) -> Configuration:
        return self.parse(self.text(command, deadline))

    def read_if_allowed(self, command: CommandSpec, deadline: Deadline) -> Configuration | None:
        """A user may be allowed to configure, and not to see it all."""
        with _unless_refused():
            return self.read(command, deadline)
        return None

    def read_in_place(self, command: str, deadline: Deadline) -> Configuration | None:
        """Without leaving the section. None if the appliance does not take the command there."""
        with _unless_refused():
            if any(lines := self._lasting(self.modes.show(command, deadline))):
                return self.parse(lines)
        return None

    def statements(self, units: Iterable[ConfigLine], shown: Configuration) -> list[Statement]:
        return statements_of([unit for unit in units if not self.is_for_the_session(unit.line)], shown)

    def forecast(self, units: Iterable[ConfigLine], deadline: Deadline) -> Forecast | None:
        """What these lines would still change in the running configuration. None if that cannot be read."""
        if not (self.config.show and self.config.idempotent and self.modes.link.appliance.reads_back):
            return None
        shown = self.read_if_allowed(self.config.show, deadline)
        return Forecast(shown, self.statements(units, shown)) if shown and shown.sections else None

    def is_for_the_session(self, line: str) -> bool:
        return bool(self._session_only and re.fullmatch(self._session_only, line.strip()))

    def _lasting(self, shown: list[str]) -> list[str]:
        ignored = compile_all(self.config.ignore)
        lines = [line for line in shown if not first_match(ignored, line)]
        return [line for line in lines if self._with_session_lines or not self.is_for_the_session(line)]

    def parse(self, lines: list[str]) -> Configuration:
        return Configuration.parse(self.units(lines), self.config)

    def units(self, lines: list[str]) -> list[ConfigLine]:
        try:
            return list(config_lines(lines, self.modes.spec.blocks))
        except Mistake:  # A block is not always shown with the last line that it was typed with.
            return list(config_lines(lines, {}))


@contextmanager
def _unless_refused() -> Iterator[None]:
    try:
        yield
    except Failure as failure:
        if failure.kind is not Kind.REJECTED:
            raise
