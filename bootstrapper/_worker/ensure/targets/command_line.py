"""`ensure` on a command line."""

import re
from collections.abc import Callable, Collection, Sequence
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.command_line.operations import Config, Difference, Ensure
from bootstrapper._shared.drivers.command_line.spec import Spec
from bootstrapper._shared.errors import Failure, Kind, Mistake
from bootstrapper._worker.ensure.converge import EditRefused
from bootstrapper._worker.ensure.parse import ShownLines
from bootstrapper._worker.ensure.shown import Edit, Item, Shown
from bootstrapper._worker.ensure.targets.base import BaseTarget
from bootstrapper._worker.sessions.base import OperationContext, Session
from bootstrapper._worker.sessions.command_line.configurator import sender_for
from bootstrapper._worker.sessions.command_line.modes import modes_of, quoted
from bootstrapper._worker.sessions.command_line.pending_changes import PendingChanges
from bootstrapper._worker.sessions.command_line.pipeline import OutOfStep
from bootstrapper._worker.sessions.command_line.prompts import compile_all, first_match
from bootstrapper._worker.sessions.command_line.reader import ConfigReader
from bootstrapper._worker.sessions.command_line.transaction import ConfigTransaction


class Target(BaseTarget):
    def __init__(self, spec: Spec) -> None:
        super().__init__(spec)
        assert spec.config
        assert spec.config.show
        self._config, self._show = spec.config, spec.config.show
        self._is_for_the_session: Callable[[str], bool] = lambda line: False
        # A step's lines are asked for before its turn and in it, mostly by the same reading.
        self._declared: WeakKeyDictionary[Shown, dict[tuple[str, ...], list[Edit]]] = WeakKeyDictionary()

    def read(
        self, session: Session, context: OperationContext, ensure: Ensure, roots: Collection[str]
    ) -> Shown:
        modes = modes_of(session)
        modes.channel.waiter.slow = context.slow
        reader = ConfigReader(modes, with_session_lines=True)
        self._is_for_the_session = reader.is_for_the_session
        text = reader.text(self._show, context.deadline)
        transaction = self._config.transaction
        if transaction and self._show.mode == self._config.mode:  # It has shown the candidate.
            PendingChanges(transaction.others, sender_for(modes, Difference()), context).before_lines(modes)
        return ShownLines.parse(reader.units(text), self._config)

    def declared(self, ensure: Ensure, shown: Shown) -> list[Edit]:
        known = self._declared.setdefault(shown, {})
        if ensure.lines not in known:
            known[ensure.lines] = self._read_lines(ensure, shown)
        return known[ensure.lines]

    def _read_lines(self, ensure: Ensure, shown: Shown) -> list[Edit]:
        assert isinstance(shown, ShownLines)
        # A configuration that is pasted as it was shown starts with such lines.
        headings = compile_all(each for each in self._config.ignore if each.startswith("^"))
        wanted = shown.declared(
            unit for unit in self.spec.units(ensure) if not first_match(headings, unit.line)
        )
        for item, _, _ in wanted:
            if self._is_for_the_session(item.text) and item not in shown:
                raise Mistake(f"{quoted(item.text)} would change only the session, and not the appliance")
        return wanted

    def sent_by(self, operation: Operation, shown: Shown) -> list[Edit]:
        assert isinstance(shown, ShownLines)
        return shown.declared(self.spec.units(operation)) if isinstance(operation, Config) else []

    def operations(self, edits: Sequence[Edit], shown: Shown, ensure: Ensure) -> list[Operation]:
        assert isinstance(shown, ShownLines)
        options = {name: getattr(ensure, name) for name in Config.__struct_fields__}
        items = self.unseen(ensure, edits, shown)
        unseen = frozenset(shown.typed(edit) for edit in edits if edit.item in items)
        return [replace(Difference(**options), lines=tuple(shown.lines_for(edits)), unseen=unseen)]

    def without_pipeline(self, ensure: Ensure, failure: Failure) -> Ensure | None:
        is_cause = isinstance(failure, OutOfStep) and ensure.pipeline is None
        return replace(ensure, pipeline=False) if is_cause else None

    def confirm_reading(self, session: Session, context: OperationContext) -> None:
        """Only the next command tells of a daemon that has died while it answered. This one is due anyway."""
        if not self._config.restarted or self._config.transaction_over(session.link.transport):
            return
        modes_of(session).enter(self._config.mode, context.deadline)
        if session.link.has_restarted:
            raise Failure(Kind.REJECTED, "a part of the appliance restarted while its configuration was read")

    def recover(self, session: Session, context: OperationContext, ensure: Ensure) -> None:
        declared = self._config.transaction_over(session.link.transport)
        if declared and ensure.transaction is not False:
            ConfigTransaction(declared, ensure, sender_for(modes_of(session), ensure), context).recover()

    def blame(self, failure: Failure, edits: Sequence[Edit]) -> Failure:
        what, _, said = failure.reason.partition(" was rejected")
        if failure.kind is not Kind.REJECTED:
            return failure
        is_blocked = bool(re.search(self._config.ensure.in_the_way, said))
        for edit in edits:
            *way_in, line = (quoted(each.partition("\n")[0]) for each in edit.spelling)
            if what == line or (what in way_in and not edit.is_removal):
                return EditRefused(failure, edit, is_blocked=is_blocked)
        return failure

    def unseen(self, ensure: Ensure, wanted: Sequence[Edit], shown: Shown) -> set[Item]:
        patterns = compile_all(ensure.unseen)
        return {
            edit.item
            for edit in wanted
            if shown.is_unseen(edit.item) or first_match(patterns, edit.spelling[-1])
        }

    def exclusive(self, ensure: Ensure, shown: Shown) -> Callable[[Item], bool] | None:
        """The words start at the top, or in a section that the step declares."""
        assert isinstance(shown, ShownLines)
        if not ensure.exclusive:
            return None
        starts = tuple(
            f"{verb}{shown.normalised(words)} " for words in ensure.exclusive for verb in ("", "set ")
        )
        declared = (shown.guess(item) or item for item, _, _ in self.declared(ensure, shown))
        sections = {(), *(item.inside for item in declared)}

        def is_exclusive(item: Item) -> bool:
            # A neighbor's lines in an address family are the neighbor's too.
            is_in_part = len(item.path) > 1 and shown.is_permanent(item.parents()[-1])
            return is_claimed(item) or (is_in_part and is_claimed(Item(item.path[:-1], item.text)))

        def is_claimed(item: Item) -> bool:
            lines = (*item.path, item.text.removeprefix(f"{self._config.negation} "))
            for depth in range(len(lines)):
                is_open = item.path[:depth] in sections or (depth > 1 and item.path[: depth - 1] in sections)
                if is_open and f"{' '.join(lines[depth:])} ".startswith(starts):
                    return True
            return False

        return is_exclusive

    def withdrawal(self, empty: Ensure, written: Sequence[Ensure]) -> Ensure:
        first = next(iter(written), empty)
        answers = {question: answer for each in written for question, answer in each.answers.items()}
        accept = tuple(dict.fromkeys(pattern for each in written for pattern in each.accept))
        pipeline = False if any(each.pipeline is False for each in (empty, *written)) else None
        options = replace(empty, answers=answers, accept=accept, pipeline=pipeline)
        return replace(options, transaction=first.transaction, confirm=first.confirm)
