"""Keeps a transaction from committing or undoing what another administrator has changed."""

import re

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.command_line.config_spec import CommandSpec, PendingChangesSpec
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.sessions.base import OperationContext
from bootstrapper._worker.sessions.command_line.config_sender import ConfigSender
from bootstrapper._worker.sessions.command_line.modes import ModeHandler, quoted


class _CannotTell(Failure):
    """The appliance, or the user's role, lacks the command."""


class PendingChanges:
    def __init__(
        self, spec: PendingChangesSpec | None, sender: ConfigSender, context: OperationContext
    ) -> None:
        link = sender.modes.link
        self._declared = spec if link.appliance.reads_back else None
        self._lines = [unit.line.strip() for unit in sender.units if unit.line.strip()]
        self._is_authored = sender.numbered
        self._context = context
        self._username = link.target.username or ""
        self._history: list[str] = []
        # Commands that take the place of the transaction's.
        self.commit: tuple[CommandSpec, ...] | None = None
        self.undo: tuple[CommandSpec, ...] | None = None

    def before_lines(self, modes: ModeHandler) -> None:
        declared, deadline = self._declared, self._context.deadline
        if not declared or self._lines[:1] == [declared.discard]:
            return
        try:
            self.refuse_if_any(modes)
            self._history = self._read_history(modes, deadline)
        except _CannotTell as failure:
            modes.link.appliance.notify(f"cannot tell whether other users have changes here: {failure}")
            modes.enter(modes.spec.mode, deadline)
            self._declared = None
            return
        if self._username:
            modes.names["<username>"] = self._username
            self.commit, self.undo = declared.commit, declared.undo

    def before_undo(self, modes: ModeHandler, deadline: Deadline) -> None:
        """`modes` may be a new login."""
        if self.undo:
            modes.names["<username>"] = self._username
        for change in self._read_history(modes, deadline):
            if change not in self._history:
                raise Failure(Kind.BUSY, f'another user has made a change since, "{change}"')

    def refuse_if_any(self, modes: ModeHandler) -> None:
        if not (self._declared and self._declared.pending):
            return
        changes = self._read(modes, self._declared.pending, self._context.deadline)
        modes.enter(modes.spec.mode, self._context.deadline)
        if not changes or (self._context.is_resumed and self._are_own(changes)):
            return
        # They are not quoted, since they may hold passwords.
        reason = "the candidate has changes of another user, or of a killed run; commit or discard them"
        if self._declared.discard and self._is_authored:
            reason += f", or make {quoted(self._declared.discard)} the step's first line"
        raise Failure(Kind.BUSY, reason)

    def _are_own(self, changes: list[str]) -> bool:
        """Whether each is a part of one of the step's lines, or the value that such a part replaces."""
        own = [set(_words(line)) for line in self._lines]
        added = [_words(change) for change in changes if change.startswith("+")]
        removed = [_words(change) for change in changes if not change.startswith("+")]
        settings = [words[:-1] for words in added if len(words) > 1]
        is_added_by_us = all(any(line.issuperset(words) for line in own) for words in added)
        return is_added_by_us and all(words[:-1] in settings for words in removed)

    def _read_history(self, modes: ModeHandler, deadline: Deadline) -> list[str]:
        if not (self._declared and self._username):
            return []
        return self._read(modes, self._declared.history, deadline)

    def _read(self, modes: ModeHandler, commands: tuple[CommandSpec, ...], deadline: Deadline) -> list[str]:
        assert self._declared
        pattern = re.compile(self._declared.change.replace("<username>", re.escape(self._username)))
        said: list[str] = []
        for command in commands:
            modes.enter(command.mode or modes.spec.mode, deadline)
            try:
                said += modes.show(command.command.replace("<username>", self._username), deadline)
            except Failure as failure:
                if failure.kind is Kind.REJECTED:
                    raise _CannotTell(failure.kind, failure.reason) from None
                raise
        return [found[0] for found in map(pattern.search, said) if found]


def _words(line: str) -> list[str]:
    return re.findall(r'[^\s"{};\[\]]+', line.lstrip("+-!"))
