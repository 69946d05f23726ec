"""Logs in to a command line, and performs its operations."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace

import msgspec

from bootstrapper._deadline import Deadline
from bootstrapper._driver.command_line import operations
from bootstrapper._driver.command_line.blocks import Unit, units_of
from bootstrapper._driver.command_line.conversation import Conversation
from bootstrapper._driver.command_line.dialog import Answerer, Dialog
from bootstrapper._driver.command_line.difference import difference
from bootstrapper._driver.command_line.lines import Lines
from bootstrapper._driver.command_line.login import Login
from bootstrapper._driver.command_line.password import set_password
from bootstrapper._driver.command_line.pipeline import MOST_LINES, OutOfStep
from bootstrapper._driver.command_line.prompts import compile_all, first_match
from bootstrapper._driver.command_line.reboot import farewell, reboot
from bootstrapper._driver.command_line.spec import Config, Spec
from bootstrapper._driver.command_line.transaction import Transacting
from bootstrapper._driver.contract import NotSent, Operation, Parting, Reply, Session, Turn, Undone
from bootstrapper._driver.link import Link
from bootstrapper._driver.spec import CONSOLES
from bootstrapper._errors import Failure, Kind, Passing
from bootstrapper._transport.contract import ConnectionLost, LoginRefused

_LOGOUT_SECONDS = 3


def open_session(link: Link, deadline: Deadline) -> Session:
    spec = link.setting.driver.spec
    assert isinstance(spec, Spec)
    login = Login(spec, link)
    transport = link.open(replace(link.endpoint(login.challenge), username=login.username), deadline)
    login.is_inside = transport.authenticated
    dialog = Dialog(transport, spec, link.setting.transcript, cr=spec.over(link.transport).newline == "cr")
    with ExitStack() as on_failure:
        on_failure.callback(dialog.close)
        try:
            dialog.greet(login.answer, login.expects_question, deadline, wake=link.transport in CONSOLES)
        except ConnectionLost as lost:
            # Some appliances refuse a password by hanging up, and each such try counts towards a lock.
            if login.gave_password and not link.changed_password and not transport.authenticated:
                raise LoginRefused(f"after the password, {lost.reason}") from None
            raise
        link.used_password = transport.authenticated or login.gave_password or link.changed_password
        session = CommandLine(Conversation(dialog, spec, link))
        if not link.proving:
            session.settle(deadline)
        on_failure.pop_all()
    return session


def _talk_of(session: Session) -> Conversation:
    assert isinstance(session, CommandLine)
    return session.talk


class CommandLine(Session):
    def __init__(self, talk: Conversation) -> None:
        super().__init__(talk.link)
        self.talk = talk
        self._spec = talk.spec
        self._config = talk.spec.config or Config(mode=talk.spec.mode)

    def settle(self, deadline: Deadline) -> None:
        """Make a new session ready for work. Raises Passing while the appliance is still booting."""
        self.talk.enter(self._spec.mode, deadline)
        self.talk.dialog.end_login()
        for line in self._spec.setup:
            # An appliance may refuse to turn its pager off, and is still usable.
            self.talk.dialog.send(line, self.talk.answerer({}), deadline)
        if self._spec.ready:
            try:
                self.talk.command(self._spec.ready, deadline)
            except Failure as failure:
                if failure.kind not in (Kind.REJECTED, Kind.BUSY):
                    raise
                raise Passing(Kind.UNREACHABLE, f"it is not ready: {failure.reason}") from None

    def perform(self, operation: Operation, turn: Turn) -> Reply:
        dialog = self.talk.dialog
        if dialog.is_lost():
            raise NotSent("the appliance has closed the connection")
        dialog.patient = turn.patient or turn.parting is not Parting.STAYS
        dialog.until = farewell(self.talk) if turn.parting is Parting.RETURNS else None
        match operation:
            case operations.Run():
                return self._run(operation, turn)
            case operations.Config():
                return self._configure(operation, turn, lambda: self.talk.answerer(operation.answers))
            case operations.Save():
                return Reply("\n".join(self._save(turn)))
            case operations.SetPassword():
                self._set_password(operation, turn)
            case operations.Put() if self._spec.put:
                self._put(operation, turn)
            case operations.Reboot() if self._spec.reboot:
                reboot(self.talk, self._spec.reboot, turn, _talk_of)
        return Reply()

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

    def close(self) -> None:
        dialog = self.talk.dialog
        # The next to connect to a console would find it logged in.
        if self.link.transport in CONSOLES and dialog.is_at_prompt:
            deadline = Deadline.after(_LOGOUT_SECONDS)
            dialog.until = farewell(self.talk)
            with suppress(Failure):
                self.talk.enter(self._spec.mode, deadline)
                for _ in self._spec.path_to(self._spec.mode):
                    dialog.send(self._spec.logout, self.talk.answerer({}), deadline)
        dialog.close()

    def _run(self, run: operations.Run, turn: Turn) -> Reply:
        answers = run.answers if isinstance(run, operations.Dialog) else {}
        lines = Lines(
            self.talk,
            [Unit(1, run.command)],
            self._spec.mode,
            lambda: self.talk.answerer(answers),
            numbered=False,
            any_status=turn.judges_status,
        )
        connected = lines.send(turn.deadline, turn.parting)
        reply = Reply("\n".join(lines.said), self.talk.dialog.prompt.status if connected else None)
        if connected:
            self._end(turn)
        return reply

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
            transaction = Transacting(declared.transaction, config, lines, turn, _talk_of)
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
            self._end(turn)
        return Reply("\n".join(lines.said))

    def _end(self, turn: Turn) -> None:
        if turn.parting is Parting.RETURNS:
            self.talk.dialog.wait_for_hang_up(turn.deadline)
        elif turn.parting is Parting.STAYS:
            self.talk.enter(self._spec.mode, turn.deadline)

    def _save(self, turn: Turn) -> list[str]:
        said = []
        if self._spec.save:
            said = self.talk.command(self._spec.save, turn.deadline)
            self.talk.enter(self._spec.mode, turn.deadline)
        turn.effect.saved, turn.effect.unsaved = True, False
        return said

    def _set_password(self, wanted: operations.SetPassword, turn: Turn) -> None:
        def apply(lines: list[str], mode: str | None, answerer: Callable[[], Answerer]) -> None:
            # A timer's fresh login would not know which password to use.
            required = self._config.transaction and self._config.transaction.required
            config = operations.Config(lines=tuple(lines), confirm=0, transaction=bool(required))
            self._configure(config, replace(turn, parting=Parting.STAYS), answerer, mode)

        set_password(self.talk, wanted, turn, apply, lambda: self._save(turn))

    def _put(self, put: operations.Put, turn: Turn) -> None:
        data, login = put.data(), Login(self._spec, replace(self.link, password=self.talk.password))
        self.link.setting.transcript.add(f"[put {len(data):,} bytes at {put.path}]")
        endpoint = replace(self.link.endpoint(login.challenge), password=self.talk.password)
        self.link.upload(endpoint, self._spec.put or "sftp", put.path, data, int(put.mode, 8), turn.deadline)
