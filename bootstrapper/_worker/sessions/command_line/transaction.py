"""Makes a step's lines all or nothing, and has a change that cuts the worker off undo itself."""

import hashlib
import math
import re
from contextlib import suppress

from bootstrapper._shared.deadline import CLOCK, Deadline
from bootstrapper._shared.drivers.api import TIMER_SECONDS
from bootstrapper._shared.drivers.command_line.config_spec import CommandSpec, TimerSpec, TransactionSpec
from bootstrapper._shared.drivers.command_line.operations import Config
from bootstrapper._shared.drivers.spec import CONSOLES
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.sessions import commit
from bootstrapper._worker.sessions.base import ANSWERED, Disconnect, OperationContext
from bootstrapper._worker.sessions.command_line.config_sender import ConfigSender
from bootstrapper._worker.sessions.command_line.modes import CommandFailed, ModeHandler, modes_of
from bootstrapper._worker.sessions.command_line.pending_changes import PendingChanges
from bootstrapper._worker.sessions.command_line.reader import ConfigReader

# A timer that starts before the lines must outlast them.
_SECONDS_A_LINE = 0.2
# For the login of an undo, unless the step has a timeout of its own.
_UNDO_SECONDS = 30
# FRR answers a commit before its routes are in the kernel, and no event tells when they are.
_SETTLE_SECONDS = 0.5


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
        if timer and timer.same_session and context.disconnect is not Disconnect.NONE:
            if config.confirm:
                raise Failure(Kind.INCOMPATIBLE, "here 'confirm' needs the session that 'reconnect' gives up")
            self._timer_spec = None
        # It runs from the first line or from the commit, as the driver declares.
        self._timer: commit.ConfirmTimer | None = None
        seconds = config.confirm or TIMER_SECONDS
        if self._timer_spec and self._timer_spec.begin is not None and not config.confirm:
            seconds += len(sender.units) * _SECONDS_A_LINE // 60 * 60
        if timer and timer.begin is not None and not config.confirm:
            seconds = max(seconds, commit.timer_for_step(context))
        self._minutes = math.ceil(seconds / 60)
        # The same for a repeat of the step, which can then find what a killed worker has left.
        digest = hashlib.sha256((context.change or context.step).encode()).hexdigest()
        self._names = {
            "<name>": f"bs{digest[:10]}",
            "<minutes>": str(self._minutes),
            "<hh:mm:ss>": f"{self._minutes // 60:02}:{self._minutes % 60:02}:00",
        }
        self._modes.names |= self._names

    def begin(self) -> bool:
        """False if this appliance turns out to have no transactions."""
        if not self._is_offered():
            if self._insists:
                raise Failure(Kind.INCOMPATIBLE, "this appliance offers no transactions; nothing was sent")
            return False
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

    def recover(self) -> None:
        """Settle what a worker that was cut off has left, so that a reading tells what will stay.

        This login shows that its commit has locked nobody out, so that is confirmed where it can be.
        """
        timer, deadline = self._timer_spec, self._context.deadline
        # In a candidate that all share, the account's own changes are discarded.
        commands = (self._declared.others and self._declared.others.undo) or ()
        self._modes.names["<username>"] = self._modes.link.target.username or ""
        if timer and timer.same_session:  # That session has the lock until its commit is rolled back.
            commands = (*self._declared.begin, *self._declared.undo) if self._is_offered() else ()
        elif timer and self._declared.mode and not self._declared.ends_with_session:
            commands = self._declared.undo  # The confirmation would also commit a half-written candidate.
        elif timer:
            self._pending.refuse_if_any(self._modes)
            commands = timer.confirm
        try:
            self._modes.commands(commands, deadline)
        except CommandFailed as failure:  # There was nothing to settle.
            if failure.kind is not Kind.REJECTED:
                raise
        self._modes.enter(self._modes.spec.mode, deadline)

    def _is_offered(self) -> bool:
        link = self._modes.link
        if not self._declared.offered:
            return True
        probe = self._declared.offered.get(link.transport)
        if not (probe and link.appliance.reads_back):
            return False
        try:
            with link.appliance.session_log.paused():
                self._modes.command(probe, self._context.deadline)
        except CommandFailed as failure:
            if failure.kind is not Kind.REJECTED:
                raise
            return False
        return True

    def _is_unavailable(self, failure: CommandFailed) -> bool:
        pattern = self._declared.unavailable
        if self._insists or not pattern:
            return False
        return failure.kind is Kind.REJECTED and bool(re.search(pattern, failure.exchange))

    def complete(self) -> bool:
        """Whether the session that began it is still in use."""
        try:
            return self._complete()
        except Failure as failure:
            if self._declared.partial and self._sender.taken:
                self._report_bypassed(failure)
            raise

    def _complete(self) -> bool:
        commands = self._pending.commit or self._declared.commit
        if self._timer_spec and self._timer_spec.commit is not None:
            commands = self._timer_spec.commit
        try:
            connected = self._send_lines(commands)
        except Failure as failure:
            if self._timer and self._context.deadline.remaining and not self._timer.expiry.remaining:
                failure.within("the lines need a longer 'confirm'")
            raise self._undo(failure) from None
        connected = connected and self._commit(commands)
        if not (self._timer and self._timer_spec):
            return connected
        if connected and self._confirms_in_session(self._timer_spec):
            self._try_login(self._timer)
            self._confirm(self._timer, self._modes, self._timer_spec.confirm)
        else:
            self._confirm(self._timer, self._fresh_login(self._timer), self._timer_spec.confirm)
        return False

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
                self._sender.leave(usual_mode, deadline.within(deadline.remaining / 2))
            except Failure as failure:  # If the lines have cut the worker off, the fresh login will show it.
                if failure.kind in ANSWERED:
                    raise
        return connected

    def _commit(self, commands: tuple[CommandSpec, ...]) -> bool:
        modes, context, timer_spec = self._modes, self._context, self._timer_spec
        try:
            modes.commands(commands[:-1], context.deadline)
        except Failure as failure:
            raise self._undo(failure) from None
        if timer_spec and not self._timer:
            self._start_timer()
        if not commands:
            return True
        try:
            connected = commit.send_commit(
                lambda limit: modes.commands(commands[-1:], limit), context, self._timer
            )
        except Failure as failure:
            if failure.kind in ANSWERED:
                raise self._undo(failure, after_commit=True) from None
            raise
        if connected and self._timer and timer_spec and timer_spec.starts_after_commit:
            self._timer.earliest = self._timer.latest
        return connected

    def _confirms_in_session(self, spec: TimerSpec) -> bool:
        """Where a second commit confirms the first, leaving the mode may undo it, as on FRR."""
        if spec.same_session is not None:
            return spec.same_session
        mode = self._modes.channel.prompt.mode
        is_open = (
            mode == self._sender.mode != self._modes.spec.mode and self._context.disconnect is Disconnect.NONE
        )
        commits = [each.command for each in self._declared.commit[-1:]]
        return is_open and any(each.command in commits for each in spec.confirm)

    def _try_login(self, timer: commit.ConfirmTimer) -> None:
        if self._modes.link.transport in CONSOLES:  # It has only one seat.
            return
        CLOCK.get().sleep(timer.expiry.within(_SETTLE_SECONDS).remaining)
        try:
            self._context.sessions.try_login(timer.expiry)
        except Failure as failure:
            self._context.sessions.hang_up()
            raise timer.left_to_expire(failure.within("after the change, a fresh login failed")) from None

    def _fresh_login(self, timer: commit.ConfirmTimer) -> ModeHandler:
        modes = modes_of(timer.fresh_login())
        modes.names |= self._names
        modes.channel.waiter.slow = True
        try:
            timer.expiry.retry(lambda: self._pending.refuse_if_any(modes), when=lambda f: f.kind is Kind.BUSY)
        except Failure as failure:
            raise timer.left_to_expire(failure) from None
        return modes

    def _confirm(
        self, timer: commit.ConfirmTimer, modes: ModeHandler, commands: tuple[CommandSpec, ...]
    ) -> None:
        deadline, began_in_time = self._context.deadline, bool(timer.earliest.remaining)
        if not timer.latest.remaining:  # On FRR it would commit the lines anew.
            self._context.sessions.hang_up()
            raise timer.left_to_expire(
                Failure(Kind.TIMEOUT, f"no time was left to confirm it; {commit.ADVICE}")
            )
        try:
            modes.commands(commands, deadline)
        except CommandFailed as failure:
            self._context.sessions.hang_up()
            raise timer.left_to_expire(failure) from None
        is_sure = bool(timer.earliest.remaining) or not modes.link.appliance.reads_back
        is_likely = began_in_time and bool(timer.latest.remaining)
        modes.enter(modes.spec.mode, deadline)
        if is_sure:
            return
        # A confirmation that has come too late may seem to work.
        forecast = ConfigReader(modes).forecast(self._sender.units, deadline)
        if forecast and forecast.changes:
            raise timer.taken_back()
        if not (is_likely or (forecast and not forecast.unsure)):
            reason = f"cannot tell whether the timer of {timer.duration} ran out before the confirmation"
            raise Failure(Kind.OUTCOME_UNKNOWN, f"{reason}; {commit.ADVICE}")

    def _report_bypassed(self, failure: Failure) -> None:
        """Neither an undo nor the timer takes back a line that has bypassed the candidate."""
        sender, effect, forecast = self._sender, self._context.effect, None
        if failure.kind in ANSWERED and self._modes.channel.prompt.mode == self._modes.spec.mode:
            with suppress(Failure):
                forecast = ConfigReader(self._modes).forecast(
                    sender.units, commit.undo_deadline(self._context)
                )
        if not forecast:
            effect.applied = sender.applied()[0]
            effect.note += ", except for lines that bypass the candidate"
            return
        gone = {
            each.unit.number
            for each in [*forecast.unsure, *(change.statement for change in forecast.changes)]
        }
        effect.applied = [unit.line.strip() for unit in sender.taken if unit.number not in gone]
        if effect.applied:
            effect.note = "the candidate was discarded, but the lines under 'applied' are in force"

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
            login_deadline = deadline if self._context.slow else deadline.within(_UNDO_SECONDS)
            modes = modes_of(sessions.reconnect(login_deadline, moved=False))
            modes.channel.waiter.slow = self._context.slow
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
