"""Tracks leftovers: the lines that a failed step has left in force on an appliance, unsaved.

They go into the ledger, so that a save by a later run is refused until they are finished or taken back.
"""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress

from msgspec.structs import replace

from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.job.model import ENSURE
from bootstrapper._shared.protocol.events import Leftover, LeftUnsaved, StepName, identity_of, text_of
from bootstrapper._worker.sessions.base import Effect, OperationContext, Session
from bootstrapper._worker.steps.appliance import ApplianceConnection
from bootstrapper._worker.steps.run_context import RunContext
from bootstrapper._worker.steps.templates import when_is_false

# A job may save by the appliance's own command.
_SAVE_COMMAND = re.compile(r"(do )?(wr(ite?)?( (mem(ory)?|file|integrated))?|copy run\S* start\S*|save)")

_Steps = Sequence[tuple[StepName, Operation]]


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
    """The leftovers on one appliance. It does nothing in a run that has no ledger."""

    def __init__(self, appliance: ApplianceConnection, run: RunContext) -> None:
        self._appliance = appliance
        self._address = appliance.address
        self._run = run
        self._by_address = {} if run.work.leftovers is None else run.work.leftovers
        # The steps of this run that are done. Their lines are wanted, whoever has sent them first.
        self._done: list[tuple[StepName, Operation]] = []
        # The leftover of this run's current step, or of the one that has failed.
        self._own: Leftover | None = None
        self._declaring: Leftover | None = None
        self._needs_save = False
        self._has_checked = False

    def check(self, name: StepName, operation: Operation) -> None:
        """Refuse a save that would keep a leftover, or already the first change if such a save will come."""
        work = self._run.work
        is_first_change = not self._has_checked
        self._has_checked = True
        if work.save_partial or not self._all() or not self._appliance.session(self._run.deadline).needs_save:
            return
        to_come: _Steps | None = None
        if not operation.saves:
            if self.saves(operation):
                to_come = [(name, operation)]
            elif is_first_change and not work.dry_run:
                to_come = self._steps_until_save()
            if to_come is None:
                return
        for leftover, lines in self._remaining(to_come):
            if lines != []:
                raise WouldSaveHalf(leftover, lines)

    def step_starting(self, name: StepName, operation: Operation, session: Session) -> None:
        """Report a leftover in advance, since a worker that is killed in mid-step cannot."""
        self._needs_save = session.needs_save
        if self._needs_save and self._address.current and session.may_leave_half(operation):
            self._set_own(name, None)

    def step_done(self, name: StepName, operation: Operation, effect: Effect) -> None:
        self._done.append((name, operation))
        self._drop_own()
        if effect.saved and self._needs_save:
            for leftover in self._all():
                self._drop(leftover)

    def step_failed(self, name: StepName, lines: list[str] | None) -> None:
        """`lines` are None if it is not known which are in force."""
        self._drop_own()
        if self._needs_save and self._address.current and lines != []:
            self._set_own(name, lines)

    def declaration_starting(self, state: str) -> None:
        """It is known by its state, since any run of the job finishes it: a rerun, an UPDATE or a DELETE."""
        session = self._appliance.session(self._run.deadline)
        self._needs_save = session.needs_save
        if self._needs_save and self._address.current and all(each.id != state for each in self._all()):
            self._declaring = Leftover(state, ENSURE, ENSURE)
            self._record(self._declaring)

    def declaration_ended(self, state: str, *, is_whole: bool) -> None:
        """`is_whole` once all of the job's lines are as it wants them, whatever an earlier run had left."""
        for leftover in self._all():
            if leftover.id == state and (is_whole or leftover is self._declaring):
                self._drop(leftover)

    def finish(self, *, changed: bool | None) -> None:
        """Drop those that the run has finished or taken back, and its own if it has changed nothing."""
        if changed is False:
            self._drop_own()
        if not (self._needs_save and self._appliance.is_connected):
            return
        with suppress(Failure):
            for leftover, lines in self._remaining(None):
                if lines == []:
                    self._drop(leftover)
                elif lines != leftover.lines:
                    self._record(replace(leftover, lines=lines))

    def saves(self, operation: Operation) -> bool:
        if operation.saves:
            return not operation.is_empty()
        lines = self._appliance.spec.describe(operation) or ()
        return any(_SAVE_COMMAND.fullmatch(line.strip()) for line in lines)

    def _steps_until_save(self) -> _Steps | None:
        """The steps before the run's first save. None if it may not come, or their effect is unknown."""
        run, spec = self._run, self._appliance.spec
        step_keys = run.new_step_keys()
        steps: list[tuple[StepName, Operation]] = []
        with suppress(Failure):  # A step needs a capture that is yet to be made.
            for index, step in enumerate(run.steps):
                if run.job.appliance_of(step) != self._appliance.name:
                    continue
                for scope in run.scope.each(step.for_each):
                    if when_is_false(step, scope):
                        continue
                    operation = self._appliance.prepare(step, scope)
                    if self.saves(operation):
                        return None if step.unless else steps
                    if not (spec.only_reads(operation) or spec.is_in_snapshot(operation)):
                        return None
                    steps.append((step_keys.taken(index, step, scope.names), operation))
        return None

    def _remaining(self, to_come: _Steps | None) -> Iterator[tuple[Leftover, list[str] | None]]:
        """Each leftover of others, with its lines that are still in force and that this run does not want."""
        steps = [*self._done, *(to_come or ())]
        operations = [operation for _, operation in steps]
        is_sent = to_come is None and not self._run.work.dry_run
        for leftover in self._all():
            will_be_finished = to_come is not None and leftover.id in self._run.work.ownership.states
            if leftover is self._own or will_be_finished:
                continue
            lines = None
            if leftover.lines is not None:
                session = self._appliance.session(self._run.deadline)
                context = OperationContext(self._run.deadline, self._appliance)
                lines = session.still_has(leftover.lines, operations, context, is_sent=is_sent)
            if lines is None:  # The appliance cannot tell, so only the same step again finishes it.
                is_repeated = any(name.key.startswith(leftover.key) for name, _ in steps)
                lines = [] if is_repeated else leftover.lines
            yield leftover, lines

    def _all(self) -> list[Leftover]:
        addresses = [*self._address.former, *self._address.current]
        by_id = {each.id: each for address in addresses for each in self._by_address.get(address, ())}
        return list(by_id.values())

    def _set_own(self, name: StepName, lines: list[str] | None) -> None:
        self._drop_own()
        key = f"{identity_of(name.key)}/{text_of(name.key)}"
        self._own = Leftover(secrets.token_hex(6), name.name, key, lines)
        self._record(self._own)

    def _drop_own(self) -> None:
        if self._own:
            self._drop(self._own)
            self._own = None

    def _drop(self, leftover: Leftover) -> None:
        self._record(replace(leftover, lines=None), is_gone=True)

    def _record(self, leftover: Leftover, *, is_gone: bool = False) -> None:
        """Tell the ledger, and the rows of the fleet that come later."""
        current = self._address.current
        for address in (*self._address.former, *current):
            others = [each for each in self._by_address.get(address, ()) if each.id != leftover.id]
            is_here = address in current and not is_gone
            self._by_address[address] = [*others, leftover] if is_here else others
        if not self._run.work.dry_run:
            self._run.reporter.report(LeftUnsaved(current, leftover, is_gone))
