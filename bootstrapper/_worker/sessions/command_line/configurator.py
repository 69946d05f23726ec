"""Changes and saves the configuration of a command line."""

from collections.abc import Callable
from dataclasses import replace

import msgspec

from bootstrapper._shared.drivers.api import Reply, Undone
from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.spec import CONSOLES
from bootstrapper._shared.errors import Failure
from bootstrapper._worker.sessions.base import Disconnect, OperationContext
from bootstrapper._worker.sessions.command_line.channel import Answerer
from bootstrapper._worker.sessions.command_line.config_sender import ConfigSender
from bootstrapper._worker.sessions.command_line.modes import ModeHandler
from bootstrapper._worker.sessions.command_line.password import set_password
from bootstrapper._worker.sessions.command_line.pipeline import MOST_LINES, OutOfStep
from bootstrapper._worker.sessions.command_line.read_back import ReadBack
from bootstrapper._worker.sessions.command_line.reader import ConfigReader
from bootstrapper._worker.sessions.command_line.transaction import ConfigTransaction


class Configurator:
    def __init__(self, modes: ModeHandler) -> None:
        self._modes = modes
        self._config = modes.config
        self._reader = ConfigReader(modes)

    def configure(self, config: operations.Config, context: OperationContext) -> Reply:
        sender = self.sender_for(config)
        if not any(unit.line.strip() for unit in sender.units):  # They are all comments.
            return Reply()
        context.effect.note = context.effect.note or self._note_on_session_lines(sender)
        reply = self._send(config, sender, context)
        transaction = self._config.transaction
        if context.disconnect is not Disconnect.NONE and not (transaction and transaction.required):
            before_cut = config.each_line()[: sender.taken[-1].number - 1] if sender.taken else []
            context.effect.repeatable = msgspec.structs.replace(config, lines=tuple(before_cut))
        return reply

    def sender_for(self, config: operations.Config) -> ConfigSender:
        modes = self._modes
        return ConfigSender(
            modes,
            modes.spec.units(config),
            self._config.mode,
            lambda: modes.answerer(config.answers),
            accept=config.accept,
            config=self._config,
            read_back=ReadBack(self._reader) if modes.link.setting.reads_back else None,
            pipeline=bool(config.pipeline),
        )

    def save(self, context: OperationContext) -> Reply:
        said, spec = [], self._modes.spec
        if spec.save:
            said = self._modes.command(spec.save, context.deadline)
            self._modes.enter(spec.mode, context.deadline)
        context.effect.saved, context.effect.unsaved = True, False
        return Reply("\n".join(said))

    def set_password(self, wanted: operations.SetPassword, context: OperationContext) -> None:
        staying = replace(context, disconnect=Disconnect.NONE)

        def apply(texts: list[str], mode: str | None, answerer: Callable[[], Answerer]) -> None:
            # A timer's fresh login would not know which password to use.
            required = not mode and self._config.transaction and self._config.transaction.required
            config = operations.Config(lines=tuple(texts), confirm=0, transaction=bool(required))
            # A password cannot be read back. The login that follows is its proof.
            sender = replace(self.sender_for(config), answerer=answerer, read_back=None)
            if mode:
                sender = replace(sender, mode=mode, config=None)
            self._send(config, sender, staying)

        set_password(self._modes, wanted, context, apply, lambda: self.save(context))

    def _send(self, config: operations.Config, sender: ConfigSender, context: OperationContext) -> Reply:
        declared = self._config.transaction
        if declared and config.transaction is not False:
            transaction = ConfigTransaction(declared, config, sender, context)
            if transaction.begin():
                sender.enter_transaction(declared)
                is_worth_it = len(sender.units) > MOST_LINES and self._modes.link.transport not in CONSOLES
                if config.pipeline is None and not config.answers:
                    sender.pipeline = is_worth_it and declared.pipeline
                try:
                    connected = transaction.complete()
                except Undone as undone:
                    if config.pipeline or not isinstance(undone.__context__, OutOfStep):
                        raise
                    return self._without_pipeline(config, context)
                return self._reply(sender, context, connected)
        try:
            connected = sender.send(context.deadline, context.disconnect)
            if context.disconnect is Disconnect.NONE:
                sender.leave(self._modes.spec.mode, context.deadline)
        except Failure:
            context.effect.applied, words = sender.applied()
            context.effect.note = "; ".join(filter(None, (words, context.effect.note)))
            raise
        return self._reply(sender, context, connected)

    def _without_pipeline(self, config: operations.Config, context: OperationContext) -> Reply:
        """The author did not ask for one, so it must not be the cause of a failure."""
        context.effect.note = (
            "undone once, and sent again a line at a time, since the appliance asks questions"
        )
        return context.sessions.session(context.deadline).perform(
            msgspec.structs.replace(config, pipeline=False), context
        )

    def _reply(self, sender: ConfigSender, context: OperationContext, connected: bool) -> Reply:
        context.effect.unsaved = self._modes.spec.save is not None
        if connected:
            self._modes.end_step(context)
        return Reply("\n".join(sender.said))

    def _note_on_session_lines(self, sender: ConfigSender) -> str:
        numbers = [str(unit.number) for unit in sender.units if self._reader.is_for_the_session(unit.line)]
        if not numbers:
            return ""
        which = f"line {numbers[0]}" if len(numbers) == 1 else f"lines {', '.join(numbers[:10])}"
        return f"{which} changed only this session, and not the appliance"
