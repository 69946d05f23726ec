"""Logs in to a command line, and performs its operations."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import NotSent, Operation, Reply
from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.command_line.blocks import ConfigLine
from bootstrapper._shared.drivers.command_line.put import Put
from bootstrapper._shared.drivers.command_line.spec import Spec
from bootstrapper._shared.drivers.spec import CONSOLES
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind, LoginRefused, Passing
from bootstrapper._worker.sessions.base import ANSWERED, Disconnect, OperationContext, Session
from bootstrapper._worker.sessions.command_line import configurator, password, uploader
from bootstrapper._worker.sessions.command_line.channel import PromptChannel
from bootstrapper._worker.sessions.command_line.config_sender import ConfigSender
from bootstrapper._worker.sessions.command_line.inspector import InspectingSession
from bootstrapper._worker.sessions.command_line.login import LoginDialog
from bootstrapper._worker.sessions.command_line.modes import ModeHandler
from bootstrapper._worker.sessions.command_line.prompt_waiter import WAKE_SECONDS
from bootstrapper._worker.sessions.command_line.reboot import reboot
from bootstrapper._worker.sessions.command_line.screen import padding_of
from bootstrapper._worker.sessions.link import NETWORK, LoginAttempt
from bootstrapper._worker.transports.base import on_failure

_LOGOUT_SECONDS = 3
_CONSOLE_WAKE_SECONDS = 2.0
_OPEN_QUESTION = "open question"


def open_session(link: LoginAttempt, deadline: Deadline) -> Session:
    spec = link.appliance.driver.spec
    assert isinstance(spec, Spec)
    login = LoginDialog(spec, link)
    endpoint = replace(link.endpoint(login.challenge), username=login.username)
    transport = NETWORK.get().open(link, endpoint, deadline)
    login.enter_shell(transport.authenticated)
    cr = spec.over(link.transport).newline == "cr"
    channel = PromptChannel(transport, spec, link.appliance.session_log, cr=cr)
    channel.prompts.questions = login.like_prompts
    channel.waiter.open_question = link.appliance.cache.pop(_OPEN_QUESTION, "")
    wake = _CONSOLE_WAKE_SECONDS if link.transport in CONSOLES else WAKE_SECONDS
    with on_failure(partial(_hang_up, channel, link)):
        try:
            channel.read_login(login.answer, login.expects_question, deadline, wake=wake)
        except ConnectionLost as lost:
            # Some appliances refuse a password by hanging up, and each such try counts towards a lock.
            if login.gave_password and not link.changed_password and not transport.authenticated:
                raise LoginRefused(f"after the password, {lost.reason}") from None
            raise
        channel.prompts.questions = []
        link.end_login(used_password=transport.authenticated or login.gave_password or link.changed_password)
        session = CommandLineSession(ModeHandler(channel, spec, link))
        if not link.proving:
            session.prepare(deadline)
    return session


def _hang_up(channel: PromptChannel, link: LoginAttempt) -> None:
    """A console stays at its question, so the next login is told of it."""
    if link.transport in CONSOLES or channel.waiter.is_like_console:
        link.appliance.cache[_OPEN_QUESTION] = channel.question_shown()
    channel.terminal.transport.close()


class CommandLineSession(InspectingSession):
    def __init__(self, modes: ModeHandler) -> None:
        super().__init__(modes)
        self._spec = modes.spec
        self.needs_save = modes.spec.save is not None
        self.has_parts = modes.config.restarted is not None
        self._shell = None
        if modes.spec.takes_scripts:  # Imported only then, since it would slow the start of every other run.
            from bootstrapper._worker.sessions.shell.script import ShellCommands

            self._shell = ShellCommands(modes)

    def prepare(self, deadline: Deadline) -> None:
        """Make a new session ready for work. Raises Passing while the appliance is still booting."""
        self.modes.enter(self._spec.mode, deadline)
        self.modes.channel.prompts.end_login()
        for line in self._spec.setup:
            # An appliance may refuse to turn its pager off, and is still usable.
            self.modes.channel.send(line, self.modes.answerer({}), deadline)
        if self._spec.ready:
            try:
                self.modes.command(self._spec.ready, deadline)
            except Failure as failure:
                if failure.kind not in ANSWERED:
                    raise
                raise Passing(Kind.UNREACHABLE, f"it is not ready: {failure.reason}") from None

    def perform(self, operation: Operation, context: OperationContext) -> Reply:
        channel = self.modes.channel
        if channel.is_lost():
            raise NotSent("the appliance has closed the connection")
        channel.waiter.slow = context.slow or context.disconnect is not Disconnect.NONE
        restarts = context.disconnect is Disconnect.SAME_ADDRESS and self.modes.is_console
        channel.waiter.expects_boot = False
        channel.waiter.is_logout = LoginDialog(self._spec, self.link).starts if restarts else None
        if not isinstance(operation, operations.Run):
            self.forget_previews()
        match operation:
            case operations.Run():
                return self._run(operation, context)
            case operations.Config() if self._shell:
                return self._shell.run_script(operation, context)
            case operations.Config():
                return configurator.configure(self.modes, operation, context)
            case operations.Save():
                return configurator.save(self.modes, context)
            case operations.SetPassword():
                password.set_password(self.modes, operation, context)
            case Put():
                return uploader.upload(self.modes, operation, context)
            case operations.Reboot() if self._spec.reboot:
                reboot(self.modes, self._spec.reboot, context)
        return Reply()

    def preview(self, operation: Operation, context: OperationContext) -> list[str] | None:
        if isinstance(operation, Put):
            return uploader.preview(self.modes, operation, context)
        return super().preview(operation, context)

    def close(self) -> None:
        if self.modes.is_console:
            with suppress(Failure):
                self._leave_console(Deadline.after(_LOGOUT_SECONDS))
        _hang_up(self.modes.channel, self.link)

    def _leave_console(self, deadline: Deadline) -> None:
        """The next to connect would find it logged in, or would answer its question with Enter."""
        channel = self.modes.channel
        channel.waiter.is_logout = LoginDialog(self._spec, self.link).starts
        if channel.waiter.open_question and channel.waiter.is_in_command:
            channel.send("\x03", self.modes.answerer({}), deadline)
        if channel.terminal.is_at_prompt:
            self.modes.enter(self._spec.mode, deadline)
            for _ in self._spec.path_to(self._spec.mode):
                channel.send(self._spec.logout, self.modes.answerer({}), deadline)

    def _run(self, run: operations.Run, context: OperationContext) -> Reply:
        answers = run.answers if isinstance(run, operations.Dialog) else {}
        units = [ConfigLine(1, run.command)]
        if self._shell:
            units = self._shell.units_of(run.command, context.deadline)
        answerer = partial(self.modes.answerer, answers)
        sender = ConfigSender(
            self.modes, units, self._spec.mode, answerer, numbered=False, any_status=context.judges_status
        )
        connected = sender.send(context.deadline, context.disconnect)
        status = self.modes.channel.prompt.status if connected else None
        padding = {index: spaces for index, spaces in enumerate(map(padding_of, sender.said)) if spaces}
        reply = Reply("\n".join(sender.said), status, padding=padding)
        if connected:
            self.modes.end_step(context)
        return reply
