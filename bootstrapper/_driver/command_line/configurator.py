"""Changes, reads and saves the configuration of a command line."""

from collections.abc import Callable
from dataclasses import replace

import msgspec

from bootstrapper._driver.command_line import operations
from bootstrapper._driver.command_line.blocks import units_of
from bootstrapper._driver.command_line.config_spec import Config
from bootstrapper._driver.command_line.conversation import Conversation
from bootstrapper._driver.command_line.dialog import Answerer
from bootstrapper._driver.command_line.difference import difference
from bootstrapper._driver.command_line.lines import Lines
from bootstrapper._driver.command_line.password import set_password
from bootstrapper._driver.command_line.pipeline import MOST_LINES, OutOfStep
from bootstrapper._driver.command_line.prompts import compile_all, first_match
from bootstrapper._driver.command_line.transaction import Transacting
from bootstrapper._driver.contract import Operation, Parting, Reply, Session, Turn, Undone
from bootstrapper._driver.spec import CONSOLES
from bootstrapper._errors import Failure


class Configurator:
    def __init__(self, talk: Conversation, talk_of: Callable[[Session], Conversation]) -> None:
        self.talk = talk
        self.link = talk.link
        self._talk_of = talk_of
        self._spec = talk.spec
        self._config = talk.spec.config or Config(mode=talk.spec.mode)

    def preview(self, operation: Operation, turn: Turn) -> list[str] | None:
        if isinstance(operation, operations.Save):
            return []
        if not isinstance(operation, operations.Config) or (shown := self.snapshot(turn)) is None:
            return None
        return difference(
            operation.each_line(), shown.split("\n"), self._config.negation, self._config.implied
        )

    def snapshot(self, turn: Turn) -> str | None:
        if not self._config.show:
            return None
        ignored = compile_all(self._config.ignore)
        shown = self.talk.show(self._config.show, turn.deadline)
        return "\n".join(line for line in shown if not first_match(ignored, line))

    def configure(self, config: operations.Config, turn: Turn) -> Reply:
        return self._configure(config, turn, lambda: self.talk.answerer(config.answers))

    def save(self, turn: Turn) -> Reply:
        return Reply("\n".join(self._save(turn)))

    def _configure(
        self, config: operations.Config, turn: Turn, answerer: Callable[[], Answerer], mode: str | None = None
    ) -> Reply:
        declared = self._config
        lines = Lines(
            self.talk,
            list(units_of(config.each_line(), self._spec.blocks)),
            mode or declared.mode,
            answerer,
            accept=config.accept,
            notices=declared.notices if declared.silent and not mode else None,
            pipeline=bool(config.pipeline),
        )
        volatile = self._spec.save is not None
        if declared.transaction and config.transaction is not False and not mode:
            transaction = Transacting(declared.transaction, config, lines, turn, self._talk_of)
            if transaction.begin():
                lines.mode = declared.transaction.mode or lines.mode
                is_worth_it = len(lines.units) > MOST_LINES and self.link.transport not in CONSOLES
                if config.pipeline is None and not config.answers:
                    lines.pipeline = is_worth_it and declared.transaction.pipeline
                try:
                    connected = transaction.complete()
                except Undone as undone:
                    if config.pipeline or not isinstance(undone.__context__, OutOfStep):
                        raise
                    return self._without_pipeline(config, turn)
                turn.effect.unsaved = volatile
                return self._reply(lines, turn, connected)
        try:
            connected = lines.send(turn.deadline, turn.parting)
        except Failure:
            turn.effect.applied, words = lines.applied()
            turn.effect.note = "; ".join(filter(None, (words, turn.effect.note)))
            raise
        turn.effect.unsaved = volatile
        return self._reply(lines, turn, connected)

    def _without_pipeline(self, config: operations.Config, turn: Turn) -> Reply:
        """The author did not ask for one, so it must not be the cause of a failure."""
        turn.effect.note = "undone once, and sent again a line at a time, since the appliance asks questions"
        return turn.logins.session(turn.deadline).perform(
            msgspec.structs.replace(config, pipeline=False), turn
        )

    def _reply(self, lines: Lines, turn: Turn, connected: bool) -> Reply:
        if connected:
            self.talk.end_step(turn)
        return Reply("\n".join(lines.said))

    def _save(self, turn: Turn) -> list[str]:
        said = []
        if self._spec.save:
            said = self.talk.command(self._spec.save, turn.deadline)
            self.talk.enter(self._spec.mode, turn.deadline)
        turn.effect.saved, turn.effect.unsaved = True, False
        return said

    def set_password(self, wanted: operations.SetPassword, turn: Turn) -> None:
        def apply(lines: list[str], mode: str | None, answerer: Callable[[], Answerer]) -> None:
            # A timer's fresh login would not know which password to use.
            required = self._config.transaction and self._config.transaction.required
            config = operations.Config(lines=tuple(lines), confirm=0, transaction=bool(required))
            self._configure(config, replace(turn, parting=Parting.STAYS), answerer, mode)

        set_password(self.talk, wanted, turn, apply, lambda: self._save(turn))
