"""paramiko's session, with the same algorithms whichever release of paramiko is installed.

paramiko 4 offers SHA-1 to everyone and paramiko 5 has dropped it. Here it is a choice of each connection,
so none of paramiko's own lists is changed. paramiko has no public way to add an algorithm.
"""

import socket
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha1
from io import BytesIO
from threading import TIMEOUT_MAX, Timer
from typing import Any

import paramiko
from cryptography.hazmat.primitives import hashes
from paramiko import auth_handler, buffered_pipe, channel, packet, transport
from paramiko.common import cMSG_CHANNEL_OPEN, cMSG_SERVICE_REQUEST
from paramiko.kex_gex import KexGexSHA256
from paramiko.kex_group14 import KexGroup14SHA256

from bootstrapper._shared.deadline import Deadline
from bootstrapper._shared.protocol.order import KnownHost
from bootstrapper._shared.steady_clock import use_monotonic_time

# What paramiko raises for a connection that is cut or refused.
SSH_ERRORS = (paramiko.SSHException, OSError, EOFError)
SHA1_RSA = "ssh-rsa"
SHA2_RSA = ("rsa-sha2-512", "rsa-sha2-256")

# paramiko keeps this much that nobody has read, for every row. Its own choice is 2 MiB.
_WINDOW_BYTES = 2**18
OLD_CIPHERS = ["aes128-cbc", "aes192-cbc", "aes256-cbc", "3des-cbc"]
_OLD_MACS = ["hmac-sha1", "hmac-sha1-96", "hmac-md5", "hmac-md5-96"]
_Base: Any = paramiko.Transport

use_monotonic_time(auth_handler, buffered_pipe, channel, packet, transport)


class RSAKey(paramiko.RSAKey):
    """Can verify with SHA-1 as well. Whether it does is the session's choice."""

    HASHES = {**paramiko.RSAKey.HASHES, SHA1_RSA: hashes.SHA1}  # type: ignore[misc]


class _GroupExchange(KexGexSHA256):
    name = "diffie-hellman-group-exchange-sha1"
    hash_algo = sha1
    min_bits = 1024


class _Group14(KexGroup14SHA256):
    name = "diffie-hellman-group14-sha1"
    hash_algo = sha1


class _Group1(_Group14):
    name = "diffie-hellman-group1-sha1"
    # RFC 2409, section 6.2
    P = int(
        "FFFFFFFFFFFFFFFFC90FDAA22168C234C4C6628B80DC1CD129024E088A67CC74020BBEA63B139B22514A08798E3404DD"
        "EF9519B3CD3A431B302B0A6DF25F14374FE1356D6D51C245E485B576625E7EC6F44C42E9A637ED6B0BFF5CB6F406B7ED"
        "EE386BFB5A899FA5AE9F24117C4B1FE649286651ECE65381FFFFFFFFFFFFFFFF",
        16,
    )


OLD_EXCHANGES = {exchange.name: exchange for exchange in (_Group14, _GroupExchange, _Group1)}


def _last(old: list[str], offered: tuple[str, ...]) -> tuple[str, ...]:
    return (*(name for name in offered if name not in old), *old)


class _BufferedSocket:
    """paramiko asks twice for each packet, and in a fleet each call waits for the interpreter's lock."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._unread = BytesIO()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._connection, name)

    def recv(self, size: int) -> bytes:
        if data := self._unread.read(size):
            return data
        self._unread = BytesIO(self._connection.recv(2**16))
        return self._unread.read(size)


class SshTransport(paramiko.Transport):
    # The old algorithms come last, so that a server which has better ones uses those.
    _preferred_kex = _last([*OLD_EXCHANGES], _Base._preferred_kex)
    _preferred_keys = _last([SHA1_RSA], _Base._preferred_keys)
    _preferred_pubkeys = _last([SHA1_RSA], _Base._preferred_pubkeys)
    _preferred_ciphers = _last(OLD_CIPHERS, _Base._preferred_ciphers)
    _preferred_macs = _last(_OLD_MACS, _Base._preferred_macs)
    _kex_info = {**_Base._kex_info, **OLD_EXCHANGES}
    _key_info = {**_Base._key_info, SHA1_RSA: RSAKey}
    # Kept from the handshake, since paramiko refuses to tell once the connection is cut.
    shown_key: paramiko.PKey
    # False if the server has let us in without a key or a password.
    has_checked_user = True
    known_host: KnownHost | None = None

    def __init__(self, connection: socket.socket, legacy: bool, declined_host_keys: list[str]) -> None:
        old = {"kex": [*OLD_EXCHANGES], "keys": [SHA1_RSA], "ciphers": OLD_CIPHERS, "macs": _OLD_MACS}
        disabled = {} if legacy else old
        disabled["keys"] = [*disabled.get("keys", []), *declined_host_keys]
        buffered: Any = _BufferedSocket(connection)
        super().__init__(buffered, disabled_algorithms=disabled, default_window_size=_WINDOW_BYTES)
        self._asked_for_service = False
        self._socket_path: str | None = None

    @property
    def preferred_keys(self) -> tuple[str, ...]:
        """The types that known_hosts has come first. Certificates are taken only if it has an authority."""
        plain = [name for name in super().preferred_keys if "-cert-" not in name]
        if not (known := self.known_host):
            return tuple(plain)
        types = set(known.keys.values())
        if SHA1_RSA in types:
            types.update(SHA2_RSA)
        plain.sort(key=lambda name: name not in types)
        certified = [name for name in plain if known.authorities and name != SHA1_RSA]
        return (*(f"{name}-cert-v01@openssh.com" for name in certified), *plain)

    @property
    def predates_sha2(self) -> bool:
        """Whether the server has not said that it takes SHA-2 signatures from a user's RSA key."""
        return b"rsa-sha2" not in getattr(self, "server_extensions", {}).get("server-sig-algs", b"")

    def sign_with(self, algorithms: tuple[str, ...]) -> None:
        self._preferred_pubkeys = algorithms

    def open_unix_channel(self, path: str) -> paramiko.Channel:
        """A connection to a unix socket on the server, which is an extension of OpenSSH's."""
        self._socket_path = path
        try:
            return self.open_channel("direct-streamlocal@openssh.com")
        finally:
            self._socket_path = None

    def _send_user_message(self, message: paramiko.Message) -> None:
        """paramiko leaves out the fields of a kind of channel that it does not know."""
        if self._socket_path and message.asbytes()[:1] == cMSG_CHANNEL_OPEN:
            message.add_string(self._socket_path)
            # These two are reserved.
            message.add_string("")
            message.add_int(0)
        _Base._send_user_message(self, message)

    def _send_message(self, message: paramiko.Message) -> None:
        """paramiko asks for the login service anew before each method, and Cisco's servers hang up on that.

        Its ServiceRequestingTransport asks once, but waits for ever if the link is cut before the answer.
        """
        if message.asbytes()[:1] == cMSG_SERVICE_REQUEST:
            if self._asked_for_service:
                handler: Any = self.auth_handler
                handler._parse_service_accept(paramiko.Message(message.asbytes()[1:]))
                return
            self._asked_for_service = True
        _Base._send_message(self, message)


@contextmanager
def watchdog(session: paramiko.Transport, deadline: Deadline) -> Iterator[None]:
    """Some of paramiko's waits take no timeout, but all of them end when the session closes."""
    timer = Timer(min(deadline.remaining, TIMEOUT_MAX), session.close)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
