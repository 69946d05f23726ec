"""Keeps a save from making half a change last, and tells the ledger of each half that this run leaves."""

import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.events import Event, Leftover, LeftUnsaved, StepName, identity_of, text_of
from bootstrapper._shared.protocol.order import Work
from bootstrapper._worker.sessions.base import Effect, OperationContext, Session
from bootstrapper._worker.steps.appliance import ApplianceConnection

# A job may save by the appliance's own command.
_SAVING = re.compile(r"(do )?(wr(ite?)?( (mem(ory)?|file|integrated))?|copy run\S* start\S*|save)")


Steps = Sequence[tuple[StepName, Operation]]


class WouldSaveHalf(Failure):
    def __init__(self, leftover: Leftover, lines: list[str] | None) -> None:
        what = "some lines"
        if lines:
            first, *more = [line[2:].strip() for line in lines if line.startswith("+")]
            what = f"`{first}`" + (f" and {len(more):,} more" if more else "")
        run = f"run {leftover.run}" if leftover.run else "another row"
        super().__init__(
            Kind.REJECTED,
            f"a save would keep half a change that {run} has left unsaved ({what}); "
            "finish that run, take the lines back, or give --save-partial",
        )


class Leftovers:
    """Those on one appliance. It does nothing in a run that has no ledger."""

    def __init__(
        self,
        work: Work,
        appliance: ApplianceConnection,
        report: Callable[[Event], None],
        predict: Callable[[], Steps | None],
    ) -> None:
        """`predict` gives the steps that lead up to the run's first save, if they are sure to."""
        self._foresee: Callable[[], Steps | None] | None = predict
        self._work = work
        self._known = {} if work.leftovers is None else work.leftovers
        self._appliance = appliance
        self._report = report
        # The steps of this run that are done. Their lines are wanted, whoever has sent them first.
        self._asked: list[tuple[StepName, Operation]] = []
        self._in_hand: Leftover | None = None
        self._needs_save = False

    def begin(self, name: StepName, operation: Operation, session: Session) -> None:
        """A worker that is killed in mid-step cannot say so afterwards."""
        self._needs_save = session.needs_save
        if self._applies(session) and session.may_leave_half(operation):
            self._put(_leftover(name))

    def done(self, name: StepName, operation: Operation, effect: Effect) -> None:
        self._asked.append((name, operation))
        self._drop_own()
        for leftover in self._here() if effect.saved and self._needs_save else ():
            self._drop(leftover)

    def failed(self, name: StepName, session: Session, lines: list[str] | None) -> None:
        """`lines` are None if it is not known which are in force."""
        self._drop_own()
        if self._applies(session) and lines != []:
            self._put(_leftover(name, lines))

    def check(self, name: StepName, operation: Operation, deadline: Deadline) -> None:
        """Before each change. The first is refused already if a later save is sure to be."""
        predict, self._foresee = self._foresee, None
        if self._work.save_partial or not (self._here() and self._appliance.session(deadline).needs_save):
            return
        to_come: Steps | None = None
        if not operation.saves:
            if self.saves(operation):
                to_come = [(name, operation)]
            elif predict and not self._work.dry_run:
                to_come = predict()
            if to_come is None:
                return
        for leftover, lines in self._remaining(deadline, to_come):
            if lines != []:
                raise WouldSaveHalf(leftover, lines)

    def saves(self, operation: Operation) -> bool:
        if operation.saves:
            return not operation.is_empty()
        lines = self._appliance.setting.driver.spec.describe(operation) or ()
        return any(_SAVING.fullmatch(line.strip()) for line in lines)

    def conclude(self, deadline: Deadline, *, changed: bool | None) -> None:
        """Drops what the run has finished or taken back, and its own if it has changed nothing."""
        if changed is False:
            self._drop_own()
        if not (self._needs_save and self._appliance.is_connected):
            return
        with suppress(Failure):
            for leftover, lines in self._remaining(deadline, None):
                if lines == []:
                    self._drop(leftover)
                elif lines != leftover.lines:
                    self._notify(replace(leftover, lines=lines))

    def _remaining(
        self, deadline: Deadline, to_come: Steps | None
    ) -> Iterator[tuple[Leftover, list[str] | None]]:
        asked = [*self._asked, *(to_come or ())]
        is_sent = to_come is None and not self._work.dry_run
        for leftover in self._here():
            if leftover is self._in_hand:
                continue
            lines = leftover.lines
            if lines is not None:
                session, context = (
                    self._appliance.session(deadline),
                    OperationContext(deadline, self._appliance),
                )
                lines = session.still_has(lines, [each for _, each in asked], context, is_sent=is_sent)
            if lines is None and any(name.key.startswith(leftover.key) for name, _ in asked):
                lines = []
            yield leftover, leftover.lines if lines is None else lines

    def _applies(self, session: Session) -> bool:
        return session.needs_save and bool(self._appliance.address.addresses)

    def _here(self) -> list[Leftover]:
        addresses = [*self._appliance.address.former, *self._appliance.address.addresses]
        return list({each.id: each for at in addresses for each in self._known.get(at, ())}.values())

    def _put(self, leftover: Leftover) -> None:
        self._drop_own()
        self._in_hand = leftover
        self._notify(leftover)

    def _drop_own(self) -> None:
        if self._in_hand:
            self._drop(self._in_hand)
            self._in_hand = None

    def _drop(self, leftover: Leftover) -> None:
        self._notify(replace(leftover, lines=None), is_gone=True)

    def _notify(self, leftover: Leftover, *, is_gone: bool = False) -> None:
        addresses = self._appliance.address.addresses
        for address in (*self._appliance.address.former, *addresses):
            self._known[address] = [each for each in self._known.get(address, ()) if each.id != leftover.id]
            if address in addresses and not is_gone:
                self._known[address].append(leftover)
        self._report(LeftUnsaved(addresses, leftover, is_gone))


def _leftover(name: StepName, lines: list[str] | None = None) -> Leftover:
    return Leftover(secrets.token_hex(6), name.name, f"{identity_of(name.key)}/{text_of(name.key)}", lines)
