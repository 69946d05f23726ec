"""`host_key: known_hosts`: finds the hosts for which a run asks that, and gives its work their keys."""

import base64
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from bootstrapper._control.ledger.subject import Subject
from bootstrapper._control.stores.known_hosts import AUTHORITY, OWN, REVOKED, Found, Host, look_up
from bootstrapper._shared.drivers.catalog import Driver, drivers_of
from bootstrapper._shared.errors import Mistake
from bootstrapper._shared.job.binding import under
from bootstrapper._shared.job.model import KNOWN_HOSTS, ApplianceEntry, Job, is_known_hosts
from bootstrapper._shared.protocol.order import KnownHost, Row, Work
from bootstrapper._shared.rendering.render import Scope, scope_of
from bootstrapper._shared.rendering.target import FIRST_SEEN, JumpTarget, fingerprint, render_target
from bootstrapper._shared.rendering.template_text import uses_in


class _Need(NamedTuple):
    row: Row
    # As a message names it.
    what: str
    # One of them must be listed. There are several if an earlier attempt has moved the appliance.
    hosts: list[Host]
    is_behind_jump: bool
    # A program makes the connection, and needs whole keys.
    is_for_program: bool = False


def check_appliances(job: Job, drivers: Mapping[str, Driver], scope: Scope) -> None:
    """As far as the scope's inputs tell, and without the file."""
    for name, entry in job.appliances.items():
        with under(name):
            _check(_address_of(entry, scope), drivers[name], scope)


def add_keys(job: Job, work: Work, subjects: Mapping[int, Subject]) -> Work:
    needs = list(_needs_of(job, work, subjects))
    if not needs:
        return work
    file = Path.home() / ".ssh/known_hosts"
    found = look_up(file, dict.fromkeys(host for need in needs for host in need.hosts))
    listed = {host: own for host, own in found.items() if own.keys_marked(OWN) or own.keys_marked(AUTHORITY)}
    if unlisted := [need for need in needs if listed.keys().isdisjoint(need.hosts)]:
        raise _not_listed(unlisted, file, found)
    for_programs = {host for need in needs if need.is_for_program for host in need.hosts}
    known = {}
    for host, own in listed.items():
        known[f"{host.address}:{host.port}"] = KnownHost(
            host.bare_name,
            own.name,
            {_fingerprint_of(key): key.split()[0] for key in own.keys_marked(OWN)},
            list(map(_fingerprint_of, own.keys_marked(AUTHORITY))),
            _as_file(host, own) if host in for_programs else "",
        )
    revoked = {key for own in listed.values() for key in own.keys_marked(REVOKED)}
    return replace(work, known_hosts=known, revoked_keys=sorted(map(_fingerprint_of, revoked)))


def _needs_of(job: Job, work: Work, subjects: Mapping[int, Subject]) -> Iterator[_Need]:
    drivers = drivers_of(job, work.drivers)
    used = job.appliances_for(work.action)
    owners = {state.id: state.appliance for state in work.states}
    for row in work.rows():
        scope = scope_of(job, work.action, work.inputs | row.inputs, row.memory.previous)
        # What has left the job is still withdrawn from its appliance.
        withdrawing = {owners.get(state) for state in row.ownership.states}
        for name, entry in job.appliances.items():
            if name in used or name in withdrawing:
                addresses = [_address_of(entry, scope)]
                if name in subjects[row.number].moved:
                    addresses += _destinations(job, work, name, addresses[0])
                with under(name):
                    yield from _needs_at(addresses, name, drivers[name], row, scope)


def _destinations(job: Job, work: Work, name: str, address: ApplianceEntry) -> list[ApplianceEntry]:
    steps = [step for step in job.steps_for(work.action) if job.appliance_of(step) == name]
    return [step.reconnect.applied_to(address) for step in steps if step.reconnect]


def _needs_at(
    addresses: list[ApplianceEntry], name: str, driver: Driver, row: Row, scope: Scope
) -> Iterator[_Need]:
    address = addresses[0]
    _check(address, driver, scope)
    hops: tuple[JumpTarget, ...] = ()
    if address.jump_host and not _is_late(address.jump_host, scope):
        hops = render_target(replace(address, host=None, port=None, transport=None), scope).jump_host
    for number, hop in enumerate(hops):
        if hop.host_key == KNOWN_HOSTS:
            yield _Need(row, f"the jump host of {name}", [Host(hop.host, hop.port)], number > 0)
    if address.host_key == KNOWN_HOSTS:
        transport = driver.spec.transport(scope.value(address.transport))
        usual_port = driver.spec.port(transport) or 22
        hosts = [_host_at(address, usual_port, scope)]
        for destination in addresses[1:]:
            with suppress(Mistake):  # It may need a capture.
                hosts.append(_host_at(destination, usual_port, scope))
        yield _Need(row, name, hosts, bool(hops), is_for_program=transport == "local")


