"""How a run stands, to someone who did not start it."""

from msgspec.structs import replace

from bootstrapper._control.ledger.event_log import LedgerEventLog
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._shared.protocol.result import IN_PROGRESS, Result

ABANDONED = "its launcher is gone; 'bootstrapper reap' closes it"


def is_abandoned(ledger: Ledger, record: LedgerEventLog) -> bool:
    if record.has_ended():
        return False
    with ledger.locks.run_lock(record.attempt.run, wait=False) as free:
        return free and not record.has_ended()


def present_result(ledger: Ledger, record: LedgerEventLog) -> Result:
    abandoned = is_abandoned(ledger, record)
    result = record.result()
    return replace(result, reason=ABANDONED) if abandoned and result.status == IN_PROGRESS else result
