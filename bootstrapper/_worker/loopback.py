"""Lets a VM take a job that was written for its host: loopback addresses then mean the host."""

import socket
from typing import Any


def redirect_loopback(to: str) -> None:
    """At name resolution, which covers every library, and leaves the names that TLS checks as they are."""
    resolve = socket.getaddrinfo

    def getaddrinfo(host: Any, *arguments: Any, **options: Any) -> Any:
        return resolve(to if host in ("localhost", "127.0.0.1", "::1") else host, *arguments, **options)

    socket.getaddrinfo = getaddrinfo
