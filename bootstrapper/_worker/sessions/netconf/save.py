"""Performs `save`, in the server's own way, and sees that this run's edits are in what it saves."""

import re
from collections.abc import Collection
from xml.etree.ElementTree import Element

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import Reply
from bootstrapper._shared.drivers.netconf.markup import elements, name_of
from bootstrapper._shared.drivers.netconf.operations import EditConfig
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._worker.sessions.base import OperationContext
from bootstrapper._worker.sessions.netconf.client import NetconfClient, RpcError
from bootstrapper._worker.sessions.netconf.diff import difference, outline

_COPY = "<copy-config><target><startup/></target><source><running/></source></copy-config>"
# By the capability that announces it: the request of a server that has no startup datastore.
_OWN_REQUESTS = {
    r"cisco\.com/(ns/)?yang/cisco-ia\b": '<save-config xmlns="http://cisco.com/yang/cisco-ia"/>',
    r"cisco\.com/ns/yang/cisco-nx-os-device\b": (
        '<copy_running_config_src xmlns="http://cisco.com/ns/yang/cisco-nx-os-device">'
        "<startup-config/></copy_running_config_src>"
    ),
}
# IOS XE tells how it went in a <result>, and not by an rpc-error.
_WENT_WELL = re.compile(r"(?is)(?!.*\b(not|fail|error)).*\b(success|copy complete)")


class Edits:
    """The edits since the last save. A later one may replace what an earlier one set, and nobody else may."""

    def __init__(self) -> None:
        # What each has lost to somebody else.
        self._lost: dict[EditConfig, set[str]] = {}
        # The top elements by name, as this run last saw them.
        self._seen: dict[str, list[Element]] = {}

    def tops(self) -> list[Element]:
        return [top for config in self._lost for top in config.wanted()]

    def add(self, config: EditConfig, before: list[Element], after: list[Element] | None) -> None:
        """`after` is None if it could not be read."""
        names = {name_of(top) for top in config.wanted()}
        self._record_losses(names, before)
        if config.default_operation == "replace":
            self.clear()
        self._lost.pop(config, None)
        if config.read_back:
            self._lost[config] = set()
        for name in names:
            self._seen.pop(name, None)
        if after is not None:
            self._seen |= {name: _named({name}, after) for name in names}

    def forget_seen(self) -> None:
        """After a request of the job's that may have changed anything."""
        self._seen.clear()

    def clear(self) -> None:
        self._lost.clear()
        self._seen.clear()

    def lost_from(self, running: list[Element]) -> set[str]:
        self._record_losses({name_of(top) for top in self.tops()}, running)
        still = (lost & _missing(config, running) for config, lost in self._lost.items() if lost)
        return {line for lines in still for line in lines}

    def not_copied(self, running: list[Element], saved: list[Element]) -> set[str]:
        return {line for config in self._lost for line in _missing(config, saved) - _missing(config, running)}

    def _record_losses(self, names: set[str], running: list[Element]) -> None:
        known = names & self._seen.keys()
        then = [top for name in sorted(known) for top in self._seen[name]]
        now = _named(known, running)
        if outline(then) != outline(now):
            for config, lost in self._lost.items():
                lost |= _missing(config, now) - _missing(config, then)
        self._seen |= {name: _named({name}, running) for name in names}


def _named(names: Collection[str], actual: list[Element]) -> list[Element]:
    return sorted((top for top in actual if name_of(top) in names), key=name_of)


def _missing(config: EditConfig, actual: list[Element]) -> set[str]:
    return set(difference(config.wanted(), actual, config.default_operation))


def save(client: NetconfClient, edits: Edits, context: OperationContext) -> Reply:
    tops = edits.tops()
    running = client.read("running", tops, context.deadline) if tops else []
    _require(edits.lost_from(running), "nothing was saved, because the running configuration")
    requests = [each for capability, each in _OWN_REQUESTS.items() if client.announces(capability)]
    if client.has("startup:"):
        client.ask(_COPY, context.deadline)
        try:
            saved = client.read("startup", tops, context.deadline) if tops else []
        except RpcError:
            context.effect.note = "not read back, because the server does not show its startup datastore"
        else:
            _require(edits.not_copied(running, saved), "it said OK, but the startup configuration")
    elif requests:
        _save_by(requests[0], client, context.deadline)
    else:
        context.effect.note = "nothing was saved: it has no startup datastore, and no other way that is known"
        return Reply()
    edits.clear()
    context.effect.saved = True
    return Reply()


def _save_by(request: str, client: NetconfClient, deadline: Deadline) -> None:
    reply = elements(client.ask(request, deadline))
    texts = [text for each in reply for text in each.itertext()]
    words = " ".join(" ".join(texts).split())
    if words and not _WENT_WELL.match(words):
        raise Failure(Kind.REJECTED, f'the configuration was not saved: "{words}"')


def _require(missing: set[str], where: str) -> None:
    if missing:
        line = min(missing)
        raise Failure(Kind.REJECTED, f"{where} {'lacks' if line[0] == '+' else 'has'} `{line[2:]}`")
