"""Gathers what a worker needs and must not have in its user-data."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

from bootstrapper._shared.errors import Failure
from bootstrapper._shared.job.model import Job
from bootstrapper._shared.job.secret_refs import is_read_by_worker
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.order import Consoles, Handover, SecretValue, VaultAccess, Work
from bootstrapper._shared.secrets.keyring import Keyring
from bootstrapper._shared.secrets.store import SecretStore


@dataclass(frozen=True)
class LaunchRequest:
    """What a launch needs beyond the record. None of it is stored."""

    job: Job
    work: Work
    signing_key: bytes
    # By the row's number.
    secret_inputs: dict[int, dict[str, str]]
    # Given the seconds that the run may take.
    grant_vault: Callable[[float], VaultAccess]
    # The same in every attempt at the run.
    fingerprint_key: bytes = b""
    verbose: bool = False
    # It is given each secret that is read for the worker.
    add_secret: Callable[[str], None] = lambda value: None
    agent: str | None = None
    # The same in every run that shares a state of `ensure`.
    state_key: bytes = b""
    # It is called last, since the URLs that it gives soon expire.
    ask_for_consoles: Callable[[], Consoles | None] = lambda: None


def prepare_handover(
    request: LaunchRequest, attempt: Attempt, open_store: Callable[[str], SecretStore]
) -> Handover:
    """A secret that cannot be read fails the rows that need it, and the launch if they all do."""
    rows = request.work.rows()
    # Two names may share a reference, whose value must then be the one for a rotation.
    declared = sorted(request.job.secrets.items(), key=lambda each: not each[1].rotate)
    values: dict[str, SecretValue] = {}
    missing: dict[str, str] = {}
    vault = None
    for row, (name, secret) in product(rows, declared):
        reference = row.references[name]
        if is_read_by_worker(reference):
            vault = vault or request.grant_vault(attempt.deadline - attempt.started)
        elif reference not in values and reference not in missing:
            try:
                value = Keyring(attempt.row(row.number).references, open_store).fetch(
                    name, secret, attempt.action, dry_run=attempt.check, proved=row.memory.proved
                )
            except Failure as failure:
                if all(each.references[name] == reference for each in rows):
                    raise
                missing[reference] = failure.reason
                continue
            if value:
                values[reference] = value
                request.add_secret(value.value)
                request.add_secret(value.other or "")
    consoles = request.ask_for_consoles()
    for token in consoles.tokens() if consoles else ():
        request.add_secret(token)
    return Handover(
        secrets.token_bytes(32),
        values,
        missing,
        request.secret_inputs,
        vault,
        None,
        request.fingerprint_key,
        request.agent,
        request.state_key,
        consoles,
    )
