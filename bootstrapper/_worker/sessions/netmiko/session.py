"""Logs in to one of netmiko's platforms, and performs its operations."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import NotSent, Operation, Reply
from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.command_line.config_spec import Command, Transaction
from bootstrapper._shared.drivers.netmiko.spec import CONFIG, EXEC, Spec
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.sessions.base import ANSWERED, Parting, Session, Turn
from bootstrapper._worker.sessions.command_line.config_sender import PARTING_SECONDS, Lines
from bootstrapper._worker.sessions.command_line.pending_changes import OthersChanges
from bootstrapper._worker.sessions.command_line.session import CommandLine
from bootstrapper._worker.sessions.disconnect import is_announced
from bootstrapper._worker.sessions.link import Link
from bootstrapper._worker.sessions.netmiko.device import Device
from bootstrapper._worker.sessions.netmiko.modes import NetmikoConversation
from bootstrapper._worker.sessions.netmiko.save import check_saved_reply


def open_session(link: Link, deadline: Deadline) -> Session:
    spec = link.setting.driver.spec
    assert isinstance(spec, Spec)
    device = Device(spec, link, deadline)
    with ExitStack() as on_failure:
        on_failure.callback(device.wire.close)
        talk = NetmikoConversation(device, spec, link)
        if not link.proving:
            talk.settle(deadline)
        on_failure.pop_all()
    return Netmiko(device, talk, spec)


class Netmiko(CommandLine):
    def __init__(self, device: Device, talk: NetmikoConversation, spec: Spec) -> None:
        super().__init__(talk)
        self._device = device
        self._talk = talk
        self._netmiko_spec = spec
        self.needs_save = not (spec.platform.shell or device.commits)

    def perform(self, operation: Operation, turn: Turn) -> Reply:
        if self._talk.dialog.is_lost():
            raise NotSent("the appliance has closed the connection")
        if isinstance(operation, operations.Save):
            return self._save(turn)
        if not isinstance(operation, operations.Config):
            return super().perform(operation, turn)
        if self._device.commits:
            self._inspector.forget_previews()
            reply = self._configure_candidate(operation, turn)
        else:
            reply = super().perform(operation, turn)
        turn.effect.unsaved = not self._netmiko_spec.platform.shell
        return reply

    def close(self) -> None:
        self._device.wire.close()

    def _configure_candidate(self, config: operations.Config, turn: Turn) -> Reply:
        talk = self._talk
        talk.dialog.patient = turn.patient
        lines = self._configurator.lines_of(config)
        lines.enter_transaction(Transaction(required=True))
        platform = self._netmiko_spec.platform
        others = OthersChanges(platform.others, lines, turn)
        others.before_lines(talk)
        if platform.exclusive:
            talk.lock(platform.exclusive, turn.deadline)
        talk.enter(CONFIG, turn.deadline)
        sent = False
        try:
            sent = lines.send(turn.deadline)
            connected = self._commit(others.commit, turn)
        except Failure as failure:
            if failure.kind in ANSWERED or not sent:
                self._discard(others.undo, lines, failure, turn)
            raise
        if turn.parting is Parting.STAYS:
            talk.enter(EXEC, turn.deadline)
        elif turn.parting is Parting.RETURNS and connected:
            talk.dialog.wait_for_hang_up(turn.deadline)
        return Reply("\n".join(lines.said))

    def _commit(self, commands: tuple[Command, ...] | None, turn: Turn) -> bool:
        """False if it has cut the connection, as the step allows."""
        moves = turn.parting is Parting.MOVES
        try:
            limit = turn.deadline.within(6 * PARTING_SECONDS if moves else None)
            if commands:
                self._talk.dialog.patient = True
                self._talk.commands(commands, limit)
            else:
                self._slow_call("the commit", self._device.netmiko.commit, replace(turn, deadline=limit))
        except Failure as failure:
            if not is_announced(failure, turn.parting, turn.deadline):
                raise
            return False
        return True

    def _discard(self, own: tuple[Command, ...] | None, lines: Lines, failure: Failure, turn: Turn) -> None:
        """A candidate may be shared, and then the next commit of any user would take these lines along."""
        talk, effect, command = self._talk, turn.effect, self._netmiko_spec.platform.discard
        applied, words = lines.applied()
        if command and failure.kind in ANSWERED:
            deadline = Deadline.after(max(turn.deadline.remaining, PARTING_SECONDS))
            try:
                talk.find_prompt(deadline)
                talk.commands(own or [Command(command=command, mode=CONFIG)], deadline)
                talk.enter(EXEC, deadline)
            except Failure:
                turn.logins.hang_up()
            else:
                effect.note = "undone: no line was applied"
                return
        effect.applied, effect.note = applied, f"not committed, and not discarded; in the candidate, {words}"

    def _save(self, turn: Turn) -> Reply:
        self._talk.enter(EXEC, turn.deadline)
        said = []
        try:
            said = self._slow_call("saving", self._device.netmiko.save_config, turn)
        except NotImplementedError:
            if not (self._device.commits or self._netmiko_spec.platform.shell):
                reason = (
                    f"netmiko cannot save on {self._netmiko_spec.device_type}; if it needs that, use 'run'"
                )
                raise Failure(Kind.INCOMPATIBLE, reason) from None
            turn.effect.note = "nothing to do: netmiko has no save for this platform"
        check_saved_reply(self._talk, said)
        turn.effect.saved = True
        return Reply("\n".join(said))

    def _slow_call(self, what: str, method: Callable[[], object], turn: Turn) -> list[str]:
        """The step's time replaces netmiko's own limits, and the reply gets our error checks."""
        self._talk.follow_name()
        self._device.netmiko.read_timeout_override = turn.deadline.remaining + 1
        try:
            said = self._device.call(what, method, turn.deadline)
        except Failure as failure:
            if failure.kind is Kind.REJECTED:
                self._talk.check(what, list(self._device.wire.heard), any_status=True)
            raise
        finally:
            self._device.netmiko.read_timeout_override = None
        self._talk.check(what, said, any_status=True)
        if turn.parting is Parting.STAYS:
            self._talk.find_prompt(turn.deadline)
        return said
