"""What a command line does otherwise where it is a shell: how values reach it, and how a script is sent."""

import msgspec

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Reply
from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.command_line.blocks import Unit
from bootstrapper._worker.sessions.base import Turn
from bootstrapper._worker.sessions.command_line.configurator import Configurator
from bootstrapper._worker.sessions.command_line.modes import Conversation
from bootstrapper._worker.sessions.shell.script import Script
from bootstrapper._worker.sessions.shell.trap import functions_in
from bootstrapper._worker.sessions.shell.value_sender import ValueSender


class Shell:
    def __init__(self, talk: Conversation, configurator: Configurator) -> None:
        self._talk = talk
        self._configurator = configurator
        self._values = ValueSender(talk, "bootstrapper_value")
        # Those that the session has defined.
        self._functions: set[str] = set()

    def units_of(self, command: str, deadline: Deadline) -> list[Unit]:
        self._functions |= functions_in(command)
        return self._values.units([command], self._talk.spec.mode, deadline)

    def run_script(self, config: operations.Config, turn: Turn) -> Reply:
        talk, declared = self._talk, self._talk.config
        talk.enter(declared.mode, turn.deadline)
        units = self._values.units(config.lines, declared.mode, turn.deadline)
        if talk.dialog.prompt.status is None or declared.silent or talk.spec.blocks:
            # This driver reads replies by rules of its own, and not by exit codes alone.
            lines = tuple(unit.line for unit in units)
            return self._configurator.configure(msgspec.structs.replace(config, lines=lines), turn)
        reply = Script(talk, config, declared.mode, self._functions).perform(units, turn)
        turn.effect.unsaved = talk.spec.save is not None
        return reply
