"""Changes and saves the configuration of a command line."""

from collections.abc import Callable
from dataclasses import replace

import msgspec

from bootstrapper._shared.drivers.api import Reply, Undone
from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.spec import CONSOLES
from bootstrapper._shared.errors import Failure
from bootstrapper._worker.sessions.base import Parting, Session, Turn
from bootstrapper._worker.sessions.command_line.channel import Answerer
from bootstrapper._worker.sessions.command_line.config_sender import Lines
from bootstrapper._worker.sessions.command_line.modes import Conversation
from bootstrapper._worker.sessions.command_line.password import set_password
from bootstrapper._worker.sessions.command_line.pipeline import MOST_LINES, OutOfStep
from bootstrapper._worker.sessions.command_line.read_back import ReadBack
from bootstrapper._worker.sessions.command_line.reader import Reader
from bootstrapper._worker.sessions.command_line.transaction import Transacting


class Configurator:
    def __init__(self, talk: Conversation, talk_of: Callable[[Session], Conversation]) -> None:
        self._talk = talk
        self._talk_of = talk_of
        self._config = talk.config
        self._reader = Reader(talk)

    def configure(self, config: operations.Config, turn: Turn) -> Reply:
        lines = self.lines_of(config)
        if not any(unit.line.strip() for unit in lines.units):  # They are all comments.
            return Reply()
        turn.effect.note = turn.effect.note or self._note_on_session_lines(lines)
        reply = self._send(config, lines, turn)
        transaction = self._config.transaction
        if turn.parting is not Parting.STAYS and not (transaction and transaction.required):
            before_cut = config.each_line()[: lines.taken[-1].number - 1] if lines.taken else []
            turn.effect.repeatable = msgspec.structs.replace(config, lines=tuple(before_cut))
        return reply

    def lines_of(self, config: operations.Config) -> Lines:
        talk = self._talk
        return Lines(
            talk,
            talk.spec.units(config),
            self._config.mode,
            lambda: talk.answerer(config.answers),
            accept=config.accept,
            config=self._config,
            read_back=ReadBack(self._reader) if talk.link.setting.reads_back else None,
            pipeline=bool(config.pipeline),
        )

    def save(self, turn: Turn) -> Reply:
        said, spec = [], self._talk.spec
        if spec.save:
            said = self._talk.command(spec.save, turn.deadline)
            self._talk.enter(spec.mode, turn.deadline)
        turn.effect.saved, turn.effect.unsaved = True, False
        return Reply("\n".join(said))

    def set_password(self, wanted: operations.SetPassword, turn: Turn) -> None:
        staying = replace(turn, parting=Parting.STAYS)

        def apply(texts: list[str], mode: str | None, answerer: Callable[[], Answerer]) -> None:
            # A timer's fresh login would not know which password to use.
            required = not mode and self._config.transaction and self._config.transaction.required
            config = operations.Config(lines=tuple(texts), confirm=0, transaction=bool(required))
            # A password cannot be read back. The login that follows is its proof.
            lines = replace(self.lines_of(config), answerer=answerer, read_back=None)
            if mode:
                lines = replace(lines, mode=mode, config=None)
            self._send(config, lines, staying)

        set_password(self._talk, wanted, turn, apply, lambda: self.save(turn))

    def _send(self, config: operations.Config, lines: Lines, turn: Turn) -> Reply:
        declared = self._config.transaction
        if declared and config.transaction is not False:
            transaction = Transacting(declared, config, lines, turn, self._talk_of)
            if transaction.begin():
                lines.enter_transaction(declared)
                is_worth_it = len(lines.units) > MOST_LINES and self._talk.link.transport not in CONSOLES
                if config.pipeline is None and not config.answers:
                    lines.pipeline = is_worth_it and declared.pipeline
                try:
                    connected = transaction.complete()
                except Undone as undone:
                    if config.pipeline or not isinstance(undone.__context__, OutOfStep):
                        raise
                    return self._without_pipeline(config, turn)
                return self._reply(lines, turn, connected)
        try:
            connected = lines.send(turn.deadline, turn.parting)
            if turn.parting is Parting.STAYS:
                lines.leave(self._talk.spec.mode, turn.deadline)
        except Failure:
            turn.effect.applied, words = lines.applied()
            turn.effect.note = "; ".join(filter(None, (words, turn.effect.note)))
            raise
        return self._reply(lines, turn, connected)

    def _without_pipeline(self, config: operations.Config, turn: Turn) -> Reply:
        """The author did not ask for one, so it must not be the cause of a failure."""
        turn.effect.note = "undone once, and sent again a line at a time, since the appliance asks questions"
        return turn.logins.session(turn.deadline).perform(
            msgspec.structs.replace(config, pipeline=False), turn
        )

    def _reply(self, lines: Lines, turn: Turn, connected: bool) -> Reply:
        turn.effect.unsaved = self._talk.spec.save is not None
        if connected:
            self._talk.end_step(turn)
        return Reply("\n".join(lines.said))

    def _note_on_session_lines(self, lines: Lines) -> str:
        numbers = [str(unit.number) for unit in lines.units if self._reader.is_for_the_session(unit.line)]
        if not numbers:
            return ""
        which = f"line {numbers[0]}" if len(numbers) == 1 else f"lines {', '.join(numbers[:10])}"
        return f"{which} changed only this session, and not the appliance"
