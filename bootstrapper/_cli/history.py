"""What a new run or attempt takes over from an earlier one."""

from collections.abc import Callable

from bootstrapper._cli.fleets import History
from bootstrapper._errors import Mistake
from bootstrapper._ledger.ledger import Ledger
from bootstrapper._ledger.record import LedgerRecord
from bootstrapper._paths import home
from bootstrapper._run.memory import for_next_action
from bootstrapper._run.order import Memory
from bootstrapper._run.result import IN_PROGRESS, SUCCESS


def after_run(previous: str | None, *, is_fleet: bool) -> tuple[Memory, History]:
    """For `--previous`."""
    if previous is None:
        return Memory(), History()
    record = Ledger(home()).find(previous)
    result = record.result()
    if result.status == IN_PROGRESS:
        raise Mistake(f"run {result.run} has not ended; wait for it, or try 'bootstrapper reap'")
    if record.attempt.check:
        raise Mistake(f"run {result.run} was only a check; name the last run that was none")
    if bool(result.rows) != is_fleet:
        raise Mistake(f"run {result.run} was {'not ' if is_fleet else ''}run with --each, unlike this one")
    memories = {
        row.name: for_next_action(row.memory, row.inputs, ended.status == SUCCESS)
        for row, ended in zip(record.rows(), result.rows or [], strict=True)
    }
    return for_next_action(record.memory(), record.work().inputs, result.status == SUCCESS), History(memories)


def after_attempt(
    last: LedgerRecord, adjust: Callable[[Memory], Memory] = lambda memory: memory, *, all_rows: bool = False
) -> tuple[Memory, History]:
    rows = last.rows()
    succeeded = {
        row.name: row.inputs
        for row, ended in zip(rows, last.result().rows or [], strict=True)
        if ended.status == SUCCESS and not all_rows
    }
    return adjust(last.memory()), History({row.name: adjust(row.memory) for row in rows}, succeeded)
