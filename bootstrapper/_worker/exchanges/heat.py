"""Signals to the Heat plugin, at a pre-signed URL that never expires and reaches this resource alone.

Heat answers an ordinary signal before it has stored it. The wait-condition call alone is synchronous,
and its answer carries the plugin's receipt.
"""

from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

from bootstrapper._shared.errors import Kind, Passing
from bootstrapper._shared.protocol.order import Address, Envelope
from bootstrapper._shared.protocol.signals import Receipt, Signal, sign
from bootstrapper._shared.protocol.state import State
from bootstrapper._worker.exchanges import http_client

T = TypeVar("T")


class Channel:
    def __init__(self, address: Address, envelope: Envelope) -> None:
        self._address = address
        self._key = envelope.signing_key

    def send(self, signal: Signal) -> Receipt:
        return self._ask("signal", signal, "bootstrapper_receipt", Receipt)

    def take_turn(self, request: Signal) -> list[State]:
        states = self._ask("turn", request, "bootstrapper_turn", _states_in)
        if states is None:
            raise Passing(Kind.BUSY, "waiting for another job of the stack to finish with the appliance")
        return states

    def _ask(self, what: str, signal: Signal, key: str, read: Callable[[Any], T]) -> T:
        body = {what: sign(signal, self._key)}
        # Heat answers 400 and 403 for faults of its own too, such as Keystone being down.
        reply = http_client.request(
            "Heat", "PUT", self._address.url, self._address.options, body=body, allow=(400, 403)
        )
        try:
            return read(reply.json()["metadata"][key])
        except (Passing, LookupError, TypeError, ValueError, msgspec.ValidationError):
            raise Passing(Kind.WORKER_LOST, f"Heat answered {reply.status}, with no receipt") from None


def _states_in(answer: Any) -> list[State] | None:
    states: list[State] | None = msgspec.convert(answer, list[State] | None)
    return states
