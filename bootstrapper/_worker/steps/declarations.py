"""Carries out the `ensure` steps of a run on one appliance, and takes them back."""

from collections.abc import Callable
from dataclasses import dataclass, field
from dataclasses import replace as replace_field
from functools import cache, cached_property

from msgspec.structs import replace

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol.state import OwnedLine
from bootstrapper._worker.ensure.converge import Convergence, Simulation, undo
from bootstrapper._worker.ensure.device import LiveDevice
from bootstrapper._worker.ensure.journal import Journal
from bootstrapper._worker.ensure.keeper import StateKeeper
from bootstrapper._worker.ensure.marks import SecretMarks
from bootstrapper._worker.ensure.ownership import Books, check_conflicts, conflict
from bootstrapper._worker.ensure.plan import Goal, named, place_of
from bootstrapper._worker.ensure.shown import Edit, Item, Shown
from bootstrapper._worker.ensure.targets.base import target_for
from bootstrapper._worker.sessions.base import OperationContext
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.declared_steps import DeclaredSteps, with_sections
from bootstrapper._worker.steps.leftovers import Leftovers
from bootstrapper._worker.steps.run_context import RunContext


@dataclass
class Change:
    """What one step does. It outlasts a lost connection."""

    convergence: Convergence
    device: LiveDevice
    books_before: Books
    # The unseen lines about which the appliance can tell nothing.
    unsure: list[Item]
    has_sent: bool = False
    # As in the last plan.
    left: dict[Item, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    # The books as the step had them when it was done, with the lines that it has withdrawn.
    books_after: Books = field(default_factory=Books)
    # The journal as it was before the first try at an undo.
    to_undo: Journal | None = None

    @property
    def journal(self) -> Journal:
        return self.convergence.journal


class Declarations:
    def __init__(self, appliance: ApplianceConnection, leftovers: Leftovers, run: RunContext) -> None:
        self._appliance, self._leftovers, self._run = appliance, leftovers, run
        self.steps = DeclaredSteps(appliance, run)
        self.target = target_for(appliance.spec)
        self._marks = SecretMarks(run.redactor, run.secrets.stores.handover.state_key)
        # None until the first step has read the appliance.
        self._first_books: Books | None = None
        self._books = Books()
        self._others: dict[Item, OwnedLine] = {}
        self._shown: Shown | None = None
        # Of the steps that are done.
        self.journal = Journal()
        self._to_undo: Journal | None = None
        self._last: LiveDevice | None = None
        # Lines that have gone, but that a restart would bring back. They stay in the state until a save.
        self._still_saved: dict[Item, OwnedLine] = {}
        self._roots: set[str] = set()
        self._all_claims: list[Callable[[Item], bool]] | None = None

    @cached_property
    def _keeper(self) -> StateKeeper:
        """Only a login tells all of the appliance's addresses."""
        address, run = self._appliance.address, self._run
        addresses = [*address.former, *address.known_as]
        host_key = self._appliance.context.host_keys.own or ""
        others = run.reporter.take_turn(addresses, run.deadline) if run.work.takes_turns else []
        name, report = self._appliance.name, run.reporter.report
        return StateKeeper(run.work, name, addresses, host_key, others, self._marks, report)

    @property
    def was_cut_off(self) -> bool:
        """For a dry run, which cannot settle an earlier run's change."""
        return self._keeper.is_changing

    def forget_reading(self) -> None:
        """Another step may have changed the appliance. A dry run keeps what it has predicted."""
        if not self._run.work.dry_run:
            self._shown = None
            self.target.forget()

    def has_stale_lines(self) -> bool:
        if self._first_books is None:
            return bool(self._run.work.ownership.states)
        is_due = any(self.steps.is_due(self._books.owned[item].step) for item in self._stale(None))
        return is_due or bool(self._books.guarded and self.steps.is_over())

    def begin(self, tag: str, ensure: Operation, context: OperationContext, *, is_withdrawal: bool) -> Change:
        """Reads, and raises whatever can be known before a line is sent."""
        self._roots |= self._keeper.roots()
        if is_withdrawal:
            ensure = self.target.withdrawal(ensure, self.steps.operations())
        device = LiveDevice(self.target, ensure, self._roots, context, self._keeper.id)
        device.shown = self._shown if self.target.reads_all else None
        device.was_cut = self._keeper.is_changing and not self._run.work.dry_run
        shown = device.read()
        is_first = self._first_books is None
        if is_first:
            self._open(shown)
        wanted = self.target.declared(ensure, shown)
        self._roots.update(edit.item.inside[0] for edit in wanted)
        if self.steps.take(tag, wanted) or is_first:
            check_conflicts(
                [item for items in self.steps.certain.values() for item in items], self._others, shown
            )
        before = self._books.copy()
        stale = self._stale(shown)
        if stale:  # A line that has moved to a `config` step stays, as if it had been there before.
            for item in self.steps.sent_by_other_steps(self.target, shown).intersection(stale):
                self._books.owned[item] = replace(self._books.owned[item], existed=True)
        self._refuse_withdrawal(stale, shown)
        is_due = cache(self.steps.is_due)
        leaving = [item for item in stale if is_due(self._books.owned[item].step)]
        reserve = [item for item in stale if not is_due(self._books.owned[item].step)]
        goal = self._goal(ensure, wanted, leaving, shown)
        books = self._books.copy()
        books.give_up(goal, shown)
        books.adopt(tag, goal, shown)
        goal.resend.update(books.contested(goal, shown))
        unsure = [item for item in goal.unseen if self._cannot_tell(books.owned[item], shown)]
        if not self._run.work.dry_run and self._run.work.action is Action.UPDATE:
            goal.resend.update(item for item in unsure if self._marks.has_secret(item.text))
        change = Change(Convergence(goal, books, reserve=reserve), device, before, unsure)
        if not self._run.work.dry_run:
            change.convergence.rehearse(shown)
            change.convergence.store = lambda: self._before_sending(change)
        return change

    def carry_out(self, change: Change) -> None:
        """It may be called again, until `finish` or `undo_step`."""
        convergence, device = change.convergence, change.device
        self._books, self._shown = convergence.books, None
        acting = Simulation(device.read()) if self._run.work.dry_run else device
        change.left = convergence.run(acting).left
        device.shown = acting.read()

    def finish(self, change: Change, *, needs_save: bool = False) -> None:
        self._shown = shown = change.device.read()
        goal, books = change.convergence.goal, self._books
        if needs_save:
            change.books_after = Books(dict(books.owned))
            self._still_saved |= {item: books.owned[item] for item in goal.leaving}
        books.release(goal.leaving, shown)
        change.notes += _notes_on_left(
            {item: why for item, why in change.left.items() if item not in books.owned}
        )
        if goal.purges and (
            purged := [item for item in change.journal.removed if self._was_foreign(item, change)]
        ):
            change.notes.append(f"'exclusive' removes {named(purged)}")
        change.notes += [f"cannot tell whether `{text}` is ours, so it stays" for text in self._marks.doubts]
        self._marks.doubts.clear()
        is_last = self.steps.is_over()
        earlier = {} if is_last or not self._first_books else self._first_books.guarded
        books.guarded = {item: edit for item, edit in books.guarded.items() if item in earlier}
        self._store()
        self._leftovers.declaration_ended(self._keeper.id, is_whole=is_last)
        self.journal.extend(change.journal)
        self._last = change.device

    def restore(self, change: Change, context: OperationContext, sends_again: bool) -> bool:
        """Bring a step that is done about again, after a restart. True if that has changed anything."""
        self._shown = None
        change.device.renew(context)
        goal = replace_field(change.convergence.goal, resend=set(), obstacles=set())
        shown, journal = change.device.read(), change.journal
        goal.resend.update(change.books_after.contested(goal, shown))
        if sends_again:  # A line may be lost though it is shown, or be one that never is.
            for item, _, _ in goal.wanted:
                if item in journal.resent or shown.guess(item) in journal.added:
                    goal.resend.add(item)
        again = Convergence(goal, change.books_after.copy(), reserve=change.convergence.reserve)
        again.run(change.device)
        return again.journal.has_changes

    def settle(self) -> None:
        """After a save, or at the end of a job that has none: what has gone does not come back."""
        if self._still_saved:
            self._still_saved.clear()
            self._store()

    def undo_step(self, change: Change, context: OperationContext) -> None:
        """What is left if this fails stays in the step's journal."""
        self._shown = None
        if change.has_sent:
            change.device.renew(context)
            change.convergence.read(change.device)
            change.to_undo = change.to_undo or change.journal.copy()
            self._undo(change.to_undo, change.journal, change.books_before, change.device)
            self._leftovers.declaration_ended(self._keeper.id, is_whole=False)
        self._books = change.books_before

    def undo_all(self, context: OperationContext, *, may_be_saved: bool) -> None:
        """The steps that are done. After a restart, it may be called again."""
        if not (self._last and self._first_books):
            return
        if self._to_undo is None:
            self._to_undo = self.journal.copy()
            self._still_saved = (self._still_saved | self._books.owned) if may_be_saved else {}
        self._last.renew(context)
        self._undo(self._to_undo, self.journal, self._first_books, self._last)

    @property
    def changed(self) -> bool | None:
        """After any undo."""
        journal = self.journal
        if journal.has_changes or (journal.resent and self._run.work.dry_run):
            return True
        return None if journal.unseen else False

    def close(self) -> None:
        if self._first_books is not None and not self._run.work.dry_run:
            self._keeper.share()

    def _undo(self, whole: Journal, journal: Journal, books: Books, device: LiveDevice) -> None:
        if whole.has_changes:
            # Until it is over, a line of either side may be there.
            self._books = Books(self._books.owned | books.owned, books.guarded)
            self._store(is_changing=True)
            undo(whole, journal, device)
        self._books = books
        self._store()

    def _open(self, shown: Shown) -> None:
        self.steps.foresee(self.target, shown)
        self._books, self._others = self._keeper.load(shown, shown.of(self.steps.wanted()))
        self._books.resume(shown)
        self._first_books = self._books.copy()

    def _stale(self, shown: Shown | None) -> list[Item]:
        """The lines that no step wants any more. One that a step wants or replaces becomes that step's."""
        steps, owned = self.steps, self._books.owned
        stale: list[Item] = []
        protected: list[Item] = []
        for item, line in owned.items():
            if line.is_incidental or steps.wants(line.step, item):
                continue
            (protected if steps.is_protected(line.step) else stale).append(item)
        if not stale:
            return []
        wanted, needed = steps.wanted(), with_sections(protected)
        heirs = {item: wanted[item] for item in stale if item in wanted}
        if shown:
            to_come = {
                item: tag for item, tag in wanted.items() if item not in owned and steps.is_to_come(tag)
            }
            places = {
                at: tag
                for item, tag in to_come.items()
                for at in (*shown.displaced_by(item), shown.guess(item))
                if at
            }
            heirs |= {
                item: places[at] for item in stale if (at := place_of(owned[item], shown)) and at in places
            }
        for item, tag in heirs.items():
            owned[item] = replace(owned[item], step=tag)
        return [item for item in stale if item not in wanted and item not in needed]

    def _refuse_withdrawal(self, stale: list[Item], shown: Shown) -> None:
        if not (stale and self._run.work.ownership.only_adds):
            return
        # A line whose secret has a new value is still the same line, and so is one in another spelling.
        still = {Item(item.path, self._marks.without_secrets(item.text)) for item in self.steps.wanted()}
        places = {shown.guess(item) for item in self.steps.wanted()}
        going = []
        for item in stale:
            line = self._books.owned[item]
            place = place_of(line, shown)
            is_same = place in places or Item(item.path, self._marks.without_secrets(item.text)) in still
            if place and not (line.existed or is_same):
                going.append(item)
        if going:
            raise Mistake(
                f"a CREATE would withdraw {named(going)}; to replace that give --action update, "
                "or to keep both mark the input with 'identity: true'"
            )

    def _goal(self, ensure: Operation, wanted: list[Edit], leaving: list[Item], shown: Shown) -> Goal:
        purges = self.target.exclusive(ensure, shown)
        kept = self.steps.wanted().keys() if purges or self._books.owned else set()
        for item, line in self._others.items() if purges else ():
            place = place_of(line, shown)
            if purges and place and purges(place) and item not in kept and not line.is_incidental:
                raise conflict("'exclusive'", item, "another job")

        def is_exclusive(item: Item) -> bool:
            return item not in self._others and any(claim(item) for claim in self._claims(shown))

        unseen = self.target.unseen(ensure, wanted, shown)
        return Goal(wanted, leaving, kept, self._others, unseen, is_exclusive=is_exclusive, purges=purges)

    def _claims(self, shown: Shown) -> list[Callable[[Item], bool]]:
        if self._all_claims is None:
            claims = (self.target.exclusive(each, shown) for each in self.steps.operations())
            self._all_claims = list(filter(None, claims))
        return self._all_claims

    def _cannot_tell(self, line: OwnedLine, shown: Shown) -> bool:
        item = Item(line.path, line.text)
        if line.is_unsent or shown.find(item) or shown.holds(item):
            return False
        return not line.was_shown or self._marks.has_secret(line.text)

    def _was_foreign(self, item: Item, change: Change) -> bool:
        purges = change.convergence.goal.purges
        return bool(purges and purges(item)) and item not in change.books_before.owned

    def _before_sending(self, change: Change) -> None:
        if not change.has_sent:
            change.device.confirm_reading()
            self._leftovers.declaration_starting(self._keeper.id)
        self._store(is_changing=True)
        self._run.reporter.outbox.flush()
        change.has_sent = True

    def _store(self, *, is_changing: bool = False) -> None:
        if not self._run.work.dry_run:
            books = Books(self._still_saved | self._books.owned, self._books.guarded)
            self._keeper.store(books, self._appliance.address.known_as, is_changing=is_changing)


def _notes_on_left(left: dict[Item, str]) -> list[str]:
    by_reason = {why: [item for item in left if left[item] == why] for why in dict.fromkeys(left.values())}
    return [
        f"{'each of ' if len(items) > 1 else ''}{named(items)} stays, because {why}"
        for why, items in by_reason.items()
    ]
