"""The driver.yaml of a NETCONF server, which says the rest itself, in its hello."""

from bootstrapper._shared.drivers import spec
from bootstrapper._shared.drivers.api import Operation
from bootstrapper._shared.drivers.command_line.operations import Save
from bootstrapper._shared.drivers.netconf.operations import EditConfig, EnsureXml, Get, Rpc
from bootstrapper._shared.errors import Mistake

_CHANGES = ("edit-config", "copy-config", "delete-config", "commit", "discard-changes", "kill-session")


class Spec(spec.Spec, frozen=True, kw_only=True):
    ports = {"ssh": 830}

    def operations(self) -> dict[str, type[Operation]]:
        return {"config": EditConfig, "ensure": EnsureXml, "get": Get, "rpc": Rpc, "save": Save}

    def abilities(self) -> list[str]:
        return ["transaction", "confirm timer", "check"]

    def can_back_up(self) -> bool:
        return True

    def check_read(self, operation: Operation) -> None:
        if isinstance(operation, Rpc) and operation.name() in _CHANGES:
            raise Mistake(f"<{operation.name()}> makes a change, and this request may only read")

    def is_in_snapshot(self, operation: Operation) -> bool:
        return isinstance(operation, EditConfig | Save)

    def describe(self, operation: Operation) -> list[str] | None:
        return (
            operation.xml.strip().split("\n") if isinstance(operation, EditConfig | EnsureXml | Rpc) else None
        )

    def is_idempotent(self, operation: Operation) -> bool:
        if isinstance(operation, Rpc) and operation.repeatable is not None:
            return operation.repeatable
        return operation.idempotent or self.only_reads(operation)

    def only_reads(self, operation: Operation) -> bool:
        is_get = isinstance(operation, Rpc) and operation.name().partition("-")[0] == "get"
        return is_get or isinstance(operation, Get)
