"""Compares steps with the configuration that a command line shows: for previews, and for what is lost."""

from bisect import bisect_left
from collections.abc import Iterable, Sequence
from itertools import accumulate

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.command_line import operations
from bootstrapper._shared.drivers.command_line.blocks import ConfigLine
from bootstrapper._shared.drivers.configuration.forecast import Forecast, standing
from bootstrapper._shared.drivers.configuration.shown import Configuration
from bootstrapper._shared.drivers.configuration.statements import Statement, statements_of
from bootstrapper._shared.drivers.configuration.verdict import Verdict, verdict_on
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.redaction.redactor import MASK
from bootstrapper._worker.sessions.base import OperationContext, Session
from bootstrapper._worker.sessions.command_line.modes import ModeHandler, quoted
from bootstrapper._worker.sessions.command_line.reader import ConfigReader
from bootstrapper._worker.sessions.command_line.screen import padding_of

_NAMED_LINES = 10
# More would hold up the report of a failure, which may come at the deadline.
_MOST_LEFT_LINES = 5000


class InspectingSession(Session):
    """The part of a command line's session that only reads."""

    def __init__(self, modes: ModeHandler) -> None:
        super().__init__(modes.link)
        self.modes = modes
        self._config = modes.config
        self._reader = ConfigReader(modes)
        # As it was read for the first preview, and as the steps previewed since would leave it.
        self._present: Configuration | None = None
        self._predicted: Configuration | None = None
        self._previewed: list[operations.Config] = []

    def snapshot(self, context: OperationContext) -> str | None:
        if self._config.show is None:
            return None
        return "\n".join(self._reader.text(self._config.show, context.deadline))

    def back_up(self, context: OperationContext) -> str:
        command = self._config.backup or self._config.show
        if command is None:
            return super().back_up(context)
        lines = self._reader.as_shown(command, context.deadline)
        return "\n".join(line + padding_of(line) for line in lines)

    def preview(self, operation: Operation, context: OperationContext) -> list[str] | None:
        if isinstance(operation, operations.Save):
            return []
        if not (isinstance(operation, operations.Config) and self._config.show and self._config.idempotent):
            return None
        if self._predicted is None:
            self._present = self._predicted = self._reader.read(self._config.show, context.deadline)
        forecast = self._forecast([operation], self._predicted)
        self._predicted = forecast.outcome()
        self._previewed.append(operation)
        if forecast.unsure:
            context.effect.note = f"the appliance may or may not have {_line_numbers(forecast.unsure)}"
        return forecast.diff() or (None if forecast.unsure else [])

    def net_change(self) -> bool | None:
        if self._present is None:
            return None
        forecast = self._forecast(self._previewed, self._present)
        if forecast.changes:
            return True
        return None if forecast.unsure else False

    def forget_previews(self) -> None:
        self._present, self._predicted, self._previewed = None, None, []

    def holds(self, sent: Sequence[Operation], context: OperationContext) -> list[bool | None] | None:
        configs = self._comparable(sent)
        if not (configs and self._config.show):
            return None
        shown = self._reader.read_if_allowed(self._config.show, context.deadline)
        if shown is None:
            return [None] * len(configs)
        forecast = self._forecast(configs, shown)
        last_numbers = list(accumulate(len(config.each_line()) for config in configs))
        answers: list[bool | None] = [True] * len(configs)
        for statement in forecast.unsure:
            answers[bisect_left(last_numbers, statement.unit.number)] = None
        for change in forecast.changes:
            answers[bisect_left(last_numbers, change.statement.unit.number)] = False
        return answers

    def check_saved(self, sent: Sequence[Operation], context: OperationContext) -> None:
        """What the running configuration shows of these steps, the saved one must show too."""
        configs = self._comparable(sent)
        show, show_saved = self._config.show, self._config.show_saved
        if show_saved is None:
            self._check_no_restart(context.deadline)
        if not (configs and show and show_saved):
            return
        saved = self._reader.read_if_allowed(show_saved, context.deadline)
        if not (saved and saved.sections and (changes := self._forecast(configs, saved).changes)):
            return
        running = self._forecast(configs, self._reader.read(show, context.deadline))
        unshown = {change.statement.unit for change in running.changes}
        unshown |= {statement.unit for statement in running.unsure}
        for unit in (change.statement.unit for change in changes):
            if unit not in unshown:
                reason = f"it said that it had saved, but {quoted(show_saved.command)} lacks"
                raise Failure(Kind.REJECTED, f"{reason} {quoted(unit.line.strip())}")

    def may_leave_half(self, operation: Operation) -> bool:
        if not isinstance(operation, operations.Config):
            return False
        transaction = self._config.transaction
        return operation.transaction is False or not transaction or transaction.partial

    def left_by(
        self, operation: Operation, applied: list[str] | None, before: str | None
    ) -> list[str] | None:
        if not isinstance(operation, operations.Config):
            return []
        units = self.modes.spec.units(operation)
        if applied is not None:
            taken = set(applied)
            units = [unit for unit in units if unit.line.strip() in taken]
        if len(units) > _MOST_LEFT_LINES:
            return None
        shown = self._reader.parse((before or "").split("\n"))
        left = [statement for statement in self._reader.statements(units, shown) if statement.text]
        if before is not None:
            left = [each for each in left if verdict_on(each, shown) in (Verdict.MISSING, Verdict.UNKNOWN)]
        return _leftover_lines(left)

    def still_has(
        self, left: list[str], asked: Sequence[Operation], context: OperationContext, *, is_sent: bool
    ) -> list[str]:
        """Where the configuration cannot be read, each line is taken to be there until a step undoes it."""
        configs = [operation for operation in asked if isinstance(operation, operations.Config)]
        shown = self._config.show and self._reader.read_if_allowed(self._config.show, context.deadline)
        if not shown:
            shown, is_sent = self._reader.parse([line[2:] for line in left]), False
        return _still_left(left, self._statements(configs, shown), shown, is_sent=is_sent)

    def _check_no_restart(self, deadline: Deadline) -> None:
        """A daemon that dies during the save is left out of it, and only the next command tells."""
        if self._config.restarted and self._config.show:
            self._reader.read_if_allowed(self._config.show, deadline)
        if self.link.has_restarted:
            raise Failure(Kind.REJECTED, "a part of the appliance restarted during the save")

    def _comparable(self, sent: Sequence[Operation]) -> list[operations.Config]:
        configs = [operation for operation in sent if isinstance(operation, operations.Config)]
        can_tell = self.link.appliance.reads_back and self._config.idempotent and len(configs) == len(sent)
        return configs if can_tell else []

    def _forecast(self, configs: Sequence[operations.Config], shown: Configuration) -> Forecast:
        return Forecast(shown, self._statements(configs, shown))

    def _statements(self, configs: Sequence[operations.Config], shown: Configuration) -> list[Statement]:
        """Each step starts at the top. Its lines are numbered on from those of the step before."""
        statements, offset = [], 0
        for config in configs:
            units = [unit._replace(number=unit.number + offset) for unit in self.modes.spec.units(config)]
            statements += self._reader.statements(units, shown)
            offset += len(config.each_line())
        return statements


