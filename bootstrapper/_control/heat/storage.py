"""The resource's own data in Heat's database, format version 1."""

import base64
import secrets
import zlib
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from bootstrapper._control.heat.action_queue import ActionQueue
from bootstrapper._control.heat.fleet import FleetQueue
from bootstrapper._control.heat.properties import Settings
from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.attempt import Attempt
from bootstrapper._shared.protocol.result import Result

T = TypeVar("T")
Pending = ActionQueue | FleetQueue

FORMAT = 1
STATE = "state"

# A value holds 64 KiB. A longer one is kept in parts, and its key points to them.
_PART = 60_000


class State(Struct, frozen=True):
    """One value, so that a crash leaves either the old state or the new."""

    settings: Settings
    agenda: ActionQueue = ActionQueue()
    # The attempt whose worker or credentials may exist.
    attempt: Attempt | None = None
    result: Result | None = None
    outputs: dict[str, Any] = {}
    # The end of the last attempt's session log.
    log: str = ""
    # With `each`, in place of `agenda`.
    fleet: FleetQueue | None = None

    @property
    def pending(self) -> Pending:
        return self.agenda if self.fleet is None else self.fleet

    def with_pending(self, queue: Pending) -> "State":
        return replace(self, agenda=queue) if isinstance(queue, ActionQueue) else replace(self, fleet=queue)


class Storage:
    def __init__(self, resource: Any) -> None:
        self._resource = resource

    def refresh(self) -> None:
        """Signals are stored by other threads and other engines, and Heat caches what it has read."""
        self._resource._data = None

    def state(self) -> State | None:
        """What was stored before things had ids is known by the resource and the row."""
        if (state := self.get(STATE, State)) is None:
            return None
        queues = state.pending.queues()
        if all(queue.thing for queue in queues.values()):
            return state
        for row, queue in queues.items():
            queues[row] = replace(queue, thing=queue.thing or f"{self._resource.uuid}/{row}")
        return state.with_pending(state.pending.with_queues(queues))

    def keys(self, prefix: str) -> list[str]:
        return [key for key in self._resource.data() if key.startswith(prefix) and "#" not in key]

    def get(self, key: str, kind: type[T]) -> T | None:
        data = self._resource.data()
        if key not in data:
            return None
        version, _, text = data[key].partition(":")
        name = self._resource.name
        try:
            if int(version) > FORMAT:
                reason = f"the data of {name} has format {version}, from a later release; upgrade the plugin"
                raise Failure(Kind.INCOMPATIBLE, reason)
            text = "".join(data[part] for part in _parts(text)) or text
            return msgspec.json.decode(zlib.decompress(base64.b64decode(text)), type=kind)
        except (ValueError, KeyError, zlib.error, msgspec.DecodeError) as error:
            reason = f"'{key}' in the data of {name} is damaged ({error}); restore it in Heat's database"
            raise Failure(Kind.INCOMPATIBLE, reason) from None

    def set(self, key: str, value: object) -> None:
        text = base64.b64encode(zlib.compress(msgspec.json.encode(value))).decode()
        if len(text) > _PART:
            stem = f"{key}#{secrets.token_hex(4)}"
            parts = {f"{stem}.{at}": text[at : at + _PART] for at in range(0, len(text), _PART)}
            for name, part in parts.items():
                self._resource.data_set(name, part)
            text = " ".join(parts)
        before = self._resource.data().get(key, "")
        self._resource.data_set(key, f"{FORMAT}:{text}")
        for part in _parts(before.partition(":")[2]):
            self._resource.data_delete(part)

    def delete(self, prefix: str) -> None:
        for key in [key for key in self._resource.data() if key.startswith(prefix)]:
            self._resource.data_delete(key)


def _parts(text: str) -> list[str]:
    return text.split() if "#" in text else []