def _host_at(address: ApplianceEntry, usual_port: int, scope: Scope) -> Host:
    target = render_target(ApplianceEntry(driver=address.driver, host=address.host, port=address.port), scope)
    if not target.host:
        raise Mistake(f"'host_key: {KNOWN_HOSTS}' needs a 'host' to look up")
    return Host(target.host, target.port or usual_port)


def _address_of(entry: ApplianceEntry, scope: Scope) -> ApplianceEntry:
    """The keys that say where it is, with each `host_key` reduced to whether it asks for the file."""

    def choice(written: Any) -> str | None:
        with suppress(Mistake):  # A pin may come from a secret.
            if is_known_hosts(scope.value(written)):
                return KNOWN_HOSTS
        return FIRST_SEEN if written else None

    def of_hop(hop: Any) -> Any:
        if isinstance(hop, list):
            return list(map(of_hop, hop))
        if isinstance(hop, dict):
            address = {key: hop[key] for key in ("host", "port") if key in hop}
            return address | {"host_key": choice(hop.get("host_key"))}
        return hop

    return ApplianceEntry(
        driver=entry.driver,
        host=entry.host,
        port=entry.port,
        transport=entry.transport,
        host_key=choice(entry.host_key),
        jump_host=of_hop(entry.jump_host),
    )


def _check(address: ApplianceEntry, driver: Driver, scope: Scope) -> None:
    needed = []
    if KNOWN_HOSTS in address.values_of("host_key"):
        needed.append(address.jump_host)
    if address.host_key == KNOWN_HOSTS:
        needed += [address.host, address.port, address.transport]
        _check_transport(address, driver, scope)
    if _is_late(needed, scope):
        reason = f"'host_key: {KNOWN_HOSTS}' needs an address that is known before the launch"
        raise Mistake(f"{reason}, not one from a secret or a capture; give the key's fingerprint instead")


def _check_transport(address: ApplianceEntry, driver: Driver, scope: Scope) -> None:
    try:
        transport = driver.spec.transport(scope.value(address.transport))
    except Mistake:  # It needs an input that is given later.
        return
    if transport not in ("ssh", "local"):
        advice = (
            "give a 'ca_cert' or the certificate's fingerprint" if transport == "https" else "leave it out"
        )
        raise Mistake(f"'host_key: {KNOWN_HOSTS}' is for SSH, and the transport is '{transport}'; {advice}")


def _is_late(written: Any, scope: Scope) -> bool:
    return any(use.root == "captured" or scope.is_secret(use) for use in uses_in(written))


def _fingerprint_of(key: str) -> str:
    return fingerprint(base64.b64decode(key.split()[1]))


def _as_file(host: Host, found: Found) -> str:
    """Its own keys hold under any name, since a VM may know the host by another."""
    lines = [f"* {key}" for key in found.keys_marked(OWN)]
    lines += [f"{AUTHORITY} {host.name} {key}" for key in found.keys_marked(AUTHORITY)]
    lines += [f"{REVOKED} * {key}" for key in found.keys_marked(REVOKED)]
    return "".join(f"{line}\n" for line in lines)


def _not_listed(needs: list[_Need], file: Path, found: Mapping[Host, Found]) -> Mistake:
    first = needs[0]
    host = first.hosts[-1]
    reason = f"{first.what}, at {host.name}, has no key in {file}"
    if first.row.number:
        reason = f"row {first.row.number} ({first.row.name}): {reason}"
    if not file.exists():
        reason += ", which does not exist"
    elif damaged := [entry.line for entry in found[host].entries if not entry.key]:
        reason += f", whose line {damaged[0]} is damaged or has a type of key that is not supported"
    if others := list(dict.fromkeys(need.hosts[-1].name for need in needs if need.hosts[-1] != host)):
        reason += f"; the same goes for {', '.join(others[:5])}"
        if len(others) > 5:
            reason += f" and {len(others) - 5:,} more"
    port = "" if host.port == 22 else f"-p {host.port} "
    scan = f"ssh-keyscan {port}{shlex.quote(host.bare_name)}"
    if first.is_behind_jump:
        scan = f"ssh JUMP_HOST {scan}"
    advice = f"log in once with ssh, or run this and check what it adds: {scan} >> {shlex.quote(str(file))}"
    return Mistake(f"{reason}; {advice}")
