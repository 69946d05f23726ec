"""Logs in to one of netmiko's platforms, and performs its operations."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import NotSent, Operation, Reply
from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.command_line.config_spec import CommandSpec, TransactionSpec
from bootstrapper._shared.drivers.netmiko.spec import CONFIG, EXEC, Spec
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.sessions.base import ANSWERED, Disconnect, OperationContext, Session
from bootstrapper._worker.sessions.command_line.config_sender import ConfigSender
from bootstrapper._worker.sessions.command_line.configurator import sender_for
from bootstrapper._worker.sessions.command_line.pending_changes import PendingChanges
from bootstrapper._worker.sessions.command_line.session import CommandLineSession
from bootstrapper._worker.sessions.commit import send_commit, undo_deadline
from bootstrapper._worker.sessions.link import LoginAttempt
from bootstrapper._worker.sessions.netmiko.device import Device
from bootstrapper._worker.sessions.netmiko.modes import NetmikoModeHandler
from bootstrapper._worker.transports.base import on_failure


def open_session(link: LoginAttempt, deadline: Deadline) -> Session:
    spec = link.appliance.driver.spec
    assert isinstance(spec, Spec)
    device = Device(spec, link, deadline)
    with on_failure(device.adapter.close):
        modes = NetmikoModeHandler(device, spec, link)
        if not link.proving:
            modes.prepare(deadline)
    return NetmikoSession(device, modes, spec)


class NetmikoSession(CommandLineSession):
    def __init__(self, device: Device, modes: NetmikoModeHandler, spec: Spec) -> None:
        super().__init__(modes)
        self._device = device
        self._modes = modes
        self._device_type = spec.device_type
        self._platform = spec.platform
        self.needs_save = not (spec.platform.shell or device.commits)

    def perform(self, operation: Operation, context: OperationContext) -> Reply:
        if self._modes.channel.is_lost():
            raise NotSent("the appliance has closed the connection")
        if isinstance(operation, operations.Save):
            return self._save(context)
        if not isinstance(operation, operations.Config):
            return super().perform(operation, context)
        if self._device.commits:
            self.forget_previews()
            reply = self._configure_candidate(operation, context)
        else:
            reply = super().perform(operation, context)
        context.effect.unsaved = not self._platform.shell
        return reply

    def close(self) -> None:
        self._device.adapter.close()

    def _configure_candidate(self, config: operations.Config, context: OperationContext) -> Reply:
        modes = self._modes
        modes.channel.waiter.slow = context.slow
        sender = sender_for(modes, config)
        sender.enter_transaction(TransactionSpec(required=True))
        platform = self._platform
        pending = PendingChanges(platform.others, sender, context)
        pending.before_lines(modes)
        if platform.exclusive:
            modes.lock(platform.exclusive, context.deadline)
        modes.enter(CONFIG, context.deadline)
        sent = False
        try:
            sent = sender.send(context.deadline)
            connected = send_commit(partial(self._commit, pending, context), context)
        except Failure as failure:
            if failure.kind in ANSWERED or not sent:
                self._discard(pending, sender, failure, context)
            raise
        if context.disconnect is Disconnect.NONE:
            modes.enter(EXEC, context.deadline)
        elif context.disconnect is Disconnect.SAME_ADDRESS and connected:
            modes.channel.wait_for_hang_up(context.deadline)
        return Reply("\n".join(sender.said))

    def _commit(self, pending: PendingChanges, context: OperationContext, limit: Deadline) -> None:
        if pending.commit:
            self._modes.channel.waiter.slow = True
            self._modes.commands(pending.commit, limit)
        else:
            self._slow_call("the commit", self._device.netmiko.commit, replace(context, deadline=limit))

    def _discard(
        self, pending: PendingChanges, sender: ConfigSender, failure: Failure, context: OperationContext
    ) -> None:
        """A candidate may be shared, and then the next commit of any user would take these lines along."""
        modes, effect, command = self._modes, context.effect, self._platform.discard
        applied, words = sender.applied()
        if command and failure.kind in ANSWERED:
            deadline = undo_deadline(context)
            try:
                modes.find_prompt(deadline)
                modes.commands(pending.undo or [CommandSpec(command=command, mode=CONFIG)], deadline)
                modes.enter(EXEC, deadline)
            except Failure:
                context.sessions.hang_up()
            else:
                effect.note = "undone: no line was applied"
                return
        effect.applied, effect.note = applied, f"not committed, and not discarded; in the candidate, {words}"

    def _save(self, context: OperationContext) -> Reply:
        self._modes.enter(EXEC, context.deadline)
        said = []
        try:
            said = self._slow_call("saving", self._device.netmiko.save_config, context)
        except NotImplementedError:
            if not (self._device.commits or self._platform.shell):
                reason = f"netmiko cannot save on {self._device_type}; if it needs that, use 'run'"
                raise Failure(Kind.INCOMPATIBLE, reason) from None
            context.effect.note = "nothing to do: netmiko has no save for this platform"
        self._modes.check_saved_reply(said)
        context.effect.saved = True
        return Reply("\n".join(said))

    def _slow_call(self, what: str, method: Callable[[], object], context: OperationContext) -> list[str]:
        """The step's time replaces netmiko's own limits, and the reply gets our error checks."""
        self._modes.follow_prompt_name()
        self._device.netmiko.read_timeout_override = context.deadline.remaining + 1
        try:
            said = self._device.call(what, method, context.deadline)
        except Failure as failure:
            if failure.kind is Kind.REJECTED:
                self._modes.check(what, list(self._device.adapter.received), any_status=True)
            raise
        finally:
            self._device.netmiko.read_timeout_override = None
        self._modes.check(what, said, any_status=True)
        if context.disconnect is Disconnect.NONE:
            self._modes.find_prompt(context.deadline)
        return said
