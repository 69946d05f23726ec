"""The order that the PortableJob template writes, and the credential that `grant` makes for it."""

import base64
import binascii
import zlib
from typing import Any

import msgspec
from msgspec import Struct

from bootstrapper._shared.errors import Mistake

FORMAT = 1

_PREFIX = "grant1."


class Grant(Struct, frozen=True):
    # How to log in, and which certificates to trust.
    options: dict[str, str]
    # For each of the job's secrets: the reference that was granted for, the payload's URL, and its type.
    secrets: dict[str, tuple[str, str, str]]
    # The secrets whose payloads are to be taken to the letter.
    exact: list[str] = []


class PortableOrder(Struct, frozen=True):
    """HOT can neither compress nor sign, and gives every parameter as the user wrote it."""

    portable: int
    job: str
    input_values: dict[str, Any] | None
    actions: list[str]
    timeout: float
    credential: str
    # The `signal` attribute of the handle that lasts from run to run.
    memory: str
    memory_arn: str
    result_arn: str
    # The alarm URL of the policy that deletes this worker.
    reaper: str
    drivers: dict[str, Any] | None = None


def encode_grant(grant: Grant) -> str:
    return _PREFIX + base64.urlsafe_b64encode(zlib.compress(msgspec.json.encode(grant))).decode()


def decode_grant(text: str) -> Grant:
    if not text.strip():
        return Grant({}, {})
    try:
        data = zlib.decompress(base64.urlsafe_b64decode(text.strip().removeprefix(_PREFIX)))
        return msgspec.json.decode(data, type=Grant)
    except (binascii.Error, ValueError, zlib.error, msgspec.DecodeError):
        raise Mistake("'credential' is not what 'bootstrapper grant' printed") from None
