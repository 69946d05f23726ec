"""A signal: one numbered event, signed by the worker.

Only the public key is kept with the record, so nothing stored there can forge a signal.
"""

import base64
import binascii
import zlib
from enum import Enum

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from bootstrapper._shared.protocol.events import Event

MAX_SIGNAL = 48 * 2**20
_SIGNATURE = 64


class Signal(msgspec.Struct, frozen=True):
    number: int
    event: Event


class Receipt(Enum):
    STORED = "stored"  # now, or earlier
    REFUSED = "refused"  # stored, but the backup that it completes could not be written
    EARLY = "early"  # an event before it is missing
    LATER = "later"  # it claims an appliance that another run is using
    CLOSED = "closed"  # the attempt has its result, so the worker must stop
    FORGED = "forged"


def new_keys() -> tuple[bytes, bytes]:
    """A signing key and its public key, for one attempt alone: another's signals fail the check."""
    key = Ed25519PrivateKey.generate()
    return key.private_bytes_raw(), key.public_key().public_bytes_raw()


def sign(signal: Signal, signing_key: bytes) -> str:
    """One line of ASCII, which any channel can carry."""
    body = zlib.compress(msgspec.json.encode(signal))
    return base64.b64encode(Ed25519PrivateKey.from_private_bytes(signing_key).sign(body) + body).decode()


def verify(text: str, public_key: bytes) -> Signal | None:
    try:
        data = base64.b64decode(text, validate=True)
        Ed25519PublicKey.from_public_bytes(public_key).verify(data[:_SIGNATURE], data[_SIGNATURE:])
        return msgspec.json.decode(
            zlib.decompressobj().decompress(data[_SIGNATURE:], MAX_SIGNAL), type=Signal
        )
    except (binascii.Error, ValueError, InvalidSignature, zlib.error, msgspec.DecodeError, RecursionError):
        return None


def seal(value: str, key: bytes) -> str:
    """Encrypt a captured secret, under a key that only the handover holds."""
    return seal_bytes(value.encode(), key)


def unseal(sealed: str, key: bytes) -> str | None:
    data = unseal_bytes(sealed, key)
    try:
        return None if data is None else data.decode()
    except UnicodeError:
        return None


def seal_bytes(data: bytes, key: bytes) -> str:
    from cryptography.fernet import Fernet

    return Fernet(base64.urlsafe_b64encode(key)).encrypt(data).decode()


def unseal_bytes(sealed: str, key: bytes) -> bytes | None:
    from cryptography.fernet import Fernet, InvalidToken

    try:
        return Fernet(base64.urlsafe_b64encode(key)).decrypt(sealed)
    except (InvalidToken, ValueError):
        return None
