"""Logs in to a NETCONF server, and performs its operations."""

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.drivers.api import NotSent, Operation, Reply
from bootstrapper._shared.drivers.command_line.operations import Save
from bootstrapper._shared.drivers.netconf.markup import BASE, inside, without_declaration
from bootstrapper._shared.drivers.netconf.operations import EditConfig, Get, Rpc
from bootstrapper._shared.errors import Failure
from bootstrapper._worker.sessions.base import Disconnect, OperationContext, Session
from bootstrapper._worker.sessions.commit import is_expected_disconnect, reply_deadline
from bootstrapper._worker.sessions.link import LoginAttempt
from bootstrapper._worker.sessions.netconf.client import NetconfClient
from bootstrapper._worker.sessions.netconf.diff import difference, outline, replaces
from bootstrapper._worker.sessions.netconf.edit import Edit
from bootstrapper._worker.sessions.netconf.save import Edits, save


def open_session(link: LoginAttempt, deadline: Deadline) -> Session:
    return NetconfSession(link, NetconfClient(link, deadline))


class NetconfSession(Session):
    needs_save = True

    def __init__(self, link: LoginAttempt, client: NetconfClient) -> None:
        super().__init__(link)
        self.client = client
        self._edits: Edits = link.appliance.cache.setdefault("netconf", Edits())

    def perform(self, operation: Operation, context: OperationContext) -> Reply:
        if self.client.is_lost:
            raise NotSent("the appliance has closed the connection")
        match operation:
            case EditConfig():
                reply = Edit(self.client, operation, context, self._edits).perform()
            case Get():
                reply = self._get(operation, context)
            case Rpc():
                reply = self._rpc(operation, context)
            case _:
                reply = save(self.client, self._edits, context)
        if context.disconnect is Disconnect.SAME_ADDRESS:
            self.client.wait_for_hang_up(context.deadline)
        return reply

    def preview(self, operation: Operation, context: OperationContext) -> list[str] | None:
        if not isinstance(operation, EditConfig):
            return [] if isinstance(operation, Save) else None
        wanted, default = operation.wanted(), operation.default_operation
        lines = difference(wanted, self.client.read("running", wanted, context.deadline), default)
        if not lines and (default == "replace" or replaces(wanted)):
            return None
        return lines

    def snapshot(self, context: OperationContext) -> str | None:
        return "\n".join(outline(self.client.read("running", None, context.deadline)))

    def back_up(self, context: OperationContext) -> str:
        request = "<get-config><source><running/></source></get-config>"
        data = self.client.ask(request, context.deadline, logged=False)
        return f'<config xmlns="{BASE}">\n{data}\n</config>'

    def close(self) -> None:
        if not self.client.is_kept_open:
            self.client.close()

    def _get(self, get: Get, context: OperationContext) -> Reply:
        subtree = inside(get.filter, "filter") if get.filter else ""
        request = f"<get-config><source><{get.source}/></source>{subtree}</get-config>"
        if get.source == "state":
            request = f"<get>{subtree}</get>"
        return Reply(self.client.ask(request, context.deadline), changed=False)

    def _rpc(self, rpc: Rpc, context: OperationContext) -> Reply:
        if context.disconnect is Disconnect.NONE and not self.link.appliance.driver.spec.only_reads(rpc):
            self._edits.forget_seen()
        limit = reply_deadline(context.deadline, context.disconnect)
        try:
            return Reply(self.client.ask(without_declaration(rpc.xml).strip(), limit))
        except Failure as failure:
            if not is_expected_disconnect(failure, context.disconnect, context.deadline):
                raise
        return Reply()
