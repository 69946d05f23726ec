"""The handover, from the run's own copy in Barbican. The address lists the URL of each part."""

import zlib

from bootstrapper._shared.errors import Failure, Kind
from bootstrapper._shared.protocol.order import Address, Envelope
from bootstrapper._worker.exchanges.keystone import KeystoneClient


class Channel:
    def __init__(self, address: Address, envelope: Envelope) -> None:
        self._parts = address.url.split()
        # The order has the cloud's CAs once, with the address for signals.
        self._cloud = KeystoneClient({"ca": envelope.signal.options.get("ca", ""), **address.options})

    def fetch(self) -> bytes:
        accept = {"Accept": "application/octet-stream"}
        parts = [self._cloud.request("Barbican", "GET", url, headers=accept).body for url in self._parts]
        try:
            return zlib.decompress(b"".join(parts))
        except zlib.error:
            raise Failure(Kind.SECRET_UNAVAILABLE, "the copy in Barbican is damaged") from None
