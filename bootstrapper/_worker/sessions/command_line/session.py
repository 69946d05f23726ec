"""Logs in to a command line, and performs its operations."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import NotSent, Operation, Reply
from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.command_line.blocks import Unit
from bootstrapper._shared.drivers.command_line.spec import Spec
from bootstrapper._shared.drivers.spec import CONSOLES
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind, LoginRefused, Passing
from bootstrapper._worker.sessions.base import Parting, Session, Turn
from bootstrapper._worker.sessions.command_line.channel import Dialog
from bootstrapper._worker.sessions.command_line.config_sender import Lines
from bootstrapper._worker.sessions.command_line.configurator import Configurator
from bootstrapper._worker.sessions.command_line.inspector import Inspector
from bootstrapper._worker.sessions.command_line.login import Login
from bootstrapper._worker.sessions.command_line.modes import Conversation
from bootstrapper._worker.sessions.command_line.reboot import farewell, reboot
from bootstrapper._worker.sessions.link import Link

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
        self._configurator = Configurator(talk, _talk_of)
        self._inspector = Inspector(talk)
        self.needs_save = talk.spec.save is not None
        self._shell = None
        if talk.spec.takes_scripts:  # Imported only then, since it would slow the start of every other run.
            from bootstrapper._worker.sessions.shell.commands import Shell

            self._shell = Shell(talk, self._configurator)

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
        if not isinstance(operation, operations.Run):
            self._inspector.forget_previews()
        match operation:
            case operations.Run():
                return self._run(operation, turn)
            case operations.Config() if self._shell:
                return self._shell.run_script(operation, turn)
            case operations.Config():
                return self._configurator.configure(operation, turn)
            case operations.Save():
                return self._configurator.save(turn)
            case operations.SetPassword():
                self._configurator.set_password(operation, turn)
            case operations.Put() if self._spec.put:
                self._put(operation, turn)
            case operations.Reboot() if self._spec.reboot:
                reboot(self.talk, self._spec.reboot, turn, _talk_of)
        return Reply()

    def preview(self, operation: Operation, turn: Turn) -> list[str] | None:
        return self._inspector.preview(operation, turn)

    def snapshot(self, turn: Turn) -> str | None:
        return self._inspector.snapshot(turn.deadline)

    def net_change(self) -> bool | None:
        return self._inspector.net_change()

    def holds(self, sent: Sequence[Operation], turn: Turn) -> list[bool | None] | None:
        return self._inspector.holds(sent, turn.deadline)

    def check_saved(self, sent: Sequence[Operation], turn: Turn) -> None:
        self._inspector.check_saved(sent, turn.deadline)

    def may_leave_half(self, operation: Operation) -> bool:
        if not isinstance(operation, operations.Config):
            return False
        return operation.transaction is False or not self.talk.config.transaction

    def left_by(
        self, operation: Operation, applied: list[str] | None, before: str | None
    ) -> list[str] | None:
        if not isinstance(operation, operations.Config):
            return []
        return self._inspector.left_by(operation, applied, before)

    def still_has(
        self, left: list[str], asked: Sequence[Operation], turn: Turn, *, is_sent: bool
    ) -> list[str] | None:
        return self._inspector.still_has(left, asked, turn.deadline, is_sent=is_sent)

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
        units = [Unit(1, run.command)]
        if self._shell:
            units = self._shell.units_of(run.command, turn.deadline)
        lines = Lines(
            self.talk,
            units,
            self._spec.mode,
            lambda: self.talk.answerer(answers),
            numbered=False,
            any_status=turn.judges_status,
        )
        connected = lines.send(turn.deadline, turn.parting)
        reply = Reply("\n".join(lines.said), self.talk.dialog.prompt.status if connected else None)
        if connected:
            self.talk.end_step(turn)
        return reply

    def _put(self, put: operations.Put, turn: Turn) -> None:
        data, login = put.data(), Login(self._spec, replace(self.link, password=self.talk.password))
        self.link.setting.transcript.add(f"[put {len(data):,} bytes at {put.path}]")
        endpoint = replace(self.link.endpoint(login.challenge), password=self.talk.password)
        mode, keeps = int(put.mode or "0600", 8), 0 if put.mode else put.keeps
        self.link.upload(endpoint, self._spec.put or "sftp", put.path, data, mode, turn.deadline, keeps)
