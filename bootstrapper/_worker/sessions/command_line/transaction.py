"""Makes a step's lines all or nothing, and has a change that cuts the worker off undo itself."""

import hashlib
import math
import re
from collections.abc import Callable

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import TIMER_SECONDS, NotSent, Undone
from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.command_line.config_spec import CommandSpec, TransactionSpec
from bootstrapper._shared.errors import ConnectionLost, Failure, Kind
from bootstrapper._worker.sessions.base import (
    ANSWERED,
    TIMER_USABLE_PART,
    Disconnect,
    OperationContext,
    Session,
)
from bootstrapper._worker.sessions.command_line.config_sender import PARTING_SECONDS, ConfigSender
from bootstrapper._worker.sessions.command_line.modes import CommandFailed, ModeHandler
from bootstrapper._worker.sessions.command_line.pending_changes import PendingChanges

# A timer that starts before the lines must outlast them.
_SECONDS_A_LINE = 0.2
_UNDO_SECONDS = 30


class ConfigTransaction:
    def __init__(
        self,
        declared: TransactionSpec,
        config: operations.Config,
        sender: ConfigSender,
        context: OperationContext,
        modes_of: Callable[[Session], ModeHandler],
    ) -> None:
        self._declared = declared
        self._sender = sender
        self._context = context
        self._modes_of = modes_of
        self._pending = PendingChanges(declared.others, sender, context)
        self._insists = bool(config.transaction or config.confirm)
        timer = declared.timer
        # The fresh login would come too late, or at an appliance that has forgotten the timer.
        usual = timer and timer.by_default and context.disconnect is not Disconnect.SAME_ADDRESS
        self._timer = timer if (usual if config.confirm is None else config.confirm) else None
        seconds = config.confirm or TIMER_SECONDS
        if self._timer and self._timer.begin is not None and not config.confirm:
            seconds += len(sender.units) * _SECONDS_A_LINE // 60 * 60
        self._minutes = math.ceil(seconds / 60)
        self._expiry = context.deadline
        # The same for a repeat of the step, which can then find what a killed worker has left.
        digest = hashlib.sha256(context.step.encode()).hexdigest()
        self._names = {
            "<name>": f"bs{digest[:10]}",
            "<minutes>": str(self._minutes),
            "<hh:mm:ss>": f"{self._minutes // 60:02}:{self._minutes % 60:02}:00",
        }
        sender.modes.names |= self._names

    def begin(self) -> bool:
        """False if this appliance turns out to have no transactions."""
        timed = self._timer.begin if self._timer else None
        self._pending.before_lines(self._sender.modes)
        self._start_timer()
        try:
            self._sender.modes.commands(
                self._declared.begin if timed is None else timed, self._context.deadline
            )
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
        moving = self._context.disconnect is Disconnect.NEW_ADDRESS
        timed = self._timer.commit if self._timer else None
        commit = (self._pending.commit or self._declared.commit) if timed is None else timed
        try:
            # Where lines act at once, the last may cut the connection. Otherwise only the commit can.
            connected = self._sender.send(
                self._limit(), Disconnect.NONE if commit else self._context.disconnect
            )
            if commit:
                self._sender.leave(commit[0].mode or self._sender.modes.spec.mode, self._limit())
            elif connected and self._timer and not moving:
                self._leave()
        except Failure as failure:
            raise self._undo(failure) from None
        if self._timer and self._timer.begin is None:
            self._start_timer()
        connected = connected and self._commit(commit, moving)
        if self._timer:
            self._confirm(self._timer.confirm)
        return connected and not self._timer

    def _leave(self) -> None:
        """If the lines have cut the worker off, the fresh login will show it."""
        try:
            self._sender.leave(self._sender.modes.spec.mode, self._expiry.within(PARTING_SECONDS))
        except Failure as failure:
            if failure.kind in ANSWERED:
                raise

    def _limit(self) -> Deadline:
        return self._expiry if self._timer and self._timer.begin is not None else self._context.deadline

    def _start_timer(self) -> None:
        self._expiry = self._context.deadline.within(self._minutes * 60 * TIMER_USABLE_PART)

    def _commit(self, commands: tuple[CommandSpec, ...], moving: bool) -> bool:
        modes, deadline = self._sender.modes, self._context.deadline
        if self._timer:  # A commit that cuts the worker off has no reply. Leave time for the login.
            deadline = deadline.within(self._expiry.remaining / 2)
        try:
            modes.commands(commands[:-1], deadline)
        except Failure as failure:
            raise self._undo(failure) from None
        try:
            modes.commands(commands[-1:], deadline.within(6 * PARTING_SECONDS if moving else None))
        except Failure as failure:
            if failure.kind in ANSWERED:
                raise self._undo(failure, after_commit=True) from None
            cut = isinstance(failure, ConnectionLost) or failure.kind is Kind.TIMEOUT
            if cut and self._context.disconnect is not Disconnect.NONE:
                return False
            # It is not known to have been accepted, so it must not be confirmed.
            raise self._left_to_timer(failure) if self._timer else failure from None
        return True

    def _confirm(self, commands: tuple[CommandSpec, ...]) -> None:
        try:
            modes = self._modes_of(self._context.sessions.reconnect(self._expiry))
        except Failure as failure:
            raise self._left_to_timer(failure.within("after the change, a fresh login failed")) from None
        try:
            self._expiry.retry(
                lambda: self._pending.refuse_pending(modes), when=lambda f: f.kind is Kind.BUSY
            )
        except Failure as failure:
            raise self._left_to_timer(failure) from None
        modes.names |= self._names
        modes.channel.slow = True
        modes.commands(commands, self._context.deadline)
        modes.enter(modes.spec.mode, self._context.deadline)

    def _left_to_timer(self, failure: Failure) -> Failure:
        self._context.effect.note = f"not confirmed, so it undoes itself within {self._minutes} min"
        kind = Kind.UNREACHABLE if failure.kind is Kind.TIMEOUT else failure.kind
        return Undone(kind, f"the change undoes itself within {self._minutes} min; {failure}")

    def _undo(self, failure: Failure, *, after_commit: bool = False) -> Failure:
        """Returns the failure to raise. A commit that has failed may have kept a part of the lines."""
        declared, effect = self._declared, self._context.effect
        # The step's own time may be up, and an undo is worth a little more.
        deadline = Deadline.after(max(self._context.deadline.remaining, PARTING_SECONDS))
        undone = failure if failure.kind in ANSWERED else Undone(failure.kind, failure.reason)
        if isinstance(failure, ConnectionLost):
            undone = NotSent(failure.reason)
        effect.note = "undone: no line was applied"
        if failure.kind in ANSWERED and declared.undo:
            try:
                self._send_undo(self._sender.modes, deadline)
                return undone
            except Failure as obstacle:
                if after_commit and declared.ends_with_session:
                    return self._not_undone(failure, obstacle)
        if declared.ends_with_session:
            self._context.sessions.hang_up()
            return undone
        try:
            modes = self._modes_of(
                self._context.sessions.reconnect(deadline.within(_UNDO_SECONDS), moved=False)
            )
            modes.names |= self._names
            self._send_undo(modes, deadline)
        except Failure as obstacle:
            if self._timer and self._timer.begin is not None:
                return self._left_to_timer(failure)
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
