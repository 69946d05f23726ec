"""Logs in to a command line, and performs its operations."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import NotSent, Operation, Reply
from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.command_line.blocks import ConfigLine
from bootstrapper._shared.drivers.command_line.spec import Spec
from bootstrapper._shared.drivers.spec import CONSOLES
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind, LoginRefused, Passing
from bootstrapper._worker.sessions.base import Disconnect, OperationContext, Session
from bootstrapper._worker.sessions.command_line.channel import PromptChannel
from bootstrapper._worker.sessions.command_line.config_sender import ConfigSender
from bootstrapper._worker.sessions.command_line.configurator import Configurator
from bootstrapper._worker.sessions.command_line.inspector import Inspector
from bootstrapper._worker.sessions.command_line.login import LoginDialog
from bootstrapper._worker.sessions.command_line.modes import ModeHandler
from bootstrapper._worker.sessions.command_line.reboot import logout_detector, reboot
from bootstrapper._worker.sessions.link import NETWORK, LoginAttempt, Upload
from bootstrapper._worker.transports.base import on_failure

_LOGOUT_SECONDS = 3


def open_session(link: LoginAttempt, deadline: Deadline) -> Session:
    spec = link.setting.driver.spec
    assert isinstance(spec, Spec)
    login = LoginDialog(spec, link)
    transport = link.open(replace(link.endpoint(login.challenge), username=login.username), deadline)
    login.is_inside = transport.authenticated
    channel = PromptChannel(
        transport, spec, link.setting.transcript, cr=spec.over(link.transport).newline == "cr"
    )
    with on_failure(channel.close):
        try:
            channel.read_login(
                login.answer, login.expects_question, deadline, wake=link.transport in CONSOLES
            )
        except ConnectionLost as lost:
            # Some appliances refuse a password by hanging up, and each such try counts towards a lock.
            if login.gave_password and not link.changed_password and not transport.authenticated:
                raise LoginRefused(f"after the password, {lost.reason}") from None
            raise
        link.used_password = transport.authenticated or login.gave_password or link.changed_password
        session = CommandLineSession(ModeHandler(channel, spec, link))
        if not link.proving:
            session.prepare(deadline)
    return session


class CommandLineSession(Session):
    def __init__(self, modes: ModeHandler) -> None:
        super().__init__(modes.link)
        self.modes = modes
        self._spec = modes.spec
        self._configurator = Configurator(modes)
        self._inspector = Inspector(modes)
        self.needs_save = modes.spec.save is not None
        self._shell = None
        if modes.spec.takes_scripts:  # Imported only then, since it would slow the start of every other run.
            from bootstrapper._worker.sessions.shell.commands import ShellCommands

            self._shell = ShellCommands(modes, self._configurator)

    def prepare(self, deadline: Deadline) -> None:
        """Make a new session ready for work. Raises Passing while the appliance is still booting."""
        self.modes.enter(self._spec.mode, deadline)
        self.modes.channel.end_login()
        for line in self._spec.setup:
            # An appliance may refuse to turn its pager off, and is still usable.
            self.modes.channel.send(line, self.modes.answerer({}), deadline)
        if self._spec.ready:
            try:
                self.modes.command(self._spec.ready, deadline)
            except Failure as failure:
                if failure.kind not in (Kind.REJECTED, Kind.BUSY):
                    raise
                raise Passing(Kind.UNREACHABLE, f"it is not ready: {failure.reason}") from None

    def perform(self, operation: Operation, context: OperationContext) -> Reply:
        channel = self.modes.channel
        if channel.is_lost():
            raise NotSent("the appliance has closed the connection")
        channel.slow = context.slow or context.disconnect is not Disconnect.NONE
        channel.until = logout_detector(self.modes) if context.disconnect is Disconnect.SAME_ADDRESS else None
        if not isinstance(operation, operations.Run):
            self._inspector.forget_previews()
        match operation:
            case operations.Run():
                return self._run(operation, context)
            case operations.Config() if self._shell:
                return self._shell.run_script(operation, context)
            case operations.Config():
                return self._configurator.configure(operation, context)
            case operations.Save():
                return self._configurator.save(context)
            case operations.SetPassword():
                self._configurator.set_password(operation, context)
            case operations.Put() if self._spec.put:
                self._put(operation, context)
            case operations.Reboot() if self._spec.reboot:
                reboot(self.modes, self._spec.reboot, context)
        return Reply()

    def preview(self, operation: Operation, context: OperationContext) -> list[str] | None:
        return self._inspector.preview(operation, context)

    def snapshot(self, context: OperationContext) -> str | None:
        return self._inspector.snapshot(context.deadline)

    def net_change(self) -> bool | None:
        return self._inspector.net_change()

    def holds(self, sent: Sequence[Operation], context: OperationContext) -> list[bool | None] | None:
        return self._inspector.holds(sent, context.deadline)

    def check_saved(self, sent: Sequence[Operation], context: OperationContext) -> None:
        self._inspector.check_saved(sent, context.deadline)

    def may_leave_half(self, operation: Operation) -> bool:
        if not isinstance(operation, operations.Config):
            return False
        return operation.transaction is False or not self.modes.config.transaction

    def left_by(
        self, operation: Operation, applied: list[str] | None, before: str | None
    ) -> list[str] | None:
        if not isinstance(operation, operations.Config):
            return []
        return self._inspector.left_by(operation, applied, before)

    def still_has(
        self, left: list[str], asked: Sequence[Operation], context: OperationContext, *, is_sent: bool
    ) -> list[str] | None:
        return self._inspector.still_has(left, asked, context.deadline, is_sent=is_sent)

    def close(self) -> None:
        channel = self.modes.channel
        # The next to connect to a console would find it logged in.
        if self.link.transport in CONSOLES and channel.is_at_prompt:
            deadline = Deadline.after(_LOGOUT_SECONDS)
            channel.until = logout_detector(self.modes)
            with suppress(Failure):
                self.modes.enter(self._spec.mode, deadline)
                for _ in self._spec.path_to(self._spec.mode):
                    channel.send(self._spec.logout, self.modes.answerer({}), deadline)
        channel.close()

    def _run(self, run: operations.Run, context: OperationContext) -> Reply:
        answers = run.answers if isinstance(run, operations.Dialog) else {}
        units = [ConfigLine(1, run.command)]
        if self._shell:
            units = self._shell.units_of(run.command, context.deadline)
        sender = ConfigSender(
            self.modes,
            units,
            self._spec.mode,
            lambda: self.modes.answerer(answers),
            numbered=False,
            any_status=context.judges_status,
        )
        connected = sender.send(context.deadline, context.disconnect)
        reply = Reply("\n".join(sender.said), self.modes.channel.prompt.status if connected else None)
        if connected:
            self.modes.end_step(context)
        return reply

    def _put(self, put: operations.Put, context: OperationContext) -> None:
        data = put.data()
        login = LoginDialog(self._spec, replace(self.link, password=self.modes.password))
        self.link.setting.transcript.add(f"[put {len(data):,} bytes at {put.path}]")
        endpoint = replace(self.link.endpoint(login.challenge), password=self.modes.password)
        keeps = 0 if put.mode else put.keeps
        file = Upload(put.path, data, int(put.mode or "0600", 8), keeps, protocol=self._spec.put or "sftp")
        NETWORK.get().upload(endpoint, file, context.deadline)
