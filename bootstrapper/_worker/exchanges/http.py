"""The launcher's own receiver, on its loopback."""

from http.client import HTTPConnection, HTTPException
from urllib.parse import urlsplit

from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._shared.protocol.order import Address, Envelope
from bootstrapper._shared.protocol.signals import Receipt, Signal, sign


class Channel:
    def __init__(self, address: Address, envelope: Envelope) -> None:
        self._key = envelope.signing_key
        self._url = urlsplit(address.url)
        self._headers = {"Authorization": f"Bearer {address.options['token']}"}
        self._connection = HTTPConnection(self._url.netloc, timeout=10)

    def send(self, signal: Signal) -> Receipt:
        answer = self._request("POST", sign(signal, self._key).encode())
        try:
            return Receipt(answer.decode())
        except ValueError:
            raise Passing(Kind.WORKER_LOST, f"{self._url.netloc} is not the launcher") from None

    def fetch(self) -> bytes:
        return self._request("GET", None)

    def _request(self, method: str, body: bytes | None) -> bytes:
        try:
            self._connection.request(method, self._url.path, body, self._headers)
            response = self._connection.getresponse()
            data = response.read()
        except (OSError, HTTPException) as error:
            self._connection.close()
            raise Passing(
                Kind.WORKER_LOST, f"cannot reach the launcher at {self._url.netloc}: {error}"
            ) from None
        if response.status != 200:
            kind = Passing if response.status >= 500 else Failure
            raise kind(Kind.WORKER_LOST, f"the launcher answered {response.status} {response.reason}")
        return data
