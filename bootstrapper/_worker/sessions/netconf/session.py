"""Logs in to a NETCONF server, and performs its operations."""

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import NotSent, Operation, Reply
from bootstrapper._shared.drivers.netconf.markup import inside, without_declaration
from bootstrapper._shared.drivers.netconf.operations import Config, Get, Rpc, Save
from bootstrapper._shared.errors import Failure
from bootstrapper._worker.sessions.base import Parting, Session, Turn
from bootstrapper._worker.sessions.disconnect import is_announced
from bootstrapper._worker.sessions.link import Link
from bootstrapper._worker.sessions.netconf.client import Client
from bootstrapper._worker.sessions.netconf.datastores import read
from bootstrapper._worker.sessions.netconf.diff import difference, outline, replaces
from bootstrapper._worker.sessions.netconf.edit import Edit
from bootstrapper._worker.sessions.netconf.save import Edits, save

_PARTING_SECONDS = 5


def open_session(link: Link, deadline: Deadline) -> Session:
    return Netconf(link, Client(link, deadline))


def _client_of(session: Session) -> Client:
    assert isinstance(session, Netconf)
    return session.client


class Netconf(Session):
    needs_save = True

    def __init__(self, link: Link, client: Client) -> None:
        super().__init__(link)
        self.client = client
        self._edits: Edits = link.setting.learned.setdefault("netconf", Edits())

    def perform(self, operation: Operation, turn: Turn) -> Reply:
        if self.client.is_lost:
            raise NotSent("the appliance has closed the connection")
        match operation:
            case Config():
                reply = Edit(self.client, operation, turn, self._edits, _client_of).perform()
            case Get():
                reply = self._get(operation, turn)
            case Rpc():
                reply = self._rpc(operation, turn)
            case _:
                reply = save(self.client, self._edits, turn)
        if turn.parting is Parting.RETURNS:
            self.client.wait_for_hang_up(turn.deadline)
        return reply

    def preview(self, operation: Operation, turn: Turn) -> list[str] | None:
        if not isinstance(operation, Config):
            return [] if isinstance(operation, Save) else None
        wanted, default = operation.wanted(), operation.default_operation
        lines = difference(wanted, read(self.client, "running", wanted, turn.deadline), default)
        return lines or (None if default == "replace" or replaces(wanted) else [])

    def snapshot(self, turn: Turn) -> str | None:
        return "\n".join(outline(read(self.client, "running", None, turn.deadline)))

    def close(self) -> None:
        if not self.client.is_held:
            self.client.close()

    def _get(self, get: Get, turn: Turn) -> Reply:
        subtree = inside(get.filter, "filter") if get.filter else ""
        request = f"<get-config><source><{get.source}/></source>{subtree}</get-config>"
        text = self.client.ask(f"<get>{subtree}</get>" if get.source == "state" else request, turn.deadline)
        return Reply(text, changed=False)

    def _rpc(self, rpc: Rpc, turn: Turn) -> Reply:
        if turn.parting is Parting.STAYS and not self.link.setting.driver.spec.only_reads(rpc):
            self._edits.lose_sight()
        moves = turn.parting is Parting.MOVES
        try:
            limit = turn.deadline.within(_PARTING_SECONDS if moves else None)
            return Reply(self.client.ask(without_declaration(rpc.xml).strip(), limit))
        except Failure as failure:
            if not is_announced(failure, turn.parting, turn.deadline):
                raise
        return Reply()