def _line_numbers(statements: list[Statement]) -> str:
    numbers = [str(statement.unit.number) for statement in statements]
    if len(numbers) == 1:
        return f"line {numbers[0]}"
    more = f" and {len(numbers) - _NAMED_LINES:,} more" if len(numbers) > _NAMED_LINES else ""
    return f"lines {', '.join(numbers[:_NAMED_LINES])}{more}"


def _leftover_lines(statements: Iterable[Statement]) -> list[str]:
    """In the form of `Leftover.lines`. A block, such as a banner, is known by its first line."""
    lines: dict[int, str] = {}
    for statement in statements:
        for unit in statement.way_in:
            lines.setdefault(unit.number, f"  {unit.line}")
        lines[statement.unit.number] = f"+ {statement.unit.line}"
    return [line for _, line in sorted(lines.items())]


def _still_left(
    lines: list[str], asked: Sequence[Statement], shown: Configuration, *, is_sent: bool
) -> list[str]:
    """The leftover lines that the appliance still has, and that `asked` neither repeats nor takes back.

    Until `asked` is sent, only those count that are sure to outlast it.
    """
    units = [ConfigLine(number - len(lines), line[2:]) for number, line in enumerate(lines)]
    left = statements_of(units, shown)
    outcome = shown if is_sent else Forecast(shown, asked).outcome()
    repeated = {(each.section, each.text, each.negated) for each in asked}
    touched = {(each.section, each.text.partition(" ")[0]) for each in asked}
    found: dict[Verdict, list[Statement]] = {verdict: [] for verdict in Verdict}
    for statement in standing([*left, *asked], shown):
        section, text = statement.section, statement.text
        is_left = statement.unit.number < 0 and lines[statement.unit.number].startswith("+")
        if not is_left or (section, text, statement.negated) in repeated:
            continue
        verdict = (
            _verdict_on_masked(statement, asked, outcome) if MASK in text else verdict_on(statement, outcome)
        )
        may_be_replaced = (section, text.partition(" ")[0]) in touched
        if verdict is Verdict.UNKNOWN and may_be_replaced:
            continue
        if may_be_replaced and not is_sent and not shown.section(section).rules.knows(text):
            continue
        found[verdict].append(statement)
    sure = found[Verdict.HOLDS] + found[Verdict.LIKELY]
    # A line that is never shown has gone the way of those that are.
    if not is_sent or (found[Verdict.MISSING] and not sure):
        return _leftover_lines(sure)
    return _leftover_lines(sure + found[Verdict.UNKNOWN])


def _verdict_on_masked(statement: Statement, asked: Sequence[Statement], shown: Configuration) -> Verdict:
    """Only the words before its secret are known."""
    start = statement.text.partition(MASK)[0]
    if any(each.section == statement.section and each.text.startswith(start) for each in asked):
        return Verdict.MISSING
    is_shown = any(line.startswith(start) for line in shown.section(statement.section).lines)
    return Verdict.HOLDS if is_shown != statement.negated else Verdict.MISSING
