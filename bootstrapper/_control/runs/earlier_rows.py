"""The rows of an earlier run, as a rerun or `--previous` takes them over."""

from dataclasses import dataclass
from typing import Any

from bootstrapper._control.ledger.appliance_updates import has_succeeded, moves_in
from bootstrapper._control.ledger.event_log import LedgerEventLog
from bootstrapper._control.ledger.ledger import Ledger
from bootstrapper._control.ledger.subject import Addresses, Subject
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.protocol.checkpoint import apply_events
from bootstrapper._shared.protocol.events import StepStarted, by_row, identity_of
from bootstrapper._shared.protocol.order import Checkpoint


@dataclass(frozen=True)
class EarlierRow:
    run: str
    started: float
    inputs: dict[str, Any]
    memory: Checkpoint
    subject: Subject
    # Where the worker has found appliances, if not at the subject's addresses.
    moved: Addresses
    succeeded: bool
    # The appliance of each step that any attempt has sent, by the step's identity.
    sent: dict[str, str]


def rows_of(attempts: list[LedgerEventLog]) -> dict[str, EarlierRow]:
    """By name. A run that is no fleet has one, whose name is empty."""
    rows: dict[str, EarlierRow] = {}
    for record in attempts:
        attempt, events = record.attempt, by_row(record.events())
        before, rows = rows, {}
        for number, stored in record.stored_rows().items():
            name = attempt.row(number).name
            if attempt.row(number).kept and name in before:
                rows[name] = before[name]
                continue
            own = events.get(number, [])
            steps = [event.step for event in own if isinstance(event, StepStarted)]
            sent = before[name].sent if name in before else {}
            rows[name] = EarlierRow(
                attempt.run,
                attempt.started,
                stored.inputs,
                apply_events(stored.memory, own),
                stored.subject,
                moves_in(stored.subject, own),
                has_succeeded(own),
                sent | {identity_of(step.key): step.appliance for step in steps},
            )
    return rows


def previous_rows(ledger: Ledger, prefix: str | None, *, is_fleet: bool) -> dict[str, EarlierRow]:
    if prefix is None:
        return {}
    record = ledger.find(prefix)
    run = record.attempt.run
    if not record.has_ended():
        raise Mistake(f"run {run} has not ended; wait for it, or try 'bootstrapper reap'")
    if record.attempt.check:
        raise Mistake(f"run {run} was only a check; name the last run that was none")
    if bool(record.attempt.rows) != is_fleet:
        raise Mistake(f"run {run} was {'not ' if is_fleet else ''}run with --each, unlike this one")
    return rows_of(ledger.attempts(run))
