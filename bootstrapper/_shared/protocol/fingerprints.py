"""A fingerprint tells a later attempt whether a step would send the same again, and tells nobody what.

It is VERSION.KEY.DIGEST. A step that reads a secret is digested under a key that is kept apart from the
record, and KEY says which.
"""

import hashlib
import hmac

_VERSION = 1
# For a step that reads a secret when there is no key.
UNTOLD = "none"


def derive_key(key: bytes, purpose: str) -> bytes:
    """No key gives no key."""
    if not key:
        return b""
    return hmac.digest(key, f"bootstrapper fingerprint {purpose}".encode(), "sha256")


def of_public(data: bytes) -> str:
    return f"{_VERSION}..{hashlib.sha256(data).hexdigest()[:16]}"


def of_secret(data: bytes, key: bytes) -> str:
    if not key:
        return UNTOLD
    return f"{_VERSION}.{derive_key(key, 'name').hex()[:8]}.{hmac.digest(key, data, 'sha256').hex()[:16]}"


def is_public(fingerprint: str) -> bool:
    return fingerprint.startswith(f"{_VERSION}..")


def are_comparable(one: str, other: str) -> bool:
    """Whether they were made in the same way, so that a difference between them is one in the step."""
    if {one, other} & {UNTOLD, ""}:
        return False
    return one.rpartition(".")[0] == other.rpartition(".")[0]
