"""Signals to the Heat plugin, at a pre-signed URL that never expires and reaches this resource alone.

Heat answers an ordinary signal before it has stored it. The wait-condition call alone is synchronous,
and its answer carries the plugin's receipt.
"""

from bootstrapper._shared.errors import Kind, Passing
from bootstrapper._shared.protocol.order import Address, Envelope
from bootstrapper._shared.protocol.signals import Receipt, Signal, sign
from bootstrapper._worker.exchanges import http_client


class Channel:
    def __init__(self, address: Address, envelope: Envelope) -> None:
        self._address = address
        self._key = envelope.signing_key

    def send(self, signal: Signal) -> Receipt:
        body = {"signal": sign(signal, self._key)}
        # Heat answers 400 and 403 for faults of its own too, such as Keystone being down.
        reply = http_client.request(
            "Heat", "PUT", self._address.url, self._address.options, body=body, allow=(400, 403)
        )
        try:
            return Receipt(reply.json()["metadata"]["bootstrapper_receipt"])
        except (Passing, LookupError, TypeError, ValueError):
            raise Passing(Kind.WORKER_LOST, f"Heat answered {reply.status}, with no receipt") from None
