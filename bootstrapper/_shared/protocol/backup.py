"""How a backup travels: compressed, sealed as a whole, and cut into parts that any channel can carry."""

import zlib

from bootstrapper._shared.protocol import signals
from bootstrapper._shared.protocol.events import BackupPart
from bootstrapper._shared.protocol.fingerprints import derive_key

# The worker's reason after a refusal. Only the control side knows the cause, and adds it.
NOT_WRITTEN = "its backup could not be written"
# Twice the longest reply, for the markup that NETCONF's gains.
MAX_BYTES = 128 * 2**20

# So many go through the narrowest channel at once.
_CHARACTERS_IN_A_PART = 22_000


def sealed_parts(text: str, row: int, appliance: str, seal: bytes) -> list[BackupPart]:
    sealed = signals.seal_bytes(zlib.compress(text.encode()), _key(seal, row, appliance))
    size = _CHARACTERS_IN_A_PART
    return [
        BackupPart(appliance, offset, len(sealed) <= offset + size, sealed[offset : offset + size])
        for offset in range(0, len(sealed), size)
    ]


def unseal_backup(sealed: str, row: int, appliance: str, seal: bytes) -> bytes | None:
    """None unless it is all of that appliance's backup, as the worker has sealed it."""
    compressed = signals.unseal_bytes(sealed, _key(seal, row, appliance))
    if compressed is None:
        return None
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(compressed, MAX_BYTES)
    except zlib.error:
        return None
    return data if stream.eof else None


def _key(seal: bytes, row: int, appliance: str) -> bytes:
    return derive_key(seal, f"backup {row} {appliance}")
