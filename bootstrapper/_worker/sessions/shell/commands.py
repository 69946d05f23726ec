"""What a command line does otherwise where it is a shell: how values reach it, and how a script is sent."""

import msgspec

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Reply
from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.command_line.blocks import ConfigLine
from bootstrapper._worker.sessions.base import OperationContext
from bootstrapper._worker.sessions.command_line.configurator import Configurator
from bootstrapper._worker.sessions.command_line.modes import ModeHandler
from bootstrapper._worker.sessions.shell.script import Script
from bootstrapper._worker.sessions.shell.trap import functions_in
from bootstrapper._worker.sessions.shell.value_sender import ValueSender


class ShellCommands:
    def __init__(self, modes: ModeHandler, configurator: Configurator) -> None:
        self._modes = modes
        self._configurator = configurator
        self._values = ValueSender(modes, "bootstrapper_value")
        # Those that the session has defined.
        self._functions: set[str] = set()

    def units_of(self, command: str, deadline: Deadline) -> list[ConfigLine]:
        self._functions |= functions_in(command)
        return self._values.units([command], self._modes.spec.mode, deadline)

    def run_script(self, config: operations.Config, context: OperationContext) -> Reply:
        modes, declared = self._modes, self._modes.config
        modes.enter(declared.mode, context.deadline)
        units = self._values.units(config.lines, declared.mode, context.deadline)
        if modes.channel.prompt.status is None or declared.silent or modes.spec.blocks:
            # This driver reads replies by rules of its own, and not by exit codes alone.
            lines = tuple(unit.line for unit in units)
            return self._configurator.configure(msgspec.structs.replace(config, lines=lines), context)
        reply = Script(modes, config, declared.mode, self._functions).perform(units, context)
        context.effect.unsaved = modes.spec.save is not None
        return reply
