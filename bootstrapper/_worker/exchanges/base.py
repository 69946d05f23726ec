"""The worker's end of an exchange. Each call is one try, and raises Passing if another may do better."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any, Protocol, cast

from bootstrapper._shared.protocol.order import Address, Envelope, too_old
from bootstrapper._shared.protocol.signals import Receipt, Signal
from bootstrapper._shared.protocol.state import State


class SignalChannel(Protocol):
    def send(self, signal: Signal) -> Receipt: ...


class TurnChannel(SignalChannel, Protocol):
    def take_turn(self, request: Signal) -> list[State]:
        """Returns the other jobs' states at the addresses that the request claims."""


class HandoverChannel(Protocol):
    def fetch(self) -> bytes: ...


def signal_channel(envelope: Envelope) -> SignalChannel:
    return cast(SignalChannel, _open(envelope.signal, envelope))


def handover_channel(address: Address, envelope: Envelope) -> HandoverChannel:
    return cast(HandoverChannel, _open(address, envelope))


def _open(address: Address, envelope: Envelope) -> Any:
    module = f"bootstrapper._worker.exchanges.{address.kind}"
    if not address.kind.isidentifier() or not find_spec(module):
        raise too_old(envelope, f"channel {address.kind}")
    return import_module(module).Channel(address, envelope)
