"""Keeps the record of each appliance up to date with an attempt's events."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from bootstrapper._control.ledger.appliances import ApplianceRecords
from bootstrapper._control.ledger.subject import Addresses, LastRun, Subject, overlap
from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.values import Action
from bootstrapper._shared.protocol import events
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.checkpoint import apply_events
from bootstrapper._shared.protocol.events import Event, HostKeySeen, LeftUnsaved, Located
from bootstrapper._shared.protocol.order import Checkpoint


class StoredRow(NamedTuple):
    # All of them, also those that a fleet's rows share.
    inputs: dict[str, Any]
    # As the attempt began.
    memory: Checkpoint
    subject: Subject


def host_key_conflict(appliances: ApplianceRecords, event: Event) -> Failure | None:
    """A worker that has only now learned an address was given no key for it. It waits for this answer."""
    if isinstance(event, HostKeySeen) and event.is_first:
        known = appliances.host_key(event.addresses, event.port)
        if known not in (None, event.fingerprint):
            return events.changed_host_key("host key", event.fingerprint, known, event.addresses[0])
    return None


def apply_event(appliances: ApplianceRecords, run: str, event: Event) -> None:
    """What holds at once, however the attempt ends."""
    if isinstance(event, HostKeySeen):
        appliances.set_host_key(event.addresses, event.port, event.fingerprint)
    elif isinstance(event, Located):
        appliances.set_addresses(event.addresses[0], event.addresses[1:])
        appliances.vacate(event.former, event.addresses)
    elif isinstance(event, LeftUnsaved) and event.is_gone:
        appliances.drop_leftover(event.leftover.id)
    elif isinstance(event, LeftUnsaved):
        appliances.set_leftover(event.addresses, replace(event.leftover, run=event.leftover.run or run))


def has_succeeded(reported: Sequence[Event]) -> bool:
    """By the events of one row."""
    return any(
        isinstance(event, events.Finished | events.RowEnded) and not event.error for event in reported[-1:]
    )


def moves_in(subject: Subject, reported: Sequence[Event]) -> Addresses:
    """Where appliances were found that are not, or not known to be, at the subject's addresses."""
    found = {event.appliance: event.addresses for event in reported if isinstance(event, Located)}
    known = subject.addresses
    return subject.moved | {name: at for name, at in found.items() if not overlap(at, known.get(name, ()))}


def apply_result(
    appliances: ApplianceRecords, attempt: Attempt, row: StoredRow, reported: list[Event]
) -> None:
    """For a row of an attempt that has ended. One that has failed before any step leaves no trace."""
    succeeded = has_succeeded(reported)
    reached = {event.step.appliance for event in reported if isinstance(event, events.StepStarted)}
    if attempt.check or not row.subject.thing or not (succeeded or reached):
        return
    memory = apply_events(row.memory, reported)
    addresses = row.subject.addresses | row.subject.moved
    addresses |= {event.appliance: event.addresses for event in reported if isinstance(event, Located)}
    for login in row.subject.logins:
        if login.appliance in reached and login.appliance in addresses:
            at = addresses[login.appliance]
            appliances.add_login(at, login.username, login.reference, replaces=succeeded)
    last = LastRun(
        id=row.subject.thing,
        job=attempt.job,
        run=attempt.run,
        created=attempt.started,
        started=attempt.started,
        inputs=row.inputs,
        addresses=addresses,
        member=row.subject.member,
        previous=row.inputs if succeeded else memory.previous,
        captured=memory.captured,
        host_keys=memory.host_keys if row.subject.member else {},
        is_leaving=attempt.action is Action.DELETE and not succeeded,
    )
    earlier = appliances.last_run(last.id)
    if earlier and not earlier.is_deleted:
        unkept = {name for event in reported if isinstance(event, events.StepEnded) for name in event.unkept}
        captured = {name: value for name, value in earlier.captured.items() if name not in unkept}
        last = replace(
            last,
            created=earlier.created,
            member=last.member or earlier.member,
            addresses=earlier.addresses | last.addresses,
            previous=last.previous or earlier.previous,
            captured=captured | last.captured,
        )
    if attempt.action is Action.DELETE and (succeeded or (earlier and earlier.is_deleted)):
        last = replace(last, previous={}, captured={}, is_deleted=True)
    appliances.set_last_run(last)
