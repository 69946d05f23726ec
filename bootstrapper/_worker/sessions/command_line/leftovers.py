"""Follows the lines that a failed step has left in force, through the model of a configuration."""

from collections.abc import Iterable, Sequence

from bootstrapper._shared.drivers.command_line.blocks import ConfigLine
from bootstrapper._shared.drivers.configuration.forecast import Forecast, standing
from bootstrapper._shared.drivers.configuration.shown import Configuration
from bootstrapper._shared.drivers.configuration.statements import Statement, statements_of
from bootstrapper._shared.drivers.configuration.verdict import Verdict, verdict_on
from bootstrapper._shared.redaction.redactor import MASK


def as_lines(statements: Iterable[Statement]) -> list[str]:
    """In the form of `Leftover.lines`. A block, such as a banner, is known by its first line."""
    lines: dict[int, str] = {}
    for statement in statements:
        for unit in statement.way_in:
            lines.setdefault(unit.number, f"  {unit.line}")
        lines[statement.unit.number] = f"+ {statement.unit.line}"
    return [line for _, line in sorted(lines.items())]


def remaining(
    lines: list[str], asked: Sequence[Statement], shown: Configuration, *, is_sent: bool
) -> list[str]:
    """Those that the appliance still has, and that `asked` neither repeats nor takes back.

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
        verdict = _of_masked(statement, asked, outcome) if MASK in text else verdict_on(statement, outcome)
        may_be_replaced = (section, text.partition(" ")[0]) in touched
        if verdict is Verdict.UNKNOWN and may_be_replaced:
            continue
        if may_be_replaced and not is_sent and not shown.section(section).rules.knows(text):
            continue
        found[verdict].append(statement)
    sure = found[Verdict.HOLDS] + found[Verdict.LIKELY]
    # A line that is never shown has gone the way of those that are.
    if not is_sent or (found[Verdict.MISSING] and not sure):
        return as_lines(sure)
    return as_lines(sure + found[Verdict.UNKNOWN])


def _of_masked(statement: Statement, asked: Sequence[Statement], shown: Configuration) -> Verdict:
    """Only the words before its secret are known."""
    start = statement.text.partition(MASK)[0]
    if any(each.section == statement.section and each.text.startswith(start) for each in asked):
        return Verdict.MISSING
    is_shown = any(line.startswith(start) for line in shown.section(statement.section).lines)
    return Verdict.HOLDS if is_shown != statement.negated else Verdict.MISSING
