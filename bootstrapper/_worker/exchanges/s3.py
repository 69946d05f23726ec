"""The handover and the signals, at signed URLs in S3. It needs no AWS library and no instance profile."""

import math
import time

from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.protocol.order import Address, Envelope
from bootstrapper._shared.protocol.signals import Receipt, Signal, sign
from bootstrapper._worker.exchanges import http_client
from bootstrapper._worker.exchanges.window import Window, read_receipt

_REPEAT_SECONDS = 5
# Each write carries every signal that is not known to be stored.
_MOST_UNSTORED = 64_000


class Channel:
    def __init__(self, address: Address, envelope: Envelope) -> None:
        self._address = address
        self._key = envelope.signing_key
        self._window = Window(_MOST_UNSTORED)
        self._was_open = False

    def fetch(self) -> bytes:
        from cryptography.fernet import Fernet, InvalidToken

        data = http_client.request("S3", "GET", self._address.url, {}).body
        try:
            return Fernet(self._address.options["key"]).decrypt(data)
        except InvalidToken:
            raise Failure(Kind.SECRET_UNAVAILABLE, "the handover in S3 is damaged") from None

    def send(self, signal: Signal) -> Receipt:
        # The receipt comes first, so that nothing is written to a mailbox which has been deleted.
        stored, receipt = self._read_receipt()
        if receipt is Receipt.CLOSED:
            return receipt
        self._window.acknowledge(stored)
        if signal.number <= stored:
            return receipt
        if signal.number not in self._window:
            self._window[signal.number] = sign(signal, self._key)
            self._window.written_at = -math.inf
        # A write that timed out can still land, on top of a later one.
        if self._window.is_older_than(_REPEAT_SECONDS):
            self._request("PUT", self._address.url, body=list(self._window.values()))
            self._window.written_at = time.monotonic()
        if self._window.lets_pass(signal):
            return Receipt.STORED
        raise Passing(Kind.WORKER_LOST, "waiting for the launcher to read the signals")

    def _read_receipt(self) -> tuple[int, Receipt]:
        """CLOSED once the launcher has deleted it. S3 says 403 then, to one who may not list."""
        gone = (403, 404) if self._was_open else ()
        reply = self._request("GET", self._address.options["receipt"], allow=gone)
        if reply.status in gone:
            return 0, Receipt.CLOSED
        found = read_receipt(reply.body.decode(errors="replace"), "S3")
        self._was_open = True
        return found

    def _request(
        self, method: str, url: str, *, body: object = None, allow: tuple[int, ...] = ()
    ) -> http_client.CloudResponse:
        """S3 says 400 for a stalled upload and for expired credentials alike; only its code tells which."""
        reply = http_client.request("S3", method, url, {}, body=body, allow=(400, *allow))
        if reply.status != 400:
            return reply
        code = reply.body.partition(b"<Code>")[2].partition(b"<")[0].decode(errors="replace")
        kind = Passing if code == "RequestTimeout" else Failure
        raise kind(Kind.WORKER_LOST, f"S3 answered 400 {code}")
