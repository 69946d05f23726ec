"""An appliance's `server`, whose serial console Nova offers. Heat's plugin reads it without rendering."""

import re
from collections.abc import Mapping
from typing import Any

from bootstrapper._shared.errors import Mistake, WrongType
from bootstrapper._shared.job.model import ApplianceEntry, Job, Step
from bootstrapper._shared.job.secret_refs import INPUT, check_substitutions
from bootstrapper._shared.job.values import UUID, describe, to_text

NOVA_CONSOLE = "nova_console"
NEEDS_SERVER = f"'transport: {NOVA_CONSOLE}', written as it is, and the key 'server' go together"


def to_server_id(value: object) -> str:
    server = to_text(value).strip().lower()
    if not re.fullmatch(UUID, server):
        expected = "a server's id, as 'openstack server list' shows it"
        raise WrongType(f"expected {expected}, not {describe(value)}", value)
    return server


def check_server(appliance: ApplianceEntry, job: Job) -> None:
    is_nova_console = (appliance.transport or "").lower() == NOVA_CONSOLE
    if is_nova_console != (appliance.server is not None):
        raise Mistake(NEEDS_SERVER, appliance.server or appliance.transport)
    if appliance.server is None:
        return
    for key in ("host", "port", "jump_host"):
        if (value := getattr(appliance, key)) is not None:
            reason = f"'{key}' does not go with 'transport: {NOVA_CONSOLE}'; Nova says where the console is"
            raise Mistake(reason, value)
    check_substitutions("'server'", appliance.server, job)
    if not INPUT.search(appliance.server):
        server_of(appliance.server, {})


def check_stays_at_console(step: Step, job: Job) -> None:
    move = step.reconnect
    if move and (move.host or move.port) and job.appliances[job.appliance_of(step)].server:
        reason = "a server's console has no address to 'reconnect' to; add another appliance for the address"
        raise Mistake(reason, move.host or move.port)


def server_of(written: str, inputs: Mapping[str, Any]) -> str:
    """The id, with inputs put in by plain substitution."""
    try:
        return to_server_id(INPUT.sub(lambda found: to_text(inputs[found[1]]), written))
    except WrongType as mistake:
        raise Mistake(f"'server': {mistake.reason}", written) from None
