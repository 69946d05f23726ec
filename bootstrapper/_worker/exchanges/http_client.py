"""Requests from the worker to a cloud, on the standard library, which an emulated VM imports quickly."""

import json
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from bootstrapper._shared.deadline import retry_after
from bootstrapper._shared.errors import Failure, Kind, Passing
from bootstrapper._worker.exchanges.first_contact import FIRST_CONTACT, FirstContact
from bootstrapper._worker.transports.cloud_tls import cloud_context

_TIMEOUT_SECONDS = 60
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class CloudResponse:
    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        try:
            return json.loads(self.body)
        except ValueError:
            raise Passing(Kind.WORKER_LOST, "the cloud's answer is not JSON") from None


def request(
    service: str,
    method: str,
    url: str,
    options: Mapping[str, str],
    *,
    headers: Mapping[str, str] | None = None,
    body: Any = None,
    allow: tuple[int, ...] = (),
) -> CloudResponse:
    """One try. A failure names the host alone, since a URL may be signed. No redirect is followed."""
    parts = urlsplit(url)
    connection = HTTPConnection(parts.netloc, timeout=_CONNECT_SECONDS)
    if parts.scheme == "https":
        context = cloud_context(options.get("ca"), "insecure" in options)
        connection = HTTPSConnection(parts.netloc, timeout=_CONNECT_SECONDS, context=context)
    data = None if body is None else json.dumps(body)
    sent = {"Content-Type": "application/json"} if data else {}
    contact = FIRST_CONTACT.get() or FirstContact()
    try:
        connection.connect()
        contact.reached(parts.netloc)
        connection.sock.settimeout(_TIMEOUT_SECONDS)
        target = f"{parts.path}?{parts.query}" if parts.query else parts.path
        connection.request(method, target, data, {**sent, **(headers or {})})
        answer = connection.getresponse()
        response = CloudResponse(answer.status, answer.headers, answer.read())
    except ssl.SSLCertVerificationError as error:
        reason = f"the certificate of {service} at {parts.netloc} is not trusted: {error.verify_message}"
        raise Failure(Kind.WORKER_LOST, reason) from None
    except (OSError, HTTPException) as error:
        cause = (getattr(error, "strerror", None) or str(error)).lower()
        kind = Failure if contact.gives_up(parts.netloc) else Passing
        raise kind(Kind.WORKER_LOST, f"cannot reach {service} at {parts.netloc}: {cause}") from None
    finally:
        connection.close()
    if response.status >= 300 and response.status not in allow:
        reason = f"{service} at {parts.netloc} answered {response.status} {answer.reason}"
        if response.status < 500 and response.status not in (408, 409, 429):
            raise Failure(Kind.WORKER_LOST, reason)
        failure = Passing(Kind.WORKER_LOST, reason)
        failure.retry_after = retry_after(response.headers)
        raise failure
    return response
