"""Makes a step's lines all or nothing, and has a change that cuts the worker off undo itself."""

import hashlib
import math
import re

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import TIMER_SECONDS
from bootstrapper._shared.drivers.command_line.config_spec import CommandSpec, TransactionSpec
from bootstrapper._shared.drivers.command_line.operations import Config
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.sessions import commit
from bootstrapper._worker.sessions.base import ANSWERED, Disconnect, OperationContext
from bootstrapper._worker.sessions.command_line.config_sender import ConfigSender
from bootstrapper._worker.sessions.command_line.modes import CommandFailed, ModeHandler, modes_of
from bootstrapper._worker.sessions.command_line.pending_changes import PendingChanges

# A timer that starts before the lines must outlast them.
_SECONDS_A_LINE = 0.2
_UNDO_SECONDS = 30


class ConfigTransaction:
    def __init__(
        self, spec: TransactionSpec, config: Config, sender: ConfigSender, context: OperationContext
    ) -> None:
        self._declared = spec
        self._sender = sender
        self._modes = sender.modes
        self._context = context
        self._pending = PendingChanges(spec.others, sender, context)
        self._insists = bool(config.transaction or config.confirm)
        self._timer_spec = timer = spec.timer
        if timer and not commit.wants_timer(config.confirm, context.disconnect, by_default=timer.by_default):
            self._timer_spec = None
        # It runs from the first line or from the commit, as the driver declares.
        self._timer: commit.ConfirmTimer | None = None
        seconds = config.confirm or TIMER_SECONDS
        if self._timer_spec and self._timer_spec.begin is not None and not config.confirm:
            seconds += len(sender.units) * _SECONDS_A_LINE // 60 * 60
        self._minutes = math.ceil(seconds / 60)
        # The same for a repeat of the step, which can then find what a killed worker has left.
        digest = hashlib.sha256(context.step.encode()).hexdigest()
        self._names = {
            "<name>": f"bs{digest[:10]}",
            "<minutes>": str(self._minutes),
            "<hh:mm:ss>": f"{self._minutes // 60:02}:{self._minutes % 60:02}:00",
        }
        self._modes.names |= self._names

    def begin(self) -> bool:
        """False if this appliance turns out to have no transactions."""
        self._pending.before_lines(self._modes)
        commands = self._declared.begin
        if self._timer_spec and self._timer_spec.begin is not None:
            commands = self._timer_spec.begin
            self._start_timer()
        try:
            self._modes.commands(commands, self._context.deadline)
        except CommandFailed as failure:
            if not self._is_unavailable(failure):
                raise
            self._context.effect.note = f"no transaction: {failure}"
            return False
        return True

    def _is_unavailable(self, failure: CommandFailed) -> bool:
        pattern = self._declared.unavailable
        if self._insists or not pattern:
            return False
        return failure.kind is Kind.REJECTED and bool(re.search(pattern, failure.exchange))

    def complete(self) -> bool:
        """Whether the session that began it is still in use."""
        commands = self._pending.commit or self._declared.commit
        if self._timer_spec and self._timer_spec.commit is not None:
            commands = self._timer_spec.commit
        try:
            connected = self._send_lines(commands)
        except Failure as failure:
            raise self._undo(failure) from None
        if self._timer_spec and not self._timer:
            self._start_timer()
        connected = connected and self._commit(commands)
        if self._timer and self._timer_spec:
            self._confirm(self._timer, self._timer_spec.confirm)
            return False
        return connected

    def _start_timer(self) -> None:
        self._timer = commit.ConfirmTimer(self._context, self._minutes * 60, f"{self._minutes} min")

    def _send_lines(self, commit_commands: tuple[CommandSpec, ...]) -> bool:
        """Where lines act at once, the last may cut the connection. Otherwise only the commit can."""
        disconnect, usual_mode = self._context.disconnect, self._modes.spec.mode
        deadline = self._timer.expiry if self._timer else self._context.deadline
        if commit_commands:
            self._sender.send(deadline)
            self._sender.leave(commit_commands[0].mode or usual_mode, deadline)
            return True
        connected = self._sender.send(deadline, disconnect)
        if connected and self._timer_spec and disconnect is not Disconnect.NEW_ADDRESS:
            try:
                self._sender.leave(usual_mode, deadline.within(commit.LINE_SECONDS))
            except Failure as failure:  # If the lines have cut the worker off, the fresh login will show it.
                if failure.kind in ANSWERED:
                    raise
        return connected

    def _commit(self, commands: tuple[CommandSpec, ...]) -> bool:
        modes, context, timer = self._modes, self._context, self._timer
        try:
            modes.commands(commands[:-1], timer.commit_deadline if timer else context.deadline)
        except Failure as failure:
            raise self._undo(failure) from None
        try:
            return commit.send_commit(lambda limit: modes.commands(commands[-1:], limit), context, timer)
        except Failure as failure:
            if failure.kind in ANSWERED:
                raise self._undo(failure, after_commit=True) from None
            raise

    def _confirm(self, timer: commit.ConfirmTimer, commands: tuple[CommandSpec, ...]) -> None:
        modes = modes_of(timer.fresh_login())
        try:
            timer.expiry.retry(lambda: self._pending.refuse_if_any(modes), when=lambda f: f.kind is Kind.BUSY)
        except Failure as failure:
            raise timer.left_to_expire(failure) from None
        modes.names |= self._names
        modes.channel.waiter.slow = True
        modes.commands(commands, self._context.deadline)
        modes.enter(modes.spec.mode, self._context.deadline)

    def _undo(self, failure: Failure, *, after_commit: bool = False) -> Failure:
        """Returns the failure to raise. A commit that has failed may have kept a part of the lines."""
        declared, sessions = self._declared, self._context.sessions
        deadline = commit.undo_deadline(self._context)
        undone = commit.as_undone(failure)
        self._context.effect.note = "undone: no line was applied"
        if failure.kind in ANSWERED and declared.undo:
            try:
                self._send_undo(self._modes, deadline)
                return undone
            except Failure as obstacle:
                if after_commit and declared.ends_with_session:
                    return self._not_undone(failure, obstacle)
        if declared.ends_with_session:
            sessions.hang_up()
            return undone
        try:
            modes = modes_of(sessions.reconnect(deadline.within(_UNDO_SECONDS), moved=False))
            modes.names |= self._names
            self._send_undo(modes, deadline)
        except Failure as obstacle:
            if self._timer and self._timer_spec and self._timer_spec.begin is not None:
                return self._timer.left_to_expire(failure)
            return self._not_undone(failure, obstacle)
        return undone

    def _send_undo(self, modes: ModeHandler, deadline: Deadline) -> None:
        self._pending.before_undo(modes, deadline)
        modes.commands(self._pending.undo or self._declared.undo, deadline)

    def _not_undone(self, failure: Failure, obstacle: Failure) -> Failure:
        effect = self._context.effect
        effect.applied, words = self._sender.applied()
        effect.note = f"not undone ({obstacle}); in the transaction, {words}"
        return Failure(Kind.OUTCOME_UNKNOWN, f"{failure}; and it could not be undone: {obstacle}")
